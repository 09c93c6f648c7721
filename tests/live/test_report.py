"""Reports on a real cluster: what the dry run says, beside what a real run then does."""

from jsonschema import Draft202012Validator

from descheduler.report.schema import output_schema

STRATEGY = "RemovePodsViolatingNodeTaints"
POLICY = {
    "profiles": [
        {"name": "taints", "pluginConfig": [{"name": STRATEGY}], "plugins": {"deschedule": {"enabled": [STRATEGY]}}}
    ]
}


def node(name):
    return {"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": {"cpu": "4", "pods": "20"}}}


def taint(cluster, name, *effects):
    cluster.patch("Node", name, {"spec": {"taints": [{"key": "retiring", "effect": effect} for effect in effects]}})


def test_a_real_run_sets_the_landing_beside_the_prediction(cluster):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": "1"}}}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    cluster.create(node("old"), {"kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    (pod,) = cluster.wait_ready("web", 1)
    name = f"default/{pod['metadata']['name']}"
    cluster.create(node("new"))
    taint(cluster, "old", "NoSchedule")

    planned = cluster.descheduler("plan", policy=POLICY).stdout
    assert f"{name} old → new downtime: only replica" in " ".join(planned.split())
    assert cluster.plane.server in planned
    assert "wants it evicted" in cluster.descheduler("explain", name, policy=POLICY).stdout
    assert cluster.evicted == []

    done = cluster.descheduler("run", policy=POLICY).stdout
    assert done.startswith("Run finished: 1 pod was evicted")
    assert f"{name} old → new ✓ landed on new" in " ".join(done.split())

    taint(cluster, "old")
    taint(cluster, "new", "NoSchedule")
    report = cluster.descheduler("run", "--output", "json", policy=POLICY).json
    Draft202012Validator(output_schema()).validate(report)
    assert [(each["landedOn"], each["landing"]) for each in report["evictions"]] == [("old", "hit")]
