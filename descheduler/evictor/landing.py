"""The Landing safeguard and `nodeFit`: where the replacement would go, and whether that is good enough."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from descheduler.cluster.objects import Pod
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Kind, Move, Proposal, Verdict, passed
from descheduler.evictor.harm import harms
from descheduler.evictor.rules import Rules
from descheduler.placement.forecast import Forecast
from descheduler.placement.nodes import Mask
from descheduler.placement.plugins.devices import needs_allocation
from descheduler.placement.preemption import preemption_target
from descheduler.placement.replacement import OldPod, old_pod_states, replaced_at_once
from descheduler.placement.simulation import Simulation
from descheduler.policy.model import Placement

LEAST_CHANCE = 0.95
_TIES_NAMED = 10


@dataclass
class Landing:
    verdict: Verdict
    nodes: list[str] = field(default_factory=list)
    accepted: Mask | None = None
    chance: float | None = None
    caveats: list[str] = field(default_factory=list)


class LandingJudge:
    """For one pod of one proposal. `usable` holds the nodes that may be a destination at all."""

    def __init__(self, cluster: Simulation, proposal: Proposal, move: Move, rules: Rules, usable: Mask) -> None:
        self._cluster, self._proposal, self._move, self._rules = cluster, proposal, move, rules
        self._scheduler = rules.scheduler(move.replacement)
        self._usable = usable
        self._elsewhere = cluster.nodes.all.copy()
        self._elsewhere[move.source] = False
        # Strategies see the cluster with the old pod still in place, so they are asked before anything is tried.
        self._helpful = usable & proposal.accepts(move) if proposal.accepts else usable
        self._needed = proposal.needs_room_on(move) if proposal.needs_room_on else None
        weighs_harm = proposal.optional and rules.placement is not Placement.IGNORE
        self._harms = list(harms(cluster, move, rules)) if weighs_harm else []
        self._accepted = self._helpful
        for _, nodes in self._harms:
            self._accepted = self._accepted & ~nodes

    def judge(self, grace_period: int | None) -> Landing:
        """The landing must be acceptable in every state that the old pod may be in."""
        landings = []
        for state in old_pod_states(self._move.pod, grace_period):
            with self._cluster.trial():
                landing = self._judge_with_old_pod(state)
            if not landing.verdict:
                return landing
            landings.append(landing)
        if landings[0].chance is not None:
            landings[0].chance = min(each.chance for each in landings if each.chance is not None)
        return landings[0]

    def _judge_with_old_pod(self, state: OldPod) -> Landing:
        cluster, pod = self._cluster, self._move.pod
        for leaving in (True, False) if state is OldPod.TERMINATING else (False,):
            if leaving:
                pod = cluster.terminate(pod)
            else:
                cluster.remove(pod)  # a replacement that fits nowhere is tried again once the old pod has gone
                self._let_beneficiaries_in()
            forecast = Forecast(cluster, self._move.replacement, self._scheduler)
            if forecast.feasible.any():
                break
            if self._rules.placement is not Placement.IGNORE and not self._is_tied_to_node():
                node = preemption_target(cluster, self._move.replacement, self._scheduler, forecast)
                if node:
                    reason = f"its replacement would preempt pods of lower priority on {node} ({forecast.summary()})"
                    return Landing(Verdict(Code.WOULD_PREEMPT, reason))
        for refusal in self._requirements(forecast):
            return Landing(refusal)
        return self._landing(forecast)

    def _let_beneficiaries_in(self) -> None:
        """A pod that is waiting when the room comes free takes it before a later replacement can."""
        cluster, old = self._cluster, self._move.pod
        for pod in self._proposal.beneficiaries if not replaced_at_once(old) else ():
            has_room = pod in cluster and not cluster.shortfall(pod.requests, old.node)
            if has_room and Forecast(cluster, pod, self._rules.scheduler(pod)).feasible[self._move.source]:
                cluster.bind(pod, old.node)

    def _requirements(self, forecast: Forecast) -> Iterator[Verdict]:
        """What holds whatever the safeguards say."""
        nodes, args = self._cluster.nodes, self._rules.profile.evictor
        if args.node_fit:
            others = self._elsewhere & self._usable & nodes.matching(args.node_selector)
            if not (forecast.feasible & others).any():
                yield Verdict(Code.NO_FIT, f"nodeFit is on, and {forecast.summary(others, 'other nodes')}")
        waits_for_room = self._may_stay_pending() and not forecast.feasible.any()
        if self._needed is not None and not waits_for_room:
            wanted = self._needed & self._usable
            if not (forecast.feasible & wanted).any():
                yield self._no_better_node(forecast, wanted)

    def _landing(self, forecast: Forecast) -> Landing:
        proposal, pod, placement = self._proposal, self._move.pod, self._rules.placement
        if pod.finished:
            return Landing(passed("it has finished, so nothing needs to land"))
        if self._is_tied_to_node():
            if proposal.optional and placement is not Placement.IGNORE:
                return Landing(Verdict(Code.WOULD_RETURN, "it can run on no other node"))
            return Landing(passed("it runs on this node or not at all"))
        if (
            placement is Placement.IGNORE
            or proposal.kind is Kind.YIELD
            or (proposal.kind is Kind.RENEW and not pod.ready)
        ):
            preferred = self._helpful if (forecast.feasible & self._helpful).any() else None
            return Landing(passed("its landing does not have to be predicted"), self._names(forecast.best(preferred)))
        if not forecast.feasible.any():
            if self._may_stay_pending():
                caveat = f"its replacement will be Pending until there is room ({forecast.summary()})"
                return Landing(passed(caveat), caveats=[caveat])
            return Landing(Verdict(Code.NO_FIT, forecast.summary()))
        if not (forecast.feasible & self._accepted).any():
            return Landing(self._nowhere_acceptable(forecast))
        doubt = self._doubt()
        if doubt and placement is Placement.PREDICT:
            return Landing(Verdict(Code.UNPREDICTABLE, doubt))
        nodes = self._names(forecast.best(self._accepted))
        caveats = [each for each in (doubt, self._scheduler.unknown) if each]
        if placement is Placement.FIT or self._scheduler.unknown:
            return Landing(passed(f"it fits on {nodes[0]}"), nodes, self._accepted, None, caveats)
        chance = forecast.chance(self._accepted)
        if chance < LEAST_CHANCE:
            return Landing(self._bad_landing(forecast, self._accepted, chance))
        verdict = passed(f"it would land on {nodes[0]}, with a {chance:.0%} chance of an acceptable node")
        return Landing(verdict, nodes, self._accepted, chance, caveats)

    def _is_tied_to_node(self) -> bool:
        return self._move.pod.belongs_to_node

    def _may_stay_pending(self) -> bool:
        proposal = self._proposal
        allowed = proposal.allow_pending or self._rules.profile.safeguards.allow_pending
        return allowed and proposal.kind is Kind.MOVE and not proposal.optional

    def _doubt(self) -> str:
        """What stands between the replacement and a node, and is not modelled."""
        replacement = self._move.replacement
        if replacement.spec.gated:
            return "its replacement would have a scheduling gate, and it is not known when that is lifted"
        if self._proposal.kind is Kind.MOVE and needs_allocation(self._cluster.snapshot, replacement):
            return "its replacement needs devices allocated, and the search for devices is not modelled"
        extenders = self._scheduler.extenders
        if self._proposal.optional and any(not each or each & replacement.requests.keys() for each in extenders):
            return "a scheduler extender has a say in where it lands"
        return ""

    def _nowhere_acceptable(self, forecast: Forecast) -> Verdict:
        helpful = forecast.feasible & self._helpful
        if not helpful.any():
            return self._no_better_node(forecast, self._helpful)
        predicts = self._rules.placement is Placement.PREDICT and not self._scheduler.unknown
        if predicts and not (forecast.best() & helpful).any():
            return self._bad_landing(forecast, helpful, 0.0)
        return self._harm(helpful, "wherever it would help,")

    def _no_better_node(self, forecast: Forecast, wanted: Mask) -> Verdict:
        if not (forecast.feasible & self._elsewhere).any():
            return Verdict(Code.NO_FIT, forecast.summary(self._elsewhere, "other nodes"))
        if not wanted.any():
            return Verdict(Code.NO_BETTER_NODE, "it would be no better on any other node")
        return Verdict(Code.NO_BETTER_NODE, forecast.summary(wanted, "better nodes"))

    def _harm(self, nodes: Mask, where: str) -> Verdict:
        victims = " or ".join(dict.fromkeys(name for name, harmed in self._harms if (harmed & nodes).any()))
        return Verdict(Code.WOULD_HARM, f"{where} it would make things worse for {victims}")

    def _bad_landing(self, forecast: Forecast, wanted: Mask, chance: float) -> Verdict:
        names, source = self._cluster.nodes.names, self._move.source
        rivals = forecast.best(~wanted)
        rival = source if rivals[source] else int(np.argmax(rivals))
        better = int(np.argmax(forecast.best(wanted)))
        theirs, ours = forecast.scores[rival], forecast.scores[better]
        if theirs > ours:
            why = f"score {theirs}, against {ours} for {names[better]}"
        else:
            why = f"it ties with {names[better]}" if theirs == ours else "the scheduler scores only a sample of nodes"
        where = f"{names[rival]} ({why}; {chance:.0%} chance of a better node)" if chance else f"{names[rival]} ({why})"
        would = "may" if chance else "would"
        if rival == source:
            return Verdict(Code.WOULD_RETURN, f"its replacement {would} return to {where}")
        if self._helpful[rival]:
            return self._harm(self._cluster.nodes.named([names[rival]]), f"it {would} land on {where}, and there")
        return Verdict(Code.WOULD_NOT_HELP, f"it {would} land on {where}, which is no better")

    def _names(self, nodes: Mask) -> list[str]:
        return self._cluster.nodes.names_of(nodes, _TIES_NAMED)


def is_replaced(pod: Pod, kind: Kind) -> bool:
    """A DaemonSet does not put a pod back on a node whose taints or labels now exclude it."""
    return bool(pod.owners) and not pod.finished and not (pod.belongs_to_node and kind is Kind.MOVE)
