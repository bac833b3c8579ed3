"""Taking a run from its plan to its record: checks, the Prefect server, the flow, and a cancel at any point.

The run's event loop has a thread of its own. The caller's thread takes the signals, so Ctrl-C is heard even during a
slow import, and the caller may be a notebook or another flow that has an event loop already.
"""

import asyncio
import contextvars
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from cannonade.errors import CannonadeError, InputError, RunStoppedError
from cannonade.formats.journal import Entry, Started
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Plan
from cannonade.planning.connections import Connections, smallest_first
from cannonade.planning.options import check_costs_are_known
from cannonade.planning.packages import check_packages
from cannonade.service import QUIET_PREFECT
from cannonade.service.server import Server, using_server
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.tasks.session import Session, StoppedError

if TYPE_CHECKING:
    from cannonade.flows.finish import Finished


log = logging.getLogger(__name__)


@dataclass
class Conductor:
    home: Home
    place: Literal["own process", "library", "subflow", "own flow run"] = "own process"
    """`library` leaves the process's Prefect settings alone. The last two are inside a flow run already."""
    on_start: Callable[[Journal], None] = lambda journal: None
    on_tick: Callable[[], None] = lambda: None
    """Called ten times a second, in the caller's thread."""
    cancelled: threading.Event = field(default_factory=threading.Event)

    def start(self, plan: Plan, answers: Iterable[Entry] = ()) -> Finished:
        journal = Journal(self.home, plan.run_id)
        journal.plan = plan
        with journal.owned():
            work = self._conduct(journal, plan.options.max_cost, list(answers))
            return in_own_thread(work, self.cancelled, self.on_tick)

    def resume(self, run_id: str, max_cost: float | None = None) -> Finished:
        journal = Journal(self.home, run_id)
        with journal.owned():
            if not journal.exists:
                journal.delete()  # A kill may have left part of it.
                return self._nothing_to_resume(run_id)
            check_packages(journal.plan)
            check_costs_are_known(RunOptions(max_cost=max_cost), journal.plan.requested_models)
            journal.wait_for_workers()
            ledger = journal.refresh().ledger
            cap = max_cost or ledger.cost_cap or journal.plan.options.max_cost
            return in_own_thread(self._conduct(journal, cap, None), self.cancelled, self.on_tick)

    def _nothing_to_resume(self, run_id: str) -> Finished:
        from cannonade.flows.finish import apply_gates
        from cannonade.store.runs import Runs

        runs = Runs(self.home)
        results = runs.results(run_id)
        if not results.header.complete:
            raise InputError(
                f"Run {run_id[:8]} has no journal here, as with the desktop app's runs. Run its suite again."
            )
        log.info("Run %s is complete, so there is nothing to resume.", run_id[:8])
        # Report paths in a run file may be a stranger's, so only a journal's are written to.
        return apply_gates(self.home, runs.read(run_id), results)

    async def _conduct(self, journal: Journal, cost_cap: float | None, first_entries: list[Entry] | None) -> Finished:
        """`first_entries` is None for a resume."""
        is_new, was_saved = first_entries is not None, not journal.is_unsaved
        for entry in first_entries or []:  # Known now, and written once the checks have passed.
            journal.ledger.add(entry)
        session = Session(journal, Connections(self.home))
        watching = asyncio.create_task(self._watch_for_cancel(session))
        try:
            with ExitStack() as stack:
                try:
                    await self._check(session, is_new=is_new)
                    needs_server = self.place in ("own process", "library")
                    server = stack.enter_context(using_server(self.home)) if needs_server else None
                    if first_entries is not None:
                        journal.write_plan(journal.plan)
                        for entry in first_entries:
                            journal.append(entry)
                    journal.mark_unsaved()
                    journal.append(Started(cost_cap))
                    session.apply_cost_cap()
                    self.on_start(journal)
                    with suppress(StoppedError):
                        await self._reach_prefect(session, server, stack)
                except CannonadeError:  # Nothing was asked, so everything is left as it was.
                    if is_new:
                        journal.delete()
                    elif was_saved:
                        journal.mark_saved()
                    raise
                return await self._run(session)
        finally:
            watching.cancel()
            await session.aclose()

    async def _check(self, session: Session, *, is_new: bool) -> None:
        plan = session.plan
        if plan.options.pool:  # Keys and servers are the workers' to reach.
            return
        models = session.needed_models()
        await session.warm_up(models)
        try:
            found = await session.unless_stopped(session.connections.check(models))
        except StoppedError:
            raise KeyboardInterrupt from None
        if plan.kind == "pick" and is_new:
            plan.jobs = smallest_first(plan.jobs, found)

    async def _reach_prefect(self, session: Session, server: Server | None, stack: ExitStack) -> None:
        if server and self.place == "own process":
            server.adopt()
            os.environ.update(QUIET_PREFECT)
        from cannonade.flows import run

        if server and self.place == "library":
            stack.enter_context(run.settings_for(server))
        if server and server.managed:
            await session.unless_stopped(asyncio.to_thread(server.wait_until_ready))
        if session.options.pool:
            from cannonade.flows.pool import prepare_pool

            await prepare_pool(session.options.pool)

    async def _run(self, session: Session) -> Finished:
        from cannonade.flows import run

        finished = None
        if not session.stopping.is_set():
            finished = await run.execute(session, own_flow_run=self.place != "own flow run")
        if session.fault and not isinstance(session.fault, CannonadeError):
            raise session.fault
        try:
            return finished or run.finish(session)
        except CannonadeError as error:
            raise RunStoppedError(f"{error} Then carry on with: cannonade resume {session.plan.run_id[:8]}") from None

    async def _watch_for_cancel(self, session: Session) -> None:
        while not self.cancelled.is_set() and not session.journal.cancel_requested:
            await asyncio.sleep(0.1)
        session.stop()


def inside_flow() -> bool:
    if "prefect" not in sys.modules:
        return False
    from prefect.context import FlowRunContext

    return FlowRunContext.get() is not None


def in_own_thread[T](work: Coroutine[Any, Any, T], cancelled: threading.Event, on_tick: Callable[[], None]) -> T:
    """The first interruption sets `cancelled` and waits for the work to wind up. The second does not wait."""
    outcome: Future[T] = Future()

    def run_loop() -> None:
        async def report() -> None:
            # Before the loop is torn down, which may wait on a Prefect server that has died.
            try:
                outcome.set_result(await work)
            except BaseException as error:
                outcome.set_exception(error)

        asyncio.run(report())

    threading.Thread(target=contextvars.copy_context().run, args=[run_loop], daemon=True).start()
    while True:
        try:
            done = wait([outcome], timeout=0.1).done
            on_tick()
            if done:
                break
        except BaseException as interruption:
            if cancelled.is_set():
                raise
            cancelled.set()
            if not isinstance(interruption, KeyboardInterrupt):  # Prefect's own way to end a flow run.
                wait([outcome], timeout=25)
                raise
            log.info("Cancelling. What was answered is being saved. A second Ctrl-C leaves the rest to `resume`.")
    return outcome.result()
