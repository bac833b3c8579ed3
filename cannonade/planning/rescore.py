"""A plan that grades another run's answers again."""

from dataclasses import replace

from cannonade.errors import InputError
from cannonade.formats.base import new_id
from cannonade.formats.journal import Answered, Entry, ModelChanged, Noted
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Job, Plan, Slot
from cannonade.formats.provider import ModelSpec, ProviderSpec
from cannonade.formats.run import CaseRun, ModelRun, Run
from cannonade.formats.suite import Case, RunConfig
from cannonade.formats.text import counted
from cannonade.planning.options import check_costs_are_known, check_options
from cannonade.planning.plan import frozen_plan
from cannonade.providers.completion import reclassify_answer
from cannonade.store.home import Home
from cannonade.store.suites import find_suite


def make_rescore_plan(home: Home, source: Run, options: RunOptions) -> tuple[Plan, list[Entry]]:
    """The plan, and the journal entries that hold the stored answers."""
    short = source.id[:8]
    options = replace(options, repeats=source.options.repeats if source.options else 1)
    check_options(options, [])
    if source.test_cases is None:
        raise InputError(f"Run {short} kept no copy of its cases, so there is no telling what its answers belong to.")
    stored = find_suite(home, source.suite_path or source.suite_id)
    current = {case.id: case for case in stored.value.test_cases}
    asked = {run.test_case_id for model in source.model_runs for run in model.case_runs if not run.skipped}
    then = [case for case in source.test_cases if case.id in current and case.id in asked]
    if not then:
        raise InputError(f"None of the cases of run {short} is still in {stored.path}.")
    overruled = any(each.variant and each.variant.everywhere for each in source.model_runs[:1])
    changed = {case.id for case in then if _input(case, overruled) != _input(current[case.id], overruled)}
    runs = {run.test_case_id: run for run in source.model_runs[0].case_runs}
    cases = [_with_todays_checks(case, current[case.id], runs.get(case.id), case.id in changed) for case in then]
    model_runs = [each for each in source.model_runs if not all(run.skipped for run in each.case_runs)]
    jobs = [_job(source, model_run) for model_run in model_runs]
    plan = frozen_plan(home, stored, cases, jobs, source.prompts or [], options, "rescore")
    check_costs_are_known(options, plan.requested_models)
    plan.source_run_id = source.id
    plan.default_run_config = RunConfig()  # Each case carries the settings that it was asked with.
    if changed:
        names = ", ".join(current[case_id].title for case_id in sorted(changed)[:10])
        plan.notes.append(f"Not graded, because the input has changed: {counted(len(changed), 'case')} ({names}).")
    if gone := sum(case.id not in current for case in source.test_cases):
        plan.notes.append(f"Left out: {counted(gone, 'case')} no longer in the suite.")
    if new := len(current) - len(then):
        plan.notes.append(f"Left out: {counted(new, 'case')} that run {short} did not ask.")

    positions = {case.id: position for position, case in enumerate(cases)}
    entries: list[Entry] = []
    unanswered = 0
    for index, (job, model_run) in enumerate(zip(jobs, model_runs, strict=True)):
        entries.append(ModelChanged(job.model.label, {"digest": model_run.digest}))
        for run in model_run.case_runs:
            slot = Slot(index, positions.get(run.test_case_id, -1), run.repeat)
            if run.skipped or not plan.has(slot):
                continue
            if run.test_case_id in changed:
                entries.append(Answered(slot, error=f"The input has changed since run {short}.", errored=True))
            elif answer := _stored_answer(slot, run):
                entries.append(reclassify_answer(answer))
                unanswered += answer.errored
            else:
                unanswered += 1
        entries += _copy_confirmations(model_run, index, {key: positions[key] for key in positions.keys() - changed})
    if unanswered:
        plan.notes.append(
            f"Run {short} lacks {counted(unanswered, 'answer')}, and a rescore asks for none. "
            f"Finish that run, then rescore it again."
        )
    return plan, entries


def _copy_confirmations(model_run: ModelRun, job_index: int, case_indexes: dict[str, int]) -> list[Entry]:
    """They are graded again too, so that a case that was shown to be flaky does not count as broken."""
    answers = [
        reclassify_answer(answer)
        for run in model_run.confirmations or []
        if run.test_case_id in case_indexes
        and (answer := _stored_answer(Slot(job_index, case_indexes[run.test_case_id], run.repeat), run))
    ]
    return [Noted(confirmations=[answer.slot for answer in answers]), *answers] if answers else []


def _input(case: Case, overruled: bool) -> object:
    if overruled:  # The run's copy of the case holds the text of --prompt in place of its own.
        return case.turns
    # A linked prompt's new versions leave the case as it is, and the run says which version answered.
    return case.turns, case.prompt_ref.as_json() if case.prompt_ref else case.system_prompt


def _with_todays_checks(then: Case, now: Case, run: CaseRun | None, changed: bool) -> Case:
    sampling = (run and run.sampling) or then.run_config
    as_asked = {"input": then.input, "prompt_ref": then.prompt_ref, "run_config": sampling}
    return then if changed else now.model_copy(update=as_asked)


def _job(source: Run, model_run: ModelRun) -> Job:
    config = source.config
    provider = model_run.provider or ProviderSpec(id=config.provider, name=config.provider_name, type="custom")
    model = ModelSpec(provider=provider, name=model_run.model_ref.name)
    cut_short = any(run.skipped for run in model_run.case_runs)
    label = source.label_of(model_run)
    return Job(id=new_id(), label=label, model=model, variant=model_run.variant, cut_short=cut_short)


def _stored_answer(slot: Slot, run: CaseRun) -> Answered | None:
    result = run.result
    if result is None or (run.status != "completed" and result.error):
        return None
    # An error that came from grading says nothing about the answer.
    from_grading = result.eval_results or (result.error or "").startswith(
        ("No evaluation methods", "Judge request failed")
    )
    return Answered(
        slot,
        output=result.output,
        metrics=result.metrics.model_copy(update={"score": None, "judge_usage": None}),
        reasoning=result.reasoning,
        finish_reason=result.finish_reason,
        error=None if from_grading else result.error,
        errored=not from_grading and run.outcome == "errored",
        reused=bool(result.reused),
        copied=True,
    )
