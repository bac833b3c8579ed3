import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from cannonade.analysis.intervals import wilson
from tests.analysis.simulation import comparisons, gap_of


def flips(fixed, broken, cases):
    return gap_of([1] * fixed + [-1] * broken + [0] * (cases - fixed - broken))


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (1, 1), (0, 12), (7, 12), (12, 12), (1800, 2000)])
def test_wilson_agrees_with_scipy(passed, cases):
    assert wilson(passed / cases, cases) == pytest.approx(stats.binomtest(passed, cases).proportion_ci(method="wilson"))


def test_80_fixed_and_120_broken_of_2000_is_worse():
    gap = flips(80, 120, 2000)
    assert (gap.difference, gap.verdict) == (-0.02, "worse")
    assert gap.interval == pytest.approx((-0.034, -0.006), abs=0.0003)


@pytest.mark.parametrize(("fixed", "broken", "cases"), [(1, 7, 21), (80, 120, 2000), (9, 2, 12), (3, 3, 50)])
def test_the_ends_of_the_interval_are_where_the_score_test_rejects(fixed, broken, cases):
    """The variance comes from maximising the likelihood numerically, not from Tango's closed form."""
    for end in flips(fixed, broken, cases).interval:

        def unlikelihood(down, end=end):
            same = cases - fixed - broken
            return -(fixed * math.log(down + end) + broken * math.log(down) + same * math.log(1 - 2 * down - end))

        limits = (max(0, -end) + 1e-12, (1 - end) / 2 - 1e-12)
        down = optimize.minimize_scalar(unlikelihood, bounds=limits, options={"xatol": 1e-12}).x
        score = (fixed - broken - cases * end) / math.sqrt(cases * (2 * down + end - end**2))
        assert abs(score) == pytest.approx(stats.norm.ppf(0.975), abs=1e-4)


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mid_p_agrees_with_scipy(fixed, broken):
    coin, fewer = stats.binom(fixed + broken, 0.5), min(fixed, broken)
    assert flips(fixed, broken, 6000).p_value == pytest.approx(2 * coin.cdf(fewer) - coin.pmf(fewer), abs=1e-9)


def test_a_verdict_needs_both_the_interval_and_the_test():
    four = flips(0, 4, 100)
    assert four.interval[1] < 0
    assert (four.p_value, four.verdict) == (pytest.approx(0.0625), "undecided")
    assert (flips(0, 5, 100).verdict, flips(5, 0, 5).verdict) == ("worse", "better")


@given(st.lists(st.sampled_from([-1, -2 / 3, -0.2, 0, 0, 0.1, 1 / 3, 1]), min_size=1, max_size=60))
def test_swapping_the_sides_mirrors_an_interval_that_holds_the_difference(moves):
    gap, swapped = gap_of(moves), gap_of([-move for move in moves])
    low, high = gap.interval
    assert -1 <= low < high <= 1
    assert low - 1e-9 <= gap.difference <= high + 1e-9
    assert swapped.interval == pytest.approx((-high, -low))
    assert swapped.p_value == pytest.approx(gap.p_value)


def test_one_small_change_does_not_pass_for_precision():
    assert gap_of([0.1] + [0] * 19).interval[0] < 0.9 * flips(0, 0, 20).interval[0]


@pytest.mark.parametrize(("cases", "repeats", "after"), [(20, 1, 1), (500, 1, 1), (30, 5, 5), (500, 3, 3), (200, 1, 5)])
def test_without_a_true_gap_about_5_percent_of_verdicts_are_wrong_at_most(cases, repeats, after):
    found = comparisons(cases, repeats, repeats_after=after, trials=2000)
    assert found["better"] + found["worse"] <= 0.06
    assert min(found["covered"], found["wilson"]) >= 0.935


def test_repeats_find_a_true_gap_more_often_and_the_interval_still_covers_it():
    once, often = (comparisons(150, repeats, drop=0.0625, trials=1000) for repeats in (1, 5))
    assert often["worse"] > 2 * once["worse"] > 0.2
    assert min(once["covered"], often["covered"]) >= 0.935
