"""Judges a planned decision again, against the cluster as it is the moment before evicting."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from descheduler.cluster.objects import Pod
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Proposal, Verdict
from descheduler.evictor.evictor import Evictor, Ruling
from descheduler.evictor.landing import LEAST_CHANCE
from descheduler.evictor.rules import Inputs, Rules
from descheduler.execution.flights import Flight
from descheduler.execution.mirror import Mirror
from descheduler.placement.forecast import Forecast
from descheduler.placement.replacement import replaced_at_once
from descheduler.placement.simulation import Simulation
from descheduler.policy.model import Placement, Policy

_MOST_UNBOUND = 30


def refreshed(mirror: Mirror, proposal: Proposal) -> Proposal | Verdict:
    """The proposal with its pods as they are now, or why it no longer stands."""
    pods = [pod for each in proposal.pods if (pod := mirror.latest(each)) and not pod.terminating]
    if not pods:
        return Verdict(Code.CHANGED, "it went away, or was replaced, after the plan was made")
    for pod in pods:
        if proposal.still_wanted and not proposal.still_wanted(pod):
            return Verdict(Code.CHANGED, "the reason to evict it has passed", pod)
    waiting = [pod for each in proposal.beneficiaries if (pod := mirror.latest(each)) and pod.active and not pod.node]
    if len(waiting) < len(proposal.beneficiaries) and not waiting and not proposal.resumed:
        return Verdict(Code.CHANGED, f"{proposal.beneficiaries[0]} no longer waits")
    return replace(proposal, pods=tuple(pods), beneficiaries=tuple(waiting))


def recheck(
    cluster: Simulation, policy: Policy, inputs: Inputs, proposal: Proposal, rules: Rules, flights: Sequence[Flight]
) -> Ruling:
    """Replacements that are not bound yet may be scheduled before this one or after it. Both must work out."""
    unbound = {flight: pod for flight in flights if (pod := flight.reservation)}
    predicts = rules.placement is Placement.PREDICT
    if predicts and len(unbound) >= _MOST_UNBOUND:
        return Ruling(Verdict(Code.CHANGED, f"{len(unbound)} replacements are still waiting for a node"))
    with cluster.trial():
        for pod in unbound.values():
            cluster.add(pod)
        ruling = Evictor(cluster, policy, inputs).judge(proposal, rules)
        if not (ruling.verdict and unbound and predicts):
            return ruling
        taken = {step.destination for step in ruling.steps}
        for flight, pod in unbound.items():
            if not _still_lands(cluster, flight, pod, taken):
                return Ruling(Verdict(Code.CHANGED, f"its replacement could displace that of {flight.step.pod}"))
    with cluster.trial():
        going_first = Evictor(cluster, policy, inputs).judge(proposal, rules)
    if not going_first.verdict:
        return going_first
    for step, other in zip(ruling.steps, going_first.steps, strict=False):
        if step.accepted is not None and other.accepted is not None:
            step.accepted = step.accepted | other.accepted
            step.nodes = list(dict.fromkeys(step.nodes + other.nodes))
    return ruling


def _still_lands(cluster: Simulation, flight: Flight, reserved: Pod, taken: set[str]) -> bool:
    accepted, old = flight.accepted_nodes(), cluster.snapshot.pods.get(flight.step.pod.key)
    if accepted is None or flight.step.chance is None:
        return True
    with cluster.trial():
        cluster.remove(reserved)
        if old and old.uid == flight.step.pod.uid and old in cluster and not replaced_at_once(old):
            cluster.remove(old)
        pod = msgspec.structs.replace(reserved, node="")
        forecast = Forecast(cluster, pod, flight.decision.seat.scheduler(pod))
        # That a node was acceptable for it says nothing once another pod has been promised that node.
        return forecast.chance(accepted & ~cluster.nodes.named(taken - {reserved.node})) >= LEAST_CHANCE
