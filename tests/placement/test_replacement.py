import pytest

from descheduler.placement.replacement import OldPod, old_pod_states, replacement_of
from tests.support.objects import template, workload
from tests.support.planning import snapshot_of


def replaced(running, made_from, kind="ReplicaSet", status=None, unknown=(), **owner_spec):
    pod, owner = workload("app", {"n1": 1}, kind=kind, **running)
    owner["spec"] |= {"template": template("app", **made_from), **owner_spec}
    snapshot = snapshot_of(pod, owner | {"status": status or {}}, unknown=unknown)
    return replacement_of(snapshot, snapshot.pods["default", "app-0"])


def test_a_resize_is_undone_unless_the_template_is_unknown_or_an_autoscaler_will_redo_it():
    assert replaced({"cpu": 2}, {"cpu": 1}).requests["cpu"] == 1000
    assert replaced({"cpu": 2}, {"cpu": 1}, unknown=["ReplicaSet"]).requests["cpu"] == 2000
    assert replaced({"cpu": 2, "annotations": {"vpaUpdates": "yes"}}, {"cpu": 1}).requests["cpu"] == 2000


def test_injected_sidecars_and_default_requests_come_back():
    proxy = {
        "name": "istio-proxy",
        "image": "proxy",
        "restartPolicy": "Always",
        "resources": {"requests": {"cpu": "1"}},
    }
    assert replaced({"cpu": 2, "initContainers": [proxy]}, {"qos": "BestEffort"}).requests["cpu"] == 3000


def test_later_edits_to_labels_and_tolerations_are_gone():
    default = {"key": "node.kubernetes.io/not-ready", "operator": "Exists"}
    pod = replaced({"labels": {"debug": "on"}, "tolerations": [{"key": "mine", "operator": "Exists"}, default]}, {})
    assert pod.labels == {"app": "app"}
    assert [each.key for each in pod.spec.tolerations] == [default["key"]]


def test_a_node_selector_from_admission_comes_back_only_if_the_template_is_the_pods_own():
    selector = {"nodeSelector": {"pool": "a"}}
    assert str(replaced(selector | {"labels": {"pod-template-hash": "x"}}, {}).spec.node_rules.selector) == "pool=a"
    assert str(replaced(selector, {}).spec.node_rules.selector) == ""


@pytest.mark.parametrize(("partition", "millicores"), [(0, 3000), (1, 1000)])
def test_a_stateful_set_gives_the_newest_revision_above_its_partition(partition, millicores):
    old = {"cpu": 1, "labels": {"controller-revision-hash": "old"}}
    strategy = {"rollingUpdate": {"partition": partition}}
    pod = replaced(old, {"cpu": 3}, "StatefulSet", {"updateRevision": "new"}, updateStrategy=strategy)
    assert pod.requests["cpu"] == millicores


@pytest.mark.parametrize(
    ("kind", "grace", "states"),
    [
        ("ReplicaSet", None, {OldPod.TERMINATING}),
        ("ReplicaSet", 0, set(OldPod)),
        ("StatefulSet", None, {OldPod.GONE}),
        ("Job", None, set(OldPod)),
    ],
)
def test_whether_the_old_pod_is_still_there(kind, grace, states):
    pod = snapshot_of(workload("app", {"n1": 1}, kind=kind)).pods["default", "app-0"]
    assert set(old_pod_states(pod, grace)) == states
