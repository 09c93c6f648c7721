import json

import pytest

from descheduler.cli.wiring import load_setup
from descheduler.errors import InputError
from descheduler.placement.schedulers import Schedulers, parse_configuration
from tests.support.planning import scoring

HEAD = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def test_what_is_assumed_without_a_configuration():
    assumed = Schedulers()
    assert not assumed.profile("default-scheduler", {}).unknown
    assert assumed.profile("mine", {}).unknown
    assert assumed.profile("volcano", {}).gang_aware
    declared = assumed.profile("mine", {"mine": "MostAllocated"})
    assert (declared.scoring, declared.unknown) == ("MostAllocated", "")


def test_a_foreign_plugin_is_named_and_a_gang_plugin_is_recognised():
    def profile(plugin):
        plugins = {"multiPoint": {"enabled": [{"name": plugin}]}}
        return parse_configuration({"profiles": [{"plugins": plugins}]}).profile("default-scheduler", {})

    assert "TargetLoadPacking" in profile("TargetLoadPacking").unknown
    assert (profile("Coscheduling").gang_aware, profile("Coscheduling").unknown) == (True, "")


def test_a_profiles_sample_percentage_outranks_the_global_one():
    profiles = [{"schedulerName": "a"}, {"schedulerName": "b", "percentageOfNodesToScore": 100}]
    schedulers = parse_configuration({"percentageOfNodesToScore": 30, "profiles": profiles})
    assert [schedulers.profile(name, {}).sample_size(1000) for name in "ab"] == [300, 1000]


def test_the_configuration_may_be_inside_a_config_map(tmp_path):
    path = tmp_path / "scheduler.yaml"
    path.write_text(
        json.dumps({"kind": "ConfigMap", "data": {"config.yaml": json.dumps(HEAD | scoring("MostAllocated"))}})
    )
    assert load_setup(None, str(path), False).schedulers.profile("default-scheduler", {}).scoring == "MostAllocated"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"kind": "Pod"}, "expected one document of kind KubeSchedulerConfiguration"),
        (HEAD | scoring("Most"), "scoringStrategy.type is 'Most'"),
        (HEAD | scoring("RequestedToCapacityRatio"), "shape needs points"),
        (HEAD | {"profiles": "all"}, "profiles"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_cause(tmp_path, document, message):
    path = tmp_path / "scheduler.yaml"
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        load_setup(None, str(path), False)
