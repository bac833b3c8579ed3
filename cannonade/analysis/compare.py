"""Two runs, models or prompt versions, paired case by case."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
from pydantic.alias_generators import to_camel

from cannonade.analysis import changes
from cannonade.analysis.cases import GRADED, per_case
from cannonade.analysis.changes import Change
from cannonade.analysis.intervals import Gap, Verdict, paired_gap, wilson
from cannonade.analysis.pairing import paired_models
from cannonade.formats.figures import points
from cannonade.formats.header import ModelHeader, RunHeader
from cannonade.formats.table import Results
from cannonade.formats.text import counted

_USAGE = ("tokens_per_second", "time_to_first_token_ms", "duration_ms", "cost")


@dataclass(frozen=True)
class Figures:
    """One side, over the paired cases alone. Speed and cost are means per answer."""

    pass_rate: float | None
    score: float | None
    tokens_per_second: float | None
    time_to_first_token_ms: float | None
    duration_ms: float | None
    cost: float | None


@dataclass(frozen=True)
class Side:
    model: ModelHeader
    figures: Figures
    rows: pl.LazyFrame


@dataclass(frozen=True)
class Pair:
    before: Side
    after: Side
    cases: int
    """Those that could be paired."""
    gap: Gap | None
    """None if there are none."""
    fixed: list[str]
    """Ids of the cases that pass more often after than before."""
    broken: list[str]
    left_out: dict[str, list[str]]
    """Case ids by reason: added, removed, edited, errored and missing."""
    changes: list[Change]

    @property
    def title(self) -> str:
        before, after = self.before.model.label, self.after.model.label
        return after if before == after else f"{before} → {after}"

    @property
    def verdict(self) -> Verdict:
        return self.gap.verdict if self.gap else "undecided"

    @property
    def finding(self) -> str:
        """The figures behind the verdict, in words."""
        omitted = ", ".join(f"{len(ids):,} {reason}" for reason, ids in self.left_out.items() if ids)
        omitted = omitted and f"; left out: {omitted}"
        if self.gap is None:
            return f"no case could be paired{omitted}"
        low, high = self.gap.interval
        if self.verdict == "undecided" and not low <= 0 <= high:
            omitted += (
                "; the interval excludes 0, but too few cases changed for McNemar's test to agree "
                f"(p = {self.gap.p_value:.3f}, not below 0.05)"
            )
        return (
            f"{points(self.gap.difference)} points (95% interval {points(low)} to {points(high)}), "
            f"{len(self.fixed):,} fixed and {len(self.broken):,} broken of {counted(self.cases, 'case')}{omitted}"
        )

    def answers(self, case_ids: list[str]) -> pl.DataFrame:
        """`case_id`, `case_name`, `input`, `expected`, and `answer` and `share` with `_before` and `_after`.

        Of repeats, the better side shows one that passed and the worse side one that failed.
        """
        before, after = (
            side.rows.filter(GRADED, pl.col("case_id").is_in(case_ids)).with_columns(
                share=pl.col("passed").mean().over("case_id"),
                answer=pl.when(pl.col("output") == "").then(pl.format("({})", "error")).otherwise("output"),
            )
            for side in (self.before, self.after)
        )

        def shown(rows: pl.LazyFrame, other: pl.LazyFrame, suffix: str, *columns: str) -> pl.LazyFrame:
            shares = other.select("case_id", other_share="share").unique("case_id")
            return (
                rows.join(shares, on="case_id", maintain_order="left")
                .filter(pl.col("passed") == (pl.col("share") >= pl.col("other_share")).and_(pl.col("share") > 0))
                .unique("case_id", keep="first", maintain_order=True)
                .select("case_id", *columns, pl.col("answer", "share").name.suffix(suffix))
            )

        later = shown(after, before, "_after", "case_name", "input", "expected")
        return later.join(shown(before, after, "_before"), on="case_id", maintain_order="left").collect()

    def as_json(self) -> dict[str, Any]:
        def side(each: Side) -> dict[str, Any]:
            rate = each.figures.pass_rate
            return (
                each.model.model_dump(include={"label", "model", "variant", "digest"})
                | {to_camel(name): value for name, value in asdict(each.figures).items()}
                | {"interval": None if rate is None else wilson(rate, self.cases)}
            )

        return {
            "before": side(self.before),
            "after": side(self.after),
            "verdict": self.verdict,
            "difference": self.gap.difference if self.gap else None,
            "interval": self.gap.interval if self.gap else None,
            "pValue": self.gap.p_value if self.gap else None,
            "cases": self.cases,
            "fixed": self.fixed,
            "broken": self.broken,
            "leftOut": self.left_out,
            "changes": [asdict(change) for change in self.changes],
        }


@dataclass(frozen=True)
class Comparison:
    before: RunHeader
    after: RunHeader
    pairs: list[Pair]
    only_before: list[str]
    """Labels of the models without a partner."""
    only_after: list[str]

    @property
    def verdict(self) -> Verdict | None:
        """The worst of any pair, or None if nothing could be paired."""
        verdicts = [pair.verdict for pair in self.pairs if pair.gap]
        return min(verdicts, key=["worse", "undecided", "better"].index) if verdicts else None

    def as_json(self) -> dict[str, Any]:
        facts = {"id", "suite_id", "suite_name", "created_at"}
        return {
            "before": self.before.model_dump(include=facts),
            "after": self.after.model_dump(include=facts),
            "verdict": self.verdict,
            "pairs": [pair.as_json() for pair in self.pairs],
            "onlyBefore": self.only_before,
            "onlyAfter": self.only_after,
        }


def compare(before: Results, after: Results) -> Comparison:
    """`pairing.narrowed` makes a side of one model or prompt version."""
    partners = paired_models(
        before.header.models, after.header.models, [each.label for each in after.header.prompts or []]
    )
    return Comparison(
        before.header,
        after.header,
        [_pair(before, old, after, new) for old, new in partners],
        [model.label for model in before.header.models if all(model is not old for old, _ in partners)],
        [model.label for model in after.header.models if all(model is not new for _, new in partners)],
    )


def _pair(before: Results, old: ModelHeader, after: Results, new: ModelHeader) -> Pair:
    old_rows = before.rows.filter(pl.col("label") == old.label)
    new_rows = after.rows.filter(pl.col("label") == new.label)
    cases = _joined(old_rows, new_rows)
    ids = {
        reason: cases.filter(pl.col("left_out") == reason)["case_id"].to_list()
        for reason in ("added", "removed", "edited", "errored", "missing")
    }
    paired = cases.filter(pl.col("left_out").is_null())
    moves = paired["share_after"] - paired["share"]
    gained, lost, squares = (float(each.sum()) for each in (moves.clip(0), (-moves).clip(0), moves * moves))
    return Pair(
        before=Side(old, _figures(old_rows, paired, ""), old_rows),
        after=Side(new, _figures(new_rows, paired, "_after"), new_rows),
        cases=len(paired),
        gap=paired_gap(gained=gained, lost=lost, squares=squares, cases=len(paired)) if len(paired) else None,
        fixed=paired["case_id"].filter(moves > 0).to_list(),
        broken=paired["case_id"].filter(moves < 0).to_list(),
        left_out=ids,
        changes=[
            *changes.model_changes(old, new),
            *changes.request_changes(cases.drop_nulls(["label", "label_after"])),
            *changes.judge_changes(_judge(before.header, old_rows), _judge(after.header, new_rows)),
            *changes.case_changes(len(ids["added"]), len(ids["removed"]), len(ids["edited"])),
        ],
    )


def _joined(before: pl.LazyFrame, after: pl.LazyFrame) -> pl.DataFrame:
    def has_errored(suffix: str) -> pl.Expr:
        return pl.col(f"share{suffix}").is_null() & (pl.col(f"errors{suffix}") > 0)

    reasons = {
        "added": pl.col("label").is_null(),
        "removed": pl.col("label_after").is_null(),
        "edited": pl.col("case_key") != pl.col("case_key_after"),  # Null, so not edited, where a key is unknown.
        "errored": has_errored("") | has_errored("_after"),
        "missing": pl.col("share").is_null() | pl.col("share_after").is_null(),
    }
    old, new = (per_case(rows, *changes.SETUP_COLUMNS) for rows in (before, after))
    return (
        old.join(new, on="case_id", how="full", coalesce=True, suffix="_after", maintain_order="right_left")
        .with_columns(left_out=pl.coalesce(pl.when(holds).then(pl.lit(reason)) for reason, holds in reasons.items()))
        .collect()
    )


def _figures(rows: pl.LazyFrame, paired: pl.DataFrame, suffix: str) -> Figures:
    quality = paired.select(pl.col(f"share{suffix}", f"score{suffix}").mean())
    answers = rows.filter(GRADED).join(paired.lazy().select("case_id"), on="case_id", how="semi")
    return Figures(*quality.row(0), *answers.select(pl.col(_USAGE).mean()).collect().row(0))


def _judge(header: RunHeader, rows: pl.LazyFrame) -> str | None:
    return header.judge or rows.select(pl.col("judge").max()).collect().item()
