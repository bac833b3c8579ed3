"""A plan and its ledger, as the run file that the desktop app can open."""

from datetime import datetime, timedelta

from cannonade.formats.base import timestamp
from cannonade.formats.header import aggregate
from cannonade.formats.journal import Answered, Graded, Ledger, ModelState
from cannonade.formats.plan import Plan, Slot
from cannonade.formats.prompt import UsedPrompt
from cannonade.formats.provider import ModelSpec
from cannonade.formats.run import CaseResult, CaseRun, ModelRef, ModelRun, Run, RunSettings
from cannonade.formats.suite import Case
from cannonade.formats.usage import Metrics


def build_run(plan: Plan, ledger: Ledger, status: str | None = None) -> Run:
    """`status` is running, interrupted or cancelled. Without one, the run has ended by itself."""
    model_runs = [_model_run(plan, ledger, job, status) for job in range(len(plan.jobs))]
    failed = ledger.stop_reason or any(model_run.status == "failed" for model_run in model_runs)
    options, provider = plan.options, plan.jobs[0].model.provider
    variants = [job.variant.prompt for job in plan.jobs if job.variant]
    used = {(run.prompt_id, run.prompt_version) for model_run in model_runs for run in model_run.case_runs}
    prompts = {(each.id, each.version): each for each in variants + plan.prompts if (each.id, each.version) in used}
    return Run(
        format_version=1,
        id=plan.run_id,
        kind=plan.kind,
        suite_id=plan.suite_id,
        suite_name=plan.suite_name,
        suite_path=plan.suite_path,
        status=status or ("failed" if failed else "completed"),
        created_at=plan.created_at,
        started_at=ledger.started_at,
        completed_at=None if status in ("running", "interrupted") else timestamp(),
        error=ledger.stop_reason,
        notes=plan.notes + ledger.notes or None,
        judge=plan.judge.model.label if plan.judge else None,
        options=options,
        source_run_id=plan.source_run_id,
        schedule=plan.schedule,
        flow_run_url=ledger.flow_run_url,
        prompts=list(prompts.values()) or None,
        candidates=list(ledger.candidates.values()) or None,
        picked=ledger.picked,
        config=RunSettings(
            suite_id=plan.suite_id,
            provider=provider.id,
            provider_name=provider.name,
            models=[model_run.model_ref for model_run in model_runs],
            delete_auto_downloaded_models=options.delete_downloads,
            unload_models_before_run=options.unload_others,
            unload_models_after_run=options.unload_after,
            parallel_run=provider.hosted and options.parallel is not False,
            default_test_case_timeout=round((options.timeout or 0) * 1000),
        ),
        test_cases=[_copy_as_sent(plan, case) for case in plan.cases],
        model_runs=model_runs,
    )


def get_recorded_prompt(plan: Plan, case: Case) -> UsedPrompt | None:
    """For the run's copy of the case: the first job's, unless a job sent the case's own, which only that copy holds."""
    prompt = plan.prompt_for(case, plan.jobs[0].variant)
    return prompt if prompt and all(plan.prompt_for(case, job.variant) for job in plan.jobs[1:]) else None


def _copy_as_sent(plan: Plan, case: Case) -> Case:
    prompt = get_recorded_prompt(plan, case)
    if prompt is None:
        return case
    sent = case.input.model_copy(update={"type": "chat", "messages": case.conversation(prompt.content)})
    return case.model_copy(update={"input": sent})


def _model_run(plan: Plan, ledger: Ledger, index: int, run_status: str | None) -> ModelRun:
    job = plan.jobs[index]
    state = ledger.model(job.model.label)
    decided = _is_decided(plan, ledger, index)
    case_runs = [_case_run(plan, ledger, slot, state, decided) for slot in plan.slots(index)]
    confirmation_slots = sorted(slot for slot in ledger.confirmations if slot.job == index)
    confirmations = [_case_run(plan, ledger, slot, state, decided) for slot in confirmation_slots]
    totals = aggregate(case_runs, confirmations)
    if not totals.missing:
        status = "failed" if totals.errored else "completed"
    elif run_status == "running":
        status = "running" if state.stage == "done" else state.stage
    else:
        status = "pending" if state.stage == "pending" else run_status or "failed"
    return ModelRun(
        id=job.id,
        label=job.label,
        model_ref=_model_ref(job.model, state),
        provider=job.model.provider,
        digest=state.digest,
        variant=job.variant,
        status=status,
        auto_downloaded=state.downloaded,
        started_at=state.started_at,
        completed_at=state.completed_at,
        error=state.error,
        load_ms=state.load_ms,
        aggregate=totals,
        case_runs=case_runs,
        confirmations=confirmations or None,
    )


def _is_decided(plan: Plan, ledger: Ledger, index: int) -> bool:
    """`pick` has its verdict on this job, or has picked one before it."""
    candidate = ledger.candidates.get(plan.jobs[index].label)
    has_verdict = candidate is not None and candidate.verdict != "undecided"
    return has_verdict or any(job.label == ledger.picked for job in plan.jobs[:index])


def _model_ref(model: ModelSpec, state: ModelState) -> ModelRef:
    if model.provider.hosted:
        return ModelRef(source="external", model_id=model.name)
    if state.downloaded:
        return ModelRef(source="registry" if model.provider.type == "ollama" else "huggingface", model_id=model.name)
    return ModelRef(source="installed", model_key=model.name)


def _case_run(plan: Plan, ledger: Ledger, slot: Slot, state: ModelState, decided: bool) -> CaseRun:
    case = plan.cases[slot.case]
    prompt = plan.prompt_for(case, plan.jobs[slot.job].variant)
    answer, graded = ledger.answers.get(slot), ledger.grades.get(slot)
    outcome = ledger.outcome(slot)
    # An error beyond the deciding case is no gap: nothing rests on it, and `resume` would never ask it again.
    skipped = outcome in ("missing", "errored") if decided else answer is None and plan.jobs[slot.job].cut_short
    finished = outcome != "missing" and not skipped
    if answer is None and state.error and not skipped:  # The model was given up before it got this far.
        answer, finished = Answered(slot, error=state.error, errored=True), True
    return CaseRun(
        test_case_id=case.id,
        status="completed" if finished else "cancelled" if answer else "pending",
        started_at=_asked_at(answer) if answer else None,
        completed_at=graded.at if graded else answer.at if answer else None,
        result=_result(case, answer, graded) if answer else None,
        repeat=slot.repeat,
        sampling=plan.sampling_for(case),
        prompt_id=prompt.id if prompt else None,
        prompt_version=prompt.version if prompt else None,
        skipped=skipped or None,
    )


def _asked_at(answer: Answered) -> str:
    try:
        took = timedelta(milliseconds=(answer.metrics and answer.metrics.duration_ms) or 0)
        return timestamp(datetime.fromisoformat(answer.at) - took)
    except OverflowError, ValueError:  # An absurd duration, from a damaged file.
        return answer.at


def _result(case: Case, answer: Answered, graded: Graded | None) -> CaseResult:
    grade = graded.grade if graded else None
    metrics = answer.metrics or Metrics()
    if grade:
        metrics.score, metrics.judge_usage = grade.score, grade.judge_usage
    elif answer.error and not answer.errored:
        metrics.score = 0
    return CaseResult(
        test_case_id=case.id,
        output=answer.output,
        reasoning=answer.reasoning,
        finish_reason=answer.finish_reason,
        metrics=metrics,
        passed=grade.passed if grade else False,
        eval_results=grade.results if grade else [],
        error=grade.error if grade else answer.error,
        errored=grade.errored if grade else answer.errored,
        reused=answer.reused or None,
    )
