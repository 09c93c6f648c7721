import pytest

from tests.support.policies import meaning, old_policy, policy, profile

WEB = {"matchLabels": {"app": "web"}}
PROD = {"exclude": ["prod"]}
LOW = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "useDeviationThresholds": True, "numberOfNodes": 1}
RESTARTS = {"podRestartThreshold": 5, "includingInitContainers": True}
FAILED = {"reasons": ["Evicted"], "excludeOwnerKinds": ["Job"], "minPodLifetimeSeconds": 5}
TAINTS = {"includedTaints": [], "includePreferNoSchedule": True, "namespaces": PROD, "labelSelector": WEB}
AFFINITY = {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}
SPREAD = "RemovePodsViolatingTopologySpreadConstraint"


@pytest.mark.parametrize(
    ("strategy", "params", "args", "evictor"),
    [
        ("RemoveDuplicates", {"removeDuplicates": {"excludeOwnerKinds": ["Job"]}}, {"excludeOwnerKinds": ["Job"]}, {}),
        ("RemoveDuplicates", {"labelSelector": WEB, "nodeFit": True}, {}, {"labelSelector": WEB, "nodeFit": True}),
        ("RemoveDuplicates", {"thresholdPriority": 0}, {}, {"priorityThreshold": {"value": 0}}),
        ("RemoveDuplicates", {"thresholdPriorityClassName": "a"}, {}, {"priorityThreshold": {"name": "a"}}),
        ("RemoveDuplicates", {"evictLocalStoragePods": True, "includeSoftConstraints": True}, {}, {}),
        (
            "LowNodeUtilization",
            {"nodeResourceUtilizationThresholds": LOW, "namespaces": PROD},
            LOW | {"evictableNamespaces": PROD},
            {},
        ),
        (
            "HighNodeUtilization",
            {"nodeResourceUtilizationThresholds": LOW},
            {"thresholds": {"cpu": 20}, "numberOfNodes": 1},
            {},
        ),
        (
            "PodLifeTime",
            {"podLifeTime": {"maxPodLifeTimeSeconds": 9, "podStatusPhases": ["Pending"], "states": ["Error"]}},
            {"maxPodLifeTimeSeconds": 9, "states": ["Pending", "Error"]},
            {},
        ),
        ("RemovePodsHavingTooManyRestarts", {"podsHavingTooManyRestarts": RESTARTS}, RESTARTS, {}),
        ("RemoveFailedPods", {"failedPods": FAILED}, FAILED, {}),
        ("RemovePodsViolatingNodeTaints", TAINTS, TAINTS, {}),
        ("RemovePodsViolatingNodeAffinity", AFFINITY, AFFINITY, {}),
        ("RemovePodsViolatingInterPodAntiAffinity", None, {}, {}),
        (SPREAD, {"includeSoftConstraints": True}, {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}, {}),
        (SPREAD, {"includeSoftConstraints": False}, {"constraints": ["DoNotSchedule"]}, {}),
    ],
)
def test_conversion(file, strategy, params, args, evictor):
    old = old_policy(strategy, params, ignorePvcPods=True, nodeSelector="a=b", maxNoOfPodsToEvictPerNode=2)
    options = {"point": file.plugins[strategy].point, "name": f"strategy-{strategy}-profile"}
    converted = profile(strategy, args, evictor=evictor | {"ignorePvcPods": True}, **options)
    expected = file.load(policy(converted, nodeSelector="a=b", maxNoOfPodsToEvictPerNode=2))
    assert meaning(file.load(old)) == expected
    assert file.load(file.migrate(old)) == expected


def test_only_enabled_strategies_are_converted_in_file_order(file):
    loaded = file.load("""
        apiVersion: descheduler/v1alpha1
        strategies:
          RemoveFailedPods: {enabled: "true", weight: 2}
          LowNodeUtilization: {enabled: false, params: {nonsense: 1}}
          PodLifeTime: {enabled: null}
          HighNodeUtilization:
          RemoveDuplicates: {enabled: yes, params: }
    """)
    assert [each.strategies[0].name for each in loaded.profiles] == ["RemoveFailedPods", "RemoveDuplicates"]
    assert loaded.warnings == ()


def test_a_problem_is_reported_where_the_author_wrote_it(file):
    assert file.errors("""
        apiVersion: descheduler/v1alpha1
        strategies:
          PodLifeTime:
            enabled: true
            params:
              podLifeTime:
                maxPodLifeTimeSeconds: 1d
    """).startswith("p.yaml:7: strategies.PodLifeTime.params.podLifeTime.maxPodLifeTimeSeconds: must be a whole number")


@pytest.mark.parametrize(
    ("strategy", "params", "cause"),
    [
        ("RemoveDuplicates", {"thresholdPriority": 1, "thresholdPriorityClassName": "a"}, "not both"),
        ("PodLifeTime", {"podLifeTime": {"podStatusPhases": ["Running"]}}, "maxPodLifeTimeSeconds is required"),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 5}, "it belongs under params.podLifeTime"),
    ],
)
def test_refusals(file, strategy, params, cause):
    assert cause in file.errors(old_policy(strategy, params))
