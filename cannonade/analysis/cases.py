"""A run, case by case."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from cannonade.formats.table import Results

GRADED = pl.col("outcome").is_in(["passed", "failed"])
UNGRADED = pl.col("outcome").is_in(["errored", "missing"])

type GridFilter = Literal["all", "failures", "disagreements"]


@dataclass(frozen=True)
class Unanimous:
    """The cases that tell models apart least, by name."""

    passed: list[str]
    failed: list[str]


def per_case(rows: pl.LazyFrame, *carried: str) -> pl.LazyFrame:
    """A row per `label` and `case_id`, with the `carried` columns of its first repeat.

    `passes`, `graded` and `errors` count repeats. `share` and `score` are means of the graded ones, or null.
    """
    return (
        rows.with_columns(graded=GRADED)
        .group_by("label", "case_id", maintain_order=True)
        .agg(
            *(pl.col(name).first() for name in carried),
            passes=pl.col("passed").sum(),
            graded=pl.col("graded").sum(),
            errors=pl.col("errored").sum(),
            score=pl.col("score").mean(),
        )
        .with_columns(share=pl.when(pl.col("graded") > 0).then(pl.col("passes") / pl.col("graded")))
    )


def flaky_cases(results: Results) -> pl.DataFrame:
    """Where a model's repeats disagree, the most even split first. Columns as in `per_case`, and `case_name`."""
    flaky = per_case(results.rows, "case_name").filter(pl.col("share").is_between(0, 1, closed="none"))
    return flaky.sort((pl.col("share") - 0.5).abs(), maintain_order=True).collect()


def unanimous_cases(results: Results) -> Unanimous:
    """Of the cases that every model was graded on."""
    cases = (
        per_case(results.rows, "case_name")
        .group_by("case_id", maintain_order=True)
        .agg(pl.col("case_name").first(), models=pl.col("share").count(), share=pl.col("share").mean())
        .filter(pl.col("models") == len(results.header.models))
        .collect()
    )
    return Unanimous(*(cases.filter(pl.col("share") == share)["case_name"].to_list() for share in (1, 0)))


def case_grid(results: Results, only: GridFilter = "all") -> pl.DataFrame:
    """`case_id`, `case_name`, and a column per model label: passed, failed, flaky, errored, missing or skipped."""
    share = pl.col("share")
    cell = (
        pl.when(share == 1)
        .then(pl.lit("passed"))
        .when(share == 0)
        .then(pl.lit("failed"))
        .when(share > 0)
        .then(pl.lit("flaky"))
        .when(pl.col("errors") > 0)
        .then(pl.lit("errored"))
        .otherwise(pl.col("outcome"))
    )
    wanted = {
        "all": pl.lit(True),
        "failures": ((share < 1) | (pl.col("errors") > 0)).any().over("case_id"),
        "disagreements": share.min().over("case_id") < share.max().over("case_id"),
    }
    cells = per_case(results.rows, "case_name", "outcome").filter(wanted[only]).with_columns(cell=cell).collect()
    grid = cells.select("case_id", "case_name").unique("case_id", keep="first", maintain_order=True)
    for label in dict.fromkeys(model.label for model in results.header.models):
        column = cells.filter(pl.col("label") == label).select("case_id", pl.col("cell").alias(label))
        grid = grid.join(column, on="case_id", how="left", maintain_order="left")
    return grid


def first_failures(results: Results, limit: int) -> pl.DataFrame:
    """Whole rows, one per model and case, taking the models in turn."""
    rows = results.rows.with_row_index("position")
    chosen = (
        rows.filter(pl.col("outcome") == "failed")
        .select("position", "label", "case_id")
        .unique(["label", "case_id"], keep="first", maintain_order=True)
        .sort(pl.int_range(pl.len()).over("label"), maintain_order=True)
        .head(limit)
        .collect()
    )
    return rows.filter(pl.col("position").is_in(chosen["position"].to_list())).drop("position").collect()


def error_groups(results: Results) -> pl.DataFrame:
    """`label`, `error`, its `count`, and the `case_name` of the first. The most common comes first."""
    return (
        results.rows.filter(pl.col("errored"))
        .group_by("label", pl.col("error").fill_null("No reason was recorded."), maintain_order=True)
        .agg(pl.col("case_name").first(), count=pl.len())
        .sort("count", descending=True, maintain_order=True)
        .collect()
    )
