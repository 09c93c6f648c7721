"""The OptOuts safeguard: what pods, nodes and autoscalers have asked for."""

from collections.abc import Iterator

from descheduler.cluster import annotations
from descheduler.cluster.objects import Node, Pod
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Verdict
from descheduler.evictor.protections import asks_for_eviction

_DRAIN_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")


def check_opt_outs(pod: Pod, node: Node | None) -> Iterator[Verdict]:
    wishes = [("it", pod.annotations, annotations.EVICT, "false")]
    if not asks_for_eviction(pod):
        wishes += [
            ("it", pod.annotations, annotations.DO_NOT_DISRUPT, "true"),
            ("it", pod.annotations, annotations.SAFE_TO_EVICT, "false"),
            ("its node", node.annotations if node else {}, annotations.DO_NOT_DISRUPT, "true"),
        ]
    for who, notes, key, value in wishes:
        if notes and notes.get(key, "").lower() == value:
            yield Verdict(Code.OPTED_OUT, f'{who} is annotated {key}: "{value}"')
    if node and (node.deleting or any(taint.key in _DRAIN_TAINTS for taint in node.taints)):
        yield Verdict(Code.DRAINING, f"node {node.name} is already being drained for removal")
