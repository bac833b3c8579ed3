"""--pool: the side of a run that hands its parts to Prefect workers, and follows them through the journal."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from filelock import FileLock
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import State
from prefect.deployments import arun_deployment
from prefect.states import Cancelled, Crashed

from cannonade.errors import InputError
from cannonade.flows.link import Link
from cannonade.flows.part import Part, dispatcher_lock, part_flow
from cannonade.flows.queues import Queues
from cannonade.formats.base import new_id
from cannonade.formats.journal import Noted
from cannonade.formats.provider import ModelSpec
from cannonade.service.api import DEFAULT_QUEUE
from cannonade.store.locks import is_held
from cannonade.tasks.session import Session

log = logging.getLogger(__name__)

_TRIES = 3
_SECONDS_TO_START = 60  # From a worker's taking a part to our seeing it at work.
_SECONDS_BEFORE_SAYING_SO = 10
_SECONDS_BETWEEN_QUESTIONS = 2


@dataclass
class _Handout:
    part: Part
    queue: str
    flow_run_id: UUID | None = None
    tries: int = 0
    seen_working: bool = False
    since: float = field(default_factory=time.monotonic)
    """When it was last known to be still in the queue."""


async def prepare_pool(pool: str) -> None:
    async with get_client() as client:
        if not await Queues(client, pool).workers_online():
            raise InputError(f'No worker is alive in the pool "{pool}". Start one with: cannonade worker {pool}')
        await client.create_deployment(
            flow_id=await client.create_flow_from_name(part_flow.name),
            name=pool,
            entrypoint="cannonade.flows.part.part_flow",
            work_pool_name=pool,
            pull_steps=[],
        )


async def spread(session: Session, link: Link) -> None:
    """One part for each local model, a shard for each worker of a hosted one, and last one for the judge."""
    async with get_client() as client:
        dispatcher = _Dispatcher(session, link, client)
        try:
            with FileLock(dispatcher_lock(session.journal, dispatcher.id)):
                await session.unless_stopped(dispatcher.run())
        finally:
            await dispatcher.recall()


class _Dispatcher:
    def __init__(self, session: Session, link: Link, client: PrefectClient) -> None:
        self.id = new_id()
        self._session = session
        self._link = link
        self._client = client
        self._queues = Queues(client, session.options.pool or "")
        self._open: list[_Handout] = []
        self._last_activity = time.monotonic()
        self._said_waiting = False

    @property
    def _is_capped(self) -> bool:
        return self._session.ledger.cost_cap is not None

    async def run(self) -> None:
        session = self._session
        workers = max(await self._queues.workers_online(), 1)
        await self._queues.refresh()
        models = [model for model in session.models.values() if session.has_work(model)]
        if self._is_capped:
            # What a part will cost is unknown, so no share of the cap would be right: each gets the remainder, in turn.
            queues = dict.fromkeys(map(self._queues.route, models))
            self._open = [
                self._handout([each for each in models if self._queues.route(each) == queue]) for queue in queues
            ]
        else:
            for model in models:
                shards = min(workers, len(session.plan.cases)) if model.provider.hosted else 1
                self._open += [self._handout([model], shard=shard, shards=shards) for shard in range(shards)]
        await self._see_through()
        if session.judge and session.may_go_on and session.needed_models().count(session.judge):
            self._open = [self._handout([session.judge], as_judge=True)]
            await self._see_through()

    async def recall(self) -> None:
        """Stop what is still out, and take in the last of its work."""
        if self._open:
            await asyncio.to_thread(self._session.journal.wait_for_workers)
        for handout in self._open:
            if handout.flow_run_id and not handout.seen_working:
                await self._link.best_effort(
                    self._client.set_flow_run_state(handout.flow_run_id, Cancelled(), force=True)
                )
        self._session.journal.refresh()

    def _handout(self, models: list[ModelSpec], *, shard: int = 0, shards: int = 1, as_judge: bool = False) -> _Handout:
        session = self._session
        part = Part(
            id=new_id(),
            home=str(session.journal.home.root),
            run_id=session.plan.run_id,
            dispatcher=self.id,
            models=[model.label for model in models],
            shard=shard,
            shards=shards,
            as_judge=as_judge,
        )
        return _Handout(part, self._queues.route(models[0]))

    async def _see_through(self) -> None:
        journal, last_question = self._session.journal, 0.0
        while self._open and not self._session.ledger.error:
            await self._hand_out()
            await asyncio.sleep(0.2)
            paths = [journal.part_lock_path(each.part.id) for each in self._open]
            working = await asyncio.gather(*(asyncio.to_thread(is_held, path) for path in paths))
            done = journal.refresh().ledger.parts_done  # After the locks: a part is marked done before it lets go.
            idle = [
                each
                for each, held in zip(self._open, working, strict=True)
                if each.flow_run_id and not held and each.part.id not in done
            ]
            for handout, held in zip(self._open, working, strict=True):
                handout.seen_working |= held
            self._open = [each for each in self._open if each.part.id not in done]
            if any(working):
                self._last_activity = time.monotonic()
            if idle and time.monotonic() - last_question > _SECONDS_BETWEEN_QUESTIONS:
                last_question = time.monotonic()
                await self._look_into(idle)

    async def _hand_out(self) -> None:
        for handout in self._open[: 1 if self._is_capped else None]:
            if handout.flow_run_id is None:
                flow_run = await arun_deployment(
                    f"{part_flow.name}/{self._queues.pool}",
                    parameters={"part": handout.part.model_dump()},
                    flow_run_name=handout.part.title,
                    work_queue_name=handout.queue,
                    timeout=0,
                )
                handout.flow_run_id, handout.seen_working, handout.since = flow_run.id, False, time.monotonic()
                handout.tries += 1

    async def _look_into(self, idle: list[_Handout]) -> None:
        """These parts are neither done nor being worked on: still queued, starting, or lost with their worker."""
        if self._link.lost:
            self._stop("The Prefect server stopped answering, so the rest of the run cannot reach a worker.")
            return
        await self._link.best_effort(self._queues.refresh())
        for handout in idle:
            assert handout.flow_run_id
            flow_run = await self._link.best_effort(self._client.read_flow_run(handout.flow_run_id))
            state = flow_run.state if flow_run else None
            if state is None or state.is_scheduled():
                handout.since = time.monotonic()
            elif state.is_cancelling() or state.is_cancelled():
                self._session.stop()
            elif handout.part.id in self._session.journal.refresh().ledger.parts_done:
                continue
            elif handout.seen_working or state.is_final() or time.monotonic() - handout.since > _SECONDS_TO_START:
                if not state.is_final():
                    crashed: State[Any] = Crashed(message="Its worker is gone.")
                    await self._link.best_effort(self._client.set_flow_run_state(handout.flow_run_id, crashed, True))
                if handout.tries == _TRIES:
                    self._stop(f"{handout.part.title} was lost on a worker {_TRIES} times. {state.message or ''}")
                    return
                log.info("%s was lost with its worker, and goes to the next.", handout.part.title)
                handout.flow_run_id = None
            elif not self._queues.is_deserted(handout.queue):
                self._last_activity = time.monotonic()
        if time.monotonic() - self._last_activity > _SECONDS_BEFORE_SAYING_SO:
            self._explain_the_wait(sorted({each.queue for each in idle}))

    def _explain_the_wait(self, queues: list[str]) -> None:
        pool, named = self._queues.pool, ", ".join(queues)
        if all(map(self._queues.is_deserted, queues)):
            options = "".join(f" --queue {each}" for each in queues if each != DEFAULT_QUEUE)
            self._stop(
                f'No worker is alive in the pool "{pool}" for the queue {named}. '
                f"Start one with `cannonade worker {pool}{options}`, then resume the run."
            )
        elif not self._said_waiting:
            self._said_waiting = True
            log.info('Waiting for a free worker of the pool "%s" on the queue %s.', pool, named)

    def _stop(self, reason: str) -> None:
        self._session.journal.append(Noted(error=reason.strip()))
