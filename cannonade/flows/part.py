"""--pool: a worker's side. It does one part of a run with the same subflow and tasks as a run on one machine."""

import asyncio
import logging
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed
from pydantic import BaseModel

from cannonade.errors import CannonadeError
from cannonade.flows.conduct import in_own_thread
from cannonade.flows.link import NO_RESULTS, Link, current_link
from cannonade.flows.model import judge_flow, run_model_flows
from cannonade.formats.journal import Noted
from cannonade.planning.connections import Connections
from cannonade.service.job import stop_requested
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.locks import is_held, try_lock
from cannonade.tasks.session import Session, StoppedError, current_session

log = logging.getLogger(__name__)


class Part(BaseModel):
    id: str
    home: str
    """As the run's own process sees it. A worker's CANNONADE_HOME wins if the run is there."""
    run_id: str
    dispatcher: str
    """Who wants it. After a kill and a resume, parts of the first attempt may still be in the queue."""
    models: list[str]
    """Several only under a cost cap, where they advance together."""
    shard: int
    shards: int
    as_judge: bool

    @property
    def title(self) -> str:
        shard = f" ({self.shard + 1} of {self.shards})" if self.shards > 1 else ""
        return f"{'judge ' if self.as_judge else ''}{', '.join(self.models)}{shard}"


def dispatcher_lock(journal: Journal, dispatcher: str) -> Path:
    """Held for as long as its parts are wanted."""
    return journal.part_lock_path(dispatcher).with_suffix(".dispatcher")


@flow(name="cannonade-part", persist_result=False, result_storage=NO_RESULTS)
def part_flow(part: Part) -> State[Any]:
    """One part of a run, on a worker that shares the run's home folder."""
    journals = [Journal(home, part.run_id) for home in (Home.default(), Home(Path(part.home)))]
    journal = next((each for each in journals if each.exists), None)
    if journal is None:
        return Failed(message="The run is not in this worker's home. Set CANNONADE_HOME to the shared folder.")
    lock = try_lock(journal.part_lock_path(part.id), wait_seconds=2)
    if lock is None:
        return Completed(message="Another worker has this part.")
    try:
        if not _is_wanted(journal, part) or part.id in journal.refresh().ledger.parts_done:
            return Cancelled(message="The run no longer needs this part.")
        log.info("Run %s: starting on %s.", part.run_id[:8], part.title)
        state = in_own_thread(_work(journal, part), stop_requested, on_tick=lambda: None)
        log.info("Run %s: %s: %s", part.run_id[:8], part.title, state.message or "Done.")
        return state
    finally:
        journal.close()
        lock.release()


async def _work(journal: Journal, part: Part) -> State[Any]:
    session = Session(journal, Connections(journal.home), shard=part.shard, shards=part.shards)
    session.apply_cost_cap()
    link = Link(session)
    current_session.set(session)
    current_link.set(link)
    models = [model for model in session.all_models() if model.label in part.models]
    watching = asyncio.create_task(_stop_when_unwanted(session, part))
    try:
        with suppress(StoppedError):
            await session.warm_up(models)
            async with session.servers_to_itself(models):
                if part.as_judge:
                    await link.run(judge_flow, run_id=part.run_id, judge=part.models[0])
                else:
                    await run_model_flows(session, link, models)
    except CannonadeError as error:  # This worker lacks the key, say.
        session.stop(error)
    finally:
        watching.cancel()
        await session.aclose()
    if session.fault:
        journal.append(Noted(error=f"On the worker {platform.node()}: {session.fault}"))
    elif session.stopping.is_set() and stop_requested.is_set():
        return Failed(message="Its worker was stopped.")  # Cancelled would cancel the whole run.
    elif session.stopping.is_set():
        return Cancelled(message="The run was stopped.")
    journal.append(Noted(part_done=part.id))
    if session.fault or any(session.state(model).error for model in models):
        return Failed(message=f"Could not finish. The reason: cannonade runs show {part.run_id[:8]}")
    return Completed()


def _is_wanted(journal: Journal, part: Part) -> bool:
    return not journal.cancel_requested and is_held(dispatcher_lock(journal, part.dispatcher))


async def _stop_when_unwanted(session: Session, part: Part) -> None:
    while not stop_requested.is_set() and await asyncio.to_thread(_is_wanted, session.journal, part):
        await asyncio.sleep(0.5)
    session.stop()
