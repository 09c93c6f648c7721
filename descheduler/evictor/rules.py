"""What the evictor judges by."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from descheduler.cluster.objects import Pod, Reference
from descheduler.decisions.proposals import Move, Verdict
from descheduler.placement.nodes import Mask
from descheduler.placement.profile import SchedulerProfile
from descheduler.placement.schedulers import Schedulers
from descheduler.policy.model import Placement, Profile, Safeguard


@dataclass
class Progress:
    """What a real run has already done. Limits and caution span the run, not one plan."""

    by_node: Counter[str] = field(default_factory=Counter)
    by_namespace: Counter[str] = field(default_factory=Counter)
    desired: dict[Reference, int] = field(default_factory=dict)
    """What each workload wanted before it lost pods, for those whose owner does not say."""
    job_failures: dict[Reference, int] = field(default_factory=dict)
    """With this run's evictions, which a Job's status may not show yet."""
    paused: dict[Reference, str] = field(default_factory=dict)
    refused: dict[str, Verdict] = field(default_factory=dict)
    """By UID, pods whose eviction the API server refused. They are not sent again."""
    destinations: dict[int, frozenset[str]] = field(default_factory=dict)
    """By the strategy's position in the policy."""

    def count(self, pod: Pod) -> None:
        self.by_node[pod.node] += 1
        self.by_namespace[pod.namespace] += 1


@dataclass(frozen=True)
class Inputs:
    """All that a plan depends on besides the policy and the cluster."""

    now: float
    own_pod: tuple[str, str] | None = None
    background_evictions: bool = False
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Rules:
    """The settings that apply to one strategy's proposals."""

    profile: Profile
    schedulers: Schedulers
    others: Sequence[tuple[str, Callable[[Move], Mask | None]]] = ()
    """Every other enabled strategy's name, and its `harm`."""
    avoids_detours: bool = True
    """Keeps a workload from both leaving and joining one node in a run. Lifted once nothing else helps."""

    def scheduler(self, pod: Pod) -> SchedulerProfile:
        return self.schedulers.profile(pod.spec.scheduler, self.profile.safeguards.schedulers)

    def keeps(self, safeguard: Safeguard) -> bool:
        return self.profile.safeguards.keeps(safeguard)

    @property
    def placement(self) -> Placement:
        return self.profile.safeguards.placement

    @property
    def waits(self) -> bool:
        """Whether a run waits for replacements. If not, all is one wave, and a spent budget stays spent."""
        return self.placement is not Placement.IGNORE or self.keeps(Safeguard.AVAILABILITY)
