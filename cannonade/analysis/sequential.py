"""Deciding, case by case, whether a model reaches a pass rate on a whole suite.

A betting confidence sequence for sampling without replacement: Waudby-Smith and Ramdas (2024), "Estimating means of
bounded random variables by betting", JRSS B 86.
"""

import math
from typing import Literal

import polars as pl

from cannonade.analysis.intervals import ROUNDING, Interval, last_where

# The capital is split over bets that each suit one distance between the true and the required rate, in standard
# deviations of a case. Most of it goes to distances that a few hundred cases can show.
_WEIGHT_BY_DISTANCE = {0.05: 0.05, 0.1: 0.1, 0.2: 0.35, 0.3: 0.3, 0.5: 0.1, 0.9: 0.1}
_LARGEST_STAKE = 0.9
_BOUND_PRECISION = 1e-4


class ConfidenceSequence:
    """Feed it cases in a random order. The verdict is wrong with probability at most `alpha`, as is each bound."""

    def __init__(self, *, population: int, required: float, alpha: float) -> None:
        self.verdict: Literal["good enough", "not good enough", "undecided"] = "undecided"
        self._required = required
        self._passes = _Bettor(population, required, alpha)
        self._failures = _Bettor(population, 1 - required, alpha)

    @property
    def count(self) -> int:
        """The cases that the verdict and the bounds rest on."""
        return len(self._passes.values)

    def add(self, value: float) -> None:
        """The share of a case's repeats that passed. Once there is a verdict, further cases change nothing."""
        if self.verdict != "undecided":
            return
        self._passes.add(value)
        self._failures.add(1 - value)
        if self._passes.certain >= self._required - ROUNDING:
            self.verdict = "good enough"
        elif 1 - self._failures.certain < self._required - ROUNDING or self._failures.has_won:
            self.verdict = "not good enough"
        elif self._passes.has_won:
            self.verdict = "good enough"

    @property
    def bounds(self) -> Interval:
        """On the pass rate over the whole suite. They take some milliseconds to find."""
        low, high = self._passes.lower_bound(), 1 - self._failures.lower_bound()
        if self.verdict == "good enough":
            low = max(low, self._required)
            return low, max(low, high)
        if self.verdict == "not good enough":
            high = min(high, math.nextafter(self._required, 0))
            return min(low, high), high
        return min(low, self._required), max(high, self._required)


class _Bettor:
    """Bets that the mean of the population is above `claim`. If it is not, the capital cannot expect to grow."""

    def __init__(self, population: int, claim: float, alpha: float) -> None:
        self.values: list[float] = []
        self._population = population
        self._claim = claim
        self._goal = 1 / alpha
        self._total = 0.0
        # Kelly's stake for a mean that is `distance` standard deviations above the claim.
        odds = math.sqrt(claim / max(1 - claim, ROUNDING))
        self._stakes = [min(distance * odds, _LARGEST_STAKE) for distance in _WEIGHT_BY_DISTANCE]
        self._capitals = list(_WEIGHT_BY_DISTANCE.values())

    @property
    def certain(self) -> float:
        """The mean if all the rest were 0."""
        return self._total / self._population

    @property
    def has_won(self) -> bool:
        return sum(self._capitals) >= self._goal

    def add(self, value: float) -> None:
        claimed_of_rest = (self._claim * self._population - self._total) / (self._population - len(self.values))
        gain = value / max(claimed_of_rest, ROUNDING) - 1
        self._capitals = [each * (1 + stake * gain) for each, stake in zip(self._capitals, self._stakes, strict=True)]
        self._total += value
        self.values.append(value)

    def lower_bound(self) -> float:
        """The highest claim that the same bets would have refuted by now."""
        unseen = self._population - len(self.values)
        if not self.values or not unseen:
            return self.certain
        values = pl.Series(self.values, dtype=pl.Float64)
        earlier = values.cum_sum() - values
        left = self._population - pl.int_range(len(values), eager=True)
        bets = list(zip(_WEIGHT_BY_DISTANCE.values(), self._stakes, strict=True))

        def is_refuted(claim: float) -> bool:
            gains = values * left / (claim * self._population - earlier) - 1
            first, *others = (weight * (1 + stake * gains).cum_prod() for weight, stake in bets)
            return (sum(others, first) >= self._goal).any()

        return last_where(is_refuted, self.certain, self.certain + unseen / self._population, _BOUND_PRECISION)
