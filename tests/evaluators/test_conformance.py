import json
from pathlib import Path

import pytest

from cannonade.formats.usage import Metrics
from cannonade.providers.completion import completed
from tests.evaluators.cases import case_with

pytestmark = pytest.mark.asyncio(loop_scope="module")

LINES = (Path(__file__).parents[1] / "data" / "evaluators.jsonl").read_bytes().splitlines()


@pytest.mark.parametrize("vector", [json.loads(line) for line in LINES], ids=lambda vector: vector["id"])
async def test_scores_agree_with_the_desktop_app(grader, vector):
    grade = await grader.grade(case_with(vector["evaluation"]), vector["output"])

    [result] = grade.results
    assert result.score == pytest.approx(vector["score"], abs=1e-9)
    assert (result.passed, result.error is not None) == (vector["passed"], vector["error"])
    assert (grade.passed, grade.errored, grade.error) == (vector["passed"], False, None)
    assert "could not be graded" not in (result.error or "")


REAL_OUTPUTS = (Path(__file__).parents[1] / "data" / "real-outputs.jsonl").read_bytes().splitlines()


@pytest.mark.parametrize("row", [json.loads(line) for line in REAL_OUTPUTS], ids=lambda row: row["id"])
async def test_real_output_gets_the_labelled_verdict(grader, row):
    completion = completed(row["output"], Metrics(), finish_reason="stop")
    grade = await grader.grade(case_with(row["evaluation"]), completion.text)

    assert (grade.passed and completion.failure is None) == row["passed"]
    assert grade.results[0].error is None
