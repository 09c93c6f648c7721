"""Gangs, pools and MakeRoom, where it is the real scheduler's queue that decides who gets the room."""

import pytest

from tests.support.client import ApiFailure
from tests.support.kubelet import STOP_SECONDS
from tests.support.objects import MAINTENANCE, install, node, nodes, thing, workload
from tests.support.planning import enabling
from tests.support.proxy import FaultProxy, late

SYSTEMS = {
    "coscheduling": ("scheduling.x-k8s.io", "v1alpha1", "labels", "scheduling.x-k8s.io/pod-group"),
    "Volcano": ("scheduling.volcano.sh", "v1beta1", "annotations", "scheduling.k8s.io/group-name"),
}


def gang_maker(cluster, system):
    """Defines the system's PodGroup resource, and returns a function that builds a gang of it."""
    group, version, place, key = SYSTEMS[system]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "kind": "PodGroup"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    approval = {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    cluster.create(
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"podgroups.{group}", None, approval, spec=spec)
    )

    def gang(name, minimum, on, waiting=0):
        declaration = thing(f"{group}/{version}", "PodGroup", name, "default", spec={"minMember": minimum})
        return declaration, workload(name, on, waiting, cpu=1, **{place: {key: name}})

    return gang


def run(cluster, policy, **options):
    return cluster.descheduler("run", "--output", "json", policy=policy, **options).json


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_gang_at_its_minimum_stays_and_a_larger_one_moves_member_by_member(cluster, system):
    gang = gang_maker(cluster, system)
    install(
        cluster,
        node("n1", 8, taints=MAINTENANCE),
        node("n2", 8),
        gang("tight", 2, {"n1": 2}),
        gang("roomy", 2, {"n1": 3}),
    )
    cluster.forget()
    report = run(cluster, enabling(None, {"safeguards": {"maxUnavailable": 3}}, RemovePodsViolatingNodeTaints={}))
    assert (cluster.placement("tight"), cluster.placement("roomy")) == ({"n1": 2}, {"n2": 3})
    assert cluster.fewest_ready("roomy") == 2
    assert {each["code"] for each in report["skipped"]} == {"Gang"}


def test_the_gang_nearest_completion_wins_a_deadlock_though_it_is_last_in_the_queue(cluster):
    gang = gang_maker(cluster, "coscheduling")
    install(cluster, nodes(2, cpu=2), gang("far", 4, {"n1": 2}, 2), gang("near", 3, {"n2": 2}, 1))
    report = run(cluster, enabling(RemoveIncompleteGangs={"timeout": "0s"}))
    assert cluster.placement("near") == {"n1": 1, "n2": 2}, report
    assert {each["name"] for each in report["gangs"] if each["released"]} == {"far"}


def test_a_release_cut_short_is_reported_and_finished_by_the_next_run(cluster):
    gang = gang_maker(cluster, "Volcano")
    install(cluster, node("n1", 2), gang("stuck", 4, {"n1": 2}))
    only_second = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
    refusal = {
        "matchConstraints": {"resourceRules": [only_second]},
        "validations": [{"expression": "request.name != 'stuck-1'"}],
    }
    admission = "admissionregistration.k8s.io/v1"
    binding = {"policyName": "refuse", "validationActions": ["Deny"]}
    cluster.create(
        thing(admission, "ValidatingAdmissionPolicy", "refuse", spec=refusal),
        thing(admission, "ValidatingAdmissionPolicyBinding", "refuse", spec=binding),
    )

    def is_refused():
        try:
            body = thing("policy/v1", "Eviction", "stuck-1", "default")
            cluster.request("POST", "/api/v1/namespaces/default/pods/stuck-1/eviction?dryRun=All", body)
        except ApiFailure:
            return True
        return False

    cluster.wait_for(is_refused)
    gang_aware = {"safeguards": {"schedulers": {"default-scheduler": "GangAware"}}}
    policy = enabling(None, gang_aware, RemoveIncompleteGangs={"timeout": "0s"})
    with FaultProxy(cluster.plane) as proxy:
        # The replacement of stuck-0 is then older than the record of the release, and must stay all the same.
        proxy.on("POST", "stuck-0/eviction", late(2))
        report = run(cluster, policy, kubeconfig=proxy.kubeconfig)
    assert cluster.evicted_names == ["stuck-0"]
    assert any("cut short" in each for each in report["warnings"])

    cluster.wait_ready("stuck", 2)
    cluster.delete("ValidatingAdmissionPolicyBinding", "refuse")
    cluster.wait_for(lambda: not is_refused())
    # With this timeout, only the record of the release can make it a candidate.
    report = run(cluster, enabling(RemoveIncompleteGangs={"timeout": "1h"}))
    assert cluster.evicted_names == ["stuck-0", "stuck-1"]
    assert not any("cut short" in each for each in report["warnings"])


def test_a_starving_pool_gets_the_room_even_behind_the_donors_backlog(cluster):
    install(cluster, node("n1", 2), workload("etl", {"n1": 2}, 2, cpu=1, labels={"pool": "batch"}))
    install(cluster, workload("notebook", waiting=1, cpu=1, labels={"pool": "research"}))
    policy = enabling(PoolFairness={"poolLabel": "pool", "starvationTimeout": "0s"})
    report = run(cluster, policy)
    assert cluster.placement("notebook") == {"n1": 1}, report
    assert [(each["landing"], each["landedOn"]) for each in report["evictions"] if each["node"]] == [("hit", "n1")]
    assert {each["name"]: (each["usageBefore"], each["usageAfter"]) for each in report["pools"]}["batch"] == (100, 50)
    assert run(cluster, policy)["evictions"] == []


def test_two_moves_make_room_for_a_large_pod(cluster):
    def gpus(name, count, on=None, waiting=0, cpu=None):
        return workload(name, on, waiting, cpu=cpu or count, gpus=count)

    cluster.kubelets.stop_seconds = 3
    residents = (
        gpus("big", 5, {"n1": 1}, cpu=4),
        gpus("base", 4, {"n2": 1}),
        gpus("a", 1, {"n2": 1}),
        gpus("b", 1, {"n2": 1}),
    )
    install(cluster, nodes(2, cpu=16, gpus=8), residents, gpus("training", 4, waiting=1))
    report = run(cluster, enabling(MakeRoom={"pendingFor": "0s"}))
    assert [(each["name"], each["landing"]) for each in report["evictions"]] == [("a-0", "hit"), ("b-0", "hit")]
    assert cluster.placement("training") == {"n2": 1}


def test_a_victim_that_is_slow_to_stop_is_not_followed_by_another(cluster):
    slow = {"labels": {"pool": "batch"}, "annotations": {STOP_SECONDS: "3600"}}
    holders = [
        workload(
            f"etl{number}", {"n1": 1}, cpu=1, kind="StatefulSet", owner={"updateStrategy": {"type": "OnDelete"}}, **slow
        )
        for number in range(4)
    ]
    install(cluster, node("n1"), holders, workload("notebook", waiting=1, cpu=1, labels={"pool": "research"}))
    impatient = {"safeguards": {"waitTimeout": "1s"}}
    run(cluster, enabling(None, impatient, PoolFairness={"poolLabel": "pool", "starvationTimeout": "0s"}))
    assert len(cluster.evicted) == 1
