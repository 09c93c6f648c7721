"""Who waits for room: single pods, and gangs that claim it as a whole."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from descheduler.cluster.gangs import Gang
from descheduler.cluster.objects import Pod
from descheduler.decisions.strategy import Context


class Claim(NamedTuple):
    pods: tuple[Pod, ...]
    """They gain nothing unless all get a node."""
    gang: Gang | None = None

    def __str__(self) -> str:
        return str(self.gang or self.pods[0])

    @property
    def priority(self) -> int:
        return min(pod.priority for pod in self.pods)

    @property
    def since(self) -> float:
        return max(pod.unschedulable_since or pod.created for pod in self.pods)

    @property
    def shape(self) -> tuple[object, ...]:
        """Claims of one shape fare alike, so a failure need not be repeated for each replica."""
        return tuple((pod.namespace, pod.owners or pod.name, id(pod.spec)) for pod in self.pods)


def claims(context: Context) -> Iterator[Claim]:
    """In the scheduler's queue order."""
    cluster, seen = context.cluster, set()
    for pod in cluster.queue():
        gang = cluster.gang_of(pod)
        if gang is None or (gang.minimum and not gang.missing()):
            yield Claim((pod,))
        elif gang.reference not in seen:
            seen.add(gang.reference)
            if claim := claim_of(context, gang):
                yield claim


def claim_of(context: Context, gang: Gang) -> Claim | None:
    """The waiting members that would complete the gang, if it has enough."""
    place = {pod: index for index, pod in enumerate(context.cluster.queue())}
    waiting = sorted((pod for pod in gang.waiting if not pod.spec.gated), key=lambda pod: place.get(pod, len(place)))
    needed = gang.needed(waiting)
    return Claim(tuple(needed), gang) if needed else None


def place(context: Context, pod: Pod) -> bool:
    """Bind a waiting pod to its best node, if it fits one. Call it inside a trial."""
    best = context.cluster.nodes.names_of(context.forecast(pod).best(), 1)
    if best:
        context.cluster.bind(pod, best[0])
    return bool(best)


def obstacle(context: Context, pods: Sequence[Pod], without: Sequence[Pod] = ()) -> str:
    """Why these waiting pods cannot all be placed, even were some others gone. Empty if they can."""
    with context.cluster.trial():
        for pod in without:
            context.cluster.remove(pod)
        for pod in pods:
            if not place(context, pod):
                return context.forecast(pod).summary()
    return ""


def total_requests(pods: Sequence[Pod]) -> dict[str, int]:
    total: dict[str, int] = {}
    for pod in pods:
        for resource, amount in pod.requests.items():
            total[resource] = total.get(resource, 0) + amount
    return total
