"""The lines of a journal, and the state that they add up to."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from cannonade.formats.base import timestamp
from cannonade.formats.evaluation import EvalResult, Grade
from cannonade.formats.figures import dollars
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Slot
from cannonade.formats.run import Candidate, Outcome
from cannonade.formats.usage import Metrics

COST_TOLERANCE = 1e-9  # Sums of US dollars in floating point are not exact.


@dataclass(slots=True)
class Answered:
    slot: Slot
    output: str = ""
    metrics: Metrics | None = None
    reasoning: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    """With `errored`, why there is no answer. Without, the model's own failure, which is not graded."""
    errored: bool = False
    reused: bool = False
    copied: bool = False
    """From the run that is being rescored, which paid for it."""
    at: str = field(default_factory=timestamp)
    kind: Literal["answer"] = "answer"


@dataclass(slots=True)
class Graded:
    slot: Slot
    grade: Grade
    at: str = field(default_factory=timestamp)
    kind: Literal["grade"] = "grade"


@dataclass(slots=True)
class ModelState:
    stage: str = "pending"
    """pending, downloading, loading, running or done."""
    started_at: str | None = None
    completed_at: str | None = None
    error: str | None = None
    model_id: str | None = None
    digest: str | None = None
    load_ms: float | None = None
    downloaded_bytes: int | None = None
    total_bytes: int | None = None
    downloaded: bool = False
    """By this run, and the user had no part of it before."""
    downloaded_on: str | None = None
    """The server that took the download, and the only one that it may be deleted from."""
    deleted: bool = False
    loaded: bool = False
    """By this run, and not unloaded since."""

    def owes_unload(self, options: RunOptions) -> bool:
        return bool(options.unload_after and self.loaded)

    def owes_deletion(self, options: RunOptions) -> bool:
        return bool(options.delete_downloads and self.downloaded and not self.deleted)

    def owes_cleanup(self, options: RunOptions) -> bool:
        return self.owes_unload(options) or self.owes_deletion(options)


@dataclass(slots=True)
class ModelChanged:
    model: str
    changes: dict[str, Any]
    at: str = field(default_factory=timestamp)
    kind: Literal["model"] = "model"


@dataclass(slots=True)
class Started:
    """The run, or a resume of it."""

    cost_cap: float | None = None
    """US dollars that the whole run may have spent by the end of this attempt."""
    at: str = field(default_factory=timestamp)
    kind: Literal["started"] = "started"


@dataclass(slots=True)
class Charged:
    """US dollars counted against the cap: a request's estimate before it is sent, and the difference afterwards."""

    cost: float
    at: str = field(default_factory=timestamp)
    kind: Literal["charge"] = "charge"


@dataclass(slots=True)
class Noted:
    note: str | None = None
    error: str | None = None
    """Why the whole run stopped early."""
    flow_run_url: str | None = None
    candidate: Candidate | None = None
    part_done: str | None = None
    """A worker has finished this part of the run."""
    steps: dict[str, list[str]] | None = None
    """G-Eval's steps by criteria, so that a resumed run grades alike."""
    confirmations: list[Slot] | None = None
    """Extra requests for broken cases, which are part of the run from here on."""
    at: str = field(default_factory=timestamp)
    kind: Literal["note"] = "note"


Entry = Annotated[Answered | Graded | ModelChanged | Started | Charged | Noted, Field(discriminator="kind")]


class Ledger:
    """What is known of a run so far. Answers and grades may be added in any order, and more than once."""

    def __init__(self) -> None:
        self.answers: dict[Slot, Answered] = {}
        self.grades: dict[Slot, Graded] = {}
        self.models: dict[str, ModelState] = {}
        self.candidates: dict[str, Candidate] = {}
        self.steps: dict[str, list[str]] = {}
        self.parts_done: set[str] = set()
        self.notes: list[str] = []
        self.started_at: str | None = None
        self.flow_run_url: str | None = None
        self.error: str | None = None
        self.confirmations: set[Slot] = set()
        self.spent = 0.0
        self.charged = 0.0
        """Under a cap: `spent`, and the estimates of requests that never reported a cost."""
        self.cost_cap: float | None = None
        self._passes: dict[tuple[str, str | None, str | None], EvalResult] = {}

    def add(self, entry: Entry) -> None:
        match entry:
            case Answered():
                self.spent += 0 if entry.copied else (entry.metrics and entry.metrics.cost) or 0
                if not self.has_answer(entry.slot):
                    self.answers[entry.slot] = entry
            case Graded():
                self.spent += (entry.grade.judge_usage and entry.grade.judge_usage.cost) or 0
                if not self.has_grade(entry.slot):
                    self.grades[entry.slot] = entry
                    entry.grade.results[:] = map(self._shared, entry.grade.results)
            case ModelChanged():
                for name, value in entry.changes.items():
                    setattr(self.model(entry.model), name, value)
            case Started():
                self.started_at = self.started_at or entry.at
                self.error, self.cost_cap = None, entry.cost_cap
                for model in self.models.values():
                    model.error = None
            case Charged():
                self.charged += entry.cost
            case Noted():
                self.error = self.error or entry.error
                self.flow_run_url = entry.flow_run_url or self.flow_run_url
                self.steps = (entry.steps or {}) | self.steps
                self.confirmations.update(entry.confirmations or ())
                if entry.note and entry.note not in self.notes:
                    self.notes.append(entry.note)
                if entry.part_done:
                    self.parts_done.add(entry.part_done)
                if entry.candidate:
                    self.candidates[entry.candidate.label] = entry.candidate

    def _shared(self, result: EvalResult) -> EvalResult:
        """Most passes are alike, and a copy of each would be a fifth of a large run's memory."""
        if not result.passed or result.score != 1 or result.judge_usage:
            return result
        return self._passes.setdefault((result.type, result.details, result.label), result)

    def model(self, label: str) -> ModelState:
        return self.models.setdefault(label, ModelState())

    def has_answer(self, slot: Slot) -> bool:
        answer = self.answers.get(slot)
        return answer is not None and not answer.errored

    def has_grade(self, slot: Slot) -> bool:
        graded = self.grades.get(slot)
        return graded is not None and not graded.grade.errored

    def needs_grade(self, slot: Slot) -> bool:
        return self.has_answer(slot) and self.answers[slot].error is None and not self.has_grade(slot)

    def outcome(self, slot: Slot) -> Outcome:
        answer = self.answers.get(slot)
        if answer and answer.error is not None:
            return "errored" if answer.errored else "failed"
        if answer is None or slot not in self.grades:
            return "missing"
        grade = self.grades[slot].grade
        return "errored" if grade.errored else "passed" if grade.passed else "failed"

    @property
    def stop_reason(self) -> str | None:
        """`error`, or that more was spent than the cap allows, even if every case was graded."""
        overshoot = unbilled = None
        if self.cost_cap is not None and self.spent > self.cost_cap + COST_TOLERANCE:
            overshoot = (
                f"--max-cost was exceeded by {dollars(self.spent - self.cost_cap)}: "
                f"{dollars(self.spent)} spent, with a cap of {dollars(self.cost_cap)}."
            )
        if self.error and (unbilled_cost := self.charged - self.spent) > COST_TOLERANCE:
            unbilled = f"Timed-out or interrupted requests may be billed, and count as {dollars(unbilled_cost)}."
        return " ".join(filter(None, (overshoot, self.error, unbilled))) or None

    @property
    def picked(self) -> str | None:
        return next((each.label for each in self.candidates.values() if each.verdict == "good enough"), None)
