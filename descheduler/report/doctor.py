"""What `descheduler doctor` found, and the RBAC that would mend it."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from descheduler.cluster.times import format_duration
from descheduler.report.document import Block, Bullets, Column, Document, Paragraph, Role, Row, Section, Table, Tone
from descheduler.report.sanitize import clean

_RBAC = "rbac.authorization.k8s.io"


class Missing(NamedTuple):
    verb: str
    group: str
    resource: str
    without: str
    required: bool
    namespace: str
    name: str


class SchedulerInUse(NamedTuple):
    name: str
    pods: int
    assumed: str


class BackedOff(NamedTuple):
    workload: str
    seconds_left: float
    reason: str
    key: str
    """Its entry in the ConfigMap."""


@dataclass(frozen=True)
class Diagnosis:
    server: str
    version: str
    user: str
    namespace: str
    state_name: str
    missing: Sequence[Missing]
    schedulers: Sequence[SchedulerInUse]
    backed_off: Sequence[BackedOff]
    warnings: Sequence[str]

    @property
    def can_run(self) -> bool:
        return not any(each.required for each in self.missing)


def view_diagnosis(found: Diagnosis) -> Document:
    if not found.can_run:
        headline, tone = "Not ready: a run lacks permissions that it needs", Tone.BAD
    elif found.missing:
        headline, tone = "Ready to run, with fewer checks than it could make", Tone.WARN
    else:
        headline, tone = ("Ready to run, with warnings", Tone.WARN) if found.warnings else ("Ready to run", Tone.GOOD)
    sections = [Section("Permissions", list(_permissions(found.missing)))]
    if found.schedulers:
        columns = [Column("Scheduler", Role.NAME), Column("Pods"), Column("Assumed", Role.PROSE)]
        rows = [Row(name, f"{pods:,} pod{'s' * (pods != 1)}", assumed) for name, pods, assumed in found.schedulers]
        sections.append(Section("Schedulers", [Table(columns, rows)]))
    sections.append(Section("Back-off", [_backoff(found)]))
    if found.warnings:
        sections.append(Section("Warnings", [Bullets(found.warnings)], Tone.WARN))
    context = [found.server, f"Kubernetes {found.version}", f"as {found.user}" if found.user else ""]
    return Document("Doctor", headline, context, sections, tone=tone)


def remedies(found: Diagnosis) -> str:
    """Text to paste, so never wrapped."""
    text = ""
    if found.backed_off:
        kubectl = f"kubectl -n {shlex.quote(clean(found.namespace))}"
        patch = shlex.quote(f'{{"data":{{"{found.backed_off[0].key}":null}}}}')
        text += f"\nTo clear one back-off by its key, or all of them:\n  {kubectl} patch configmap {found.state_name} "
        text += f"-p {patch}\n  {kubectl} delete configmap {found.state_name}\n"
    if found.missing:
        text += f"\nTo grant what is missing, apply this (--rbac prints it alone):\n\n{rbac(found)}"
    return text


def rbac(found: Diagnosis) -> str:
    objects = []
    for namespace in sorted({each.namespace for each in found.missing}):
        rules = _rules([each for each in found.missing if each.namespace == namespace])
        subject = _subject(found.user)
        # Named by content, so that a later grant adds to this one and does not replace it.
        name = f"descheduler-{hashlib.sha256(repr((rules, subject)).encode()).hexdigest()[:8]}"
        kind = "Role" if namespace else "ClusterRole"
        head = {"apiVersion": f"{_RBAC}/v1", "kind": kind}
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        binding = {"roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name}, "subjects": [subject]}
        objects.append({**head, "metadata": metadata, "rules": rules})
        objects.append({**head, "kind": f"{kind}Binding", "metadata": metadata, **binding})
    return yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, explicit_start=True, width=76)


def _permissions(missing: Sequence[Missing]) -> Iterator[Block]:
    if not missing:
        yield Paragraph("All that a run uses are granted.", Tone.GOOD)
    for required, heading in ((True, "Missing, and needed"), (False, "Missing, and optional")):
        by_resource: defaultdict[str, list[Missing]] = defaultdict(list)
        for each in missing:
            if each.required == required:
                where = f" in {each.namespace}" if each.namespace else ""
                by_resource[f"{each.resource}.{each.group}".rstrip(".") + where].append(each)
        if by_resource:
            columns = [Column("Permission", Role.NAME), Column("Cost", Role.PROSE, lead="without it: ")]
            rows = [
                Row(f"{', '.join(each.verb for each in lacking)} {resource}", lacking[0].without)
                for resource, lacking in by_resource.items()
            ]
            yield Table(columns, rows, top=None, heading=heading)


def _backoff(found: Diagnosis) -> Block:
    if not found.backed_off:
        return Paragraph(f"None is recorded in {found.namespace}/{found.state_name}.")
    columns = [
        Column("Workload", Role.NAME),
        Column("Left"),
        Column("Reason", Role.PROSE),
        Column("Key", Role.PROSE, lead="key: "),
    ]
    rows = [Row(name, f"{format_duration(left)} left", reason, key) for name, left, reason, key in found.backed_off]
    return Table(columns, rows, top=20)


def _rules(missing: Sequence[Missing]) -> list[dict[str, list[str]]]:
    verbs: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in missing:
        verbs[each.group, each.name, each.resource].append(each.verb)
    resources: defaultdict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, name, resource), lacking in verbs.items():
        resources[group, name, tuple(lacking)].append(resource)
    return [
        {"apiGroups": [group], "resources": plurals, **({"resourceNames": [name]} if name else {}), "verbs": [*lacking]}
        for (group, name, lacking), plurals in resources.items()
    ]


def _subject(user: str) -> dict[str, Any]:
    match user.split(":"):
        case ["system", "serviceaccount", namespace, name]:
            return {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    return {"apiGroup": _RBAC, "kind": "User", "name": user or "YOUR-USER-NAME"}
