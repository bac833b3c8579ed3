"""A run, as the rows of its results table."""

import io
import json
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import orjson
import polars as pl

from cannonade.formats.evaluation import EvalResult, Evaluation
from cannonade.formats.header import RunHeader, header_of
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.options import LARGEST_NUMBER
from cannonade.formats.run import CaseResult, ModelRun, Run
from cannonade.formats.suite import Case, RunConfig
from cannonade.formats.table import SCHEMA, Results
from cannonade.formats.text import well_formed

_ROWS_AT_ONCE = 2_000
_NO_RESULT = CaseResult()


def results_of(run: Run) -> Results:
    header = RunHeader.model_validate_json(orjson.dumps(_storable(header_of(run).as_json())))
    rows = _rows(run)
    parts = []
    # polars reads nested values from JSON lines many times faster than from Python objects, but into buffers
    # five times their size. So each part is packed at once.
    while lines := [_json_line(row) for row in islice(rows, _ROWS_AT_ONCE)]:
        packed = io.BytesIO()
        pl.read_ndjson(io.BytesIO(b"\n".join(lines)), schema=SCHEMA).write_parquet(packed, compression="lz4")
        parts.append(packed.getvalue())
    return Results(header, pl.scan_parquet(parts) if parts else pl.LazyFrame(schema=SCHEMA))


def request_key(system_prompt: str | None, case: Case, sampling: RunConfig) -> str:
    messages = [(message.role, message.content) for message in case.conversation(system_prompt)]
    return fingerprint([messages, sampling.as_json()])


def _rows(run: Run) -> Iterator[dict[str, Any]]:
    cases = {case.id: case for case in run.test_cases or []}
    prompts = {(prompt.id, prompt.version): prompt for prompt in run.prompts or []}
    # Run files from 0.1.0 hold the first --prompt in every case's copy, even where another variant sent the case's own.
    first_variant = run.model_runs[0].variant if run.model_runs else None
    overriding_text = first_variant.prompt.content if first_variant and first_variant.everywhere else None
    for model_run in run.model_runs:
        of_model = {
            "run_id": run.id,
            "suite_id": run.suite_id,
            "created_at": run.created_at,
            "label": run.label_of(model_run),
            "model": run.model_of(model_run),
            "variant": model_run.variant.prompt.label if model_run.variant else None,
            "digest": model_run.digest,
            "provider_url": model_run.provider.as_json()["url"] if model_run.provider else None,
            "judge": run.judge,
        }
        confirmations = _group_confirmations(model_run)
        for case_run in model_run.case_runs:
            case, sampling, outcome = cases.get(case_run.test_case_id), case_run.sampling, case_run.outcome
            prompt = prompts.get((case_run.prompt_id or "", case_run.prompt_version or 0))
            result = case_run.result or _NO_RESULT
            metrics, judged = result.metrics, result.metrics.judge_usage
            row: dict[str, Any] = of_model | {
                "case_id": case_run.test_case_id,
                "case_name": case_run.test_case_id,
                "tags": [],
                "required": bool(case and case.required),
                "prompt_id": case_run.prompt_id,
                "prompt_name": prompt.name if prompt else None,
                "prompt_version": case_run.prompt_version,
                "sampling": json.dumps(sampling.as_json(), sort_keys=True) if sampling else None,
                "repeat": case_run.repeat,
                "outcome": outcome,
                "passed": outcome == "passed",
                "errored": outcome == "errored",
                "score": (metrics.score or 0) if outcome in ("passed", "failed") else None,
                "error": result.error,
                "output": result.output if case_run.result else None,
                "reasoning": result.reasoning,
                "finish_reason": result.finish_reason,
                "evaluations": _evaluations(case.evaluations if case else [], result.eval_results),
                "confirmations": confirmations.pop(case_run.test_case_id, None),
                "reused": bool(result.reused),
                "batched": bool(metrics.batched),
                "duration_ms": metrics.duration_ms,
                # The desktop app writes 0 for what it did not measure.
                "time_to_first_token_ms": metrics.time_to_first_token_ms or None,
                "tokens_per_second": metrics.tokens_per_second or None,
                "input_tokens": metrics.input_tokens,
                "output_tokens": metrics.output_tokens,
                "reasoning_tokens": metrics.reasoning_tokens,
                "total_tokens": metrics.total_tokens,
                "cost": metrics.cost,
            }
            if judged:
                row |= {"judge": judged.model, "judge_tokens": judged.total_tokens, "judge_cost": judged.cost}
            if case:
                linked = prompt.content if prompt else None
                is_overwritten = (
                    linked is None and overriding_text is not None and case.system_prompt == overriding_text
                )
                row |= {
                    "case_name": case.title,
                    "case_key": case.key(),
                    "tags": case.tags or [],
                    "input": case.question,
                    "expected": _expected(case),
                    "system_prompt": case.system_prompt if linked is None else linked,
                    "request_key": request_key(linked, case, sampling) if sampling else None,
                }
                if is_overwritten:
                    row |= {"system_prompt": None, "request_key": None}
                if case.prompt_ref and not run.format_version:
                    pinned = case.prompt_ref.version
                    row |= {
                        "prompt_id": case.prompt_ref.prompt_id,
                        "prompt_version": None if pinned == "latest" else pinned,
                    }
            yield row


def _group_confirmations(model_run: ModelRun) -> dict[str, list[dict[str, Any]]]:
    by_case: dict[str, list[dict[str, Any]]] = {}
    for case_run in model_run.confirmations or []:
        result = case_run.result or _NO_RESULT
        confirmation = {"outcome": case_run.outcome, "output": result.output, "error": result.error}
        by_case.setdefault(case_run.test_case_id, []).append(confirmation)
    return by_case


def _evaluations(evaluations: list[Evaluation], results: list[EvalResult]) -> list[dict[str, Any]]:
    return [
        {
            "type": result.type,
            "expected": evaluation.expectation if evaluation else None,
            "negate": bool(evaluation and evaluation.negate),
            "score": result.score,
            "passed": result.passed,
            "details": result.details,
            "error": result.error,
            "label": result.label,
            "misconfigured": bool(result.misconfigured),
        }
        for evaluation, result in zip_longest(evaluations[: len(results)], results)
    ]


def _expected(case: Case) -> str:
    if len(case.evaluations) == 1:
        return case.evaluations[0].expectation
    return "\n".join(f"{each.type}: {each.expectation}" for each in case.evaluations)


def _json_line(row: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_STRICT_INTEGER)
    except orjson.JSONEncodeError:
        return orjson.dumps(_storable(row))


def _storable(value: Any) -> Any:
    """Lone surrogates are spelt out, and absurd numbers cut down to size. The run file keeps both as they are."""
    if isinstance(value, dict):
        return {well_formed(key): _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    if type(value) is int:
        return max(-LARGEST_NUMBER, min(value, LARGEST_NUMBER))
    return well_formed(value) if isinstance(value, str) else value
