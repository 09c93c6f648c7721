import pytest

from tests.support.objects import (
    HOST,
    PREFERRED,
    REQUIRED,
    ZONE,
    ago,
    apart_from,
    node,
    nodes,
    preferring,
    requiring,
    spread,
    workload,
)
from tests.support.planning import codes, enabling, evicted, landings, plan

HARD = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
SOFT = HARD | {"effect": "PreferNoSchedule"}


@pytest.mark.parametrize(
    ("taint", "args", "pod", "goes"),
    [
        (HARD, {}, {}, True),
        (HARD, {}, {"tolerations": [{"key": "dedicated", "value": "db"}]}, False),
        (HARD, {}, {"tolerations": [{"key": "dedicated", "value": "web"}]}, True),
        (HARD | {"effect": "NoExecute"}, {}, {}, False),
        (SOFT, {}, {}, False),
        (SOFT, {"includePreferNoSchedule": True}, {}, True),
        (HARD, {"excludedTaints": ["dedicated"]}, {}, False),
        (HARD, {"excludedTaints": ["dedicated=web"]}, {}, True),
        (HARD, {"includedTaints": ["dedicated=db"]}, {}, True),
        (HARD, {"includedTaints": []}, {}, False),
        (HARD, {"namespaces": {"exclude": ["default"]}}, {}, False),
        (HARD, {"namespaces": {"include": ["other"]}}, {}, False),
        (HARD, {"labelSelector": {"matchLabels": {"app": "other"}}}, {}, False),
    ],
)
def test_taints(taint, args, pod, goes):
    report = plan(
        enabling(RemovePodsViolatingNodeTaints=args),
        node("n1", taints=[taint]),
        node("n2"),
        workload("app", {"n1": 1}, **pod),
    )
    assert (bool(report.evictions), report.skipped) == (goes, [])


def test_a_soft_taint_moves_no_pod_to_another_such_taint():
    policy = enabling(RemovePodsViolatingNodeTaints={"includePreferNoSchedule": True})
    assert codes(plan(policy, nodes(2, taints=[SOFT]), workload("app", {"n1": 1}))) == {"app-0": "NoBetterNode"}


def test_the_policys_node_selector_limits_the_sources():
    policy = enabling(None, {"nodeSelector": "pool=a"}, RemovePodsViolatingNodeTaints={})
    cluster = node("n1", taints=[HARD], labels={"pool": "a"}), node("n2", taints=[HARD]), node("n3")
    assert landings(plan(policy, cluster, workload("app", {"n1": 1, "n2": 1}))) == {"app-0": "n3"}


@pytest.mark.parametrize(
    ("kind", "pod", "gold", "expected"),
    [
        (REQUIRED, {"affinity": requiring("tier", "gold")}, {}, {"app-0": "n2"}),
        (REQUIRED, {"affinity": requiring("tier", "gold")}, {"cordoned": True}, {}),
        (REQUIRED, {"nodeSelector": {"tier": "gold"}}, {}, {}),
        (REQUIRED, {"affinity": preferring("tier", "gold")}, {}, {}),
        (PREFERRED, {"affinity": preferring("tier", "gold")}, {}, {"app-0": "n2"}),
        (PREFERRED, {"affinity": preferring("tier", "gold")}, {"cpu": "50m"}, {}),
    ],
)
def test_node_affinity(kind, pod, gold, expected):
    policy = enabling(RemovePodsViolatingNodeAffinity={"nodeAffinityType": [kind]})
    cluster = node("n1"), node("n2", labels={"tier": "gold"}, **gold), node("n3")
    assert landings(plan(policy, cluster, workload("app", {"n1": 1}, **pod))) == expected


class TestAntiAffinity:
    policy = enabling(RemovePodsViolatingInterPodAntiAffinity={})

    def test_one_of_those_in_conflict_stays(self):
        report = plan(self.policy, nodes(3), workload("app", {"n1": 3}, affinity=apart_from("app")))
        assert landings(report) == {"app-0": "n2", "app-1": "n3"}

    def test_the_pod_that_declares_the_rule_goes_to_another_domain(self):
        cluster = nodes(2), node("n3", zone="b"), workload("db", {"n2": 1})
        report = plan(self.policy, cluster, workload("app", {"n1": 1}, affinity=apart_from("db", ZONE)))
        assert landings(report) == {"app-0": "n3"}

    def test_a_terminating_pod_is_no_conflict(self):
        app = workload("app", {"n1": 2}, affinity=apart_from("app"))
        app[0]["metadata"]["deletionTimestamp"] = ago(1)
        report = plan(self.policy, nodes(2), app)
        assert report.evictions == report.skipped == []

    @pytest.mark.parametrize(("scope", "expected"), [({}, []), ({"namespaceSelector": {}}, ["app-0"])])
    def test_a_pod_of_the_same_name_in_another_namespace(self, scope, expected):
        ours = workload("app", {"n1": 1}, affinity=apart_from("app", **scope))
        assert evicted(plan(self.policy, nodes(2), ours, workload("app", {"n1": 1}, namespace="other"))) == expected


class TestDuplicates:
    @pytest.mark.parametrize(("on", "moves"), [({"n1": 6}, 4), ({"n1": 3, "n2": 2, "n3": 2}, 0), ({"n1": 2}, 1)])
    def test_replicas_are_evened_out(self, on, moves):
        report = plan(enabling(RemoveDuplicates={}), nodes(3), workload("app", on))
        assert (len(report.evictions), report.skipped) == (moves, [])

    @pytest.mark.parametrize("third", [{"cpu": "50m"}, {"cordoned": True}, {"taints": [HARD]}])
    def test_a_node_that_cannot_take_a_replica_is_no_room(self, third):
        report = plan(enabling(RemoveDuplicates={}), nodes(2), node("n3", **third), workload("app", {"n1": 6}))
        assert list(landings(report).values()) == ["n2"] * 3

    def test_excluded_owners_and_different_images_are_no_duplicates(self):
        app = workload("app", {"n1": 2})
        assert evicted(plan(enabling(RemoveDuplicates={"excludeOwnerKinds": ["ReplicaSet"]}), nodes(2), app)) == []
        app[0]["spec"] = app[0]["spec"] | {"containers": [{"name": "main", "image": "other"}]}
        assert evicted(plan(enabling(RemoveDuplicates={}), nodes(2), app)) == []


class TestTopologySpread:
    zones = tuple(node(f"n{number}", zone=zone) for number, zone in enumerate("abc", start=1))

    def plan(self, *objects, scheduler=None, **args):
        return plan(enabling(RemovePodsViolatingTopologySpreadConstraint=args), *objects, scheduler=scheduler)

    @pytest.mark.parametrize(
        ("on", "constraint", "args", "moves"),
        [
            ({"n1": 3, "n2": 3}, {}, {}, 2),
            ({"n1": 6}, {}, {}, 4),
            ({"n1": 2, "n2": 1, "n3": 1}, {}, {}, 0),
            ({"n1": 3, "n2": 1}, {"skew": 2}, {}, 1),
            ({"n1": 3}, {"hard": False}, {}, 0),
            ({"n1": 3}, {"hard": False}, {"constraints": ["ScheduleAnyway"]}, 2),
            ({"n1": 3, "n2": 2, "n3": 1}, {"skew": 2}, {}, 0),
            ({"n1": 3, "n2": 2, "n3": 1}, {"skew": 2, "minDomains": 4}, {}, 1),
        ],
    )
    def test_the_fewest_moves_restore_the_skew(self, on, constraint, args, moves):
        app = workload("app", on, topologySpreadConstraints=[spread("app", **constraint)])
        assert len(self.plan(self.zones, app, **args).evictions) == moves

    def test_protected_pods_count_and_pods_that_the_constraint_does_not_govern_stay(self):
        free_riders = workload("riders", {"n1": 2}, labels={"app": "app"})
        governed = workload("app", {"n1": 1}, topologySpreadConstraints=[spread("app")])
        assert evicted(self.plan(self.zones, free_riders, governed)) == ["app-0"]

    def test_mending_one_constraint_may_not_break_another(self):
        cluster = [*self.zones, *(node(f"a{number}") for number in range(4))]
        both = [spread("app"), spread("app", HOST, hard=False)]
        app = workload("app", {"n1": 1, "a0": 1, "a1": 1, "n2": 2, "n3": 2}, topologySpreadConstraints=both)
        assert evicted(self.plan(cluster, app, constraints=["DoNotSchedule", "ScheduleAnyway"])) == []

    def test_the_schedulers_default_constraints_apply(self):
        listed = {
            "defaultingType": "List",
            "defaultConstraints": [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}],
        }
        configuration = {"profiles": [{"pluginConfig": [{"name": "PodTopologySpread", "args": listed}]}]}
        assert evicted(self.plan(self.zones, workload("app", {"n1": 3}))) == []
        assert len(self.plan(self.zones, workload("app", {"n1": 3}), scheduler=configuration).evictions) == 2

    @pytest.mark.parametrize(("fit", "expected"), [(True, {}), (False, {"app-0": None})])
    def test_without_topology_balance_node_fit_the_replacement_may_wait(self, fit, expected):
        app = workload("app", {"n1": 3}, topologySpreadConstraints=[spread("app")])
        report = self.plan(node("n1"), node("n2", cpu="50m", zone="b"), app, topologyBalanceNodeFit=fit)
        assert landings(report) == expected
