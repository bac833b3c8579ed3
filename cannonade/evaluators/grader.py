"""Applying a case's evaluations to an answer. Thresholds, negation and passing logic live here."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from typing import Self

from cannonade.errors import EvaluatorError, GradingUnavailableError
from cannonade.evaluators import fields
from cannonade.evaluators.judge import Judge, Judging
from cannonade.evaluators.score import Extraction, MisconfiguredError, Score
from cannonade.evaluators.similarity import Similarity
from cannonade.evaluators.table import EVALUATORS, EXTRACTORS, Answer, Evaluator, evaluator_for, in_helper, routine_for
from cannonade.evaluators.text import quoted
from cannonade.evaluators.workers import Routine, Workers
from cannonade.formats.evaluation import EvalResult, Evaluation, Grade
from cannonade.formats.run import NO_EVALUATIONS_ERROR
from cannonade.formats.settings import Preferences
from cannonade.formats.suite import Case
from cannonade.formats.usage import JudgeUsage


class Grader:
    """Grades answers, many at once. It belongs to one event loop, and must be closed.

    `known_steps` and `on_steps` carry G-Eval's steps, by criteria, from one grader to the next.
    """

    def __init__(
        self,
        judge: Judge | None = None,
        *,
        embedding_model: str = Preferences.model_fields["embedding_model"].default,
        known_steps: Mapping[str, list[str]] | None = None,
        on_steps: Callable[[str, list[str]], None] | None = None,
    ) -> None:
        self._workers = Workers()
        self._similarity = Similarity(embedding_model, self._workers)
        self._judging = Judging(judge, self._workers, known_steps or {}, on_steps)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._judging.aclose()
        await self._similarity.aclose()
        await self._workers.aclose()

    async def warm_up(self, cases: Iterable[Case]) -> None:
        """Start the helper processes that these cases need, without waiting for them to be ready."""
        kinds = {(check.type, not check.rouge): check for case in cases for check in case.evaluations}
        await self._workers.start(filter(None, map(routine_for, kinds.values())))

    async def grade(self, case: Case, output: str, *, truncated: bool = False) -> Grade:
        """`truncated` means that the token limit cut `output` off: its finish reason was "length"."""
        if not case.evaluations:
            return Grade(0, False, [], error=NO_EVALUATIONS_ERROR)
        results = []
        outage = None
        for evaluation in case.evaluations:
            answer = Answer(output, case, self._workers, self._similarity, self._judging, truncated)
            try:
                result = await _apply(evaluation, answer)
            except (EvaluatorError, GradingUnavailableError) as error:
                result = EvalResult(type=evaluation.type, score=0, passed=False, error=str(error))
                if isinstance(error, MisconfiguredError):
                    result.details, result.misconfigured = error.advice, True
                elif isinstance(error, GradingUnavailableError):
                    outage = outage or str(error)
            if answer.spent:
                result.judge_usage = JudgeUsage.summed(answer.spent)
            results.append(result)
        enough = any if case.passing_logic == "any" else all
        return Grade(
            score=sum(result.score or 0 for result in results) / len(results),
            passed=outage is None and enough(result.passed for result in results),
            results=results,
            error=outage,
            errored=outage is not None,
            judge_usage=JudgeUsage.summed(result.judge_usage for result in results),
        )


def needs_judge(case: Case) -> bool:
    return any(check.type in EVALUATORS and EVALUATORS[check.type].judged for check in case.evaluations)


async def _apply(evaluation: Evaluation, answer: Answer) -> EvalResult:
    evaluator = evaluator_for(evaluation)
    pass_mark = _pass_mark(evaluation, evaluator)
    if evaluation.extract is not None:
        text, reason = await _extract_text(evaluation, answer)
        if text is None:
            _validate_fields(evaluator, evaluation)
            return EvalResult(type=evaluation.type, score=0, passed=False, details=f"Nothing extracted: {reason}")
        # Text that ends before the end of the output was not cut off.
        answer = replace(answer, text=text, truncated=answer.truncated and answer.text.endswith(text))
    if evaluation.alternatives and "alternatives" in evaluator.fields:
        score = await _measure_alternatives(evaluator, evaluation, answer)
    else:
        score = await _measure_output(evaluator, evaluation, answer)
    if evaluation.negate:
        value = 0 if score.inconclusive else 1 - score.value
        # Without a threshold the judge's verdict decides, even beside a low score.
        passed = value >= pass_mark and not (score.passed and evaluation.threshold is None)
    else:
        value, passed = score.value, score.value >= pass_mark if score.passed is None else score.passed
    details = score.details
    if evaluation.extract is not None:
        details = " · ".join(filter(None, (details, f"extracted: {quoted(answer.text)}")))
    result = EvalResult(type=evaluation.type, score=value, passed=passed, details=details, label=score.label)
    if not passed and (score.misconfigured or pass_mark > 1):
        result.misconfigured = True
    return result


async def _extract_text(evaluation: Evaluation, answer: Answer) -> Extraction:
    routine = EXTRACTORS[fields.get_extraction_rule(evaluation)[0]]
    return Extraction(*await answer.workers.call(routine, evaluation.as_json(), answer.text, answer.truncated))


def _validate_fields(evaluator: Evaluator, evaluation: Evaluation) -> None:
    """Raise the MisconfiguredError that measuring would have raised."""
    for variant in evaluation.expand_alternatives():
        for read_field in evaluator.readers:
            read_field(variant)


def _measure_output(evaluator: Evaluator, evaluation: Evaluation, answer: Answer) -> Awaitable[Score]:
    if isinstance(evaluator.measure, Routine):
        return in_helper(evaluator.measure, evaluation, answer)
    return evaluator.measure(evaluation, answer)


async def _measure_alternatives(evaluator: Evaluator, evaluation: Evaluation, answer: Answer) -> Score:
    """Return the best score. Every value is measured, so that an invalid one is reported for any output."""
    fields.validate_alternatives(evaluation)
    variants = evaluation.expand_alternatives()
    scores = [await _measure_output(evaluator, variant, answer) for variant in variants]
    variant, score = max(zip(variants, scores, strict=True), key=lambda pair: (pair[1].value, pair[1].inconclusive))
    if score.value:
        summary = f"best of {len(variants)} accepted values: {quoted(variant.expected_text)}"
    else:
        summary = f"none of {len(variants)} accepted values matches"
    return score._replace(details=f"{score.details} · {summary}" if score.details else summary[0].upper() + summary[1:])


def _pass_mark(evaluation: Evaluation, evaluator: Evaluator) -> float:
    if "threshold" not in evaluator.fields:
        return 1
    if (threshold := fields.threshold(evaluation)) is not None:
        return threshold
    if evaluation.negate and evaluation.type == "contains":
        return 1  # "None of these" must not let one term in ten through.
    return evaluator.default_threshold or fields.DEFAULT_THRESHOLD
