"""A run, model by model."""

from dataclasses import dataclass

import polars as pl

from cannonade.analysis.cases import GRADED, per_case
from cannonade.analysis.intervals import Interval, wilson
from cannonade.formats.header import ModelHeader
from cannonade.formats.table import Results

NO_LABEL = "(none)"


@dataclass(frozen=True)
class ModelSummary:
    model: ModelHeader
    """Its `aggregate` holds the counts of answers, the speed and the cost."""
    cases: int = 0
    """With at least one graded answer. Each weighs the same in the figures below."""
    pass_rate: float | None = None
    score: float | None = None

    @property
    def interval(self) -> Interval | None:
        return None if self.pass_rate is None else wilson(self.pass_rate, self.cases)


def model_summaries(results: Results) -> list[ModelSummary]:
    means = per_case(results.rows).group_by("label").agg(pl.col("share").count().alias("cases"), *_means())
    by_label = {label: figures for label, *figures in means.collect().iter_rows()}
    return [ModelSummary(model, *by_label.get(model.label, ())) for model in results.header.models]


def tag_rates(results: Results) -> pl.DataFrame:
    """`tag`, `label`, `cases`, `pass_rate` and `score`. Like `--tag`, it ignores letter case."""
    return (
        per_case(results.rows.filter(GRADED, pl.col("tags").list.len() > 0), "tags")
        .explode("tags")
        .with_columns(folded=pl.col("tags").str.to_lowercase())
        .with_columns(tag=pl.col("tags").first().over("folded"))
        .unique(["label", "case_id", "tag"], maintain_order=True)
        .group_by("tag", "label", maintain_order=True)
        .agg(pl.len().alias("cases"), *_means())
        .sort(pl.col("tag").str.to_lowercase(), maintain_order=True)
        .collect()
    )


def confusion(results: Results) -> pl.DataFrame:
    """For `label` evaluations: the model's `label`, `expected`, `given` and the `count` of answers."""
    check = pl.col("evaluations").struct.field
    answers = (
        results.rows.filter(GRADED)
        .select("label", "evaluations")
        .explode("evaluations")
        .filter(check("type") == "label", ~check("negate"), check("error").is_null(), check("expected").is_not_null())
        .select("label", check("passed"), expected=check("expected").str.strip_chars(), given=check("label"))
        .collect()
    )
    # `given` is spelt as in the list of labels, and `expected` as typed. Unless the evaluator told two spellings
    # apart, they are one label.
    is_alike = pl.col("expected").str.to_lowercase() == pl.col("given").str.to_lowercase()
    expected = pl.col("expected")
    if answers.filter(is_alike, ~pl.col("passed")).is_empty():
        spellings = {name.lower(): name for name in answers["given"].drop_nulls().unique().sort()}
        expected = expected.str.to_lowercase().replace_strict(spellings, default=expected, return_dtype=pl.String)
    expected = pl.when("passed").then(pl.coalesce("given", expected)).otherwise(expected)  # One of its alternatives.
    given = pl.when("passed").then(expected).otherwise("given").fill_null(NO_LABEL)
    counts = answers.group_by("label", expected.alias("expected"), given.alias("given")).agg(count=pl.len())
    return counts.sort("label", "expected", "given")


def _means() -> tuple[pl.Expr, pl.Expr]:
    return pl.col("share").mean().alias("pass_rate"), pl.col("score").mean()
