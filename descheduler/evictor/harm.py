"""Where an optional move would make something else worse. Refusing those moves is what makes runs converge."""

from collections.abc import Iterator

from descheduler.decisions.proposals import Move
from descheduler.evictor.rules import Rules
from descheduler.placement.nodes import Mask
from descheduler.placement.plugins.pod_affinity import own_preference
from descheduler.placement.plugins.spread import Skew
from descheduler.placement.simulation import Simulation


def harms(cluster: Simulation, move: Move, rules: Rules) -> Iterator[tuple[str, Mask]]:
    """(who would be worse off, on which nodes)."""
    for name, harm in rules.others:
        if (nodes := harm(move)) is not None:
            yield name, nodes
    if rules.avoids_detours and (left := cluster.left_by.get(cluster.workload_of(move.pod))):
        joined = any(
            each.uid in cluster.newcomers and each.node == move.pod.node for each in cluster.siblings(move.pod)
        )
        yield "an earlier move of its workload", cluster.nodes.all if joined else cluster.nodes.named(left)
    spec = move.replacement.spec
    if spec.node_rules.preferred:
        liking = cluster.nodes.preference(spec.node_rules)
        yield "its preferred node affinity", liking < liking[move.source]
    if spec.pod_rules.preferred:
        with cluster.trial():
            cluster.remove(move.pod)
            liking = own_preference(cluster, move.replacement)
        yield "its preferred pod affinity", liking < liking[move.source]
    for constraint in spec.spread:
        if not constraint.hard and constraint.selector.matches(move.pod.labels):
            skew = Skew(cluster, move.replacement, constraint, spec.spread)
            yield f"its spread over {constraint.topology_key}", skew.change_on_moving_from(move.source) > 0
