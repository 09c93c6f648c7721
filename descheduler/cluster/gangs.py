"""Which gang a pod belongs to, and how many members that gang needs, for each system that declares gangs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from descheduler.cluster import annotations as note
from descheduler.cluster import wire
from descheduler.cluster.objects import Pod, Reference
from descheduler.cluster.snapshot import Snapshot


@dataclass(frozen=True)
class Minimum:
    members: int
    roles: Mapping[str, int] = field(default_factory=dict)
    all_or_nothing: bool = False


_ReadMinimum = Callable[[Snapshot, Pod, str], Minimum | None]


@dataclass(frozen=True)
class System:
    """One way of declaring a gang. A key is looked up among the pod's annotations first, then its labels."""

    name: str
    named_by: tuple[str, ...]
    """The first of these that the pod carries names the gang."""
    minimum_from: tuple[_ReadMinimum, ...]
    """The first of these to answer is right."""
    also_needs: str = ""
    """Without this key the pod is in no gang."""
    numbered_by: str = ""
    """Tells apart the gangs of one name."""
    role_key: str = ""
    counts_succeeded: bool = False
    times_out_itself: bool = False
    starts_with_leader: bool = False
    """The other members may be created only once the first is ready."""


def _value(pod: Pod, key: str) -> str:
    return pod.annotations.get(key) or pod.labels.get(key, "")


def _stated(key: str, all_or_nothing: bool = False) -> _ReadMinimum:
    def read(snapshot: Snapshot, pod: Pod, name: str) -> Minimum | None:
        text = _value(pod, key).strip()
        return Minimum(int(text), {}, all_or_nothing) if text.isdecimal() and len(text) < 10 else None

    return read


def _group(snapshot: Snapshot, kind: str, pod: Pod, name: str) -> wire.GroupSpec | None:
    group = snapshot.objects(kind, wire.Group, pod.namespace).get(name)
    return group.spec if group else None


def _pod_group(api_group: str) -> _ReadMinimum:
    def read(snapshot: Snapshot, pod: Pod, name: str) -> Minimum | None:
        spec = _group(snapshot, f"PodGroup.{api_group}", pod, name)
        if spec is None:
            return None
        roles = {each.name: each.min_member for each in spec.sub_groups}
        members = sum(roles.values()) if spec.min_member is None else spec.min_member
        # Volcano ignores per-role minimums that add up to more than the whole.
        return Minimum(
            members, roles or (spec.min_task_member if sum(spec.min_task_member.values()) <= members else {})
        )

    return read


class _TaskGroup(wire.Wire):
    name: str
    min_member: int


def _task_groups(snapshot: Snapshot, pod: Pod, name: str) -> Minimum | None:
    try:
        groups = msgspec.json.decode(_value(pod, note.YUNIKORN_ROLES), type=list[_TaskGroup], strict=False)
    except (msgspec.DecodeError, RecursionError):
        return None
    return Minimum(sum(each.min_member for each in groups), {each.name: each.min_member for each in groups})


def _native(snapshot: Snapshot, pod: Pod, name: str) -> Minimum | None:
    path = pod.spec.native_group
    spec = _group(snapshot, f"{'PodGroup' if len(path) == 1 else 'Workload'}.scheduling.k8s.io", pod, path[0])
    if spec is None:
        return None
    policy = spec.scheduling_policy or next((each.policy for each in spec.pod_groups if each.name in path[1:2]), None)
    whole = spec.disruption_mode == "PodGroup" or (
        isinstance(spec.disruption_mode, dict) and "all" in spec.disruption_mode
    )
    if policy and policy.basic:
        return Minimum(0, {}, whole)
    return Minimum(policy.gang.min_count, {}, whole) if policy and policy.gang and policy.gang.min_count else None


_LEGACY = "pod-group.scheduling.sigs.k8s.io"
_LEADER_WORKER = "leaderworkerset.sigs.k8s.io"
# These two name a gang by something other than a label or annotation.
NATIVE = System("Kubernetes", (), (_native,))
BY_CONTROLLER = System("kube-batch", (), (_stated(note.GROUP_MINIMUM),), counts_succeeded=True)
# A pod can carry two declarations, as under Kueue and coscheduling together. The stricter systems come first.
SYSTEMS = (
    System(
        "Kueue", (note.KUEUE_NAME,), (_stated(note.KUEUE_SIZE, True),), counts_succeeded=True, times_out_itself=True
    ),
    System(
        "LeaderWorkerSet",
        (f"{_LEADER_WORKER}/name",),
        (_stated(note.LEADER_WORKER_SIZE, True),),
        numbered_by=f"{_LEADER_WORKER}/group-index",
        starts_with_leader=True,
    ),
    System(
        "Volcano",  # and kube-batch, from which it took the annotation
        (note.GROUP_NAME,),
        tuple(map(_pod_group, ("scheduling.volcano.sh", "scheduling.sigs.dev", "scheduling.incubator.k8s.io"))),
        role_key=note.VOLCANO_ROLE,
        counts_succeeded=True,
    ),
    System("coscheduling", ("scheduling.x-k8s.io/pod-group",), (_pod_group("scheduling.x-k8s.io"),)),
    System(
        "coscheduling",  # before 0.25, and Koordinator
        (_LEGACY, f"{_LEGACY}/name", note.KOORDINATOR_NAME),
        (_pod_group("scheduling.sigs.k8s.io"), _stated(f"{_LEGACY}/min-available"), _stated(note.KOORDINATOR_MINIMUM)),
    ),
    System(
        "YuniKorn",
        (note.YUNIKORN_APP, "applicationId", "spark-app-selector"),
        (_task_groups,),
        also_needs=note.YUNIKORN_ROLE,
        role_key=note.YUNIKORN_ROLE,
        times_out_itself=True,
    ),
    System(
        "KAI",
        (note.KAI_NAME,),
        (_pod_group("scheduling.run.ai"),),
        role_key="kai.scheduler/subgroup-name",
        times_out_itself=True,
    ),
)
_NAMING_KEYS = frozenset(key for system in SYSTEMS for key in system.named_by)


class Membership(NamedTuple):
    gang: Reference
    system: System


def membership(pod: Pod) -> Membership | None:
    if pod.annotations or not _NAMING_KEYS.isdisjoint(pod.labels):
        for system in SYSTEMS:
            name = next((value for key in system.named_by if (value := _value(pod, key))), "")
            if name and (not system.also_needs or _value(pod, system.also_needs)):
                number = f"-{_value(pod, system.numbered_by)}" if system.numbered_by else ""
                return Membership(Reference(pod.namespace, system.name, name + number), system)
    if pod.owners and note.GROUP_MINIMUM in pod.annotations:
        return Membership(Reference(pod.namespace, BY_CONTROLLER.name, pod.owners[0].name), BY_CONTROLLER)
    if pod.spec.native_group:
        return Membership(Reference(pod.namespace, NATIVE.name, "/".join(filter(None, pod.spec.native_group))), NATIVE)
    return None


class Gang:
    """A gang as it stands. `minimum` is None when it cannot be read."""

    def __init__(self, snapshot: Snapshot, declared: Membership, members: Iterable[Pod]) -> None:
        self.reference, self.system = declared
        self.members = sorted(members, key=lambda pod: pod.key)
        self.bound = [pod for pod in self.members if pod.node and pod.active]
        self.waiting = [pod for pod in self.members if not pod.node and pod.active]
        self.succeeded = [pod for pod in self.members if pod.phase == "Succeeded" and not pod.terminating]
        # Often only one member, such as a Spark driver, states the minimum.
        answers = (
            read(snapshot, pod, self.reference.name) for read in self.system.minimum_from for pod in self.members
        )
        self.minimum = next(filter(None, answers), None)

    def __str__(self) -> str:
        return f"gang {self.reference.namespace}/{self.reference.name}"

    def role(self, pod: Pod) -> str:
        return _value(pod, self.system.role_key)

    def counted(self) -> list[Pod]:
        return self.bound + self.succeeded if self.system.counts_succeeded else self.bound

    def spare(self, pod: Pod) -> int:
        """How many members like this one could leave with every minimum still met."""
        if self.minimum is None or self.minimum.all_or_nothing:
            return 0
        # A member that is still starting cannot stand in for one that works.
        staying = [each for each in self.counted() if each.ready or each.finished or not pod.ready]
        peers = sum(self.role(each) == self.role(pod) for each in staying)
        return min(len(staying) - self.minimum.members, peers - self.minimum.roles.get(self.role(pod), 0))

    def missing(self) -> int:
        if self.minimum is None:
            return 0
        return max(0, self.minimum.members - len(self.counted()), sum(self._missing_by_role().values()))

    def may_be_incomplete(self) -> bool:
        return self.minimum is None or self.missing() > 0

    def needed(self, waiting: Iterable[Pod]) -> list[Pod] | None:
        """The first of these members that would complete the gang, or None when there are too few."""
        lacking, chosen, others = self._missing_by_role(), [], []
        for pod in waiting:
            if lacking.get(self.role(pod), 0) > 0:
                lacking[self.role(pod)] -= 1
                chosen.append(pod)
            else:
                others.append(pod)
        chosen += others[: self.missing() - len(chosen)]
        return chosen if len(chosen) == self.missing() and not any(lacking.values()) else None

    def _missing_by_role(self) -> dict[str, int]:
        held = [self.role(pod) for pod in self.counted()]
        roles = self.minimum.roles if self.minimum else {}
        return {role: max(0, least - held.count(role)) for role, least in roles.items()}
