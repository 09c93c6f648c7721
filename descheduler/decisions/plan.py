"""A plan, and the outcome of a run."""

from dataclasses import dataclass, field

from descheduler.cluster.objects import Pod, Reference
from descheduler.decisions.results import Report, Timing
from descheduler.placement.nodes import Mask


@dataclass
class Step:
    """One accepted eviction."""

    pod: Pod
    workload: Reference
    wave: int = 1
    replacement: Pod | None = None
    """Bound to its likeliest node, unbound if it will wait, and None if there will be none."""
    nodes: list[str] = field(default_factory=list)
    """The likeliest landing and its ties."""
    accepted: Mask | None = None
    """Landing on any other node is a miss. None when nothing is expected of the landing."""
    chance: float | None = None
    desired: int = 0
    """How many pods its workload wants."""
    serves: list[Pod] = field(default_factory=list)
    """The waiting pods that get a node once this pod is gone."""
    caveats: list[str] = field(default_factory=list)

    @property
    def destination(self) -> str:
        return self.replacement.node if self.replacement else ""


@dataclass
class Outcome:
    report: Report
    timings: list[Timing] = field(default_factory=list)
