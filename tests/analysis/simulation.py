"""Seeded simulations with a known truth. `python -m tests.analysis.simulation` prints those in docs/statistics.md."""

import statistics
from collections import Counter

import numpy as np

from cannonade.analysis.intervals import paired_gap, wilson
from cannonade.analysis.regression import Regression
from cannonade.analysis.sequential import ConfidenceSequence
from cannonade.formats.options import DEFAULT_MAX_DROP
from cannonade.formats.plan import CONFIRMATION_COUNT


def gap_of(moves):
    moves = np.asarray(moves, dtype=float)
    sums = {"gained": moves.clip(0).sum(), "lost": (-moves).clip(0).sum(), "squares": (moves**2).sum()}
    return paired_gap(**{name: float(value) for name, value in sums.items()}, cases=len(moves))


def comparisons(cases, repeats, *, drop=0.0, trials, repeats_after=None):
    """Each case has its own chance to pass, mostly near 0 or 1. After the change it is lower by the share `drop`."""
    random = np.random.default_rng(1)
    verdicts, covered, rate_covered = Counter(), 0, 0
    later = repeats_after or repeats
    for _ in range(trials):
        chances = random.beta(0.8, 0.2, cases)  # Their mean is 0.8.
        before = random.binomial(repeats, chances) / repeats
        gap = gap_of(random.binomial(later, chances * (1 - drop)) / later - before)
        verdicts[gap.verdict] += 1
        covered += gap.interval[0] <= -0.8 * drop <= gap.interval[1]
        low, high = wilson(before.mean(), cases)
        rate_covered += low <= 0.8 <= high
    counts = {"better": verdicts["better"], "worse": verdicts["worse"], "covered": covered, "wilson": rate_covered}
    return {name: count / trials for name, count in counts.items()}


def simulate_gate(cases, repeats, *, broken_share=0.0, trials):
    """The shares of runs that miss the default baseline gate: by the verdict, with the drop rule, and unconfirmed."""
    random = np.random.default_rng(3)
    misses = Counter()
    for _ in range(trials):
        chances = random.beta(0.8, 0.2, cases)
        later_chances = np.where(np.arange(cases) < broken_share * cases, 0, chances)
        moves = (random.binomial(repeats, later_chances) - random.binomial(repeats, chances)) / repeats
        is_flaky = (moves < 0) & (random.binomial(CONFIRMATION_COUNT, later_chances) > 0)
        is_worse = gap_of(moves).verdict == "worse"
        misses["verdict"] += is_worse
        for name, counted_moves in (("gate", moves[~is_flaky]), ("unconfirmed", moves)):
            regression = Regression(case_count=cases, broken_ids=[], net_broken=-float(counted_moves.sum()))
            misses[name] += is_worse or regression.exceeds_max_drop(DEFAULT_MAX_DROP)
    return {name: count / trials for name, count in misses.items()}


def decided(values, required, alpha):
    sequence = ConfidenceSequence(population=len(values), required=required, alpha=alpha)
    for value in values:
        sequence.add(value)
        if sequence.verdict != "undecided":
            break
    return sequence


def shuffled_suite(rate, cases, random):
    return random.permutation(np.arange(cases) < round(rate * cases)).astype(float).tolist()


def picks(rates, *, required=0.9, cases=2000, trials):
    """The median number of requests, and the share of picks with any wrong verdict."""
    random = np.random.default_rng(2)
    requests, wrong = [], 0
    for _ in range(trials):
        asked, erred = 0, False
        for rate in rates:
            sequence = decided(shuffled_suite(rate, cases, random), required, 0.05 / len(rates))
            asked += sequence.count
            erred |= (sequence.verdict == "good enough") != (rate >= required)
            if sequence.verdict == "good enough":
                break
        requests.append(asked)
        wrong += erred
    return statistics.median(requests), wrong / trials


if __name__ == "__main__":
    for size, times in ((20, 1), (100, 1), (2000, 1), (20, 5), (100, 5), (2000, 5)):
        same, lower = (comparisons(size, times, drop=drop, trials=10_000) for drop in (0, 0.0625))
        shares = same["better"] + same["worse"], lower["worse"], lower["covered"], same["wilson"]
        print(f"| {size:,} | {times} |", *(f"{share:.1%} |" for share in shares))
    for size, times in ((10, 1), (20, 1), (40, 1), (100, 1), (2000, 1), (20, 5), (100, 5)):
        same, lower = (simulate_gate(size, times, broken_share=share, trials=10_000) for share in (0, 0.2))
        shares = same["gate"], same["unconfirmed"], lower["gate"], lower["verdict"]
        print(f"| {size:,} | {times} |", *(f"{share:.1%} |" for share in shares))
    for truth in ((0.6, 0.8, 0.96, 0.98), (0.85, 0.88, 0.92, 0.95), (0.8995,) * 4, (0.8995,)):
        median, errors = picks(truth, trials=2000)
        grid = 2000 * len(truth)
        print(f"| {', '.join(f'{rate * 100:g}' for rate in truth)}% | {median:,.0f} of {grid:,} | {errors:.1%} |")
