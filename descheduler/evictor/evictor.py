"""Answers proposals, and applies those that it accepts to the simulation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import msgspec

from descheduler.cluster.objects import Pod
from descheduler.decisions.codes import Code
from descheduler.decisions.plan import Step
from descheduler.decisions.proposals import Kind, Move, Proposal, Verdict, passed
from descheduler.evictor.handover import Handover
from descheduler.evictor.landing import Landing, LandingJudge, is_replaced
from descheduler.evictor.ledger import Allowance, Ledger
from descheduler.evictor.rules import Inputs, Rules
from descheduler.evictor.screening import Finding, Screen
from descheduler.placement.replacement import OldPod, old_pod_states, replaced_at_once, replacement_of
from descheduler.placement.simulation import Simulation, Transfer
from descheduler.policy.model import Placement, Policy

_BACK_OF_THE_QUEUE = 2**62


@dataclass
class Ruling:
    verdict: Verdict
    steps: list[Step] = field(default_factory=list)


class Evictor:
    """Cheap to make. Planning and the re-check before each real eviction both go through `judge`."""

    def __init__(self, cluster: Simulation, policy: Policy, inputs: Inputs) -> None:
        self._cluster, self._policy, self._inputs = cluster, policy, inputs
        self._ledger = Ledger(cluster, inputs.progress)
        self._screen = Screen(cluster, policy.limits, inputs, self._ledger)
        self._usable = cluster.nodes.ready & ~cluster.nodes.named(self._screen.unreadable_nodes)

    def being_evicted(self) -> list[Pod]:
        """Pods whose background eviction is under way."""
        pods = self._cluster.snapshot.pods.values() if self._inputs.background_evictions else ()
        return [pod for pod in pods if self._screen.being_evicted(pod)]

    def screen(self, pod: Pod, rules: Rules, kind: Kind, optional: bool) -> Verdict:
        findings = self._screen.findings(pod, rules, optional, (lambda _: True) if kind is Kind.YIELD else None)
        return next((each.verdict._replace(pod=pod) for each in findings if not each.verdict), passed("no objection"))

    def examine(self, proposal: Proposal, pod: Pod, rules: Rules) -> Iterator[Finding]:
        """Every check of one pod, without stopping at the first refusal."""
        yield from self._screen.findings(pod, rules, proposal.optional, _yields(proposal))
        yield Finding("landing", self._land(proposal, pod, rules)[1].verdict)

    def judge(self, proposal: Proposal, rules: Rules) -> Ruling:
        with self._cluster.trial() as trial:
            ruling = self._judge(proposal, rules)
            trial.kept = bool(ruling.verdict)
        return ruling

    def _judge(self, proposal: Proposal, rules: Rules) -> Ruling:
        handover = Handover(self._cluster, proposal.beneficiaries, rules)
        if not proposal.resumed and (refusal := self._check_benefit(proposal, handover, rules)) is not None:
            return Ruling(refusal)
        in_the_way = handover.blocking_the_queue(proposal.pods) if proposal.beneficiaries else []
        requeued = [pod for pod in in_the_way if self.screen(pod, rules, Kind.YIELD, optional=False)]
        steps: list[Step] = []
        latecomers: list[Pod] = []
        for pod in (*requeued, *proposal.pods):
            step = self._evict(proposal, pod, rules, handover, steps)
            if isinstance(step, Verdict):
                return Ruling(step._replace(pod=pod))
            steps.append(step)
            if step.replacement and not step.destination:
                # Only a ReplicaSet's replacement is in the queue before the room is free.
                (self._cluster.create if replaced_at_once(pod) else latecomers.append)(step.replacement)
            if pod.node and not handover.complete:
                step.serves = handover.offer(pod.node, last=pod is proposal.pods[-1])
        for replacement in latecomers:
            self._cluster.create(replacement)
        if proposal.beneficiaries and not proposal.resumed:
            verdict = handover.verdict()
            return Ruling(verdict, steps if verdict else [])
        return Ruling(passed("accepted"), steps)

    def _check_benefit(self, proposal: Proposal, handover: Handover, rules: Rules) -> Verdict | None:
        if proposal.beneficiaries:
            if not handover.lacks_room():
                reason = f"{proposal.beneficiaries[0]} fits already, or will once terminating pods are gone"
                return Verdict(Code.NO_BENEFICIARY, reason)
            return None
        needs_reason = proposal.kind is Kind.YIELD and rules.placement is not Placement.IGNORE
        if needs_reason and not all(map(handover.is_held_back, proposal.pods)):
            return Verdict(Code.NO_BENEFICIARY, "no waiting pod could use the room, so its own pods would refill it")
        return None

    def _evict(
        self, proposal: Proposal, pod: Pod, rules: Rules, handover: Handover, earlier: list[Step]
    ) -> Step | Verdict:
        """Check one pod, take it out of the simulation, and put its replacement on the likeliest node."""
        cluster, yields = self._cluster, proposal.kind is Kind.YIELD
        allowances: list[Allowance] = []
        for finding in self._screen.findings(pod, rules, proposal.optional, _yields(proposal)):
            if not finding.verdict:
                return finding.verdict
            if finding.allowance:
                allowances.append(finding.allowance)
        replacement, landing = self._land(proposal, pod, rules)
        if not landing.verdict and earlier and self._ledger.has_room(allowances, earlier[-1].wave):
            landing = self._land_in_haste(proposal, pod, rules, earlier) or landing
        if not landing.verdict:
            return landing.verdict
        step = Step(pod, cluster.workload_of(pod), desired=self._screen.desired_replicas(pod), caveats=landing.caveats)
        cluster.remove(pod)
        if is_replaced(pod, proposal.kind):
            step.nodes, step.accepted, step.chance = landing.nodes, landing.accepted, landing.chance
            if pod.belongs_to_node:
                step.nodes = [pod.node]
            elif yields and (handover.is_held_back(pod) or pod.node in step.nodes):
                step.nodes = []  # who gets its own place is for the queue to decide
            step.replacement = self._settled(replacement, step.nodes, ready=pod.ready and rules.waits and not yields)
            if step.destination:
                cluster.create(step.replacement)
        elif not pod.owners and not pod.finished:
            step.caveats.append("it has no owner, so nothing will recreate it")
        if pod.node and not pod.finished:
            cluster.record(Transfer(pod, step.destination))
        # Each waiting pod is served in a wave of its own. Once all are, the rest of a gang goes at once.
        new_turn = yields and not (earlier and handover.complete)
        step.wave = self._ledger.first_wave(step, allowances, new_turn)
        if yields and earlier:
            step.wave = max(step.wave, earlier[-1].wave)
        self._ledger.record(step, allowances, yields)
        return step

    def _land(self, proposal: Proposal, pod: Pod, rules: Rules) -> tuple[Pod, Landing]:
        cluster = self._cluster
        replacement = replacement_of(cluster.snapshot, pod)
        if pod.node not in cluster.nodes.row:
            return replacement, Landing(passed("it is on no node"))
        move = Move(pod, replacement, cluster.nodes.row[pod.node])
        judge = LandingJudge(cluster, proposal, move, rules, self._usable)
        return replacement, judge.judge(self._policy.grace_period_seconds)

    def _land_in_haste(self, proposal: Proposal, pod: Pod, rules: Rules, earlier: list[Step]) -> Landing | None:
        """The holes that earlier pods leave may draw this one back, but not if it goes while they are terminating."""
        with self._cluster.trial():
            for step in earlier:
                lingers = old_pod_states(step.pod, self._policy.grace_period_seconds) == (OldPod.TERMINATING,)
                if lingers and step.wave == earlier[-1].wave and not step.serves:
                    self._cluster.add(msgspec.structs.replace(step.pod, terminating=True))
            landing = self._land(proposal, pod, rules)[1]
        return landing if landing.verdict else None

    def _settled(self, replacement: Pod, nodes: list[str], ready: bool) -> Pod:
        """The replacement as it will be once its wave is over."""
        now = self._inputs.now
        if nodes:
            return msgspec.structs.replace(
                replacement, node=nodes[0], phase="Running", ready=ready, created=now, started=now
            )
        waiting = (("PodScheduled", "False", "Unschedulable"),)
        return msgspec.structs.replace(
            replacement, created=now, condition_states=waiting, condition_times=(now,), revision=_BACK_OF_THE_QUEUE
        )


def _yields(proposal: Proposal) -> Callable[[Pod], bool] | None:
    if proposal.kind is not Kind.YIELD:
        return None
    together = frozenset(proposal.pods)
    return lambda pod: proposal.resumed or pod in together
