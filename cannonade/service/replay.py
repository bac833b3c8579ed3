"""Two writes that meet in SQLite give one a 503, and Prefect's client then sleeps for two seconds. We retry at once."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PAUSES_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.2)


class ReplayWhenBusy:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        heard: list[Message] = []
        for pause in _PAUSES_SECONDS:
            if await self._attempt(scope, heard, receive, send, is_last=False):
                return None
            await asyncio.sleep(pause)
        await self._attempt(scope, heard, receive, send, is_last=True)
        return None

    async def _attempt(
        self, scope: Scope, heard: list[Message], receive: Receive, send: Send, *, is_last: bool
    ) -> bool:
        """False if the database was busy, in which case nothing was written or sent."""
        unread, busy = list(heard), False

        async def receive_again() -> Message:
            if unread:
                return unread.pop(0)
            heard.append(await receive())
            return heard[-1]

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or (message.get("status") == 503 and not is_last)
            if not busy:
                await send(message)

        try:
            await self._app(dict(scope), receive_again, send_unless_busy)
        except Exception:  # Starlette raises the error again after it has answered.
            if not busy:
                raise
        return not busy
