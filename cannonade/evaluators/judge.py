"""llm_rubric and g_eval: asking the judge, and turning its verdict into a score."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cannonade.errors import EvaluatorError, GradingUnavailableError, ProviderError
from cannonade.evaluators import fields, judge_prompts, judge_replies
from cannonade.evaluators.score import EMPTY_OUTPUT, Score
from cannonade.evaluators.text import shortened, trim
from cannonade.evaluators.workers import Workers
from cannonade.formats.chat import Completion
from cannonade.formats.evaluation import Evaluation
from cannonade.formats.suite import Case, Message
from cannonade.formats.usage import JudgeUsage, total

NO_JUDGE = "No judge model configured. Pass --judge PROVIDER:MODEL, or choose a judge in the settings."
# Up to these lengths, the work takes well under a millisecond.
SHORT_PROMPT_CHARACTERS = 20_000
SHORT_REPLY_CHARACTERS = 2_000


@dataclass(frozen=True)
class Judge:
    model: str
    chat: Callable[[Sequence[Message], dict[str, Any]], Awaitable[Completion]]
    """Takes the messages and the JSON Schema of the reply. Raises ProviderError, or sets `failure`."""


class Judging:
    """A run's dealings with its judge. Each call adds what it cost to the `spent` list that it is given."""

    def __init__(
        self,
        judge: Judge | None,
        workers: Workers,
        known_steps: Mapping[str, list[str]],
        on_steps: Callable[[str, list[str]], None] | None,
    ) -> None:
        self._judge = judge
        self._workers = workers
        self._steps = dict(known_steps)
        self._on_steps = on_steps
        self._derivations: dict[str, asyncio.Task[list[str]]] = {}

    async def llm_rubric(self, evaluation: Evaluation, case: Case, output: str, spent: list[JudgeUsage]) -> Score:
        sections = {"Input": case.question, "Output": output, "Rubric": fields.rubric(evaluation)}
        _require_answer(output)
        return await self._verdict(judge_prompts.RUBRIC, sections, evaluation, spent)

    async def g_eval(self, evaluation: Evaluation, case: Case, output: str, spent: list[JudgeUsage]) -> Score:
        criteria = fields.criteria(evaluation)
        _require_answer(output)
        steps = "\n".join(f"- {step}" for step in await self._steps_for(criteria, spent))
        sections = {"Criteria": criteria, "Steps": steps, "Input": case.question, "Output": output}
        return await self._verdict(judge_prompts.G_EVAL, sections, evaluation, spent)

    async def aclose(self) -> None:
        derivations = list(self._derivations.values())
        for derivation in derivations:
            derivation.cancel()
        await asyncio.gather(*derivations, return_exceptions=True)

    async def _steps_for(self, criteria: str, spent: list[JudgeUsage]) -> list[str]:
        if criteria in self._steps:
            return self._steps[criteria]
        if criteria not in self._derivations or self._derivations[criteria].done():
            self._derivations[criteria] = asyncio.create_task(self._derive(criteria, spent))
        return await asyncio.shield(self._derivations[criteria])

    async def _derive(self, criteria: str, spent: list[JudgeUsage]) -> list[str]:
        """Placeholders are left as written, so that no one model's answer shapes the steps that grade them all."""
        steps: list[str] = await self._ask(
            judge_prompts.STEPS, {"Criteria": criteria}, spent, "steps", judge_replies.read_steps
        )
        self._steps[criteria] = steps
        if self._on_steps:
            self._on_steps(criteria, steps)
        return steps

    async def _verdict(
        self, prompt: judge_prompts.Prompt, sections: dict[str, str], evaluation: Evaluation, spent: list[JudgeUsage]
    ) -> Score:
        verdict = await self._ask(prompt, sections, spent, "output", judge_replies.read_verdict, sections["Output"])
        return _scored(judge_replies.Verdict(*verdict), fields.threshold(evaluation))

    async def _ask(
        self,
        prompt: judge_prompts.Prompt,
        sections: dict[str, str],
        spent: list[JudgeUsage],
        wanted: str,
        read: Callable[..., object],
        *context: str,
    ) -> Any:
        short = sum(map(len, sections.values())) < SHORT_PROMPT_CHARACTERS
        user = await self._workers.call_unless(short, judge_prompts.user_message, sections)
        # The second request differs from the first, or a greedy judge would only repeat itself.
        for system in (prompt.system, f"{prompt.system}\n\n{judge_prompts.REMINDER}"):
            reply = await self._chat(system, user, prompt.schema, spent)
            if found := await self._workers.call_unless(
                short and len(reply) < SHORT_REPLY_CHARACTERS, read, reply, *context
            ):
                return found
        if not trim(reply):
            raise GradingUnavailableError("Judge returned an empty response.")
        excerpt = shortened(trim(reply.replace("\n", " ")), 200)
        raise GradingUnavailableError(f"Judge returned unparseable {wanted}: {excerpt}")

    async def _chat(self, system: str, user: str, schema: dict[str, Any], spent: list[JudgeUsage]) -> str:
        if self._judge is None:
            raise GradingUnavailableError(NO_JUDGE)
        messages = [Message(role="system", content=system), Message(role="user", content=user)]
        try:
            completion = await self._judge.chat(messages, schema)
        except ProviderError as error:
            raise GradingUnavailableError(f"Judge request failed: {error}") from error
        used = completion.metrics
        spent.append(
            JudgeUsage(
                model=self._judge.model,
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                total_tokens=used.total_tokens or total([used.input_tokens, used.output_tokens]),
                cost=used.cost,
            )
        )
        if completion.failure:
            raise GradingUnavailableError(f"Judge request failed: {completion.failure}")
        return completion.text


def _require_answer(output: str) -> None:
    if not trim(output):
        raise EvaluatorError(EMPTY_OUTPUT)


def _scored(verdict: judge_replies.Verdict, threshold: float | None) -> Score:
    flag, score, reason = verdict
    if score is not None and score > 1 and (flag is None or threshold is not None):
        raise GradingUnavailableError(f"Judge returned a score outside 0 to 1: {score:.15g}")
    if score is None or score > 1:
        if flag:
            return Score(1, reason, passed=True)
        score = 0
    if threshold is None and flag is None:
        threshold = fields.DEFAULT_THRESHOLD
    if threshold is not None and score < threshold:
        return Score(score, reason or f"Score {score:.15g} below threshold {threshold:.15g}.", passed=False)
    return Score(score, reason, passed=flag is not False)
