"""What a run shows in Prefect: names, counts and scores, never the text of a prompt or an answer."""

import asyncio
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.artifacts import acreate_markdown_artifact, acreate_progress_artifact, aupdate_progress_artifact
from prefect.client.schemas import filters
from prefect.client.schemas.objects import State, StateType
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

from cannonade.exchange.markdown import markdown_report
from cannonade.flows.finish import Finished
from cannonade.flows.link import Link, run_tag
from cannonade.tasks.session import Session

_SECONDS_BETWEEN_UPDATES = 3


class Artifacts:
    def __init__(self, session: Session, link: Link) -> None:
        self._session = session
        self._link = link
        self._progress: asyncio.Future[UUID | None] | None = None

    async def follow_progress(self) -> None:
        # Not at once: writes that meet the subflow's own make a server on SQLite ask for a retry.
        await asyncio.sleep(1)
        while True:
            await self._show_progress(min(len(self._session.ledger.grades) / self._session.plan.size, 1))
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)

    async def publish(self, finished: Finished) -> None:
        missing = sum(model.aggregate.missing for model in finished.header.models)
        await self._show_progress(1 - missing / self._session.plan.size)
        report = markdown_report(finished.results, finished.gates, with_text=False)
        await self._link.best_effort(acreate_markdown_artifact(report, key="results", description="Results"))

    async def _show_progress(self, share: float) -> None:
        percent = round(100 * share, 1)
        if self._progress is None:
            creating = acreate_progress_artifact(percent, description="Cases graded")
            self._progress = asyncio.ensure_future(self._link.best_effort(creating))
            await asyncio.shield(self._progress)
        elif artifact := await asyncio.shield(self._progress):
            await self._link.best_effort(aupdate_progress_artifact(artifact, percent))


async def mark_crashed(run_ids: list[str], but: UUID) -> None:
    """Prefect shows what a killed process was doing as running, for ever."""
    crashed: State[Any] = Crashed(message="Its process was killed.")
    unfinished = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    tags = [run_tag(run_id) for run_id in run_ids]
    async with get_client() as client:
        started = (await client.read_flow_run(but)).created
        flow_runs = await client.read_flow_runs(
            flow_run_filter=filters.FlowRunFilter(
                tags=filters.FlowRunFilterTags(any_=tags),
                state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=unfinished)),
            )
        )
        for flow_run in flow_runs:
            if flow_run.created and started and flow_run.created < started:
                await client.set_flow_run_state(flow_run.id, crashed, force=True)
                own = filters.FlowRunFilter(id=filters.FlowRunFilterId(any_=[flow_run.id]))
                for task_run in await client.read_task_runs(flow_run_filter=own):
                    if task_run.state_type in unfinished:
                        await client.set_task_run_state(task_run.id, crashed, force=True)


def flush(timeout_seconds: float) -> None:
    """Task runs and logs reach the server from background threads, which must finish before the process does."""
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=timeout_seconds)
