import math
import random

import pytest

from descheduler.cluster.times import format_duration, format_time, parse_duration, parse_time
from tests.support.mutations import damaged_text


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("0", 0),
        ("0s", 0),
        ("90s", 90),
        ("1h30m", 5400),
        ("30m1h", 5400),
        ("1.5h", 5400),
        (".5m", 30),
        ("+2m", 120),
        ("250ms", 0.25),
        ("1m1ms", 60.001),
        ("1000\u00b5s", 0.001),
    ],
)
def test_go_durations(written, seconds):
    assert parse_duration(written) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "written", ["", "5", "1d", "5M", "-5m", "1h 30m", "m", "1..5s", "1e3s", "9999999h", "1s" * 999]
)
def test_what_is_not_a_duration_is_refused(written):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(written)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (-5, "0s"), (59.6, "1m"), (3601, "1h"), (273600, "3d4h")])
def test_durations_for_people(seconds, text):
    assert format_duration(seconds) == text


def test_a_duration_is_the_sum_of_its_parts():
    rng = random.Random(1)
    for _ in range(500):
        parts = [(rng.randrange(500), *rng.choice([("h", 3600), ("m", 60), ("s", 1)])) for _ in range(3)]
        text = "".join(f"{count}{unit}" for count, unit, _ in parts)
        assert parse_duration(text) == sum(count * size for count, _, size in parts)


@pytest.mark.parametrize(
    "written",
    [
        "1970-01-02T00:00:00Z",
        "1970-01-02t00:00:00z",
        "1970-01-02T01:00:00+01:00",
        "1970-01-02T00:00:00.000000000Z",
        "1970-01-02 00:00:00",
        "1970-01-02",
    ],
)
def test_times(written):
    assert parse_time(written) == 86400


def test_times_read_back():
    rng = random.Random(2)
    for seconds in [-62135596800, *(rng.randrange(2**32) for _ in range(500))]:  # The first is Go's zero time.
        assert parse_time(format_time(seconds)) == seconds


@pytest.mark.parametrize("written", ["", "now", "2026-02-30T00:00:00Z", "9999-12-31T23:59:59-12:00"])
def test_what_is_not_a_time_is_refused(written):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(written)


@pytest.mark.parametrize(("parse", "sample"), [(parse_duration, "1h30m0.5s"), (parse_time, "2026-01-31T09:00:00Z")])
def test_damaged_text_is_read_or_refused_by_name(parse, sample):
    rng = random.Random(3)
    for _ in range(3000):
        text = damaged_text(sample, rng)
        try:
            assert math.isfinite(parse(text))
        except ValueError as error:
            assert "is not a" in str(error), text
