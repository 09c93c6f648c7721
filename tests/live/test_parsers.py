"""Quantities and selectors are parsed here, so the real API server is the judge of both."""

import random
import re

from descheduler.cluster.quantities import parse_quantity, thousandths
from descheduler.cluster.selectors import from_mapping, parse_selector
from tests.support.client import ApiFailure

ROUNDS = 600


def ours(read, written):
    try:
        return read(written)
    except ValueError:
        return None


def theirs(ask, *arguments):
    try:
        return ask(*arguments)
    except ApiFailure as failure:
        assert failure.status in (400, 422), failure
        return None


def try_to_create(cluster, path, **fields):
    return theirs(cluster.request, "POST", f"{path}?dryRun=All", {"metadata": {"name": "trial"}, **fields})


def test_quantities(cluster):
    rng = random.Random(1)
    parts = (
        ["", "", "", "+", " "],
        ["0", "1", "007", "15", "1023", "1.5", ".25", "5.", "0.0001", "1.2.3", "1,5", "1_0"],
        ["", *"numkKMGTPEe", "Ki", "Mi", "Gi", "Ti", "ki", "mi", "GB", " Gi", "i", "e3", "E+2", "e-4", "e0003", "e1.5"],
        ["", "", "", "", " ", "m"],
    )
    accepted = 0
    for written in [2, 0.1, 1e-7, *sorted({"".join(map(rng.choice, parts)) for _ in range(ROUNDS)})]:
        stored = try_to_create(cluster, "/api/v1/nodes", status={"capacity": {"cpu": written}})
        assert (ours(parse_quantity, written) is None) == (stored is None), repr(written)
        if stored:
            accepted += 1
            # The server rewrites it in its canonical form, rounded up to thousandths.
            assert parse_quantity(stored["status"]["capacity"]["cpu"]) * 1000 == thousandths(written), repr(written)
    assert 100 < accepted < ROUNDS - 100


def test_selector_strings(cluster):
    label_sets = [{}, {"a": "b"}, {"a": ""}, {"a": "7", "x.io/k": "b"}, {"in": "in", "a": "notin"}, {"a": "12"}]
    labels = {f"set-{number}": each for number, each in enumerate(label_sets)}
    cluster.create({"kind": "Namespace", "metadata": {"name": "selected"}})
    for name, each in labels.items():
        cluster.create({"kind": "PodTemplate", **pod_template(name, each)})

    rng = random.Random(2)
    keys = ["a", "a", "a", "x.io/k", "in", "!a", "! in", "X.io/k", "a/", "-a", "k" * 63, "k" * 64, ""]
    tests = ["", "=b", "==b", " != b", "=", "!=", "=in", "=b c", "=-b", "===b", ">9", "<9", " > 07", ">b", ">-1", ">"]
    tests += [" in (b,7)", " in(b)", " notin ( b , notin )", " in ()", " in (,b)", " in (b,)", " in (b c)", " in b"]
    tests += [" IN (b)", " in (b", " in ((b))", "\tin\t(b)", "\u00a0", "=b\x0b", ">" + "9" * 19, ">" + "0" * 25 + "9"]
    accepted = 0
    for _ in range(ROUNDS):
        clauses = [rng.choice(keys) + rng.choice(tests) for _ in range(rng.choice([1, 1, 2]))]
        written = rng.choice([",", " , "]).join(clauses)
        listed, selector = theirs(cluster.list, "PodTemplate", "selected", written), ours(parse_selector, written)
        assert (selector is None) == (listed is None), repr(written)
        if selector is not None:
            accepted += 1
            expected = {each["metadata"]["name"] for each in listed}
            assert {name for name in labels if selector.matches(labels[name])} == expected, repr(written)
    assert 100 < accepted < ROUNDS - 100


def pod_template(name, labels):
    return {
        "metadata": {"name": name, "namespace": "selected", "labels": labels},
        "template": {"spec": {"containers": [{"name": "main", "image": "none"}]}},
    }


def test_selector_objects(cluster):
    """A ReplicaSet is refused when its selector is invalid, and also when it does not match the template's labels."""
    rng = random.Random(3)
    keys = ["a"] * 8 + ["x.io/k"] * 4 + ["", "a b", "X.io/k", "a/b/c", "k" * 64, "d" * 253 + "/k", "d" * 254 + "/k"]
    values = ["b"] * 8 + ["c", "c", "", "b_.-c", "-b", "b c", "v" * 63, "v" * 64]
    operators = ["In", "NotIn", "Exists", "DoesNotExist"] * 3 + ["in", "Gt", ""]
    labels = {"a": "b"}
    seen = set()
    for _ in range(ROUNDS):
        expression = {"key": rng.choice(keys), "operator": rng.choice(operators)}
        written = {
            "matchExpressions": [expression | {"values": rng.choices(values, k=rng.randrange(3))}],
            "matchLabels": {rng.choice(keys): rng.choice(values) for _ in range(rng.randrange(2))},
        }
        spec = {"selector": written, "template": pod_template("", {})["template"] | {"metadata": {"labels": labels}}}
        path = "/apis/apps/v1/namespaces/default/replicasets?dryRun=All"
        try:
            cluster.request("POST", path, {"metadata": {"name": "trial"}, "spec": spec})
            verdict = True
        except ApiFailure as failure:
            assert failure.status == 422, failure
            verdict = None if re.search(r"spec\.selector", str(failure)) else False
        selector = ours(from_mapping, written)
        assert (None if selector is None else selector.matches(labels)) is verdict, written
        seen.add(verdict)
    assert seen == {True, False, None}
