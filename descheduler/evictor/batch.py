"""The Batch safeguard: work that an eviction would throw away, or fail outright."""

from collections.abc import Iterator

from descheduler.cluster import annotations, wire
from descheduler.cluster.objects import Pod
from descheduler.decisions.codes import Code
from descheduler.decisions.proposals import Verdict, passed
from descheduler.evictor.ledger import Ledger
from descheduler.evictor.rules import Progress
from descheduler.placement.simulation import Simulation

_KILLED = (137, 143)  # how a container exits on SIGKILL and SIGTERM


def check_batch(cluster: Simulation, pod: Pod, optional: bool, ledger: Ledger, progress: Progress) -> Iterator[Verdict]:
    if pod.labels.get("spark-role") == "driver":
        yield Verdict(Code.BATCH, "it is a Spark driver, whose application would end with it")
    name = pod.controller
    if name is None or name.kind != "Job":
        return
    if optional:
        yield Verdict(Code.BATCH, f"{name} would lose its work, for a move that is only an improvement")
    owner = cluster.snapshot.owner_of(pod)
    if owner is None or owner.job is None:
        return
    job, action = owner.job, _action_on_eviction(owner.job.rules)
    index_failures = pod.annotations.get(annotations.JOB_INDEX_FAILURES, "")
    if action == "Ignore":
        yield passed(f"the podFailurePolicy of {name} ignores evictions")
    elif action != "Count":
        yield Verdict(Code.JOB_LIMIT, f"the podFailurePolicy of {name} answers an eviction with {action}")
    elif job.per_index is not None and (int(index_failures) if index_failures.isdecimal() else 0) >= job.per_index:
        yield Verdict(Code.JOB_LIMIT, f"its index of {name} has used up backoffLimitPerIndex {job.per_index}")
    else:
        failures = failures_so_far(cluster, pod, progress) + ledger.by_controller[name] + 1
        reason = f"it would be failure {failures} of {name}, whose backoffLimit is {job.backoff_limit}"
        yield passed(reason) if failures <= job.backoff_limit else Verdict(Code.JOB_LIMIT, reason)


def failures_so_far(cluster: Simulation, pod: Pod, progress: Progress) -> int:
    """Of the pod's Job. Its status can lag behind pods that have failed or are terminating."""
    owner, name = cluster.snapshot.owner_of(pod), pod.controller
    if owner is None or owner.job is None or name is None:
        return 0
    own = (each for each in cluster.siblings(pod) if each.owners == pod.owners and each.phase != "Succeeded")
    return max(owner.job.failed, sum(not each.active for each in own), progress.job_failures.get(name, 0))


def _action_on_eviction(rules: tuple[wire.FailureRule, ...]) -> str:
    """The first rule to match decides. The exit code is not certain, so a rule on it can only make things worse."""
    for rule in rules:
        if any(each.type == "DisruptionTarget" and each.status in ("", "True") for each in rule.on_pod_conditions):
            return rule.action
        codes = rule.on_exit_codes
        if codes and rule.action != "Ignore" and any((c in codes.values) == (codes.operator == "In") for c in _KILLED):
            return rule.action
    return "Count"
