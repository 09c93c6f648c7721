"""What a change of policy would add or spare."""

from descheduler.decisions.results import Comparison, Eviction, Report


def compare(report: Report, other: Report, other_policy: str) -> Comparison:
    return Comparison(other_policy=other_policy, added=_only_in(report, other), spared=_only_in(other, report))


def _only_in(report: Report, other: Report) -> list[Eviction]:
    shared = {(eviction.namespace, eviction.name) for eviction in other.evictions}
    return [eviction for eviction in report.evictions if (eviction.namespace, eviction.name) not in shared]
