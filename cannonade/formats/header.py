"""A run without its cases: enough for lists, summaries and trends."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from cannonade.formats.base import FileModel
from cannonade.formats.run import Aggregate, CaseRun, Run, RunFacts
from cannonade.formats.usage import total


class ModelHeader(FileModel):
    label: str
    """Unique in its run: the model, followed by the prompt version where several ran side by side."""
    model: str
    """PROVIDER:NAME."""
    name: str
    variant: str | None = None
    """PROMPT@VERSION, if the run asked for one."""
    digest: str | None = None
    status: str
    error: str | None = None
    load_ms: float | None = None
    aggregate: Aggregate


class RunHeader(RunFacts):
    models: list[ModelHeader]

    @property
    def complete(self) -> bool:
        """The run ended by itself, and every case that it meant to grade was graded."""
        gaps = any(model.aggregate.errored or model.aggregate.missing for model in self.models)
        return self.status in ("completed", "failed") and not gaps and not self.error

    @property
    def is_baseline_candidate(self) -> bool:
        return self.complete and self.kind != "pick"  # A pick leaves cases out.

    @property
    def short_id(self) -> str:
        return self.id[:8]


def header_of(run: Run) -> RunHeader:
    models = [
        ModelHeader(
            label=run.label_of(model_run),
            model=run.model_of(model_run),
            name=model_run.model_ref.name,
            variant=model_run.variant.prompt.label if model_run.variant else None,
            digest=model_run.digest,
            status=model_run.status,
            error=model_run.error,
            load_ms=model_run.load_ms,
            # The desktop app's own aggregate counts errored cases as failed.
            aggregate=(run.format_version and model_run.aggregate) or aggregate(model_run.case_runs),
        )
        for model_run in run.model_runs
    ]
    facts = {name: getattr(run, name) for name in RunFacts.model_fields}
    facts["prompts"] = [prompt.model_copy(update={"content": None}) for prompt in run.prompts or []]
    return RunHeader(**facts, models=models)


def aggregate(case_runs: Sequence[CaseRun], confirmations: Sequence[CaseRun] = ()) -> Aggregate:
    outcomes = [case_run.outcome for case_run in case_runs]
    counts = Counter(outcomes)
    results = [case_run.result for case_run in case_runs if case_run.result]
    metrics = [result.metrics for result in results]
    billed = metrics + [case_run.result.metrics for case_run in confirmations if case_run.result]
    judged = [each.judge_usage for each in billed if each.judge_usage]
    scores = [
        case_run.result.metrics.score or 0
        for case_run, outcome in zip(case_runs, outcomes, strict=True)
        if case_run.result and outcome in ("passed", "failed")
    ]
    speeds = _measured(each.tokens_per_second for each in metrics)
    waits = _measured(each.time_to_first_token_ms for each in metrics)
    durations = _measured(each.duration_ms for each in metrics)
    planned = len(case_runs) - counts["skipped"]
    return Aggregate(
        total=planned - counts["missing"],
        passed=counts["passed"],
        failed=counts["failed"],
        errored=counts["errored"],
        missing=counts["missing"],
        reused=sum(bool(result.reused) for result in results) or None,
        batched=sum(bool(each.batched) for each in metrics) or None,
        misconfigured=sum(
            bool(outcome == "failed" and case_run.result and case_run.result.is_misconfigured)
            for case_run, outcome in zip(case_runs, outcomes, strict=True)
        )
        or None,
        confirmations=len(billed) - len(metrics) or None,
        avg_score=counts["passed"] / planned if planned else None,
        mean_score=_mean(scores),
        avg_tokens_per_second=_mean(speeds),
        min_tokens_per_second=min(speeds, default=None),
        max_tokens_per_second=max(speeds, default=None),
        avg_time_to_first_token_ms=_mean(waits),
        min_time_to_first_token_ms=min(waits, default=None),
        max_time_to_first_token_ms=max(waits, default=None),
        avg_duration_ms=_mean(durations),
        min_duration_ms=min(durations, default=None),
        max_duration_ms=max(durations, default=None),
        total_duration_ms=total(durations),
        total_cost=total(each.cost for each in billed),
        total_tokens=total(each.total_tokens for each in billed),
        total_judge_cost=total(usage.cost for usage in judged),
        total_judge_tokens=total(usage.total_tokens for usage in judged),
    )


def _measured(figures: Iterable[float | None]) -> list[float]:
    # The desktop app writes 0 for what it did not measure.
    return [figure for figure in figures if figure]


def _mean(figures: Sequence[float]) -> float | None:
    try:
        return fmean(figures) if figures else None
    except OverflowError, ValueError:  # Absurd figures.
        return None
