"""A run as a table: one row per model, case and repeat. This is what `results/<id>.parquet` holds."""

from dataclasses import dataclass

import polars as pl

from cannonade.formats.header import RunHeader

EVALUATION = pl.Struct(
    {
        "type": pl.String,
        "expected": pl.String,
        "negate": pl.Boolean,
        "score": pl.Float64,
        "passed": pl.Boolean,
        "details": pl.String,
        "error": pl.String,
        "label": pl.String,  # The one label that the answer gave, for type `label`.
        "misconfigured": pl.Boolean,
    }
)
CONFIRMATION = pl.Struct({"outcome": pl.String, "output": pl.String, "error": pl.String})

SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "run_id": pl.String,
    "suite_id": pl.String,
    "created_at": pl.String,
    "label": pl.String,  # As in `ModelHeader`, like the next three.
    "model": pl.String,
    "variant": pl.String,
    "digest": pl.String,
    "provider_url": pl.String,
    "judge": pl.String,
    "case_id": pl.String,
    "case_name": pl.String,
    "case_key": pl.String,  # Differs when the case was edited. Null if the run kept no copy of its cases.
    "tags": pl.List(pl.String),
    "required": pl.Boolean,
    "input": pl.String,
    "expected": pl.String,  # Of all its evaluations, as one text to show.
    "system_prompt": pl.String,
    "prompt_id": pl.String,
    "prompt_name": pl.String,
    "prompt_version": pl.Int64,
    "sampling": pl.String,  # A JSON object. Null in the desktop app's runs, which do not record it.
    "request_key": pl.String,  # Equal for equal messages and sampling settings.
    "repeat": pl.Int64,  # From 1.
    "outcome": pl.String,  # passed, failed, errored, missing, or skipped (on purpose, by `pick`).
    "passed": pl.Boolean,
    "errored": pl.Boolean,
    "score": pl.Float64,  # Null unless the outcome is passed or failed.
    "error": pl.String,
    "output": pl.String,
    "reasoning": pl.String,
    "finish_reason": pl.String,
    "evaluations": pl.List(EVALUATION),
    "confirmations": pl.List(CONFIRMATION),  # A broken case's extra requests, in the row of its first repeat.
    "reused": pl.Boolean,  # A reused answer has no timings, tokens or cost.
    "batched": pl.Boolean,
    "duration_ms": pl.Float64,
    "time_to_first_token_ms": pl.Float64,
    "tokens_per_second": pl.Float64,
    "input_tokens": pl.Int64,
    "output_tokens": pl.Int64,
    "reasoning_tokens": pl.Int64,
    "total_tokens": pl.Int64,
    "cost": pl.Float64,
    "judge_tokens": pl.Int64,
    "judge_cost": pl.Float64,
}


@dataclass(frozen=True)
class Results:
    """A run as analysis sees it. In both parts, lone surrogates are spelt out as `\\ud800`."""

    header: RunHeader
    rows: pl.LazyFrame
