import random
from fractions import Fraction

import pytest

from descheduler.cluster.quantities import amounts, format_amount, parse_quantity
from tests.support.mutations import damaged_text


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2", 2),
        (2, 2),
        (0.1, Fraction(1, 10)),
        (1e21, 10**21),
        ("500m", Fraction(1, 2)),
        ("100n", Fraction(1, 10**7)),
        ("1k", 1000),
        ("1.5Gi", 3 * 2**29),
        (".5Ki", 512),
        ("5.", 5),
        ("+1M", 10**6),
        ("-1", -1),
        ("3e6", 3 * 10**6),
        ("3E-2", Fraction(3, 100)),
        ("1E", 10**18),
        ("1Ei", 2**60),
        (" 1 ", 1),
    ],
)
def test_quantities_are_exact(written, value):
    assert parse_quantity(written) == value


@pytest.mark.parametrize(
    "written", ["", "Gi", "1K", "1GB", "1gi", "1 Gi", "1e", "1e3k", "1,5", "1_000", "\u0661", "1e9999", "9" * 999, True]
)
def test_what_is_not_a_quantity_is_refused(written):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(written)


def test_amounts_round_up_to_the_schedulers_units():
    written = {"cpu": "1500u", "memory": "1500m", "nvidia.com/gpu": 2}
    assert amounts(written) == {"cpu": 2, "memory": 2, "nvidia.com/gpu": 2}


@pytest.mark.parametrize("written", ["1e100", "-1e100"])
def test_a_hundred_times_any_amount_fits_in_64_bits(written):
    assert all(abs(amount) * 100 < 2**63 for amount in amounts({"cpu": written, "memory": written}).values())


def test_a_formatted_amount_reads_back_nearly_the_same():
    rng = random.Random(1)
    for _ in range(1000):
        resource, amount = rng.choice(["cpu", "memory", "pods"]), rng.randrange(10 ** rng.randint(1, 14))
        assert amounts({resource: format_amount(resource, amount)})[resource] == pytest.approx(amount, rel=0.05)


def test_damaged_quantities_are_read_or_refused_by_name():
    rng = random.Random(2)
    for _ in range(3000):
        text = damaged_text(rng.choice(["1.5Gi", "250m", "3e6"]), rng)
        try:
            assert isinstance(parse_quantity(text), Fraction)
        except ValueError as error:
            assert "is not a quantity" in str(error), text
