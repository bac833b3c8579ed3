"""The subflow of one model, and that of the judge."""

import asyncio
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any

from prefect import Task
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed

from cannonade.flows.link import Link, current_link, plain_flow
from cannonade.formats.base import timestamp
from cannonade.formats.evaluation import Grade
from cannonade.formats.journal import Graded, Noted
from cannonade.formats.provider import ModelSpec
from cannonade.tasks import lifecycle, stages
from cannonade.tasks.lockstep import Lockstep
from cannonade.tasks.picking import Trial
from cannonade.tasks.session import Session, current_session
from cannonade.tasks.stages import ModelWork


async def run_model_flows(session: Session, link: Link, models: Iterable[ModelSpec]) -> None:
    """Hosted models side by side, and the others in turn. Under a cost cap, all advance case by case."""

    async def run_in_sequence(lane: list[ModelSpec]) -> None:
        for model, following in zip_longest(lane, lane[1:]):
            ahead = following.label if following and session.unanswered(following) else None
            if session.may_go_on:
                await link.run(model_flow, run_id=session.plan.run_id, model=model.label, next_model=ahead)
            _leave_lockstep(session, model)

    models = [model for model in models if session.state(model).stage != "done" or session.has_work(model)]
    serial = [model for model in models if not model.provider.hosted or session.options.parallel is False]
    lanes = [[model] for model in models if model not in serial] + [serial]
    if session.budget:  # Only providers that load no model report costs, so serial ones can alternate at no expense.
        session.budget.exclusive_models = {model.label for model in serial}
        session.lockstep = Lockstep(model.label for model in models)
        lanes = [[model] for model in models]
    await asyncio.gather(*map(run_in_sequence, lanes))


def _leave_lockstep(session: Session, model: ModelSpec) -> None:
    if session.lockstep:
        session.lockstep.set_pending(model.label, ())


@plain_flow("cannonade-model", "{model}")
async def model_flow(run_id: str, model: str, next_model: str | None = None) -> State[Any]:
    """Download, unload others, generate and evaluate side by side, clean up."""
    session = current_session.get()
    spec = session.models[model]
    work = ModelWork(session, spec, Trial(session, spec) if session.plan.kind == "pick" else None)

    async def generate() -> bool:
        try:
            return await _succeeds(stages.generate, work)
        finally:
            work.asking_ended.set()
            _leave_lockstep(session, spec)

    with current_link.get().working(), work.trial.following() if work.trial else nullcontext():
        try:
            if session.unanswered(spec) and not (work.trial and work.trial.is_over) and await prepare(work):
                if next_model:
                    lifecycle.download_ahead(session, session.models[next_model])
                await asyncio.gather(generate(), _succeeds(stages.evaluate, work))
            else:
                work.asking_ended.set()
                await _succeeds(stages.evaluate, work)
            if work.failure:
                session.change(spec, error=work.failure)
            session.change(spec, stage="done", completed_at=timestamp())
        finally:
            await clean_up(work)
        return _final_state(work)


@plain_flow("cannonade-judge", "judge {judge}")
async def judge_flow(run_id: str, judge: str) -> State[Any]:
    """The same stages for a judge that grades after all models have answered."""
    session = current_session.get()
    assert session.judge
    work = ModelWork(session, session.judge, as_judge=True)
    with current_link.get().working():
        try:
            if await prepare(work):
                await _succeeds(stages.evaluate, work)
            if work.failure:
                unjudged = Grade(0, False, [], f"Judge request failed: {work.failure}", errored=True)
                for slot in session.awaiting_judge():
                    session.journal.append(Graded(slot, unjudged))
            session.change(session.judge, stage="done")
        finally:
            await clean_up(work)
        return _final_state(work)


async def sweep(session: Session) -> None:
    """Clean up after models whose own subflow did not, such as one that was downloaded ahead."""
    await lifecycle.abandon_downloads(session)
    for model in session.all_models():
        if session.state(model).owes_cleanup(session.options):
            await clean_up(ModelWork(session, model, as_judge=True))


async def clean_up(work: ModelWork) -> None:
    """A failure here spoils no result, so it is only noted."""
    spare = ModelWork(work.session, work.model, as_judge=work.as_judge)
    if not await _succeeds(stages.cleanup, spare):
        note = f"Could not clean up after {work.model.label}; `cannonade resume` tries again. {spare.failure}"
        work.session.journal.append(Noted(note=note))


async def prepare(work: ModelWork) -> bool:
    return await _succeeds(stages.download_model, work) and await _succeeds(stages.unload_others, work)


async def _succeeds(stage: Task[..., Any], work: ModelWork) -> bool:
    state = await stage(work, return_state=True)
    if not state.is_completed() and not work.session.stopping.is_set():
        work.failure = work.failure or work.problem or f"{stage.name} did not finish: {state.message}"
    return bool(state.is_completed())


def _final_state(work: ModelWork) -> State[Any]:
    if work.session.stopping.is_set():
        return Cancelled(message="The run was stopped.")
    if work.failure:
        return Failed(message=f"Could not finish. The reason: cannonade runs show {work.session.plan.run_id[:8]}")
    return Completed()
