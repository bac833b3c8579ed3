"""Our end of the worker process: calls that can overlap, and be cancelled."""

import asyncio
import itertools
import os
from typing import Any

from cannonade.child import Child
from cannonade.errors import ChildDiedError, ProviderError

ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
# torch's threads busy-wait for each other by default, which is several times slower once anything else wants a core.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "500"}


class Worker:
    def __init__(self, child: Child) -> None:
        self.alive = True
        self.loads: dict[str, asyncio.Future[Any]] = {}
        """By model. They end with the process, as the models do."""
        self._child = child
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls) -> Worker:
        return cls(await Child.start("cannonade.providers.hf.worker", env=BRIEF_SPINNING | os.environ | ENVIRONMENT))

    def call(self, action: str, model: str, **arguments: object) -> asyncio.Future[Any]:
        """The reply, which holds `error` if the call failed. Cancelling it stops the work."""
        call_id = next(self._ids)
        reply = asyncio.get_running_loop().create_future()
        if not self.alive:
            reply.set_result({"error": f"The process that ran {model} has ended."})
            return reply
        self._waiting[call_id] = reply
        reply.add_done_callback(lambda _: self._forget(call_id))
        self._child.send({"id": call_id, "action": action, "model": model, **arguments})
        return reply

    async def stop(self) -> None:
        self._reader.cancel()
        await self._end("The model was unloaded.")

    def _forget(self, call_id: int) -> None:
        if self._waiting.pop(call_id).cancelled() and self.alive:
            self._child.send({"id": call_id, "action": "cancel"})

    async def _read(self) -> None:
        try:
            while True:
                message = await self._child.receive()
                if (reply := self._waiting.get(message["id"])) and not reply.done():
                    reply.set_result(message)
        except ChildDiedError as error:
            await self._end(
                "The model's process died, most likely for lack of memory. "
                f"Try a smaller model, or --concurrency 1. ({str(error).rstrip('.')})"
            )

    async def _end(self, reason: str) -> None:
        self.alive = False
        self.loads.clear()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_result({"error": reason})
        await self._child.kill()


def checked(reply: dict[str, Any], error_type: type[ProviderError] = ProviderError) -> dict[str, Any]:
    if "error" in reply:
        raise error_type(reply["error"])
    return reply
