"""Which profile each `schedulerName` stands for, from a KubeSchedulerConfiguration or by assumption."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from descheduler.cluster import constraints, wire
from descheduler.cluster.decoding import without_nulls
from descheduler.cluster.spec import DEFAULT_SCHEDULER
from descheduler.placement.profile import DEFAULT_FILTERS, DEFAULT_WEIGHTS, SCORING_STRATEGIES, SchedulerProfile

_GANG_SCHEDULERS = ("volcano", "kube-batch", "yunikorn", "kai-scheduler", "koord", "coscheduling", "scheduler-plugins")
_GANG_PLUGINS = {"Coscheduling", "GangScheduling"}
_NEITHER_FILTER_NOR_SCORE = {"PrioritySort", "DefaultBinder", "DefaultPreemption", "SchedulingGates", "NodeName"}
_DEFAULT = SchedulerProfile()


@dataclass(frozen=True)
class Schedulers:
    configured: Mapping[str, SchedulerProfile] = field(default_factory=dict)

    def profile(self, name: str, declared: Mapping[str, str]) -> SchedulerProfile:
        """`declared` is the policy's `safeguards.schedulers`. The configuration file outranks it."""
        if name in self.configured:
            return self.configured[name]
        if declared.get(name) in SCORING_STRATEGIES:
            return replace(_DEFAULT, scoring=declared[name])
        gang_aware = declared.get(name) == "GangAware" or any(known in name for known in _GANG_SCHEDULERS)
        if name == DEFAULT_SCHEDULER:
            return replace(_DEFAULT, gang_aware=True) if gang_aware else _DEFAULT
        return replace(_DEFAULT, gang_aware=gang_aware, unknown=f"scheduler {name} scores in an unknown way")

    def describe(self, name: str, declared: Mapping[str, str]) -> str:
        profile = self.profile(name, declared)
        if profile.unknown:
            text = f"{profile.unknown}, so a move needs only one acceptable node that passes the default filters"
        elif name in self.configured:
            text = f"{profile.scoring}, from the scheduler configuration"
        elif name in declared:
            text = f"the default profile with {profile.scoring}, as safeguards.schedulers says"
        else:
            text = "the default profile (LeastAllocated), assumed; if yours differs, pass --scheduler-config"
        return f"gang-aware; {text}" if profile.gang_aware else text


class _Weighted(wire.Wire):
    name: str
    weight: int = 0


class _PluginSet(wire.Wire):
    enabled: tuple[_Weighted, ...] = ()
    disabled: tuple[_Weighted, ...] = ()


class _Point(wire.Wire):
    utilization: int = 0
    score: int = 0


class _Ratio(wire.Wire):
    shape: tuple[_Point, ...] = ()


class _Scoring(wire.Wire):
    type: str = "LeastAllocated"
    resources: tuple[_Weighted, ...] = ()
    requested_to_capacity_ratio: _Ratio = msgspec.field(default_factory=_Ratio)


class _Args(wire.Wire):
    """The arguments of all modelled plugins together."""

    scoring_strategy: _Scoring = msgspec.field(default_factory=_Scoring)
    ignored_resources: frozenset[str] = frozenset()
    ignored_resource_groups: frozenset[str] = frozenset()
    resources: tuple[_Weighted, ...] = ()
    defaulting_type: str = "System"
    default_constraints: tuple[wire.SpreadConstraint, ...] = ()
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    added_affinity: wire.NodeAffinity | None = None


class _PluginConfig(wire.Wire):
    name: str
    args: Any = None


class _Profile(wire.Wire):
    scheduler_name: str = DEFAULT_SCHEDULER
    percentage_of_nodes_to_score: int | None = None
    plugins: dict[str, _PluginSet] = msgspec.field(default_factory=dict)
    plugin_config: tuple[_PluginConfig, ...] = ()


class _Extender(wire.Wire):
    managed_resources: tuple[wire.Named, ...] = ()


class _Configuration(wire.Wire):
    percentage_of_nodes_to_score: int = 0
    profiles: tuple[_Profile, ...] = ()
    extenders: tuple[_Extender, ...] = ()


def parse_configuration(document: Any) -> Schedulers:
    """Raises ValueError, naming the key at fault."""
    try:
        configuration = msgspec.convert(without_nulls(document), _Configuration, strict=False)
        profiles = configuration.profiles or (_Profile(),)
        return Schedulers({each.scheduler_name: _profile(each, configuration) for each in profiles})
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _profile(raw: _Profile, configuration: _Configuration) -> SchedulerProfile:
    def args(plugin: str) -> _Args:
        given = next((each.args for each in raw.plugin_config if each.name == plugin), None)
        return msgspec.convert(given or {}, _Args, strict=False)

    fit, spread, affinity = args("NodeResourcesFit"), args("PodTopologySpread"), args("InterPodAffinity")
    scoring = fit.scoring_strategy
    shape = tuple((point.utilization, point.score) for point in scoring.requested_to_capacity_ratio.shape)
    if scoring.type not in SCORING_STRATEGIES:
        raise ValueError(f"scoringStrategy.type is {scoring.type!r}, not one of {', '.join(SCORING_STRATEGIES)}")
    rising = [utilization for utilization, _ in shape]
    if scoring.type == "RequestedToCapacityRatio" and (not shape or rising != sorted(set(rising))):
        raise ValueError("requestedToCapacityRatio.shape needs points in order of rising utilization")

    defaults = dict.fromkeys(DEFAULT_FILTERS | _NEITHER_FILTER_NOR_SCORE, 1) | DEFAULT_WEIGHTS
    everywhere = _merged(defaults, raw.plugins.get("multiPoint"))
    filters, scores = _merged(everywhere, raw.plugins.get("filter")), _merged(everywhere, raw.plugins.get("score"))
    foreign = sorted((filters.keys() | scores.keys()) - defaults.keys() - _GANG_PLUGINS)
    own_percent = raw.percentage_of_nodes_to_score
    return SchedulerProfile(
        filters=DEFAULT_FILTERS.intersection(filters),
        weights={name: scores[name] for name in DEFAULT_WEIGHTS if name in scores},
        scoring=scoring.type,
        scored_resources=tuple((r.name, r.weight or 1) for r in scoring.resources) or _DEFAULT.scored_resources,
        shape=shape,
        balanced_resources=tuple(each.name for each in args("NodeResourcesBalancedAllocation").resources)
        or _DEFAULT.balanced_resources,
        ignored_resources=fit.ignored_resources,
        ignored_resource_groups=fit.ignored_resource_groups,
        default_spread=tuple(constraints.spread(each, {}) for each in spread.default_constraints)
        if spread.defaulting_type == "List"
        else None,
        hard_affinity_weight=affinity.hard_pod_affinity_weight,
        ignores_preferences_of_others=affinity.ignore_preferred_terms_of_existing_pods,
        added_affinity=constraints.node_rules({}, args("NodeAffinity").added_affinity),
        sample_percent=configuration.percentage_of_nodes_to_score if own_percent is None else own_percent,
        preempts="DefaultPreemption" in _merged(everywhere, raw.plugins.get("postFilter")),
        gang_aware=any(each.name in _GANG_PLUGINS for point in raw.plugins.values() for each in point.enabled),
        unknown=f"scheduler {raw.scheduler_name} uses {', '.join(foreign)}, which is not modelled" if foreign else "",
        extenders=tuple(frozenset(r.name for r in each.managed_resources) for each in configuration.extenders),
    )


def _merged(inherited: Mapping[str, int], changes: _PluginSet | None) -> dict[str, int]:
    """Plugin name to weight. A plugin that is listed without a weight gets 1, not its default."""
    changes = changes or _PluginSet()
    disabled = {each.name for each in changes.disabled}
    kept = {} if "*" in disabled else {name: weight for name, weight in inherited.items() if name not in disabled}
    return kept | {each.name: each.weight or 1 for each in changes.enabled}
