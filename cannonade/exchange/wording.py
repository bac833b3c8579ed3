"""The cells and sentences that the terminal, Markdown and JUnit reports share. All of it is plain text."""

from collections.abc import Callable, Sequence
from typing import Any

from cannonade.analysis.compare import Figures, Pair
from cannonade.analysis.summary import ModelSummary
from cannonade.evaluators import terms_at_fault
from cannonade.formats.figures import UNKNOWN, dollars, duration, number, percent, percent_range
from cannonade.formats.header import RunHeader
from cannonade.formats.text import counted

type Columns = dict[str, list[str]]
"""Cells by heading."""


def quality_columns(summaries: Sequence[ModelSummary]) -> Columns:
    totals = [summary.model.aggregate for summary in summaries]
    columns = {
        "Passed": [number(each.passed) for each in totals],
        "Failed": [number(each.failed - (each.misconfigured or 0)) for each in totals],
        "Errored": [number(each.errored) for each in totals],
    }
    if any(each.misconfigured for each in totals):
        columns["Misconfigured"] = [number(each.misconfigured or 0) for each in totals]
    if any(each.missing for each in totals):
        columns["Missing"] = [number(each.missing) for each in totals]
    return columns | {
        "Pass rate": [percent(summary.pass_rate) for summary in summaries],
        "95% interval": [percent_range(summary.interval) for summary in summaries],
        "Score": [number(summary.score, 2) for summary in summaries],
    }


def usage_columns(header: RunHeader) -> Columns:
    totals = [model.aggregate for model in header.models]
    columns = {
        "Tokens/s": [number(each.avg_tokens_per_second, 1) for each in totals],
        "First token": [duration(each.avg_time_to_first_token_ms) for each in totals],
        "Duration": [duration(each.total_duration_ms) for each in totals],
        "Tokens": [number(each.total_tokens) for each in totals],
        "Cost": [dollars(each.total_cost) for each in totals],
    }
    judged = {
        "Judge tokens": [number(each.total_judge_tokens) for each in totals],
        "Judge cost": [dollars(each.total_judge_cost) for each in totals],
    }
    return columns | {heading: cells for heading, cells in judged.items() if set(cells) - {UNKNOWN}}


def candidate_columns(header: RunHeader) -> Columns:
    """For `pick`, whose bounds hold although it stopped when it liked. A fixed interval would not."""
    known = {candidate.label: candidate for candidate in header.candidates or []}
    found = [known.get(model.label) for model in header.models]
    totals = [model.aggregate for model in header.models]
    columns = {
        "Verdict": [
            each.verdict if each else "undecided" if total.total else "not tried"
            for each, total in zip(found, totals, strict=True)
        ],
        "Bounds": [percent_range((each.low, each.high) if each else None) for each in found],
        "Cases": [number(each.cases if each else None) for each in found],
        "Passed": [number(each.passed) for each in totals],
        "Failed": [number(each.failed) for each in totals],
    }
    if any(each.errored for each in totals):
        columns["Errored"] = [number(each.errored) for each in totals]
    return columns


def pair_columns(pair: Pair) -> Columns:
    """Two cells each: before and after."""
    formats: dict[str, Callable[[Figures], str]] = {
        "Pass rate": lambda side: percent(side.pass_rate),
        "Score": lambda side: number(side.score, 2),
        "Tokens/s": lambda side: number(side.tokens_per_second, 1),
        "First token": lambda side: duration(side.time_to_first_token_ms),
        "Time/answer": lambda side: duration(side.duration_ms),
        "Cost/answer": lambda side: dollars(side.cost),
    }
    return {heading: [shown(pair.before.figures), shown(pair.after.figures)] for heading, shown in formats.items()}


def footnotes(header: RunHeader) -> list[str]:
    totals = [model.aggregate for model in header.models]
    notes = []
    if header.options and header.options.repeats > 1:
        notes.append(f"Each case was asked {header.options.repeats} times. Counts are of answers, rates of cases.")
    if batched := sum(each.batched or 0 for each in totals):
        notes.append(f"{counted(batched, 'answer')} came in batches. Speed and first token are from cases run alone.")
    if reused := sum(each.reused or 0 for each in totals):
        notes.append(f"Reused from earlier runs, and left out of speed and cost: {counted(reused, 'answer')}.")
    if misconfigured := sum(each.misconfigured or 0 for each in totals):
        notes.append(
            f"{counted(misconfigured, 'answer')} failed on a misconfigured evaluation, which lowers the pass rate "
            "through no fault of the model. Correct the suite, then run: cannonade rescore."
        )
    if confirmations := sum(each.confirmations or 0 for each in totals):
        notes.append(f"{counted(confirmations, 'extra request')} checked broken cases, outside the pass rate.")
    return notes


def reasons(row: dict[str, Any], *, passed_too: bool = False) -> list[str]:
    """Why the answer in a row of results got its grade."""
    lines = [row["error"]] if row["error"] else []
    for check in row["evaluations"] or []:
        if passed_too or not check["passed"]:
            name = f"{'not ' if check['negate'] else ''}{check['type']}"
            grade = f"{name} {'passed' if check['passed'] else 'failed'}, score {number(check['score'], 2)}"
            why = reason(check, row["output"] or "")
            lines.append(f"{grade}: {why}" if why else grade)
    if row["finish_reason"] == "length":
        lines.append("The answer was cut off at the token limit.")
    if confirmations := row.get("confirmations"):
        lines.append(f"Asked again: {', '.join(each['outcome'] for each in confirmations)}.")
    return lines


def reason(check: dict[str, Any], output: str) -> str:
    """Why one evaluation of an answer got its score."""
    error, details, expected = check["error"], check["details"], check["expected"]
    if error:  # The details then say how to mend the evaluation.
        return ". ".join(filter(None, (error, details)))
    if check["type"] == "contains" and not check["passed"] and details and expected:
        terms = expected.removeprefix("not: ") if check["negate"] else expected
        if at_fault := terms_at_fault(terms, output, details, negated=check["negate"]):
            return f"{details} · {at_fault}"
    return details or ""


def shortened(text: str | None, characters: int, lines: int) -> str:
    text = text or ""
    kept = "\n".join(text[:characters].split("\n")[:lines])
    return kept if kept == text else f"{kept}…"
