"""A run's tie to its Prefect server. The server is only a view of the run, so the run outlives it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from prefect import Flow, get_client, tags
from prefect.context import TagsContext

from cannonade.store.home import Home
from cannonade.tasks.session import Session

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10

# Nothing is written here. A flow without storage of its own asks the server for some, blocking every request in flight.
NO_RESULTS = Home.default().server / "storage"


class FlowFaultError(Exception):
    """What Prefect is told: the kind of fault, without its message. The session has the fault itself."""


@dataclass
class _Body:
    started: bool = False
    working: bool = False


current_link: ContextVar[Link] = ContextVar("link")
_current_body: ContextVar[_Body] = ContextVar("body")


class _PlainFlow(Flow[..., Any]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """They are JSON as they are. Prefect's own method would import FastAPI, a tenth of a short run's time."""
        return parameters


def plain_flow(name: str, run_name: str | Callable[[], str]) -> Callable[[Callable[..., Any]], Flow[..., Any]]:
    """Makes a flow for `Link.run`, whose parameters are names and whose results are in the journal."""
    return partial(
        _PlainFlow,
        name=name,
        flow_run_name=run_name,
        persist_result=False,
        result_storage=NO_RESULTS,
        validate_parameters=False,
    )


def run_tag(run_id: str) -> str:
    return f"run:{run_id}"


class Link:
    def __init__(self, session: Session) -> None:
        self.lost = False
        self._session = session

    async def run(self, flow: Flow[..., Any], **parameters: Any) -> None:
        """Run a flow through Prefect, or without it once the server is gone."""
        body = _Body()
        token = _current_body.set(body)
        try:
            if not self.lost:
                await self._through_prefect(flow, parameters, body)
            if not body.started:
                await flow.fn(**parameters)
        finally:
            _current_body.reset(token)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wraps a flow's body, to tell real work from the engine's wait for the server."""
        body = _current_body.get(_Body())
        body.started = body.working = True
        try:
            with TagsContext():  # A task with tags waits for the server before it starts.
                yield
        except Exception as error:  # Prefect would only log it.
            self._session.stop(error)
            raise FlowFaultError(type(error).__name__) from None
        finally:
            body.working = False

    async def _through_prefect(self, flow: Flow[..., Any], parameters: dict[str, Any], body: _Body) -> None:
        with tags(run_tag(self._session.plan.run_id)):
            engine = asyncio.ensure_future(flow(**parameters, return_state=True))
        waited = 0.0
        while not (await asyncio.wait([engine], timeout=0.25))[0]:
            waited = 0 if body.working else waited + 0.25
            patience = 0 if self.lost else 3 if self._session.stopping.is_set() else 3 * _PATIENCE_SECONDS
            if waited > patience:  # The engine would retry for over a minute.
                engine.cancel()
                self._lose()
                return
        if engine.exception():
            self._lose()

    async def best_effort[T](self, call: Awaitable[T]) -> T | None:
        attempt = asyncio.ensure_future(call)
        try:
            if not self.lost:
                await asyncio.wait([attempt], timeout=2 if self._session.stopping.is_set() else _PATIENCE_SECONDS)
        finally:
            attempt.cancel()
        return attempt.result() if attempt.done() and not attempt.exception() else None

    async def watch(self, flow_run_id: UUID) -> None:
        """Notice a cancel from Prefect's UI, and a server that has died."""
        async with get_client() as client:
            while not self.lost:
                await asyncio.sleep(2)
                try:
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        state = (await client.read_flow_run(flow_run_id)).state
                except TimeoutError:
                    self._lose()
                except Exception as error:  # The flow run was deleted, say.
                    log.debug("Cannot read the flow run: %r", error)
                else:
                    if state and (state.is_cancelling() or state.is_cancelled()):
                        self._session.stop()

    def _lose(self) -> None:
        if not self.lost and not self._session.stopping.is_set():
            log.warning("The Prefect server stopped answering. The run goes on, and is saved as usual.")
        self.lost = True
