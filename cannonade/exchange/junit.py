"""A run as JUnit XML: a test suite per model, and a test per answer."""

import io
from typing import Any

import polars as pl
from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from cannonade.analysis.gates import Gates
from cannonade.exchange import wording
from cannonade.formats.header import ModelHeader
from cannonade.formats.table import Results
from cannonade.formats.text import one_line, printable

_COLUMNS = (
    *("case_id", "case_name", "repeat", "outcome", "duration_ms"),
    *("input", "expected", "output", "error", "evaluations", "finish_reason", "confirmations"),
)


def junit_report(results: Results, gates: Gates | None) -> bytes:
    """Missed gates, and an error that stopped the run, are tests of a further suite, so that CI shows them."""
    header = results.header
    report = JUnitXml(printable(header.suite_name or header.suite_id))
    for model in header.models:
        report.add_testsuite(_model_suite(results, model))
    problems = [_test(each, "gates", Failure(printable(each), "gate")) for each in (gates.missed if gates else [])]
    if header.error:
        problems.append(_test("The run stopped early", "gates", Error(printable(header.error), "run")))
    if problems:
        suite = TestSuite("gates")
        suite.add_testcases(problems)
        report.add_testsuite(suite)
    report.update_statistics()  # type: ignore[no-untyped-call]
    buffer = io.BytesIO()
    report.write(buffer)
    return buffer.getvalue()


def _model_suite(results: Results, model: ModelHeader) -> TestSuite:
    header = results.header
    # CI systems merge tests of one name.
    is_ambiguous = pl.col("case_id").n_unique().over("case_name") > 1
    name = pl.when(is_ambiguous).then(pl.format("{} ({})", "case_name", "case_id")).otherwise("case_name")
    numbered = pl.when(pl.col("repeat").max() > 1).then(pl.format("{} #{}", name, "repeat")).otherwise(name)
    rows = results.rows.filter(pl.col("label") == model.label).select(*_COLUMNS, name=numbered).collect()
    tests = []
    for row in rows.iter_rows(named=True):
        test = _test(row["name"], f"{header.suite_id}.{model.label}", _result(row))
        if row["duration_ms"] is not None:
            test.time = round(row["duration_ms"] / 1000, 3)
        tests.append(test)
    suite = TestSuite(printable(model.label))
    suite.add_property("run", printable(header.id))
    # `add_testcases` would count them all, which the report does again.
    suite.extend(tests)  # type: ignore[no-untyped-call]
    return suite


def _test(name: str, group: str, result: Failure | Error | Skipped | None) -> TestCase:
    test = TestCase(printable(name), printable(group))
    if result is not None:
        test.result = [result]
    return test


def _result(row: dict[str, Any]) -> Failure | Error | Skipped | None:
    match row["outcome"]:
        case "passed":
            return None
        case "skipped":
            return Skipped("Not asked, since pick had decided.")
        case "missing":  # Not skipped, which CI would show as green.
            return Error("The run ended before this case was graded.", "missing")
    reasons = wording.reasons(row)
    kind = Error if row["outcome"] == "errored" else Failure
    is_misconfigured = kind is Failure and any(each["misconfigured"] for each in row["evaluations"] or [])
    result = kind(
        one_line("; ".join(reasons) or row["outcome"], 300), "misconfigured" if is_misconfigured else row["outcome"]
    )
    parts = {"Input": row["input"], "Expected": row["expected"], "Actual": row["output"], "Why": "\n".join(reasons)}
    result.text = printable(
        "\n".join(f"{title}: {wording.shortened(part, 4_000, 100)}" for title, part in parts.items())
    )
    return result
