"""Which run a schedule compares with. It moves only on purpose, so that small losses cannot add up unnoticed.

A schedule keeps a list of accepted runs, because a trial from Prefect's form may have other models or fewer cases, and
must not displace the baseline of the regular runs.
"""

from collections.abc import Collection

from cannonade.analysis.gates import Gates
from cannonade.errors import InputError, NotFoundError
from cannonade.formats.header import RunHeader
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Plan
from cannonade.formats.schedule import Schedule
from cannonade.store.baselines import read_accepted_run_ids, write_accepted_run_ids
from cannonade.store.home import Home
from cannonade.store.runs import Runs
from cannonade.store.schedules import find_schedule, has_schedule
from cannonade.store.suites import find_suite


def select_recurring_baseline(home: Home, plan: Plan, *, use_latest: bool) -> str | None:
    """The id of the suite's latest comparable run, or of the schedule's accepted one."""
    complete_runs, models = Runs(home).baselines(plan.suite_id), plan.jobs_by_model()
    if use_latest or not plan.schedule:
        return _select_closest(complete_runs, models, plan.options)
    accepted_ids = read_accepted_run_ids(home, plan.schedule)
    candidates = _get_candidates(plan.schedule, accepted_ids, complete_runs)
    baseline_id = _select_closest(candidates, models, plan.options)
    if baseline_id and baseline_id not in (accepted_ids or []):
        write_accepted_run_ids(home, plan.schedule, [header.id for header in candidates])
        if accepted_ids:
            plan.notes.append(f"The accepted baseline was deleted, so run {baseline_id[:8]} replaces it.")
    return baseline_id


def update_accepted_runs(home: Home, header: RunHeader, gates: Gates) -> None:
    """Accept a scheduled run that is better than its baseline, or the first complete one of its models and cases."""
    if not header.schedule or not header.complete or gates.is_baseline_missed:
        return
    accepted_ids = read_accepted_run_ids(home, header.schedule) or []
    if gates.verdict == "better":
        write_accepted_run_ids(home, header.schedule, [header.id, *accepted_ids])
    elif not gates.comparison or not all(_compare_setup(gates.comparison.before, _get_models(header), header.options)):
        write_accepted_run_ids(home, header.schedule, [*accepted_ids, header.id])


def get_accepted_run_id(home: Home, schedule: Schedule, runs: Runs | None = None) -> str | None:
    """None before the first complete run, and for a schedule with a --baseline of its own."""
    if schedule.options.baseline:
        return None
    candidates = _get_candidates(
        schedule.name, read_accepted_run_ids(home, schedule.name), _list_complete(runs or Runs(home))
    )
    return _select_closest(candidates, schedule.models, schedule.options)


def accept_run(home: Home, schedule_name: str, run: str | None = None) -> RunHeader:
    """Make `run`, by default the schedule's last complete run, its only accepted baseline."""
    runs = Runs(home)
    own_runs = [header for header in _list_complete(runs) if header.schedule == schedule_name]
    # A deployment of the user's own has runs, but no schedule file.
    schedule = None if own_runs and not has_schedule(home, schedule_name) else find_schedule(home, schedule_name)
    if schedule and schedule.options.baseline:
        raise InputError(
            f'The schedule "{schedule_name}" compares with --baseline {schedule.options.baseline}. '
            "Add it again without that option to use an accepted baseline."
        )
    suite_id = find_suite(home, schedule.suite).value.id if schedule else own_runs[0].suite_id
    models = schedule.models if schedule else _get_models(own_runs[0])
    options = schedule.options if schedule else own_runs[0].options
    run = run or _select_closest(own_runs, models, options)
    if run is None:
        raise NotFoundError(f'The schedule "{schedule_name}" has no complete run yet. Name another run to accept.')
    header = runs.find(run)
    if not header.is_baseline_candidate:
        raise InputError(f"Run {header.short_id} is incomplete or a pick, so it cannot be a baseline.")
    if header.suite_id != suite_id:
        raise InputError(f'Run {header.short_id} is of the suite "{header.suite_id}", not "{suite_id}".')
    if not _select_closest([header], models, options):
        raise InputError(f"Run {header.short_id} has none of the schedule's models: {', '.join(models)}.")
    write_accepted_run_ids(home, schedule_name, [header.id])
    return header


def _list_complete(runs: Runs) -> list[RunHeader]:
    return [header for header in runs.all() if header.is_baseline_candidate]


def _get_candidates(name: str, accepted_ids: list[str] | None, complete_runs: list[RunHeader]) -> list[RunHeader]:
    """If no accepted run was ever recorded, or all were deleted, the schedule's complete runs stand in for them."""
    by_id = {header.id: header for header in complete_runs}
    accepted = [by_id[run_id] for run_id in accepted_ids or [] if run_id in by_id]
    if accepted or accepted_ids == []:
        return accepted
    return [header for header in complete_runs if header.schedule == name]


def _select_closest(candidates: list[RunHeader], models: Collection[str], options: RunOptions | None) -> str | None:
    """The first among equals."""
    comparable = [header for header in candidates if not _get_models(header).isdisjoint(models)]
    return max(comparable, key=lambda header: _compare_setup(header, models, options)).id if comparable else None


def _compare_setup(header: RunHeader, models: Collection[str], options: RunOptions | None) -> tuple[bool, ...]:
    """Whether the run has the same case filter, the same models and the same --prompt."""
    theirs, ours = header.options or RunOptions(), options or RunOptions()
    is_same_sample = theirs.sample == ours.sample and (not ours.sample or theirs.seed == ours.seed)
    return is_same_sample and theirs.tag == ours.tag, _get_models(header) == set(models), theirs.prompt == ours.prompt


def _get_models(header: RunHeader) -> set[str]:
    return {model.model for model in header.models}
