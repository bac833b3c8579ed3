"""Helper processes that speak JSON lines.

Work that can hang, crash or hold the GIL (V8, torch, downloads) runs in one, because a process can be killed.
"""

import asyncio
import contextlib
import json
import os
import queue
import sys
import tempfile
import threading
from typing import IO, Any

from cannonade.errors import ChildDiedError
from cannonade.formats.jsontext import json_line

LONGEST_MESSAGE_BYTES = 1 << 30


class Child:
    """Our end of a process that runs `python -m module`, which opens a `Parent`."""

    def __init__(self, process: asyncio.subprocess.Process, stderr: IO[bytes]) -> None:
        self._process = process
        self._stderr = stderr

    @classmethod
    async def start(cls, module: str, *arguments: str, env: dict[str, str] | None = None) -> Child:
        stderr = tempfile.TemporaryFile()  # noqa: SIM115  Closed by `kill`.
        process = await asyncio.create_subprocess_exec(
            *python_command(module, *arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            env=env,
            limit=LONGEST_MESSAGE_BYTES,
            start_new_session=True,  # Ctrl-C is ours to handle.
        )
        return cls(process, stderr)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def status(self) -> int | None:
        """None while it runs. Minus the signal's number, if one ended it."""
        return self._process.returncode

    def send(self, message: object) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():  # `receive` reports a death. asyncio would log it at each write.
            self._process.stdin.write(json_line(message))

    async def receive(self) -> Any:
        assert self._process.stdout
        line = await self._process.stdout.readline()
        if not line.endswith(b"\n"):
            code = await self._process.wait()
            raise ChildDiedError(f"the helper process ended with status {code}. {self._last_words()}".strip())
        return json.loads(line)

    async def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        self._stderr.close()
        await self._process.wait()

    def _last_words(self) -> str:
        if self._stderr.closed:
            return ""
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2][:300]


class Parent:
    """The child's end. The child exits as soon as its parent is gone, whatever it is doing."""

    def __init__(self) -> None:
        self.inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # What libraries print must not end up among the replies.
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        self._replies.write(json_line(message))
        self._replies.flush()

    def _listen(self) -> None:
        try:
            for line in os.fdopen(os.dup(0), "rb"):
                if line.endswith(b"\n"):
                    self.inbox.put(json.loads(line))
            os._exit(0)
        finally:
            os._exit(1)  # Out of memory, say. A child that no longer listens would keep its parent waiting forever.


def python_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the working directory, which may be a stranger's checkout, off the import path.
    return [sys.executable, "-P", "-m", module, *arguments]
