"""The pods that go, and the pods that stay."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from descheduler.decisions.codes import Code
from descheduler.decisions.results import Eviction, Skip
from descheduler.report.document import Block, Cell, Column, Paragraph, Role, Row, Table, Tone
from descheduler.report.views.phrases import capitalised, count, some_of

_EVICTION_COLUMNS = (
    Column("Wave", Role.GROUP),
    Column("Pod", Role.NAME),
    Column("From"),
    Column("Expected", lead="→ "),
    Column("Outcome"),
    Column("Impact"),
    Column("Strategy", Role.LABEL),
    Column("Reason", Role.PROSE),
    Column("Caveats", Role.PROSE, lead="Caveat: "),
)
_TALLY_COLUMNS = (Column("Pods", Role.NUMBER), Column("Strategy"))
_SKIP_COLUMNS = (
    Column("Pod", Role.NAME),
    Column("Node", lead="on "),
    Column("Strategy", Role.LABEL),
    Column("Reason", Role.PROSE),
)
# Every cluster has these and nobody wonders why they stay, so they come last and are only counted.
_ROUTINE = frozenset({Code.DAEMON_SET, Code.STATIC, Code.OWN_POD, Code.TERMINATING})
_MOST_TIES = 10
_FEW_EVICTIONS = 12


def eviction_blocks(evictions: Sequence[Eviction]) -> list[Block]:
    """A list too long to show whole is summed up first."""
    if len(evictions) <= _FEW_EVICTIONS:
        return [eviction_table(evictions, by_wave=True)]
    strategies = Counter(eviction.strategy for eviction in evictions).most_common()
    waves = [f"{size:,}" for _, size in sorted(Counter(eviction.wave for eviction in evictions).items())]
    return [
        Table(_TALLY_COLUMNS, [Row(f"{size:,}", strategy) for strategy, size in strategies], top=None),
        *([Paragraph(f"Pods by wave: {some_of(waves, len(waves), shown=10)}")] if len(waves) > 1 else []),
        eviction_table(_taking_turns(evictions), by_wave=True),
    ]


def _taking_turns(evictions: Sequence[Eviction]) -> list[Eviction]:
    """So that the top rows hold an example of each strategy, and not six of the first."""
    lists: dict[tuple[int, str], list[Eviction]] = defaultdict(list)
    for eviction in evictions:
        lists[eviction.wave, eviction.strategy].append(eviction)
    return [eviction for turn in zip_longest(*lists.values()) for eviction in turn if eviction]


def eviction_table(evictions: Sequence[Eviction], heading: str = "", by_wave: bool = False) -> Table:
    rows = [
        Row(
            f"Wave {eviction.wave}" if by_wave else "",
            f"{eviction.namespace}/{eviction.name}",
            eviction.node or "(unbound)",
            _expected(eviction),
            _outcome(eviction),
            Cell("downtime: only replica" if eviction.downtime else "", Tone.WARN),
            eviction.strategy,
            eviction.reason,
            Cell("; ".join(eviction.caveats), Tone.WARN),
            namespace=eviction.namespace,
            strategy=eviction.strategy,
            wave=str(eviction.wave),
        )
        # Within a wave, what went wrong or will hurt must not fall below the fold.
        for eviction in sorted(evictions, key=lambda e: (e.wave, e.landing != "miss", not e.downtime))
    ]
    return Table(_EVICTION_COLUMNS, rows, top=_FEW_EVICTIONS if len(rows) <= _FEW_EVICTIONS else 6, heading=heading)


def _expected(eviction: Eviction) -> str:
    if eviction.beneficiaries:
        return f"room for {some_of(eviction.beneficiaries, len(eviction.beneficiaries), shown=1)}"
    if not eviction.predicted_nodes:
        return "back to the queue" if eviction.kind == "Yield" else "no predicted node"
    likeliest, *ties = eviction.predicted_nodes
    if len(ties) > 1:
        likeliest += f" or {len(ties)}{'+' if len(ties) + 1 == _MOST_TIES else ''} others"
    elif ties:
        likeliest += f" or {ties[0]}"
    if eviction.chance is not None and eviction.chance < 0.995:
        likeliest += f" ({eviction.chance:.0%} chance)"
    return likeliest


def _outcome(eviction: Eviction) -> Cell:
    who = "waiting pod " if eviction.beneficiaries else ""
    landed = f"{who}landed on {eviction.landed_on}" if eviction.landed_on else ""
    if eviction.landing == "hit":
        return Cell(f"✓ {landed or 'as predicted'}", Tone.GOOD)
    if eviction.landing == "miss":
        return Cell(f"✗ missed: {landed or 'not as predicted'}", Tone.BAD)
    if eviction.status == "background":
        return Cell("migrating in the background")
    if eviction.status == "unconfirmed":
        return Cell("unconfirmed: the reply was lost", Tone.WARN)
    if eviction.landing == "pending":
        return Cell(landed or "landing not seen yet", Tone.WARN)
    return Cell(landed or ("evicted" if eviction.status == "evicted" else ""))


def distinct_pods(skips: Sequence[Skip]) -> int:
    """Several strategies may each have wanted the same pod."""
    return len({(skip.namespace, skip.name) for skip in skips})


def by_cause(skips: Sequence[Skip]) -> list[tuple[Code, list[Skip]]]:
    causes: dict[Code, list[Skip]] = defaultdict(list)
    for skip in skips:
        causes[skip.code].append(skip)
    return sorted(causes.items(), key=lambda cause: (cause[0] in _ROUTINE, -distinct_pods(cause[1]), cause[0].value))


def held_back_tables(skips: Sequence[Skip]) -> list[Block]:
    causes, name_profiles = by_cause(skips), len({skip.profile for skip in skips}) > 1
    examples = 3 if len(causes) <= 2 or len(skips) <= 8 else 2 if len(causes) <= 4 else 1
    return [
        Table(
            _SKIP_COLUMNS,
            _skip_rows(held, name_profiles),
            top=0 if code in _ROUTINE or rank >= 5 else examples,
            heading=f"{capitalised(code.title)}: {count(distinct_pods(held), 'pod')}",
            tag=code.value,
            remedy="" if code in _ROUTINE else code.remedy,
        )
        for rank, (code, held) in enumerate(causes)
    ]


def _skip_rows(skips: Sequence[Skip], name_profiles: bool) -> list[Row]:
    """One for each pod, however many strategies wanted it."""
    by_pod: dict[str, list[Skip]] = defaultdict(list)
    for skip in skips:
        by_pod[f"{skip.namespace}/{skip.name}"].append(skip)
    rows = []
    for pod, own in by_pod.items():
        first, strategies = own[0], ",".join(dict.fromkeys(skip.strategy for skip in own))
        wanted_by = (f"{skip.strategy} (profile {skip.profile})" if name_profiles else skip.strategy for skip in own)
        label = ", ".join(dict.fromkeys(wanted_by))
        rows.append(Row(pod, first.node, label, first.reason, namespace=first.namespace, strategy=strategies))
    return rows
