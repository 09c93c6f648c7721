"""Seeded clusters that have drifted: some nodes hot, some new and empty, a few tainted, replicas bunched up."""

import itertools
import random
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

SHAPES = {
    "typical": "workloads of 2 to 60 replicas, a tenth with affinity or spread terms",
    "unique": "every pod has its own template",
    "affinity": "half the pods carry affinity or spread terms",
}
PODS_PER_NODE = 30

_HOST, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_TERMS = ("zone-spread", "host-spread", "apart", "rather-apart", "rather-near", "ssd")
_NAMESPACES = 25
_CPU, _MEMORY, _MOST_PODS = 32_000, 128 * 1024, 110
_TIME = "2026-01-01T00:00:00Z"

Object = dict[str, Any]


@dataclass(frozen=True)
class _Workload:
    name: str
    namespace: str
    uid: str
    replicas: int
    cpu: int
    memory: int
    term: str


def generate(nodes: int, shape: str = "typical", seed: int = 1) -> Iterator[Object]:
    """API objects, each after those that it refers to. Made one by one, so any size takes little memory."""
    chance = random.Random(seed)
    names = [f"node-{number:05}" for number in range(nodes)]
    for number in range(_NAMESPACES):
        yield _object("v1", "Namespace", {"name": f"team-{number}", "labels": {"tier": f"tier-{number % 3}"}})
    for number, name in enumerate(names):
        yield _node(name, number)
    room = _Room(names, chance)
    for number, workload in enumerate(_workloads(nodes * PODS_PER_NODE, shape, chance)):
        yield _replica_set(workload)
        if workload.replicas > 1 and number % 2 == 0:
            yield _service(workload)
        if workload.replicas > 3 and number % 5 == 0:
            yield _budget(workload)
        node = ""
        for replica in range(workload.replicas):
            node = room.take(workload, near=node if chance.random() < 0.03 else "")
            yield _pod(workload, replica, node, _uid(chance))


class _Room:
    def __init__(self, names: list[str], chance: random.Random) -> None:
        self._names, self._chance = names, chance
        # One node in twenty is new and nearly empty, and one in ten is hot.
        weights = (0.1 if number % 20 == 7 else 1.8 if number % 10 == 3 else 1.0 for number in range(len(names)))
        self._weights = list(itertools.accumulate(weights))
        self._cpu, self._pods = Counter[str](), Counter[str]()

    def take(self, workload: _Workload, near: str) -> str:
        node = near
        for _ in range(100):
            if node and self._cpu[node] + workload.cpu <= _CPU and self._pods[node] < _MOST_PODS:
                break
            node = self._chance.choices(self._names, cum_weights=self._weights)[0]
        self._cpu[node] += workload.cpu
        self._pods[node] += 1
        return node


def _workloads(pods: int, shape: str, chance: random.Random) -> Iterator[_Workload]:
    constrained = 0.5 if shape == "affinity" else 0.1
    for number in itertools.count():
        replicas = min(pods, 1 if shape == "unique" else chance.choice((2, 2, 3, 3, 5, 8, 12, 20, 30, 60)))
        if not replicas:
            return
        pods -= replicas
        cpu = chance.choice((100, 250, 250, 500, 500, 1000))
        term = chance.choice(_TERMS) if chance.random() < constrained else ""
        memory = cpu * chance.choice((1, 2, 3)) + (chance.randrange(200) if shape == "unique" else 0)
        yield _Workload(f"app-{number}", f"team-{number % _NAMESPACES}", _uid(chance), replicas, cpu, memory, term)


def _uid(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128)))


def _object(api_version: str, kind: str, metadata: Object, **fields: Any) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"creationTimestamp": _TIME, **metadata}, **fields}


def _node(name: str, number: int) -> Object:
    labels = {_HOST: name, _ZONE: f"zone-{number % 3}", "kubernetes.io/os": "linux"}
    labels["disk"] = "hdd" if number % 25 == 11 else "ssd"
    size = {"cpu": f"{_CPU}m", "memory": f"{_MEMORY}Mi", "pods": str(_MOST_PODS), "ephemeral-storage": "200Gi"}
    taints = [{"key": "maintenance", "value": "soon", "effect": "NoSchedule"}] if number % 100 == 9 else []
    images = [{"names": [f"example.test/base/image-{each}:1"], "sizeBytes": (each + 1) * 10**7} for each in range(10)]
    status = {"allocatable": size, "capacity": size, "conditions": [_condition("Ready")], "images": images}
    return _object("v1", "Node", {"name": name, "labels": labels}, spec={"taints": taints}, status=status)


def _condition(kind: str) -> Object:
    return {"type": kind, "status": "True", "lastTransitionTime": _TIME}


def _selector(workload: _Workload) -> Object:
    return {"matchLabels": {"app": workload.name}}


def _labels(workload: _Workload) -> Object:
    return {"app": workload.name, "app.kubernetes.io/part-of": workload.namespace}


def _terms(workload: _Workload) -> Object:
    def among(key: str) -> Object:
        return {"labelSelector": _selector(workload), "topologyKey": key}

    def spread(key: str, unsatisfiable: str) -> Object:
        return {"topologySpreadConstraints": [{**among(key), "maxSkew": 2, "whenUnsatisfiable": unsatisfiable}]}

    def rather(kind: str, key: str) -> Object:
        return {"affinity": {kind: {_PREFERRED: [{"weight": 50, "podAffinityTerm": among(key)}]}}}

    match workload.term:
        case "zone-spread":
            return spread(_ZONE, "DoNotSchedule")
        case "host-spread":
            return spread(_HOST, "ScheduleAnyway")
        case "apart":
            return {"affinity": {"podAntiAffinity": {_REQUIRED: [among(_HOST)]}}}
        case "rather-apart":
            return rather("podAntiAffinity", _HOST)
        case "rather-near":
            return rather("podAffinity", _ZONE)
        case "ssd":
            terms = [{"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}]
            return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}}
    return {}


def _image(workload: _Workload) -> str:
    return f"example.test/{workload.namespace}/{workload.name}:2.4"


def _pod_spec(workload: _Workload) -> Object:
    container = {
        "name": "app",
        "image": _image(workload),
        "command": ["/bin/serve", "--port=8080"],
        "env": [{"name": f"OPTION_{each}", "value": f"{workload.name}-secret-{each}"} for each in range(10)],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": "http"}},
        "resources": {"requests": {"cpu": f"{workload.cpu}m", "memory": f"{workload.memory}Mi"}},
    }
    return {"containers": [container], **_terms(workload)}


def _replica_set(workload: _Workload) -> Object:
    metadata = {"name": workload.name, "namespace": workload.namespace, "uid": workload.uid}
    template = {"metadata": {"labels": _labels(workload)}, "spec": _pod_spec(workload)}
    spec = {"replicas": workload.replicas, "selector": _selector(workload), "template": template}
    return _object("apps/v1", "ReplicaSet", metadata, spec=spec)


def _service(workload: _Workload) -> Object:
    spec = {"clusterIP": "None", "selector": {"app": workload.name}, "ports": [{"port": 8080}]}
    return _object("v1", "Service", {"name": workload.name, "namespace": workload.namespace}, spec=spec)


def _budget(workload: _Workload) -> Object:
    count = workload.replicas
    status = {"currentHealthy": count, "desiredHealthy": count - 1, "expectedPods": count, "disruptionsAllowed": 1}
    return _object(
        "policy/v1",
        "PodDisruptionBudget",
        {"name": workload.name, "namespace": workload.namespace, "generation": 1},
        spec={"maxUnavailable": 1, "selector": _selector(workload)},
        status={"observedGeneration": 1, **status},
    )


def _pod(workload: _Workload, replica: int, node: str, uid: str) -> Object:
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload.name, "uid": workload.uid}
    metadata = {
        "name": f"{workload.name}-{replica}",
        "namespace": workload.namespace,
        "uid": uid,
        "labels": _labels(workload),
        "annotations": {"prometheus.io/scrape": "true"},
        "ownerReferences": [{**owner, "controller": True}],
    }
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": _TIME}}}
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": _TIME,
        "conditions": [_condition(kind) for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")],
        "containerStatuses": [{"name": "app", "image": _image(workload), "imageID": "", **running}],
    }
    return _object("v1", "Pod", metadata, spec={**_pod_spec(workload), "nodeName": node}, status=status)
