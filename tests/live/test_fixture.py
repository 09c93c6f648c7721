"""The other live tests are only as good as the fixture's records."""

from tests.support.kubelet import NEVER_READY, is_ready

NODE = {"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "4", "pods": "20"}}}


def template(**metadata):
    spec = {"containers": [{"name": "main", "image": "app"}]}
    return {"metadata": {"labels": {"app": "web"}, **metadata}, "spec": spec}


def evict(cluster, pod):
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    cluster.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)


def test_evictions_and_dips_are_recorded_and_then_all_is_emptied(cluster):
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template()}
    widgets = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    }
    cluster.create(
        NODE,
        {"kind": "Namespace", "metadata": {"name": "shop"}},
        {"kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}, "spec": spec},
        {"kind": "ConfigMap", "metadata": {"name": "descheduler-state", "namespace": "kube-system"}},
        {"kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"}, "spec": widgets},
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}},
    )
    first, second, _ = cluster.wait_ready("web", 3)
    assert cluster.fewest_ready("web", "shop") == 3

    evict(cluster, first)
    cluster.wait_ready("web", 3)
    cluster.delete("Pod", second["metadata"]["name"], "shop")
    assert cluster.evicted_names == [first["metadata"]["name"]]
    assert cluster.fewest_ready("web", "shop") == 2

    cluster.empty()
    assert cluster.evicted == cluster.list("Pod") == cluster.list("Node") == []
    assert cluster.list("CustomResourceDefinition") == []
    assert cluster.get("Namespace", "shop") is None
    assert cluster.get("ConfigMap", "descheduler-state", "kube-system") is None


def test_a_job_counts_its_evicted_pod_and_a_pod_can_be_kept_unready(cluster):
    pods = template(annotations={NEVER_READY: "true"})
    pods["spec"]["restartPolicy"] = "Never"
    cluster.create(NODE, {"kind": "Job", "metadata": {"name": "web"}, "spec": {"template": pods}})
    (pod,) = cluster.wait_for(lambda: [pod for pod in cluster.pods() if pod["status"]["phase"] == "Running"])
    assert not is_ready(pod)

    cluster.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {NEVER_READY: None}}})
    cluster.wait_ready("web", 1)
    evict(cluster, pod)
    cluster.wait_for(lambda: cluster.get("Job", "web")["status"].get("failed") == 1)
    cluster.wait_for(lambda: cluster.get("Pod", pod["metadata"]["name"]) is None)
