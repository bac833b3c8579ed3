"""A small HTTP server on a thread of its own, and the replies that it can be told to give."""

import asyncio
import inspect
import json
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

WIRE = Path(__file__).parents[1] / "data" / "wire"
CONTENT_TYPES = {".json": "application/json", ".sse": "text/event-stream", ".ndjson": "application/x-ndjson"}


@dataclass
class Reply:
    """An answer of `text` in the server's dialect, unless `status`, `wire` or `body` says otherwise."""

    text: str = ""
    """The answer, or the message of an error status."""
    reasoning: str = ""
    finish_reason: str = "stop"
    cost: float | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    """Seconds before the headers."""
    gap: float = 0
    """Seconds between fragments."""
    cut: bool = False
    """Drop the connection after the text, with no end marker."""
    hang: bool = False
    """Say nothing after the text, until the client leaves."""
    wire: str | None = None
    """Replay this file of tests/data/wire, with the status in its name."""
    body: dict | bytes | Iterable[bytes] | None = None
    """Send exactly this. An iterable is sent piece by piece, and may be endless."""
    usage: dict = field(default_factory=dict)
    """Overrides fields of the reported usage, in the server's dialect."""


@dataclass
class Call:
    method: str
    target: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: dict | None

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


def encoded(value):
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


async def resolved(value):
    return await value if inspect.isawaitable(value) else value


class FakeServer:
    """`routes` maps "GET /path" to a Reply, a JSON object, or a function from the Call to either."""

    def __init__(self, routes=None, *, key=None, tls=None):
        self.routes = dict(routes or {})
        self.key = key
        self.calls = []
        self.connections = 0
        self.abandoned = 0
        """Replies that the client left before their end."""
        self.port = 0
        self._tls = tls
        self._thread = None
        self._errors = []

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        assert not self._errors, self._errors[0]

    def start(self):
        """After `stop`, it comes back on the same port."""
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(10), "The fake server did not start"

    def stop(self):
        """Drop every connection, as a crash would. A reply function may call it too."""
        thread, self._thread = self._thread, None
        if thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            if thread is not threading.current_thread():
                thread.join()

    def error(self, status, message):
        return Reply(status=status, body={"error": {"message": message, "code": status}})

    async def respond(self, call):
        if self.key and call.headers.get("authorization") != f"Bearer {self.key}":
            return self.error(401, f"Incorrect API key provided: {call.headers.get('authorization')}")
        route = self.routes.get(f"{call.method} {call.path}")
        if route is None:
            return self.error(404, "File Not Found")
        reply = await resolved(route(call)) if callable(route) else route
        return Reply(body=reply) if isinstance(reply, dict) else reply

    async def handle(self, call, reader, writer):
        await self._send(await self.respond(call), reader, writer)

    async def _serve(self, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", self.port, backlog=1024, ssl=self._tls)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._stopping.wait()
        server.close()

    async def _connection(self, reader, writer):
        self.connections += 1
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while not writer.is_closing():
                    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                    body = await reader.readexactly(int(headers.get("content-length", 0)))
                    call = Call(*start.split()[:2], headers, json.loads(body) if body else None)
                    self.calls.append(call)
                    await self.handle(call, reader, writer)
        except Exception:
            self._errors.append(traceback.format_exc())
        finally:
            writer.transport.abort() if self._stopping.is_set() else writer.close()

    async def _send(self, reply, reader, writer):
        status, body, headers = reply.status, reply.body, {"Content-Type": "application/json"}
        if reply.wire:
            path = WIRE / reply.wire
            status, body = int(path.suffixes[-2][1:]), path.read_bytes()
            headers["Content-Type"] = CONTENT_TYPES[path.suffix]
        pieces = [encoded(body)] if isinstance(body, dict) else [body] if isinstance(body, bytes) else body or []
        headers |= {"Transfer-Encoding": "chunked"} | reply.headers
        head = f"HTTP/1.1 {status} Reply\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        try:
            await asyncio.sleep(reply.delay)
            writer.write(f"{head}\r\n".encode())
            for number, piece in enumerate(filter(None, pieces)):
                if number:
                    await asyncio.sleep(reply.gap)
                writer.write(b"%x\r\n%b\r\n" % (len(piece), piece))
                await writer.drain()
            if reply.hang:
                await reader.read()
                raise ConnectionResetError
        except OSError:
            self.abandoned += 1
            raise
        writer.close() if reply.cut else writer.write(b"0\r\n\r\n")
