"""The places and spellings in which people keep a policy."""

import json
from textwrap import indent

import pytest
import yaml

from tests.support.policies import meaning

BODY = """\
maxNoOfPodsToEvictPerNode: 3
profiles:
  - name: main
    pluginConfig:
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20}
          targetThresholds: {cpu: 50}
      - name: RemoveDuplicates
    plugins:
      balance:
        enabled: [LowNodeUtilization, RemoveDuplicates]
"""
HEAD = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
ACCOUNT = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: descheduler}\n"
SCHEDULER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles: [{}]\n"


def under(lines, text):
    last = lines.splitlines()[-1]
    return f"{lines}\n" + indent(text, " " * (len(last) - len(last.lstrip()) + 2))


def config_map(body):
    return under("apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |", HEAD + body)


def values(body):
    return "kind: CronJob\nnodeSelector: {}\n" + under("deschedulerPolicy:", body)


FORMS = {
    "plain": lambda body: HEAD + body,
    "no kind": lambda body: "apiVersion: descheduler/v1alpha2\n" + body,
    "no apiVersion": lambda body: body,
    "ConfigMap": config_map,
    "several documents": lambda body: f"---\n{ACCOUNT}---\n{SCHEDULER}---\n# Source\n{config_map(body)}---\n",
    "List": lambda body: under("apiVersion: v1\nkind: List\nitems:\n-", config_map(body)),
    "template outside the policy": lambda body: "metadata:\n  name: {{ .Release.Name }}\n" + config_map(body),
    "Helm values": values,
    "subchart": lambda body: under("global: {}\ndescheduler:", values(body)),
    "HelmRelease": lambda body: under("kind: HelmRelease\nspec:\n  values:", values(body)),
    "Argo CD values": lambda body: under("kind: Application\nspec:\n source:\n  helm:\n   values: |-", values(body)),
    "Argo CD valuesObject": lambda body: under("spec:\n sources:\n - helm:\n    valuesObject:", values(body)),
    "string in a string": lambda body: under("spec:\n  values: |", under("extra:\n-", config_map(body))),
}


@pytest.fixture
def expected(file):
    loaded = file.load(HEAD + BODY)
    assert (loaded.limits.per_node, len(loaded.profiles[0].strategies), loaded.warnings) == (3, 2, ())
    return loaded


@pytest.mark.parametrize("form", FORMS)
def test_each_form_means_the_same(file, expected, form):
    assert meaning(file.load(FORMS[form](BODY))) == expected
    assert file.load(file.migrate(FORMS[form](BODY))) == expected


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fault", ["{cpu: many}", "{cpu: 20]"])
def test_a_problem_has_the_line_of_the_file(file, form, fault):
    text = FORMS[form](BODY.replace("{cpu: 20}", fault))
    line = text[: text.index(fault)].count("\n") + 1
    assert file.errors(text).startswith(f"p.yaml:{line}: ")


def test_a_config_map_as_kubectl_prints_it(file, expected):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"data": {"p": HEAD + BODY}})}
    stored = {"kind": "ConfigMap", "data": {"p": HEAD + BODY}, "metadata": {"annotations": applied | {"a": "🙂"}}}
    assert file.load(stored) == expected
    stored["data"]["p"] = stored["data"]["p"].replace("Node: 3", "Node: -3")
    assert file.errors(stored).startswith("p.yaml:4 (line 3 of that string): maxNoOfPodsToEvictPerNode: ")


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + (HEAD + BODY).encode(),
        config_map(BODY).replace("\n", "\r\n").encode("utf-16"),
        config_map(BODY).replace("\n", "\r\n"),
        json.dumps(yaml.safe_load(HEAD + BODY), indent="\t"),
        json.dumps(yaml.safe_load(HEAD + BODY), separators=(",", ":")),
        HEAD + "x-low: &low\n  thresholds: {cpu: 20}\n" + BODY.replace("thresholds: {cpu: 20}", "<<: *low"),
        HEAD + BODY + "      deschedule:\n        enabled: null\n",
        HEAD + BODY.replace("name: RemoveDuplicates\n", "name: RemoveDuplicates\n        args:\n"),
        HEAD + BODY.replace(": 3", ': "3"').replace("20", "'20'"),
        HEAD + BODY.replace("20", "20%").replace("50", '"50 %"'),
        HEAD + BODY.replace("{cpu: 20}", "{cpu: 20, pods: null}"),
        HEAD + BODY.replace("args:\n", "args:\n          kind: LowNodeUtilizationArgs\n          apiVersion: x\n"),
        HEAD + BODY + "      preEvictionFilter:\n        enabled: [DefaultEvictor]\n",
    ],
    ids=[
        *["BOM", "UTF-16", "CRLF", "JSON", "compact JSON", "merge key", "enabled null", "args empty"],
        *["quoted numbers", "percent sign", "Helm's null", "kind in args", "preEvictionFilter"],
    ],
)
def test_spellings_that_need_no_warning(file, expected, text):
    assert file.load(text) == expected


def test_helm_values_warn_of_what_is_not_seen(file):
    dry_run, defaults = file.load("cmdOptions: {dry-run: true}\n" + values(BODY)).warnings
    assert "the chart's own defaults" in defaults
    assert "--dry-run" in dry_run


LEFTOVER = "strategies:\n  RemoveFailedPods: {enabled: true}\n"


def test_profiles_outrank_leftover_strategies(file, expected):
    loaded = file.load(HEAD + BODY + LEFTOVER)
    assert meaning(loaded) == expected
    assert "strategies: ignored" in loaded.warnings[0]


@pytest.mark.parametrize(
    "text", [values(LEFTOVER), "deschedulerPolicyAPIVersion: descheduler/v1alpha1\n" + values(BODY + LEFTOVER)]
)
def test_helm_values_for_v1alpha1(file, text):
    assert [profile.strategies[0].name for profile in file.load(text).profiles] == ["RemoveFailedPods"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + BODY + "maxNoOfPodsToEvictPerNode: 30\n", "15: maxNoOfPodsToEvictPerNode: also set on line 3"),
        (HEAD + BODY + "maxnoofpodstoevictpernode: 30\n", "also set on line 3"),
        (values(BODY) + values(LEFTOVER), "deschedulerPolicy: also set on line 3"),
        (HEAD + BODY.replace(": 3", ": {{ .Values.limit }}"), "3: maxNoOfPodsToEvictPerNode: an unrendered template"),
        (HEAD + BODY + 'nodeSelector: "pool=${POOL}"\n', "15: nodeSelector: an unrendered template"),
        (config_map("{{- toYaml .Values.policy | nindent 4 }}\n"), "7: an unrendered template"),
        (f"{HEAD}{BODY}---\n{config_map(BODY)}", "several policies in one file, at lines 1, 20"),
        (ACCOUNT, "no policy in this file, only 'ServiceAccount'"),
        (SCHEDULER, "no policy in this file"),
        ("kind: CronJob\nnodeSelector: {a: b}\n", "no policy in this file"),
        ("# nothing\n", "no policy: the file is empty"),
        (HEAD.replace("alpha2", "beta1") + BODY, "unknown version 'descheduler/v1beta1'"),
        (HEAD + LEFTOVER, "set the policy's apiVersion to descheduler/v1alpha1"),
        (HEAD + BODY + "nodeSelector: !spot\n", "put a value that starts with ! in quotes"),
        (HEAD + BODY + "\u00a0\u00a0gracePeriodSeconds: 5\n", "U+00A0"),
        (HEAD + BODY + "gracePeriodSeconds: 060\n", "octal, 48"),
        (values(BODY) + "parameters: [{name: deschedulerPolicy.nodeSelector, value: a=b}]", "move it to values"),
    ],
    ids=lambda text: text[-30:],
)
def test_refusals_name_the_cause(file, text, cause):
    assert cause in file.errors(text)


def test_a_key_repeated_with_the_same_value_only_warns(file, expected):
    loaded = file.load(HEAD + BODY + "maxNoOfPodsToEvictPerNode: 3\n")
    assert meaning(loaded) == expected
    assert "set twice" in loaded.warnings[0]


def test_a_number_left_empty_warns_but_a_null_does_not(file, expected):
    assert "left empty" in file.load(HEAD + BODY + "maxNoOfPodsToEvictTotal:\n").warnings[0]
    assert file.load(HEAD + BODY + "maxNoOfPodsToEvictTotal: null\n") == expected
