"""How many pods may be away at once: by PodDisruptionBudget, for a workload's availability, and for a gang."""

from collections.abc import Callable

from descheduler.cluster.objects import Budget, Pod, Reference
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Verdict, passed
from descheduler.evictor.ledger import Allowance, Ledger
from descheduler.placement.simulation import Simulation

Answer = tuple[Verdict, Allowance | None]
"""The allowance is None when the eviction costs nothing."""


def check_budget(cluster: Simulation, pod: Pod, ledger: Ledger) -> Answer:
    """In the order in which the API server decides."""
    if pod.phase == "Pending" or pod.finished:
        return passed(f"disruption budgets do not cover a {pod.phase} pod"), None
    budgets = cluster.snapshot.budgets_of(pod)
    if not budgets:
        known = "PodDisruptionBudget" in cluster.snapshot.known
        return passed("no PodDisruptionBudget selects it" if known else "no PodDisruptionBudgets were read"), None
    if len(budgets) > 1:
        reason = f"PodDisruptionBudgets {' and '.join(map(str, budgets))} all select it, so the API server refuses"
        return Verdict(Code.SEVERAL_BUDGETS, reason), None
    budget = budgets[0]
    holder = budget_reference(budget)
    lost = ledger.lost[holder]
    if not pod.ready and (budget.always_allows_unhealthy or 0 < budget.desired <= budget.healthy - lost):
        return passed(f"it is not ready, so it costs {holder} nothing"), None
    if budget.stale:
        return Verdict(Code.STALE_BUDGET, f"{holder} has changed, and its status has not caught up"), None
    health = f"{budget.healthy} healthy, {budget.desired} needed"
    if budget.allowed <= 0:
        return Verdict(Code.BUDGET, f"{holder} allows no disruption ({health})"), None
    if budget.allowed <= lost:
        return Verdict(Code.BUDGET, f"{holder} allows {budget.allowed} ({health}), and the plan uses that up"), None
    left = budget.allowed - lost
    return passed(f"{holder} allows {left} at a time ({health})"), Allowance(holder, left)


def budget_reference(budget: Budget) -> Reference:
    return Reference(budget.namespace, "PodDisruptionBudget", budget.name)


def check_availability(cluster: Simulation, pod: Pod, desired: int, max_unavailable: int | str) -> Answer:
    if not pod.ready:
        return passed("it is not ready, so its workload loses nothing"), None
    workload = cluster.workload_of(pod)
    if isinstance(max_unavailable, str):
        max_unavailable = desired * int(max_unavailable.removesuffix("%")) // 100
    most = max(1, max_unavailable)
    ready = cluster.ready_replicas(pod)
    spare = min(most - max(0, desired - ready), ready - (desired > 1))
    state = f"{workload} has {ready} of {desired} ready"
    if spare > 0:
        return passed(f"{state}, and can spare {spare} at a time"), Allowance(workload, spare)
    limit = "this is the last" if ready == 1 else f"at most {most} may be down"
    return Verdict(Code.AVAILABILITY, f"{state}, and {limit}"), None


def check_gang(cluster: Simulation, pod: Pod, yields: Callable[[Pod], bool] | None) -> Answer | None:
    """For a Yield, `yields` tells which pods go together with this one."""
    gang = cluster.gang_of(pod)
    if gang is None or not pod.node:
        return None
    if gang.minimum is None:
        return Verdict(Code.GANG_UNKNOWN, f"it is in {gang} ({gang.system.name}), whose minimum cannot be read"), None
    if yields and all(yields(each) or each.uid in cluster.newcomers for each in gang.bound):
        return passed(f"{gang} yields as a whole"), None
    state = f"{gang} has {len(gang.counted())} members and needs {gang.minimum.members}"
    if (spare := gang.spare(pod)) > 0:
        return passed(state), Allowance(gang.reference, spare)
    if gang.minimum.all_or_nothing:
        state = f"{gang} ({gang.system.name}) runs whole or not at all"
    elif least := gang.minimum.roles.get(gang.role(pod)):
        state += f", {least} of them as {gang.role(pod)}"
    return Verdict(Code.GANG, state), None
