"""The run file: the desktop app's format, plus our own fields."""

from typing import Literal

from pydantic import Field, FiniteFloat, StrictStr

from cannonade.formats.base import FileModel, Number
from cannonade.formats.evaluation import EvalResult
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import RunKind, Variant
from cannonade.formats.prompt import UsedPrompt
from cannonade.formats.provider import ProviderSpec
from cannonade.formats.suite import Case, RunConfig
from cannonade.formats.usage import Metrics

type Outcome = Literal["passed", "failed", "errored", "missing", "skipped"]

NO_EVALUATIONS_ERROR = "No evaluation methods configured"

# The desktop app has no `errored`. These errors of a case are the model's failure there; all others are not.
_DESKTOP_FAILURES = ("Timed out after ", NO_EVALUATIONS_ERROR)


class CaseResult(FileModel):
    test_case_id: str = ""
    output: str = ""
    reasoning: str | None = None
    metrics: Metrics = Field(default_factory=Metrics)
    passed: bool = False
    eval_results: list[EvalResult] = Field(default_factory=list)
    error: str | None = None
    errored: bool | None = None
    finish_reason: str | None = None
    reused: bool | None = None

    @property
    def is_misconfigured(self) -> bool:
        return self.error == NO_EVALUATIONS_ERROR or any(result.misconfigured for result in self.eval_results)


class CaseRun(FileModel):
    test_case_id: str
    status: str
    started_at: str | None = None
    completed_at: str | None = None
    result: CaseResult | None = None
    repeat: int = 1
    sampling: RunConfig | None = None
    prompt_id: str | None = None
    prompt_version: int | None = None
    skipped: bool | None = None
    """Left out on purpose, because `pick` had decided."""

    @property
    def outcome(self) -> Outcome:
        result = self.result
        if result is None or self.status != "completed":
            return "skipped" if self.skipped else "missing"
        errored = result.errored
        if errored is None:
            errored = bool(result.error and not result.error.startswith(_DESKTOP_FAILURES))
        return "errored" if errored else "passed" if result.passed else "failed"


class Aggregate(FileModel):
    total: int = 0
    passed: int = 0
    failed: int = 0
    errored: int = 0
    missing: int = 0
    reused: int | None = None
    batched: int | None = None
    misconfigured: int | None = None
    """Of the failed results, those with a misconfigured evaluation or with none."""
    confirmations: int | None = None
    """Extra requests for broken cases. They count in tokens and cost alone."""
    avg_score: Number | None = None
    """As in the desktop app, this is a pass rate: passed over all planned cases, run or not."""
    mean_score: float | None = None
    avg_tokens_per_second: float | None = None
    min_tokens_per_second: float | None = None
    max_tokens_per_second: float | None = None
    avg_time_to_first_token_ms: float | None = None
    min_time_to_first_token_ms: float | None = None
    max_time_to_first_token_ms: float | None = None
    avg_duration_ms: float | None = None
    min_duration_ms: float | None = None
    max_duration_ms: float | None = None
    total_duration_ms: float | None = None
    total_cost: float | None = None
    total_tokens: int | None = None
    total_judge_cost: float | None = None
    total_judge_tokens: int | None = None

    @property
    def pass_rate(self) -> float | None:
        """Of the answers that were graded."""
        graded = self.passed + self.failed
        return self.passed / graded if graded else None


class ModelRef(FileModel):
    source: str = "installed"
    model_key: str | None = None
    model_id: str | None = None

    @property
    def name(self) -> str:
        return self.model_key or self.model_id or ""


class ModelRun(FileModel):
    id: str = ""
    model_ref: ModelRef
    status: str = "pending"
    auto_downloaded: bool = False
    started_at: str | None = None
    completed_at: str | None = None
    error: str | None = None
    label: str | None = None
    provider: ProviderSpec | None = None
    digest: str | None = None
    variant: Variant | None = None
    load_ms: float | None = None
    aggregate: Aggregate | None = None
    case_runs: list[CaseRun] = Field(default_factory=list)
    confirmations: list[CaseRun] | None = None


class RunSettings(FileModel):
    suite_id: str = ""
    provider: str = ""
    provider_name: str = ""
    models: list[ModelRef] = Field(default_factory=list)
    delete_auto_downloaded_models: bool | None = None
    unload_models_before_run: bool | None = None
    unload_models_after_run: bool | None = None
    parallel_run: bool | None = None
    default_test_case_timeout: Number | None = None


class Candidate(FileModel):
    """What `pick` learnt about one model. The bounds hold for its pass rate on the whole suite."""

    label: str
    verdict: Literal["good enough", "not good enough", "undecided"]
    cases: int
    low: FiniteFloat
    high: FiniteFloat


class RunFacts(FileModel):
    """What a run file and its header share."""

    id: StrictStr
    suite_id: str = ""
    suite_name: str = ""
    suite_path: str | None = None
    kind: RunKind = "run"
    status: str = "completed"
    """The desktop app's statuses, and `interrupted` for a run whose process died, which is never saved."""
    created_at: StrictStr
    started_at: str | None = None
    completed_at: str | None = None
    error: str | None = None
    notes: list[str] | None = None
    judge: str | None = None
    options: RunOptions | None = None
    source_run_id: str | None = None
    schedule: str | None = None
    flow_run_url: str | None = None
    prompts: list[UsedPrompt] | None = None
    candidates: list[Candidate] | None = None
    picked: str | None = None


class Run(RunFacts):
    format_version: int | None = Field(default=None, le=1)
    config: RunSettings = Field(default_factory=RunSettings)
    test_cases: list[Case] | None = None
    model_runs: list[ModelRun] = Field(default_factory=list)

    def model_of(self, model_run: ModelRun) -> str:
        provider = model_run.provider.name if model_run.provider else self.config.provider_name
        return f"{provider}:{model_run.model_ref.name}"

    def label_of(self, model_run: ModelRun) -> str:
        return model_run.label or self.model_of(model_run)
