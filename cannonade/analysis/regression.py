"""The gate's rules on broken cases, which catch regressions that are too small for the statistical verdict."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from cannonade.analysis.cases import per_case
from cannonade.analysis.intervals import ROUNDING
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import CONFIRMATION_COUNT

MIN_NET_BROKEN = 2


@dataclass(frozen=True)
class Regression:
    """One model against its baseline. With repeats, a case weighs as much as its pass share changed."""

    case_count: int
    """Cases graded in both runs, edited ones included."""
    broken_ids: list[str]
    """Cases that pass less often than in the baseline, and passed no confirmation request."""
    net_broken: float
    """Broken minus fixed cases."""
    unconfirmed_count: int = 0
    """Broken cases that lack a graded confirmation request."""
    flaky_count: int = 0
    """Cases that pass less often than in the baseline, but passed a confirmation request."""

    @classmethod
    def from_rows(cls, before: pl.LazyFrame, after: pl.LazyFrame) -> Self:
        old, new = per_case(before, "case_key"), per_case(after, "case_key", "confirmations")
        outcomes = pl.col("confirmations").list.eval(pl.element().struct.field("outcome"))
        cases = (
            new.join(old, on="case_id", suffix="_before", maintain_order="left")
            .select(
                "case_id",
                change=pl.col("share") - pl.col("share_before"),
                is_edited=(pl.col("case_key") != pl.col("case_key_before")).fill_null(False),
                is_flaky=outcomes.list.contains("passed").fill_null(False),
                failure_count=outcomes.list.count_matches("failed").fill_null(0),
            )
            .drop_nulls("change")
            .collect()
        )
        declined = cases.filter(pl.col("change") < 0)
        broken = declined.filter(~pl.col("is_flaky"))
        # An edit may have weakened the case, so its new pass offsets nothing.
        fixed = cases.filter(pl.col("change") > 0, ~pl.col("is_edited"))
        return cls(
            case_count=len(cases),
            broken_ids=broken["case_id"].to_list(),
            net_broken=-float(broken["change"].sum()) - float(fixed["change"].sum()),
            unconfirmed_count=len(broken.filter(pl.col("failure_count") < CONFIRMATION_COUNT)),
            flaky_count=len(declined) - len(broken),
        )

    @property
    def drop(self) -> float:
        return self.net_broken / self.case_count if self.case_count else 0

    def exceeds_max_drop(self, max_drop: float | None) -> bool:
        is_enough = self.net_broken >= MIN_NET_BROKEN - ROUNDING
        return max_drop is not None and is_enough and self.drop > max_drop + ROUNDING

    def exceeds_max_broken(self, max_broken: int | None) -> bool:
        return max_broken is not None and len(self.broken_ids) > max_broken

    def exceeds_limits(self, options: RunOptions) -> bool:
        return self.exceeds_max_drop(options.max_drop) or self.exceeds_max_broken(options.max_broken)
