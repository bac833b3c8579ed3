from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.analysis.sequential import ConfidenceSequence
from tests.analysis.simulation import decided, picks, shuffled_suite

THIRDS = st.lists(st.integers(0, 3), min_size=1, max_size=30)
REQUIRED = st.sampled_from(["0", "0.1", "0.5", "0.7", "0.9", "1"])


def test_picking_takes_over_20_times_fewer_requests_than_the_grid():
    requests, wrong = picks((0.6, 0.8, 0.96, 0.98), trials=300)
    assert requests <= 8000 / 20
    assert wrong <= 0.01


@pytest.mark.parametrize("rates", [(0.9,), (0.895,), (0.895,) * 4])
def test_at_the_boundary_at_most_5_percent_of_picks_go_wrong(rates):
    assert picks(rates, cases=200, trials=600)[1] <= 0.06


def test_the_bounds_hold_at_the_moment_of_stopping():
    random = np.random.default_rng(3)
    bounds = [decided(shuffled_suite(0.8, 500, random), 0.9, 0.05).bounds for _ in range(150)]
    assert np.mean([low <= 0.8 <= high for low, high in bounds]) >= 0.93
    assert np.median([low for low, _ in bounds]) > 0.5


@given(THIRDS, REQUIRED)
def test_without_room_for_error_the_verdict_is_exact(thirds, required):
    sequence = decided([each / 3 for each in thirds], float(required), alpha=1e-300)
    assert sequence.verdict == (
        "good enough" if Fraction(sum(thirds), 3 * len(thirds)) >= Fraction(required) else "not good enough"
    )


@pytest.mark.parametrize(("values", "required"), [([0] + [1] * 9, 0.9), ([0.1] * 10, 0.1), ([1] * 50, 1), ([0], 0)])
def test_exactly_the_required_rate_is_good_enough(values, required):
    assert decided(values, required, 0.05).verdict == "good enough"


@given(THIRDS, REQUIRED, st.integers(0, 500))
def test_the_bounds_agree_with_the_verdict(thirds, required, unseen):
    required = float(required)
    sequence = ConfidenceSequence(population=len(thirds) + unseen, required=required, alpha=0.05)
    assert sequence.bounds == (0, 1)
    for each in thirds:
        sequence.add(each / 3)
    low, high = sequence.bounds
    assert 0 <= low <= high <= 1
    agrees = {"good enough": low >= required, "not good enough": high < required, "undecided": low <= required <= high}
    assert agrees[sequence.verdict]


def test_a_verdict_stays():
    sequence = decided([0] * 1000, 0.9, 0.05)
    before = (sequence.count, sequence.bounds)
    for _ in range(900):
        sequence.add(1)
    assert (sequence.verdict, sequence.count, sequence.bounds) == ("not good enough", *before)
    assert sequence.count < 10
