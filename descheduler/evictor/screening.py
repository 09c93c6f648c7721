"""Every check that needs no prediction, in the order in which a report should name what blocks a pod."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from descheduler.cluster import annotations
from descheduler.cluster.objects import Pod
from descheduler.cluster.times import format_duration
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Verdict, passed
from descheduler.evictor.allowances import check_availability, check_budget, check_gang
from descheduler.evictor.batch import check_batch
from descheduler.evictor.ledger import Allowance, Ledger
from descheduler.evictor.opt_outs import check_opt_outs
from descheduler.evictor.protections import check_protections
from descheduler.evictor.rules import Inputs, Rules
from descheduler.placement.simulation import Simulation
from descheduler.policy.model import Limits, Safeguard

_BACKGROUND_PATIENCE = 600.0
_STARTING_FOR = 600.0


class Finding(NamedTuple):
    check: str
    verdict: Verdict
    allowance: Allowance | None = None


class Screen:
    def __init__(self, cluster: Simulation, limits: Limits, inputs: Inputs, ledger: Ledger) -> None:
        self._cluster, self._limits, self._inputs, self._ledger = cluster, limits, inputs, ledger
        self._not_ready = int(np.count_nonzero(~cluster.nodes.ready))
        self.unreadable_nodes = {each.node: each for each in cluster.snapshot.unreadable.values() if each.node}

    def findings(
        self, pod: Pod, rules: Rules, optional: bool, yields: Callable[[Pod], bool] | None
    ) -> Iterator[Finding]:
        """Lazily, so a caller can stop at the first refusal. `yields` is given for a Yield: see `check_gang`."""
        cluster = self._cluster
        protected = False
        for verdict in check_protections(cluster, pod, rules.profile.evictor, self._inputs):
            protected |= not verdict
            yield Finding("protections", verdict)
        if not protected:
            yield Finding("protections", passed("no protection holds it"))
        for verdict in self._circumstances(pod, rules, optional):
            yield Finding("this run", verdict)
        if not pod.finished:
            yield from self._safeguards(pod, rules, optional, yields)
        if not self.evicts_in_background(pod):
            yield Finding("disruption budget", *check_budget(cluster, pod, self._ledger))
        for verdict in self._ledger.check_limits(pod, self._limits):
            yield Finding("limits", verdict)

    def desired_replicas(self, pod: Pod) -> int:
        owner = self._cluster.snapshot.owner_of(pod)
        stated = owner is not None and owner.replicas is not None
        earlier = 0 if stated else self._inputs.progress.desired.get(self._cluster.workload_of(pod), 0)
        return max(earlier, self._cluster.desired_replicas(pod))

    def evicts_in_background(self, pod: Pod) -> bool:
        """KubeVirt starts a live migration from the eviction call itself, whatever the pod's budget allows."""
        return self._inputs.background_evictions and annotations.REQUEST_EVICT_ONLY in pod.annotations

    def being_evicted(self, pod: Pod) -> bool:
        if not (self.evicts_in_background(pod) and pod.active):
            return False
        begun = self._cluster.snapshot.state.background.get(pod.uid)
        recent = begun is not None and self._inputs.now - begun < _BACKGROUND_PATIENCE
        return recent or annotations.EVICTION_IN_PROGRESS in pod.annotations

    def _circumstances(self, pod: Pod, rules: Rules, optional: bool) -> Iterator[Verdict]:
        progress, nodes = self._inputs.progress, len(self._cluster.nodes)
        if pod.uid in progress.refused:
            yield progress.refused[pod.uid]
        if self.being_evicted(pod):
            yield Verdict(Code.IN_PROGRESS, "its eviction is already going on in the background")
        if culprit := self.unreadable_nodes.get(pod.node):
            yield Verdict(Code.UNREADABLE, str(culprit))
        if not pod.finished and (why := progress.paused.get(self._cluster.workload_of(pod))):
            yield Verdict(Code.PAUSED, why)
        most = rules.profile.safeguards.max_not_ready_percent
        if optional and self._not_ready * 100 > most * nodes:
            yield Verdict(Code.UNHEALTHY_CLUSTER, f"{self._not_ready} of {nodes} nodes are NotReady, over {most:g}%")

    def _safeguards(
        self, pod: Pod, rules: Rules, optional: bool, yields: Callable[[Pod], bool] | None
    ) -> Iterator[Finding]:
        cluster, now = self._cluster, self._inputs.now
        if rules.keeps(Safeguard.OPT_OUTS):
            for verdict in check_opt_outs(pod, cluster.snapshot.nodes.get(pod.node)):
                yield Finding("opt-outs", verdict)
        if rules.keeps(Safeguard.BATCH):
            for verdict in check_batch(cluster, pod, optional, self._ledger, self._inputs.progress):
                yield Finding("batch", verdict)
        if rules.keeps(Safeguard.GANGS) and (answer := check_gang(cluster, pod, yields)):
            yield Finding("gang", *answer)
        if rules.keeps(Safeguard.BACKOFF) and (records := cluster.snapshot.state.backoff):
            workload = str(cluster.workload_of(pod))
            if (record := records.get(workload)) and record.until > now:
                reason = f"{workload} is left alone for another {format_duration(record.until - now)}: {record.reason}"
                yield Finding("back-off", Verdict(Code.BACKOFF, reason))
        if rules.keeps(Safeguard.AVAILABILITY) and not yields:
            if optional and _is_starting(pod, now):
                yield Finding("availability", Verdict(Code.STARTING, "it is still starting"))
            most = rules.profile.safeguards.max_unavailable
            yield Finding("availability", *check_availability(cluster, pod, self.desired_replicas(pod), most))


def _is_starting(pod: Pod, now: float) -> bool:
    return not pod.ready and (pod.phase == "Pending" or now - (pod.started or now) < _STARTING_FOR)
