"""The flow of a run."""

import asyncio
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any

from prefect import settings
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.urls import url_for

from cannonade.errors import StorageError
from cannonade.flows import records
from cannonade.flows.finish import Finished, apply_gates, save_outcome
from cannonade.flows.link import FlowFaultError, Link, current_link, plain_flow
from cannonade.flows.model import judge_flow, model_flow, prepare, run_model_flows, sweep
from cannonade.formats.journal import Noted
from cannonade.formats.plan import Plan
from cannonade.formats.text import counted, one_line, well_formed
from cannonade.service.server import Server
from cannonade.store.journal import Journal
from cannonade.store.runs import build_record
from cannonade.tasks.session import Session, StoppedError, current_session
from cannonade.tasks.stages import ModelWork

_finished: ContextVar[list[Finished]] = ContextVar("finished")


async def execute(session: Session, *, own_flow_run: bool) -> Finished | None:
    """Without `own_flow_run`, the caller is the run's flow already, as a scheduled run is."""
    plan, link, outcome = session.plan, Link(session), list[Finished]()
    current_session.set(session)
    current_link.set(link)
    _finished.set(outcome)
    parameters: dict[str, Any] = {
        "run_id": plan.run_id,
        "suite": one_line(plan.suite_name, 80),
        "models": list(session.models),
    }
    with suppress(FlowFaultError):
        await (link.run(run_flow, **parameters) if own_flow_run else run_flow.fn(**parameters))
    await asyncio.to_thread(records.flush, 0 if link.lost else 2 if session.stopping.is_set() else 10)
    return outcome[0] if outcome else None


def settings_for(server: Server) -> AbstractContextManager[object]:
    """Use the server for a while, in a process that has Prefect settings of its own."""
    chosen = server.settings() | ({"PREFECT_UI_URL": server.ui_url} if server.managed else {})
    return temporary_settings({getattr(settings, name): value for name, value in chosen.items()})


def flow_run_name(plan: Plan) -> str:
    return f"{one_line(plan.suite_name, 80)} · {plan.run_id[:8]}"


@plain_flow("cannonade-run", lambda: flow_run_name(current_session.get().plan))
async def run_flow(run_id: str, suite: str, models: list[str]) -> State[Any]:
    """Run a suite: a subflow for each model, then the judge, then the record."""
    session, link = current_session.get(), current_link.get()
    with link.working():
        artifacts = records.Artifacts(session, link)
        watchers = [asyncio.create_task(each) for each in (artifacts.follow_progress(), _keep_in_touch(session, link))]
        assessed = None
        try:
            with suppress(StoppedError):
                await _do_the_work(session, link)
                assessed = await _confirm_broken_cases(session, link)
        finally:
            for watcher in watchers:
                watcher.cancel()
        await session.aclose()  # Helper processes give their memory back before the record takes its own.
        finished = finish(session, assessed)
        _finished.get().append(finished)
        await artifacts.publish(finished)
        return final_state(finished)


def finish(session: Session, assessed: Finished | None = None) -> Finished:
    """`assessed` is the outcome, if it was computed since the last change to the journal."""
    finished = assessed or _assess_run(session)
    save_outcome(session.journal, finished)
    return finished


def _assess_run(session: Session) -> Finished:
    is_cancelled = session.stopping.is_set() and not session.fault
    if session.fault:
        session.ledger.error = str(session.fault) or repr(session.fault)
    return apply_gates(session.journal.home, *build_record(session.journal, "cancelled" if is_cancelled else None))


async def _confirm_broken_cases(session: Session, link: Link) -> Finished | None:
    """Ask again the cases on which the baseline gate would be missed. Returns the outcome if none had to be asked."""
    plan, ledger = session.plan, session.ledger
    if not plan.options.baseline or plan.kind == "rescore" or not session.may_go_on:
        return None
    assessed = await asyncio.to_thread(_assess_run, session)
    if not assessed.header.complete or not assessed.gates.unconfirmed_case_ids:
        return assessed
    case_indexes = {well_formed(case.id): index for index, case in enumerate(plan.cases)}
    slots = [
        slot
        for job_index, job in enumerate(plan.jobs)
        for case_id in assessed.gates.unconfirmed_case_ids.get(well_formed(job.label), [])
        for slot in plan.get_confirmation_slots(job_index, case_indexes[case_id])
    ]
    del assessed  # A large run would otherwise be in memory twice.
    if not ledger.confirmations.issuperset(slots):  # If it is, this is a resume, which has just asked them.
        session.journal.append(Noted(confirmations=slots))
        await _do_the_work(session, link)
    ungraded_count = sum(ledger.outcome(slot) in ("errored", "missing") for slot in slots)
    if ungraded_count and session.may_go_on:
        ungraded = counted(ungraded_count, "confirmation request")
        session.journal.append(Noted(error=f"{ungraded} for broken cases could not be completed."))
    return None


def final_state(finished: Finished) -> State[Any]:
    header = finished.header
    if header.status == "cancelled":
        return Cancelled(message="Cancelled. What was answered is saved.")
    if not header.complete or finished.problems:
        return Failed(message=f"The run is incomplete. The reason: cannonade runs show {header.short_id}")
    if finished.gates.missed:
        return Failed(message=" ".join(finished.gates.missed))
    return Completed(
        message="; ".join(f"{m.label}: {m.aggregate.passed} of {m.aggregate.total}" for m in header.models)
    )


async def _keep_in_touch(session: Session, link: Link) -> None:
    context = FlowRunContext.get()
    if not context or not context.flow_run:
        return
    flow_run = context.flow_run
    killed = [session.plan.run_id] if session.ledger.flow_run_url else []
    with suppress(StorageError):  # The next answer will meet it too, and stop the run.
        session.journal.append(Noted(flow_run_url=url_for(flow_run)))
    others = [each for each in Journal.all_unsaved(session.journal.home) if each.run_id != session.plan.run_id]
    killed += await asyncio.to_thread(lambda: [each.run_id for each in others if not each.is_running])
    if killed:
        await link.best_effort(records.mark_crashed(killed, but=flow_run.id))
    await link.watch(flow_run.id)


async def _do_the_work(session: Session, link: Link) -> None:
    if session.options.pool:
        from cannonade.flows.pool import spread

        await spread(session, link)
        return
    async with session.servers_to_itself(session.needed_models()):
        try:
            if session.plan.kind == "pick":
                await _pick(session, link)
            else:
                await run_model_flows(session, link, session.models.values())
            if session.judge and session.needs_last_judging() and session.may_go_on:
                await link.run(judge_flow, run_id=session.plan.run_id, judge=session.judge.label)
        finally:
            await sweep(session)


async def _pick(session: Session, link: Link) -> None:
    if session.judge and not await prepare(work := ModelWork(session, session.judge, as_judge=True)):
        session.journal.append(Noted(error=work.failure))
    for model in session.models:
        if session.may_go_on:
            await link.run(model_flow, run_id=session.plan.run_id, model=model)
        if any(session.ledger.picked == job.label for job in session.plan.jobs if job.model.label == model):
            break
