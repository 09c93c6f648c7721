"""The pod that a controller would create in an evicted pod's place, and when."""

from enum import Enum

import msgspec

from descheduler.cluster import annotations, requests, wire
from descheduler.cluster.objects import Owner, Pod, Template
from descheduler.cluster.requests import Container
from descheduler.cluster.selectors import Labels
from descheduler.cluster.snapshot import Snapshot
from descheduler.cluster.spec import PodSpec

# Labels that controllers and webhooks give every pod again, though no template holds them.
_REAPPLIED_LABELS = (
    "controller-revision-hash",
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
    "batch.kubernetes.io/",
    "security.istio.io/",
    "service.istio.io/",
    "linkerd.io/",
    "kueue.x-k8s.io/",
    "leaderworkerset.sigs.k8s.io/",
)
# Binding copies these from the node, so a pod lacks them while it is being scheduled.
_LABELS_FROM_NODE = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class OldPod(Enum):
    """Its state while the replacement is being scheduled."""

    TERMINATING = "terminating"
    GONE = "gone"


def old_pod_states(pod: Pod, grace_period: int | None) -> tuple[OldPod, ...]:
    """Each state that is possible, the likelier first."""
    kind = pod.owners[0].kind if pod.owners else ""
    if kind in ("StatefulSet", "DaemonSet", ""):
        return (OldPod.GONE,)
    if replaced_at_once(pod) and (pod.spec.grace_period if grace_period is None else grace_period) > 0:
        return (OldPod.TERMINATING,)
    return OldPod.GONE, OldPod.TERMINATING


def replaced_at_once(pod: Pod) -> bool:
    return bool(pod.owners) and pod.owners[0].kind in ("ReplicaSet", "ReplicationController")


def replacement_of(snapshot: Snapshot, pod: Pod) -> Pod:
    """Unbound. Where the owner's template is not known, the pod stands in for it."""
    owner = snapshot.owner_of(pod)
    labels, spec = pod.labels, pod.spec
    if owner and owner.template and not _held_back_by_partition(pod, owner):
        labels = _labels(pod, owner.template)
        spec = _admitted(snapshot, pod, owner.template.spec, _made_from_template(pod, owner))
    elif snapshot.version >= (1, 35):
        labels = {key: value for key, value in labels.items() if key not in _LABELS_FROM_NODE}
    return Pod(
        namespace=pod.namespace,
        name=f"{pod.name} (replacement)",
        uid=f"{pod.uid}/replacement",
        labels=labels,
        annotations=pod.annotations,
        owners=pod.owners,
        spec=spec,
        demand=spec.demand,
        qos=pod.qos,
        created=pod.created,
    )


def _held_back_by_partition(pod: Pod, owner: Owner) -> bool:
    ordinal = pod.name.rpartition("-")[2]
    return ordinal.isdecimal() and int(ordinal) < owner.partition


def _made_from_template(pod: Pod, owner: Owner) -> bool:
    """True when the template cannot have changed since, so whatever else the pod has came from admission."""
    if owner.update_revision:
        return pod.labels.get("controller-revision-hash") == owner.update_revision
    return owner.job is not None or "pod-template-hash" in pod.labels


def _labels(pod: Pod, template: Template) -> Labels:
    if pod.labels is template.labels:
        return pod.labels
    return {key: value for key, value in pod.labels.items() if key.startswith(_REAPPLIED_LABELS)} | {**template.labels}


def _admitted(snapshot: Snapshot, pod: Pod, template: PodSpec, unchanged: bool) -> PodSpec:
    """The template, with what admission did to the running pod done again."""
    running = pod.spec
    if template is running:
        return running
    containers = _containers(pod, template)
    overhead = running.overhead if template.runtime_class in ("", running.runtime_class) else template.overhead
    priority, preempts = running.priority, running.preempts
    if template.priority_class not in ("", running.priority_class):
        chosen = snapshot.objects("PriorityClass", wire.PriorityClass).get(template.priority_class)
        priority, preempts = (chosen.value, chosen.preemption_policy != "Never") if chosen else (priority, preempts)
    # Placement rules, ports and volumes cannot be edited on a running pod, so any difference came from a webhook.
    base = running if unchanged else template
    return msgspec.structs.replace(
        base,
        containers=containers,
        demand=requests.demand(containers, template.pod_requests, overhead),
        overhead=overhead,
        tolerations=_tolerations(running, template),
        storage=base.storage._replace(claims=_claims(pod, template)),
        priority=priority,
        preempts=preempts,
        gated=template.gated,
        pinned_to=template.pinned_to,
        native_group=running.native_group,
    )


def _containers(pod: Pod, template: PodSpec) -> tuple[Container, ...]:
    running = {each.name: each for each in pod.spec.containers}
    resized_on_admission = annotations.VPA_UPDATES in pod.annotations
    containers = dict(running)  # those that the template lacks were injected, and will be again
    for each in template.containers:
        if old := running.get(each.name):
            # A request that the template leaves open was filled in by a LimitRange or a webhook.
            sizes = dict(old.requests) if resized_on_admission else dict(old.requests) | dict(each.requests)
            each = each._replace(requests=tuple(sorted(sizes.items())))
        containers[each.name] = each
    return tuple(sorted(containers.values(), key=lambda each: each.role == "main"))


def _tolerations(running: PodSpec, template: PodSpec) -> tuple[wire.Toleration, ...]:
    """Tolerations can be added to a running pod, so only those that admission is known to add carry over."""
    admitted = (
        each
        for each in running.tolerations
        if running.runtime_class or each.key in _DEFAULT_TOLERATIONS or each.key in running.demand.requests
    )
    return tuple(dict.fromkeys((*template.tolerations, *admitted)))


def _claims(pod: Pod, template: PodSpec) -> tuple[str, ...]:
    """A StatefulSet's claims come from its claim templates, and are the same for the replacement."""
    kept = pod.spec.storage.claims if pod.owned_by("StatefulSet") else ()
    return tuple(dict.fromkeys((*template.storage.claims, *kept)))
