import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from descheduler.cli import policy_commands
from descheduler.policy.loader import load_policy
from descheduler.policy.schema import EVICTOR_ARGS, SETTINGS
from tests.support.policies import old_policy, policy, profile

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "policy-examples").glob("*.yaml"))


def descheduler(*arguments):
    command = [sys.executable, "-m", "descheduler", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(CliRunner().invoke(policy_commands.schema).stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_without_a_warning(file, editor, path):
    loaded = load_policy(path, file.plugins)
    assert loaded.warnings == ()
    assert all(profile.strategies for profile in loaded.profiles)
    assert editor.is_valid(yaml.safe_load(path.read_text()))


def test_the_examples_show_every_built_in_strategy(file):
    profiles = [profile for path in EXAMPLES for profile in load_policy(path, file.plugins).profiles]
    built_in = {name for name, strategy in file.plugins.items() if strategy.__module__.startswith("strategies.")}
    assert {strategy.name for profile in profiles for strategy in profile.strategies} == built_in


def test_the_reference_names_every_key_and_its_policies_load(file):
    page = (ROOT / "docs" / "policy.md").read_text()
    keys = [*SETTINGS, *SETTINGS["safeguards"]["properties"], *EVICTOR_ARGS["properties"]]
    assert [key for key in keys if f"`{key}" not in page] == []
    blocks = re.findall(r"```yaml\n(apiVersion: descheduler.*?)```", page, re.DOTALL)
    assert {file.load(block).warnings for block in blocks} == {()}


@pytest.mark.parametrize(
    "written",
    [
        policy(minReplicas=2),
        policy(profile(point="deschedule")),
        policy(profile(evictor={"labelSelector": {"app": "web"}})),
        policy(profile("PoolFairness", {"pools": [{"name": "a", "pools": [{"name": "b", "wieght": 1}]}]})),
    ],
)
def test_the_schema_flags_mistakes_in_an_editor(editor, written):
    assert not editor.is_valid(written)


def test_validate_goes_through_every_file(file):
    result = descheduler("validate", file.write(policy(minReplicas=2)), "absent.yaml", EXAMPLES[0])
    assert result.returncode == 2
    assert result.stdout.startswith(f"{EXAMPLES[0]}: valid; runs ")
    assert "minReplicas: not read here" in result.stderr
    assert "absent.yaml: cannot read the policy" in result.stderr


def test_warnings_fail_only_a_strict_validation(file):
    path = file.write(policy(evictLocalStoragePods=True))
    lenient, strict = descheduler("validate", path), descheduler("validate", "--strict", path)
    assert (lenient.returncode, strict.returncode) == (0, 2)
    assert lenient.stderr.startswith("warning: ")


def test_migrate_prints_only_the_policy_on_standard_output():
    result = CliRunner().invoke(policy_commands.migrate, ["-"], json.dumps(old_policy("RemoveDuplicates", tracing=1)))
    assert yaml.safe_load(result.stdout)["apiVersion"] == "descheduler/v1alpha2"
    assert "tracing: ignored" in result.stderr


def test_validate_takes_the_flag_that_the_other_commands_take():
    assert descheduler("validate", "--policy-config-file", EXAMPLES[0]).stdout.startswith(f"{EXAMPLES[0]}: valid")
    assert descheduler("validate").returncode == 2
