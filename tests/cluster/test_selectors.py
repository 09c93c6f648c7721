import random

import pytest

from descheduler.cluster.selectors import EVERYTHING, Requirement, Selector, from_mapping, from_wire, parse_selector
from tests.support.mutations import damaged_data, damaged_text

LABELS = {"app": "web", "example.com/size": "8", "empty": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web", True),
        (" app == web ", True),
        ("app!=web", False),
        ("absent!=web", True),
        ("app in (db, web)", True),
        ("app notin (db,web)", False),
        ("absent notin (db)", True),
        ("app,!absent", True),
        ("app,!empty", False),
        ("empty=", True),
        ("absent=", False),
        ("empty in ()", True),
        ("example.com/size>7,example.com/size<9", True),
        ("example.com/size>8", False),
        ("app>1", False),
    ],
)
def test_string_form(text, matches):
    assert parse_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a=b,", "cannot read"),
        ("a b", "cannot read"),
        ("!a=b", "cannot read"),
        ("a in (b", "cannot read"),
        ("app: web", "cannot read"),
        ("a/b/c", "label key"),
        ("UPPER.com/a", "label key"),
        ("a" * 64, "label key"),
        ("a=b*", "label value"),
        ("a>b", "whole number"),
    ],
)
def test_bad_strings_name_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_selector(text)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ({"key": "a", "operator": "In"}, "at least one value"),
        ({"key": "a", "operator": "Exists", "values": ["b"]}, "takes no values"),
        ({"key": "a", "operator": "Gt", "values": ["1"]}, "only node selectors"),
        ({"key": "a", "operator": "Equals", "values": ["b"]}, "not In, NotIn"),
        ({"key": "", "operator": "Exists"}, "label key"),
        ({"key": "a", "operator": "In", "values": "b"}, "not a label selector"),
    ],
)
def test_bad_expressions_name_the_cause(expression, cause):
    with pytest.raises(ValueError, match=cause):
        from_mapping({"matchExpressions": [expression]})


def test_an_absent_selector_matches_all_from_a_user_and_nothing_from_the_server():
    assert from_mapping(None) == from_mapping({}) == EVERYTHING
    assert not from_wire(None).matches(LABELS)


def test_both_forms_of_a_selector_are_equal():
    rng = random.Random(1)
    for _ in range(500):
        requirements = []
        for _ in range(rng.randrange(4)):
            operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist"])
            values = sorted(rng.sample(["", "a", "b", "in"], rng.randint(1, 3))) if operator.endswith("In") else []
            requirements.append(Requirement(rng.choice(["k", "x.io/k", "in"]), operator, tuple(values)))
        selector = Selector.of(requirements)
        assert parse_selector(str(selector)) == selector
        assert from_mapping({"matchExpressions": [each._asdict() for each in requirements]}) == selector


def test_damaged_selectors_are_usable_or_refused():
    rng = random.Random(2)
    mapping = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]}
    usable = 0
    for _ in range(2000):
        for read, written in (
            (parse_selector, damaged_text("a=b,c in (d,e),!f,g>1", rng)),
            (from_mapping, damaged_data(mapping, rng)),
        ):
            try:
                selector = read(written)
            except ValueError:
                continue
            usable += 1
            assert parse_selector(str(selector)).matches(LABELS) == selector.matches(LABELS)
    assert 200 < usable < 3800
