"""95% intervals and tests for pass rates. With repeats, a case counts as the share of them that passed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

type Interval = tuple[float, float]
type Verdict = Literal["better", "worse", "undecided"]

ROUNDING = 1e-10
"""Sums of shares such as thirds are not exact. Values closer than this are equal."""

_LEVEL = 0.05
_Z = 1.959963984540054
_ASSUMED_FLIPS = 2


@dataclass(frozen=True)
class Gap:
    """After minus before, as a share of the cases."""

    difference: float
    interval: Interval
    p_value: float

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval
        if self.p_value >= _LEVEL or low <= 0 <= high:
            return "undecided"
        return "better" if low > 0 else "worse"


def wilson(rate: float, cases: int) -> Interval:
    pull = _Z**2 / cases
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return centre - reach if rate > 0 else 0.0, centre + reach if rate < 1 else 1.0


def paired_gap(*, gained: float, lost: float, squares: float, cases: int) -> Gap:
    """From the sums of the cases' rises, of their falls, and of the squares of both.

    Changes smaller than a whole flip are counted in steps of their typical size, which keeps their sum and their
    variance. A few whole flips are assumed on top, so that a handful of small changes cannot pass for precision.
    Without repeats the step is 1, and these are Tango's and McNemar's methods as published.
    """
    step = (squares + _ASSUMED_FLIPS) / (gained + lost + _ASSUMED_FLIPS)
    ups, downs = gained / step, lost / step
    low, high = _tango_low(ups, downs, cases), -_tango_low(downs, ups, cases)
    return Gap((gained - lost) / cases, (low * step, high * step), _mid_p(ups, downs))


def last_where(holds: Callable[[float], bool], low: float, high: float, precision: float) -> float:
    """The point up to which `holds` is true, erring low."""
    while high - low > precision:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _tango_low(ups: float, downs: float, cases: int) -> float:
    """Tango (1998), Statistics in Medicine 17, 891-908."""

    def is_too_low(gap: float) -> bool:
        linear = (2 * cases - ups + downs) * gap - ups - downs
        root = math.sqrt(max(linear**2 + 8 * cases * downs * gap * (1 - gap), 0))
        down_share = (root - linear) / (4 * cases)
        variance = cases * (2 * down_share + gap * (1 - gap))
        return ups - downs - cases * gap > _Z * math.sqrt(max(variance, 0))

    return last_where(is_too_low, -1, (ups - downs) / cases, ROUNDING)


def _mid_p(ups: float, downs: float) -> float:
    """McNemar's two-sided mid-p. Fractional counts are rounded towards each other."""
    fewer, more = math.ceil(min(ups, downs) - ROUNDING), math.floor(max(ups, downs) + ROUNDING)
    if fewer >= more:
        return 1.0
    flips = fewer + more
    scale = math.lgamma(flips + 1) - flips * math.log(2)
    chances = [math.exp(scale - math.lgamma(count + 1) - math.lgamma(flips - count + 1)) for count in range(fewer + 1)]
    return 2 * math.fsum(chances) - chances[-1]
