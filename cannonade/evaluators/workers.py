"""Calling functions in helper processes, so that grading never holds up the requests whose speed we measure."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import orjson

from cannonade.child import Child
from cannonade.errors import ChildDiedError, EvaluatorError, GradingUnavailableError
from cannonade.evaluators.score import MisconfiguredError
from cannonade.formats.jsontext import json_bytes
from cannonade.suspension import get_suspension_monitor

# Enough to keep a process busy, and little enough to send quickly and to send again after a crash.
WINDOW_BYTES = 500_000


@dataclass(frozen=True, slots=True)
class Routine:
    """A function whose arguments and result are JSON values. It is named, so that only the helper imports it."""

    module: str
    function: str
    process: str = "text"
    """Routines that name the same process wait for one another."""
    limit_seconds: float = 60
    """0 means no limit."""
    timeout_message: str = "Grading this answer took more than 60 seconds"
    crash_message: str = "Grading this answer crashed its helper process"


@dataclass(slots=True)
class _Job:
    routine: Routine
    message: bytes
    result: asyncio.Future[Any]
    was_interrupted: bool = False
    suspension_count: int = 0
    """Of this process, when the job was last sent."""

    def fail(self, error: Exception) -> None:
        if not self.result.done():
            self.result.set_exception(error)


class _Worker:
    """One process, replaced when it dies. It replies in order, so the oldest job sent is the one at fault.

    The process times each job itself. Neither the queue nor a stall of our own event loop counts against a limit.
    """

    def __init__(self, modules: Iterable[str]) -> None:
        self._modules = list(modules)
        self._waiting: deque[_Job] = deque()
        self._sent: deque[_Job] = deque()
        self._sent_bytes = 0
        self._send_is_due = False
        self._ready: Child | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self.launched = asyncio.Event()

    def start(self) -> None:
        if self._supervisor is None or self._supervisor.done():
            self._supervisor = asyncio.create_task(self._supervise())

    def submit(self, job: _Job) -> None:
        self._waiting.append(job)
        self.start()
        self._send_soon()

    async def stop(self) -> None:
        if self._supervisor:
            await self.launched.wait()  # Cancelled in mid-launch, it would leave a process that nobody holds.
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        self._fail_all("Grading was stopped")

    def _send_soon(self) -> None:
        if not self._send_is_due:  # All the jobs of one turn of the loop go in one write.
            self._send_is_due = True
            asyncio.get_running_loop().call_soon(self._send)

    def _send(self) -> None:
        self._send_is_due = False
        batch, suspension_count = [], get_suspension_monitor().get_suspension_count()
        while self._ready and self._waiting and (len(self._sent) < 2 or self._sent_bytes < WINDOW_BYTES):
            job = self._waiting.popleft()
            if not job.result.done():
                job.suspension_count = suspension_count
                self._sent.append(job)
                self._sent_bytes += len(job.message)
                batch.append(orjson.Fragment(job.message))
        if self._ready and batch:
            self._ready.send(batch)

    async def _supervise(self) -> None:
        try:
            await self._run_process()
            while self._waiting:
                await self._run_process()
        except (OSError, ChildDiedError) as error:
            self._fail_all(f"Could not start a process to grade in: {error}")

    async def _run_process(self) -> None:
        self.launched.clear()
        try:
            child = await Child.start("cannonade.evaluators.worker_main", *self._modules)
        finally:
            self.launched.set()
        try:
            await child.receive()
            self._ready = child
            self._send()
            try:
                while True:
                    self._settle(*await child.receive())
            except ChildDiedError:
                self._blame(child.status)
        finally:
            self._ready = None
            await child.kill()

    def _settle(self, outcome: str, content: Any) -> None:
        job = self._sent.popleft()
        self._sent_bytes -= len(job.message)
        if self._waiting:
            self._send_soon()
        if outcome == "misconfigured":
            job.fail(MisconfiguredError(*content))
        elif outcome == "error":
            job.fail(EvaluatorError(content))
        elif outcome == "unavailable":
            job.fail(GradingUnavailableError(content))
        elif not job.result.done():
            job.result.set_result(content)

    def _blame(self, status: int | None) -> None:
        if self._sent:
            job = self._sent[0]
            if status == -signal.SIGALRM:
                # The timer keeps running while the process is stopped, so such a job is sent again.
                if get_suspension_monitor().get_suspension_count() == job.suspension_count or job.was_interrupted:
                    job.fail(EvaluatorError(job.routine.timeout_message))
            elif status not in (-signal.SIGKILL, -signal.SIGTERM):
                job.fail(EvaluatorError(job.routine.crash_message))
            elif job.was_interrupted:
                job.fail(GradingUnavailableError("The grading process was killed twice. Is memory running out?"))
            job.was_interrupted = True  # Killed from outside, it gets one more try.
        self._waiting.extendleft(reversed(self._sent))
        self._sent.clear()
        self._sent_bytes = 0

    def _fail_all(self, message: str) -> None:
        for jobs in (self._sent, self._waiting):
            while jobs:
                jobs.popleft().fail(GradingUnavailableError(message))


class Workers:
    """A grader's helper processes, each started when it is first needed."""

    def __init__(self) -> None:
        self._workers: dict[str, _Worker] = {}

    async def start(self, routines: Iterable[Routine]) -> None:
        """Returns once the processes exist. They go on to import what these routines need."""
        modules: dict[str, set[str]] = {}
        for routine in routines:
            modules.setdefault(routine.process, set()).add(routine.module)
        for process, names in modules.items():
            worker = self._workers.setdefault(process, _Worker(names))
            worker.start()
            await worker.launched.wait()

    def call(self, routine: Routine, *arguments: object) -> asyncio.Future[Any]:
        message = json_bytes([routine.module, routine.function, routine.limit_seconds, arguments])
        job = _Job(routine, message, asyncio.get_running_loop().create_future())
        if routine.process not in self._workers:
            self._workers[routine.process] = _Worker([routine.module])
        self._workers[routine.process].submit(job)
        return job.result

    async def call_unless(self, quick: bool, function: Callable[..., Any], *arguments: object) -> Any:
        """Call the function right here when that is quicker than asking a helper."""
        if quick:
            return function(*arguments)
        return await self.call(Routine(function.__module__, function.__name__), *arguments)

    async def aclose(self) -> None:
        workers, self._workers = self._workers, {}
        await asyncio.gather(*(worker.stop() for worker in workers.values()))
