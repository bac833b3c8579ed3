"""`serve` works the schedules' pool, and `worker` any pool."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress

from cannonade.errors import CannonadeError, ConflictError, ServiceError
from cannonade.service.api import DEFAULT_QUEUE, PrefectApi
from cannonade.service.schedules import changing, mark_crashed, pool_name, serving_lock, synchronise
from cannonade.service.server import using_server
from cannonade.store.home import Home
from cannonade.store.locks import try_lock

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_ROUNDS = 3
_SECONDS_TO_WIND_UP = 45
_SETTINGS = {
    "PREFECT_WORKER_QUERY_SECONDS": "1",
    "PREFECT_WORKER_HEARTBEAT_SECONDS": "5",
    "PREFECT_WORKER_PREFETCH_SECONDS": "0",  # Or a run that is due next would be cancelled for overlapping this one.
    "PREFECT_WORKER_ENABLE_CANCELLATION": "true",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # An outage is one line of ours, not its tracebacks.
}


def serve(home: Home) -> None:
    lock = try_lock(serving_lock(home), wait_seconds=0.5)
    if lock is None:
        raise ConflictError(f"`cannonade serve` is already running for {home.root}.")
    try:
        work(home, pool_name(home), queues=[], limit=None, schedules=True)
    finally:
        lock.release()


def work(home: Home, pool: str, *, queues: list[str], limit: int | None, schedules: bool = False) -> None:
    """Until Ctrl-C or SIGTERM."""
    with using_server(home) as server, closing(PrefectApi(server)) as api:
        server.adopt()
        os.environ.update(_SETTINGS | dict(os.environ) | {"CANNONADE_HOME": str(home.root)})
        server.wait_until_ready()
        api.ensure_pool(pool, queues)
        if schedules:
            mark_crashed(api)
        make_round = _rounds(api, schedules)
        make_round()  # Before any run is taken: a schedule may have been paused or removed meanwhile.
        doing = "Serving the schedules" if schedules else f'Working for the pool "{pool}"'
        with suppress(asyncio.CancelledError):
            asyncio.run(_work(pool, [DEFAULT_QUEUE, *queues], limit, make_round, doing))


async def _work(pool: str, queues: list[str], limit: int | None, make_round: Callable[[], None], doing: str) -> None:
    from cannonade.service.process_worker import Worker

    worker, stopping, this = Worker(pool, work_queues=queues, limit=limit), asyncio.Event(), asyncio.current_task()
    assert this

    async def make_rounds() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_ROUNDS)
            await asyncio.to_thread(make_round)

    async def stop_when_told() -> None:
        await stopping.wait()
        if worker.busy_with:
            log.info("Stopping. What was answered is being saved.")
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.wind_up(), _SECONDS_TO_WIND_UP)
        this.cancel()

    def announce(message: str) -> None:
        if message.endswith("started!"):
            log.info("%s. Ctrl-C stops it.", doing)

    for ending in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(
            ending, lambda: this.cancel() if stopping.is_set() else stopping.set()
        )
    helpers = [asyncio.create_task(each) for each in (make_rounds(), stop_when_told())]
    try:
        await worker.start(printer=announce)
    except Exception as error:
        raise ServiceError(f"The Prefect server no longer serves this worker ({error!r}).") from None
    finally:
        for helper in helpers:
            helper.cancel()


def _rounds(api: PrefectApi, schedules: bool) -> Callable[[], None]:
    """A round keeps the server up and the deployments current. A problem that lasts is told once."""
    told: list[str] = []

    def make_round() -> None:
        problems = []
        try:
            api.server.revive()
            api.server.wait_until_ready()
            if schedules:
                with changing(api.server.home):
                    problems = synchronise(api)
        except CannonadeError as error:
            problems = [str(error)]
        for problem in problems:
            if problem not in told:
                log.warning("%s", problem)
        told[:] = problems

    return make_round
