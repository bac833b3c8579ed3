"""Everything that a run will do, decided before any model is asked."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from cannonade.formats.base import FileModel
from cannonade.formats.chat import ChatRequest
from cannonade.formats.options import LARGEST_NUMBER, RunOptions
from cannonade.formats.prompt import UsedPrompt
from cannonade.formats.provider import ModelSpec
from cannonade.formats.settings import JudgeSettings
from cannonade.formats.suite import Case, Message, RunConfig

type RunKind = Literal["run", "pick", "rescore"]

CONFIRMATION_COUNT = 2
"""Extra requests for a broken case before it counts against a gate."""


class Slot(NamedTuple):
    """The place of one answer."""

    job: int
    case: int
    repeat: int


class Variant(FileModel):
    """A prompt version that was asked for by name."""

    prompt: UsedPrompt
    everywhere: bool
    """No case links this prompt, so it applies to all of them."""


class Job(FileModel):
    """One model with one prompt variant: a row of the result table, and a model run in the run file."""

    id: str
    label: str
    model: ModelSpec
    variant: Variant | None = None
    cut_short: bool = False
    """In a rescore of a `pick`: the cases without an answer were left out on purpose."""


class JudgePlan(FileModel):
    model: ModelSpec
    settings: JudgeSettings

    @property
    def sampling(self) -> RunConfig:
        return RunConfig(
            temperature=self.settings.temperature, max_tokens=max(self.settings.max_output_tokens, 0) or None
        )

    def request(self, model_id: str, messages: Sequence[Message], schema: dict[str, Any]) -> ChatRequest:
        return ChatRequest(model_id, messages, self.sampling, _seconds(self.settings.timeout_ms), schema)


def _seconds(timeout_ms: float) -> float | None:
    return min(timeout_ms, LARGEST_NUMBER) / 1000 if timeout_ms > 0 else None


class Plan(FileModel):
    format_version: Literal[1] = 1
    run_id: str
    kind: RunKind = "run"
    created_at: str
    suite_id: str
    suite_name: str
    suite_path: str | None = None
    default_run_config: RunConfig
    cases: list[Case] = Field(min_length=1)
    prompts: list[UsedPrompt] = Field(default_factory=list)
    jobs: list[Job] = Field(min_length=1)
    judge: JudgePlan | None = None
    embedding_model: str
    options: RunOptions
    """With settings filled in, and the baseline as a run id or an absolute path."""
    source_run_id: str | None = None
    schedule: str | None = None
    notes: list[str] = Field(default_factory=list)

    def has(self, slot: Slot) -> bool:
        return (
            0 <= slot.job < len(self.jobs)
            and 0 <= slot.case < len(self.cases)
            and 0 < slot.repeat <= self.options.repeats + CONFIRMATION_COUNT
        )

    def is_confirmation(self, slot: Slot) -> bool:
        """Confirmation requests are numbered after the repeats, and stay out of the pass rate."""
        return slot.repeat > self.options.repeats

    def get_confirmation_slots(self, job: int, case: int) -> list[Slot]:
        return [Slot(job, case, self.options.repeats + 1 + offset) for offset in range(CONFIRMATION_COUNT)]

    def is_gated(self, case: Case) -> bool:
        """Whether a gate depends on this case's result."""
        return bool(case.required or self.options.baseline or self.options.min_pass_rate is not None)

    @property
    def size(self) -> int:
        return len(self.jobs) * len(self.cases) * self.options.repeats

    @property
    def requested_models(self) -> list[ModelSpec]:
        """The tested models, unless their outputs are stored, and the judge."""
        tested = [] if self.kind == "rescore" else [job.model for job in self.jobs]
        return tested + ([self.judge.model] if self.judge else [])

    def slots(self, job: int) -> Iterator[Slot]:
        repeats = range(1, self.options.repeats + 1)
        return (Slot(job, case, repeat) for case in range(len(self.cases)) for repeat in repeats)

    def jobs_by_model(self) -> dict[str, list[int]]:
        """A model loads once for all its prompt variants."""
        grouped: dict[str, list[int]] = {}
        for index, job in enumerate(self.jobs):
            grouped.setdefault(job.model.label, []).append(index)
        return grouped

    def prompt_for(self, case: Case, variant: Variant | None) -> UsedPrompt | None:
        ref = case.prompt_ref
        if variant and (variant.everywhere or (ref and ref.prompt_id == variant.prompt.id)):
            return variant.prompt
        for prompt in self.prompts if ref else ():
            assert ref
            if prompt.id == ref.prompt_id and (
                prompt.latest if ref.version == "latest" else prompt.version == ref.version
            ):
                return prompt
        return None

    def sampling_for(self, case: Case) -> RunConfig:
        return self.default_run_config.overridden_by(case.run_config)

    def request_for(self, slot: Slot, model_id: str) -> ChatRequest:
        case = self.cases[slot.case]
        prompt = self.prompt_for(case, self.jobs[slot.job].variant)
        seconds = (self.options.timeout or None) if case.timeout_ms is None else _seconds(case.timeout_ms)
        messages = case.conversation(prompt.content if prompt else None)
        return ChatRequest(model_id, messages, self.sampling_for(case), seconds)
