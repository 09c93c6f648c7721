"""Incomplete gangs, and the tree of pools."""

from collections.abc import Iterator, Sequence

from descheduler.decisions.results import GangStatus, PoolStatus
from descheduler.report.document import Block, Cell, Column, Gauge, Role, Row, Table, Tone
from descheduler.report.views.phrases import change, percent

_GANG_COLUMNS = (
    Column("Gang", Role.NAME),
    Column("Members"),
    Column("System"),
    Column("Verdict"),
    Column("Details", Role.PROSE),
    Column("Reason", Role.PROSE),
)
_POOL_COLUMNS = (
    Column("Pool", Role.NAME),
    Column("Mode"),
    Column("Weight", Role.NUMBER),
    Column("minShare"),
    Column("Usage", Role.NUMBER),
    Column("Demand", Role.NUMBER),
    Column("Fair share", Role.NUMBER),
    Column("Waiting", Role.NUMBER),
)


def gang_blocks(gangs: Sequence[GangStatus]) -> list[Block]:
    rows = [
        Row(
            f"{gang.namespace}/{gang.name}",
            f"{gang.bound} of {'?' if gang.minimum is None else gang.minimum} bound, {gang.waiting} waiting",
            Cell(gang.system, Tone.QUIET),
            Cell("released", Tone.GOOD) if gang.released else Cell("kept", Tone.WARN),
            f"holds {gang.holds}" + (f"; lacks {gang.lacks}" if gang.lacks else ""),
            gang.reason,
            namespace=gang.namespace,
        )
        for gang in sorted(gangs, key=lambda gang: not gang.released)
    ]
    return [Table(_GANG_COLUMNS, rows, top=5)] if rows else []


def pool_blocks(pools: Sequence[PoolStatus]) -> list[Block]:
    return [Table(_POOL_COLUMNS, list(_pool_rows(pools, 0)), top=15, legend=("", "fair share"))] if pools else []


def _pool_rows(pools: Sequence[PoolStatus], depth: int) -> Iterator[Row]:
    for pool in pools:
        yield Row(
            Cell(pool.name, depth=depth),
            pool.scheduling_mode,
            str(pool.weight),
            pool.min_share,
            Cell(
                change(percent(pool.usage_before), percent(pool.usage_after)),
                gauge=Gauge(pool.usage_before, pool.usage_after, high=pool.fair_share),
            ),
            percent(pool.demand),
            percent(pool.fair_share),
            Cell(f"{pool.waiting:,}", Tone.WARN if pool.waiting else Tone.PLAIN),
        )
        yield from _pool_rows(pool.pools, depth + 1)
