"""Node utilisation, now and after, against the policy's thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from descheduler.decisions.results import NodeUsage, Percentages, Thresholds
from descheduler.report.document import (
    Block,
    Cell,
    Column,
    Distribution,
    Figure,
    Gauge,
    Paragraph,
    Role,
    Row,
    Table,
    Tone,
)
from descheduler.report.views.phrases import change, count, percent

_FEW_NODES = 12
_MOST_ZONES = 6
_OVER, _UNDER, _WITHIN = "over", "under", "ok"
_TONES = {_OVER: Tone.BAD, _UNDER: Tone.PLAIN, _WITHIN: Tone.QUIET}
_USAGE_COLUMNS = (
    Column("Resource"),
    Column("Usage", Role.NUMBER),
    Column("Under ≤", Role.NUMBER),
    Column("Over >", Role.NUMBER),
    Column("State"),
)


def _standing(usage: Percentages, bands: Sequence[Thresholds]) -> str:
    """As the strategies judge: over on any resource, but under only on all of them."""
    if any(usage.get(name, 0) > limit for band in bands for name, limit in band.high.items()):
        return _OVER
    if any(band.low and all(usage.get(name, 0) <= limit for name, limit in band.low.items()) for band in bands):
        return _UNDER
    return _WITHIN


def over_target_figure(nodes: Sequence[NodeUsage], thresholds: Sequence[Thresholds]) -> list[Figure]:
    bands = [band for band in thresholds if band.high and not band.measured]
    if not bands:
        return []
    before = sum(_standing(node.before, bands) == _OVER for node in nodes)
    after = sum(_standing(node.after, bands) == _OVER for node in nodes)
    return [Figure(f"{before:,} → {after:,}", "nodes over target", Tone.WARN if after else Tone.GOOD)]


def node_blocks(nodes: Sequence[NodeUsage], thresholds: Sequence[Thresholds]) -> list[Block]:
    if not nodes:
        return []
    bands = [band for band in thresholds if not band.measured]
    resources = [name for name in _resources_of([node.before for node in nodes]) if _matters(name, nodes, bands)]
    measured = _resources_of([node.measured for node in nodes])
    few = len(nodes) <= _FEW_NODES
    ordered = sorted(nodes, key=(lambda node: (node.zone, node.name)) if few else _most_affected_first)
    marks = {name: _marks(name, bands) for name in resources}
    columns = [
        Column("Node", Role.NAME),
        Column("Zone", Role.GROUP if few else Role.FACT),
        *(Column(name, Role.NUMBER) for name in resources),
        *(Column(f"used {name}", Role.NUMBER) for name in measured),
        Column("State"),
    ]
    rows = [
        Row(
            node.name,
            node.zone,
            *(_usage_cell(node, name, marks[name]) for name in resources),
            *(percent(node.measured[name]) if name in node.measured else "" for name in measured),
            _state(node, thresholds),
            zone=node.zone,
        )
        for node in ordered
    ]
    return [
        *(Paragraph(_describe(band), Tone.QUIET) for band in thresholds),
        *([] if few else [_distribution(nodes, marks)]),
        Table(columns, rows, top=_FEW_NODES if few else 6, legend=_legend(bands)),
    ]


def usage_tables(node: NodeUsage, thresholds: Sequence[Thresholds]) -> list[Block]:
    """One node against each strategy's band, resource by resource."""
    return [_usage_table(node, band) for band in thresholds or [Thresholds(strategy="", low={})]]


def _usage_table(node: NodeUsage, band: Thresholds) -> Table:
    before, after = (node.measured, node.measured) if band.measured else (node.before, node.after)
    rows = []
    for name in _resources_of([before]):
        gauge = Gauge(before[name], after.get(name, before[name]), band.low.get(name), band.high.get(name))
        now, then = _resource_standing(gauge.before, gauge), _resource_standing(gauge.after, gauge)
        judged = name in band.low or name in band.high
        rows.append(
            Row(
                name,
                _gauge_cell(gauge),
                *("" if limit is None else _precise(limit) for limit in (gauge.low, gauge.high)),
                _verdict(now, then) if judged else "",
            )
        )
    basis = "real usage" if band.measured else "requests"
    heading = f"{band.strategy}: {basis}" if band.strategy else "Requests"
    return Table(_USAGE_COLUMNS, rows, top=None, heading=heading, legend=_legend([band]))


def _resource_standing(value: float, gauge: Gauge) -> str:
    if gauge.high is not None and value > gauge.high:
        return _OVER
    return _UNDER if gauge.low is not None and value <= gauge.low else _WITHIN


def _legend(bands: Sequence[Thresholds]) -> tuple[str, str]:
    low = "under-used threshold" if any(band.low for band in bands) else ""
    return low, "target threshold" if any(band.high for band in bands) else ""


def _precise(value: float) -> str:
    return f"{round(value, 1):g}%"


def _resources_of(usages: Sequence[Percentages]) -> list[str]:
    usual = ["cpu", "memory", "pods"]
    names = {name for usage in usages for name in usage}
    return [name for name in usual if name in names] + sorted(names.difference(usual))


def _matters(resource: str, nodes: Sequence[NodeUsage], bands: Sequence[Thresholds]) -> bool:
    """The pod count earns its column only when a threshold names it or a node nears its limit."""
    if resource != "pods" or any(resource in band.low or resource in band.high for band in bands):
        return True
    return any(node.before.get(resource, 0) >= 80 for node in nodes)


def _describe(band: Thresholds) -> str:
    def limits(values: Percentages, joint: str) -> str:
        runs = groupby(_resources_of([values]), key=lambda name: _precise(values[name]))
        return joint.join(f"{limit} {joint.join(names)}" for limit, names in runs)

    parts = [f"under ≤ {limits(band.low, ' and ')}"] if band.low else []
    parts += [f"over > {limits(band.high, ' or ')}"] if band.high else []
    return f"{band.strategy}{' (real usage)' if band.measured else ''}: {'; '.join(parts)}"


def _marks(resource: str, bands: Sequence[Thresholds]) -> tuple[float | None, float | None]:
    """With several strategies, the thresholds that a node meets first."""
    low = max((band.low[resource] for band in bands if resource in band.low), default=None)
    high = min((band.high[resource] for band in bands if resource in band.high), default=None)
    return low, high


def _most_affected_first(node: NodeUsage) -> tuple[float, float, str]:
    shift = max((abs(node.after.get(name, now) - now) for name, now in node.before.items()), default=0)
    return -shift, -max(node.before.values(), default=0), node.name


def _gauge(node: NodeUsage, resource: str, marks: tuple[float | None, float | None]) -> Gauge:
    before = node.before[resource]
    return Gauge(before, node.after.get(resource, before), *marks)


def _usage_cell(node: NodeUsage, resource: str, marks: tuple[float | None, float | None]) -> Cell:
    return _gauge_cell(_gauge(node, resource, marks)) if resource in node.before else Cell("")


def _gauge_cell(gauge: Gauge) -> Cell:
    def shown(value: float) -> str:
        # 70.4% must not read as "70%, over a target of 70%".
        near = any(limit is not None and abs(value - limit) < 1 for limit in (gauge.low, gauge.high))
        return _precise(value) if near else percent(value)

    return Cell(change(shown(gauge.before), shown(gauge.after)), gauge=gauge)


def _verdict(before: str, after: str) -> Cell:
    return Cell(change(before, after), Tone.GOOD if before != after == _WITHIN else _TONES[after])


def _state(node: NodeUsage, thresholds: Sequence[Thresholds]) -> Cell:
    if not node.ready:
        return Cell("NotReady", Tone.BAD)
    if node.cordoned:
        return Cell("cordoned", Tone.WARN)
    if bands := [band for band in thresholds if not band.measured]:
        return _verdict(_standing(node.before, bands), _standing(node.after, bands))
    if thresholds and node.measured:
        now = _standing(node.measured, thresholds)
        return Cell(f"{now} now", _TONES[now])
    return Cell("")


def _distribution(nodes: Sequence[NodeUsage], marks: dict[str, tuple[float | None, float | None]]) -> Distribution:
    members: dict[str, list[NodeUsage]] = defaultdict(list)
    for node in nodes:
        members[f"Zone {node.zone}" if node.zone else "No zone"].append(node)
    by_size = sorted(members, key=lambda zone: (-len(members[zone]), zone))
    small = by_size[_MOST_ZONES - 1 :] if len(by_size) > _MOST_ZONES else []
    zones = {zone: members[zone] for zone in sorted(members) if zone not in small}
    if small:
        zones[f"{len(small)} other zones"] = [node for zone in small for node in members[zone]]
    return Distribution(
        {
            f"{zone}: {count(len(held), 'node')}": {
                name: [_gauge(node, name, marks[name]) for node in held if name in node.before] for name in marks
            }
            for zone, held in zones.items()
        }
    )
