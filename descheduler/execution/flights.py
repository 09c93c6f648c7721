"""Follows one eviction until its effect is known and its replacement is ready."""

import time

import msgspec

from descheduler.cluster.objects import Pod
from descheduler.decisions.plan import Step
from descheduler.decisions.proposals import Kind
from descheduler.decisions.results import Eviction
from descheduler.execution.mirror import Mirror
from descheduler.placement.nodes import Mask
from descheduler.planning.planner import Decision

# The scheduler tries a waiting pod again within 10 seconds of room coming free.
SCHEDULER_RETRY = 11.0
TERMINATION = "the old pod is still terminating"


class Flight:
    def __init__(self, mirror: Mirror, decision: Decision, step: Step, record: Eviction) -> None:
        self._mirror, self.decision, self.step, self.record = mirror, decision, step, record
        self._nodes = mirror.cluster.nodes
        self._sent = time.monotonic()
        self._gone_at: float | None = None
        self._successor: Pod | None = None
        # The scheduler may pick a sibling of the pod that was meant, which serves just as well.
        self._hopefuls = {
            each.uid: each
            for pod in step.serves
            for each in mirror.cluster.siblings(pod)
            if not each.node and each.active
        }
        self.miss = ""
        """What went otherwise than predicted."""
        if self._expects_landing or step.serves:
            record.landing = "pending"

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._sent > self.decision.seat.profile.safeguards.wait_timeout

    @property
    def successor(self) -> Pod | None:
        return self._mirror.latest(self._successor) if self._successor else None

    @property
    def was_tried(self) -> bool:
        """Whether the scheduler has had its first say on the replacement."""
        successor = self.successor
        return successor is not None and bool(successor.node or successor.unschedulable_since is not None)

    @property
    def reservation(self) -> Pod | None:
        """The predicted replacement, as long as the real one has no node."""
        successor, predicted = self.successor, self.step.replacement
        if predicted is None or not predicted.node or self.miss or (successor and successor.node):
            return None
        return msgspec.structs.replace(predicted, ready=False)

    def accepted_nodes(self) -> Mask | None:
        """As rows of the present node table. A node that has joined since is given the benefit of the doubt."""
        nodes, accepted = self._mirror.cluster.nodes, self.step.accepted
        if accepted is None or nodes.names == self._nodes.names:
            return accepted
        return ~nodes.named(self._nodes.names_of(~accepted))

    def adopt(self, pod: Pod) -> bool:
        """Take a new pod as the replacement, if it is one."""
        old = self.step.pod
        if self._successor or self.step.replacement is None or pod.controller != old.controller:
            return False
        if old.owned_by("StatefulSet") and pod.name != old.name:
            return False
        self._successor = pod
        return True

    def waiting_for(self) -> str:
        """Updates the record. Empty once the next wave need not wait for this eviction."""
        if self._gone_at is None and not ((old := self._mirror.latest(self.step.pod)) and not old.finished):
            self._gone_at = time.monotonic()
        settled = self._gone_at is not None and time.monotonic() - self._gone_at > SCHEDULER_RETRY
        waits = [self._follow_replacement(settled), self._follow_beneficiaries(settled)]
        if self.record.landing and self.miss:
            self.record.landing = "miss"
        elif self.record.landing and self.record.landed_on and not waits[1]:
            self.record.landing = "hit"
        return next(filter(None, waits), "") or (TERMINATION if self._gone_at is None else "")

    @property
    def _expects_landing(self) -> bool:
        return bool(self.step.destination) and self.decision.proposal.kind is not Kind.YIELD

    def _follow_replacement(self, settled: bool) -> str:
        successor, old = self.successor, self.step.pod
        if not self._expects_landing:
            return ""
        if successor is None:
            return "" if self._none_is_coming() else f"no replacement for {old} has appeared"
        accepted = self.accepted_nodes()
        if not successor.node:
            if not (settled and self.was_tried):
                return f"the replacement of {old} has no node yet"
            if accepted is not None:
                self.miss = f"the replacement of {old} was left Pending"
            return ""
        if self.record.landed_on is None:
            self.record.landed_on = successor.node
            row = self._mirror.cluster.nodes.row.get(successor.node)
            if accepted is not None and row is not None and not accepted[row]:
                went = "came back to" if successor.node == old.node else "landed no better on"
                self.miss = f"{old} {went} {successor.node}, where {self.step.destination} was predicted"
        if not old.ready or successor.finished:
            return ""
        if not successor.ready:
            return f"the replacement of {old} is not ready"
        spent = [each for each in self._mirror.cluster.snapshot.budgets_of(successor) if each.allowed <= 0]
        return f"PodDisruptionBudget {spent[0]} has not recovered" if spent else ""

    def _none_is_coming(self) -> bool:
        """As when a rollout or an autoscaler has shrunk the owner meanwhile."""
        cluster, old = self._mirror.cluster, self.step.pod
        owner = cluster.snapshot.owner_of(old)
        if owner is None or owner.replicas is None:
            return self._successor is not None
        return owner.replicas <= sum(each.active and each.owners == old.owners for each in cluster.siblings(old))

    def _follow_beneficiaries(self, settled: bool) -> str:
        if not self.step.serves or self.miss:
            return ""
        bound = [pod for each in self._hopefuls.values() if (pod := self._mirror.latest(each)) and pod.node]
        if len(bound) >= len(self.step.serves):
            if not self._expects_landing:
                self.record.landed_on = bound[0].node
            return ""
        if not settled:
            return f"{self.step.serves[0]} has no node yet"
        self.miss = f"{self.step.serves[0]} did not get the room that {self.step.pod} gave up"
        return ""
