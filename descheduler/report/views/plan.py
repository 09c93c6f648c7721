"""The report of a dry run or a real one."""

from collections import defaultdict
from collections.abc import Sequence

from descheduler.decisions.results import Comparison, Note, Report
from descheduler.report.document import Block, Document, Figure, Paragraph, Section, Tone
from descheduler.report.views.evictions import (
    by_cause,
    distinct_pods,
    eviction_blocks,
    eviction_table,
    held_back_tables,
)
from descheduler.report.views.nodes import node_blocks, over_target_figure
from descheduler.report.views.phrases import bullets, count, plural, section, unchecked_section
from descheduler.report.views.sharing import gang_blocks, pool_blocks


def plan_view(report: Report) -> Document:
    notes = _notes(report.notes)
    stopped = [Paragraph(report.stopped)] if report.stopped else []
    nodes = Section("Nodes: requests, now → after", node_blocks(report.nodes, report.thresholds), overview=True)
    if report.evictions:
        outcome = [Section("Evictions", eviction_blocks(report.evictions))]
    else:
        outcome = section("Why nothing is evicted", [*_why_nothing(report), *notes], Tone.WARN)
    return Document(
        title="Descheduler dry run" if report.dry_run else "Descheduler run",
        headline=_headline(report),
        tone=Tone.BAD if report.failed else Tone.PLAIN,
        context=[report.source, count(len(report.nodes), "node"), count(report.pod_count, "pod"), report.time],
        figures=_figures(report),
        sections=[
            *section("Stopped early", stopped, Tone.BAD if report.failed else Tone.WARN),
            *section("Warnings", bullets(report.warnings), Tone.WARN),
            *([_comparison(report.comparison)] if report.comparison else []),
            *outcome,
            *section("Held back", held_back_tables(report.skipped)),
            *([nodes] if report.nodes else []),
            *section("Incomplete gangs", gang_blocks(report.gangs)),
            *section("Pools: share of the cluster, now → after", pool_blocks(report.pools)),
            *section("Notes", notes if report.evictions else []),
            *unchecked_section(report.unchecked),
        ],
        next_step=_next_step(report),
    )


def _headline(report: Report) -> str:
    evicted = len(report.evictions)
    verb = "would be" if report.dry_run else "were" if evicted > 1 else "was"
    if not evicted:
        outcome = f"nothing {verb} evicted"
    else:
        waves = len({eviction.wave for eviction in report.evictions})
        outcome = f"{count(evicted, 'pod')} {verb} evicted, in {count(waves, 'wave')}"
    if report.failed or report.stopped:
        return f"Run {'failed' if report.failed else 'stopped'}: {outcome}"
    return f"{'Dry run' if report.dry_run else 'Run finished'}: {outcome}"


def _figures(report: Report) -> list[Figure]:
    held = distinct_pods(report.skipped)
    figures = [Figure(f"{held:,}", f"{plural(held, 'pod')} held back")]
    if downtime := sum(eviction.downtime for eviction in report.evictions):
        figures.append(Figure(f"{downtime:,}", f"{plural(downtime, 'eviction')} with downtime", Tone.WARN))
    if landings := [eviction.landing for eviction in report.evictions if eviction.landing]:
        hits, misses = landings.count("hit"), landings.count("miss")
        figures.append(Figure(f"{hits:,} of {len(landings):,}", "as predicted", Tone.GOOD if hits else Tone.PLAIN))
        figures += [Figure(f"{misses:,}", "missed", Tone.BAD)] if misses else []
    figures += over_target_figure(report.nodes, report.thresholds)
    if report.gangs:
        released, total = sum(gang.released for gang in report.gangs), len(report.gangs)
        figures.append(Figure(f"{released:,} of {total:,}", f"{plural(total, 'gang')} released"))
    return figures


def _notes(notes: Sequence[Note]) -> list[Block]:
    """Strategies that say the same thing share a line."""
    speakers: dict[str, dict[str, None]] = defaultdict(dict)
    for note in notes:
        speakers[note.text][note.strategy] = None
    return bullets([f"{', '.join(strategies)}: {text}" for text, strategies in speakers.items()])


def _why_nothing(report: Report) -> list[Block]:
    if report.skipped:
        code, held = by_cause(report.skipped)[0]
        share = f"{distinct_pods(held):,} of {count(distinct_pods(report.skipped), 'pod')}"
        return [Paragraph(f"Every candidate was held back. The main cause: {code.title} ({share}).")]
    if report.stopped:
        return []
    if not report.strategies:
        return [Paragraph("The policy enables no strategy. List one under a profile's plugins.")]
    return [Paragraph("No strategy found a pod to evict.")]


def _comparison(comparison: Comparison) -> Section:
    added, spared = comparison.added, comparison.spared
    blocks: list[Block] = []
    if added:
        blocks.append(eviction_table(added, f"Added: {count(len(added), 'pod')} that only this policy evicts"))
    if spared:
        blocks.append(eviction_table(spared, f"Spared: {count(len(spared), 'pod')} that only the other evicts"))
    title = f"Compared with {comparison.other_policy}"
    return Section(title, blocks or [Paragraph("Both evict the same pods.")], Tone.WARN if blocks else Tone.GOOD)


def _next_step(report: Report) -> tuple[str, str]:
    example = by_cause(report.skipped)[0][1][0] if report.skipped else None
    pod = f"{example.namespace}/{example.name}" if example else "NAMESPACE/NAME"
    return "Ask about any pod, with the same policy and cluster options:", f"descheduler explain pod/{pod}"
