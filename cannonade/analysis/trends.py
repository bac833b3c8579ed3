"""Many runs over time."""

from collections.abc import Iterable

import polars as pl

from cannonade.analysis.cases import GRADED
from cannonade.formats.header import RunHeader

FLAKINESS_COLUMNS = (
    *("suite_id", "model", "digest", "case_id", "case_name", "case_key", "request_key"),
    *("created_at", "repeat", "outcome", "passed", "reused"),
)
PROMPT_COLUMNS = (
    *("run_id", "suite_id", "model", "case_id", "prompt_id", "prompt_version"),
    *("outcome", "passed", "score", "tokens_per_second", "cost"),
)

_TREND = {
    "run_id": pl.String,
    "created_at": pl.String,
    "suite_id": pl.String,
    "suite_name": pl.String,
    "label": pl.String,
    "model": pl.String,
    "digest": pl.String,
    "prompts": pl.String,
    "complete": pl.Boolean,
    "graded": pl.Int64,
    "pass_rate": pl.Float64,
    "score": pl.Float64,
    "tokens_per_second": pl.Float64,
    "time_to_first_token_ms": pl.Float64,
    "duration_ms": pl.Float64,
    "cost": pl.Float64,
}


def trends(headers: Iterable[RunHeader]) -> pl.DataFrame:
    """A row per run and model, oldest first: the columns of `_TREND`, `time`, `prompt_changed` and `digest_changed`.

    A change is against the last run of that suite and label. Left out are runs of `pick`, which stop early, and of
    `rescore`, which ask nothing, as well as models without a graded answer.
    """
    rows = [
        (
            *(header.id, header.created_at, header.suite_id, header.suite_name),
            *(model.label, model.model, model.digest),
            model.variant or ", ".join(sorted(prompt.label for prompt in header.prompts or [])),
            *(header.complete, totals.passed + totals.failed, totals.pass_rate, totals.mean_score),
            *(totals.avg_tokens_per_second, totals.avg_time_to_first_token_ms, totals.avg_duration_ms),
            totals.total_cost,
        )
        for header in headers
        if header.kind == "run"
        for model in header.models
        if (totals := model.aggregate).pass_rate is not None
    ]

    def changed(name: str) -> pl.Expr:
        return (pl.col(name) != pl.col(name).forward_fill().shift()).over("suite_id", "label").fill_null(False)

    time = pl.col("created_at").str.to_datetime("%+", time_unit="ms", time_zone="UTC", strict=False)
    return (
        pl.DataFrame(rows, schema=_TREND, orient="row")
        .with_columns(time=time)
        .sort("time", maintain_order=True)
        .with_columns(prompt_changed=changed("prompts"), digest_changed=changed("digest"))
    )


def flakiest_cases(rows: pl.DataFrame, limit: int = 20) -> pl.DataFrame:
    """From `FLAKINESS_COLUMNS`: `suite_id`, `model`, `case_id`, `case_name`, `flips`, `answers` and `pass_rate`.

    A flip is an outcome that differs from the one before, although the case, request and model files are the same.
    """
    case = ["suite_id", "model", "case_id"]
    passed = pl.col("passed")
    return (
        rows.lazy()
        .filter(GRADED, ~pl.col("reused"))
        .select(*case, "case_name", "created_at", "repeat", passed, setup=_setup())
        .sort("setup", "created_at", "repeat")
        .with_columns(flip=(pl.col("setup") == pl.col("setup").shift()) & (passed != passed.shift()))
        .group_by(case)
        .agg(pl.col("case_name").last(), flips=pl.col("flip").sum(), answers=pl.len(), pass_rate=passed.mean())
        .filter(pl.col("flips") > 0)
        .sort("flips", "answers", *case, descending=[True, False, False, False, False])
        .head(limit)
        .collect()
    )


def prompt_results(rows: pl.DataFrame) -> pl.DataFrame:
    """From `PROMPT_COLUMNS`: a row per `prompt_id`, `prompt_version`, `suite_id` and `model`.

    It has `runs`, `cases`, `pass_rate`, `score`, `tokens_per_second` and `cost` per answer. Each case weighs the same,
    however often it was asked.
    """
    version = ["prompt_id", "prompt_version", "suite_id", "model"]
    figures = ["score", "tokens_per_second", "cost"]
    graded = rows.lazy().filter(GRADED).drop_nulls(["prompt_id", "prompt_version"])
    return (
        graded.group_by(*version, "case_id")
        .agg(pl.col("passed", *figures).mean())
        .group_by(version)
        .agg(pl.len().alias("cases"), pl.col("passed").mean().alias("pass_rate"), pl.col(figures).mean())
        .join(graded.group_by(version).agg(runs=pl.col("run_id").n_unique()), on=version)
        .sort(version)
        .collect()
    )


def _setup() -> pl.Expr:
    return pl.struct("suite_id", "model", "case_id", "digest", "case_key", "request_key").hash()
