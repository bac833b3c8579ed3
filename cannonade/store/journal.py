"""`journals/<run id>/`: the plan, and an append-only file for each process that worked on the run.

It is kept until the run is complete, because `resume` works from it.
"""

import heapq
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from io import FileIO
from operator import attrgetter
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError

from cannonade.errors import ConflictError, InputError
from cannonade.formats.journal import Answered, Entry, Graded, Ledger, ModelChanged, ModelState, Noted
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.plan import Plan
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.locks import is_held, try_lock

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry, config={"defer_build": True})
_MODEL_STATE = TypeAdapter(ModelState)


class Journal:
    def __init__(self, home: Home, run_id: str) -> None:
        self.home = home
        self.run_id = run_id
        self.folder = home.journals / files.file_stem(run_id)
        self.ledger = Ledger()
        self.listeners: list[Callable[[Entry], None]] = []
        self._unsaved_marker = self.folder / "unsaved"
        self._cancel_marker = self.folder / "cancel"
        self._lock_path = home.locks / f"run-{self.folder.name}.lock"
        self._own_path = self.folder / f"{time.time_ns()}-{os.getpid()}.jsonl"
        self._own_file: FileIO | None = None
        self._read_up_to: dict[Path, int] = {}

    @classmethod
    def all_unsaved(cls, home: Home) -> list[Journal]:
        return [cls(home, marker.parent.name) for marker in home.journals.glob("*/unsaved")]

    @cached_property
    def plan(self) -> Plan:
        return files.read(self.folder / "plan.json", Plan, sys.maxsize).value

    def write_plan(self, plan: Plan) -> None:
        files.write_atomically(self.folder / "plan.json", plan.as_bytes())
        self.plan = plan

    @property
    def exists(self) -> bool:
        return (self.folder / "plan.json").exists()

    @property
    def is_unsaved(self) -> bool:
        """It knows more than the run file, if there is one."""
        return self._unsaved_marker.exists()

    @property
    def is_running(self) -> bool:
        return is_held(self._lock_path)

    @property
    def cancel_requested(self) -> bool:
        return self._cancel_marker.exists()

    def request_cancel(self) -> None:
        try:
            self._cancel_marker.touch()
        except FileNotFoundError:  # The run has just ended.
            pass
        except OSError as error:
            raise files.unwritable(self._cancel_marker, error) from None

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Be the one process in charge of the run."""
        lock = try_lock(self._lock_path, wait_seconds=0.5)
        if lock is None:
            short = self.run_id[:8]
            raise ConflictError(f"Run {short} is running. Wait for it, or stop it: cannonade runs cancel {short}")
        try:
            yield
        finally:
            self.close()
            if not self.folder.exists():
                self._lock_path.unlink(missing_ok=True)
            lock.release()

    def part_lock_path(self, part: str) -> Path:
        """Held by the worker that has that part of the run."""
        return self.folder / f"{files.file_stem(part)}.lock"

    def wait_for_workers(self) -> None:
        """Those of an earlier attempt may not have noticed yet that it is over."""
        while any(map(is_held, self.folder.glob("*.lock"))):
            self.request_cancel()
        self._cancel_marker.unlink(missing_ok=True)

    def mark_unsaved(self) -> None:
        with files.writing(self._unsaved_marker):
            self._unsaved_marker.touch()

    def mark_saved(self) -> None:
        self._unsaved_marker.unlink(missing_ok=True)

    def append(self, entry: Entry) -> None:
        """One unbuffered write, so a killed process loses at most the line that it was writing."""
        try:
            line = _ENTRY.dump_json(entry, exclude_none=True)
        except PydanticSerializationError:  # A lone surrogate.
            line = json_bytes(_ENTRY.dump_python(entry, exclude_none=True))
        try:
            self._own_file = self._own_file or self._own_path.open("ab", buffering=0)
            # The line break comes first too, so that a line torn by a full disk does not spoil the next.
            rest = b"\n" + line + b"\n"
            while rest:
                rest = rest[self._own_file.write(rest) :]
        except OSError as error:
            raise files.unwritable(self._own_path, error) from None
        self._add(entry)

    def refresh(self) -> Journal:
        """Take in what other processes have written since the last call."""
        paths = [path for path in sorted(self.folder.glob("*.jsonl")) if path != self._own_path]
        # Merged, not sorted: a file's own order holds even if the clock was set back meanwhile.
        for entry in heapq.merge(*(list(self._new_entries(path)) for path in paths), key=attrgetter("at")):
            self._add(entry)
        return self

    def close(self) -> None:
        if self._own_file:
            self._own_file.close()
            self._own_file = None

    def delete(self) -> None:
        self.close()
        with suppress(OSError):
            self.mark_saved()
            # Before the answers: a plan that outlived them would have `resume` ask everything again.
            (self.folder / "plan.json").unlink()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _add(self, entry: Entry) -> None:
        self.ledger.add(entry)
        for listener in self.listeners:
            listener(entry)

    def _new_entries(self, path: Path) -> Iterator[Entry]:
        try:
            with path.open("rb") as file:
                file.seek(self._read_up_to.setdefault(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):
                        return  # Still being written, or torn.
                    self._read_up_to[path] += len(line)
                    if line != b"\n" and (entry := self._parsed(line)):
                        yield entry
        except FileNotFoundError:  # The run has just ended.
            return
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    def _parsed(self, line: bytes) -> Entry | None:
        """A damaged line counts as work not done, which `resume` does again."""
        try:
            entry = _ENTRY.validate_python(json.loads(line))
            datetime.fromisoformat(entry.at)
            if isinstance(entry, ModelChanged):
                state = _MODEL_STATE.validate_python(entry.changes)
                entry.changes = {name: value for name, value in asdict(state).items() if name in entry.changes}
        except ValueError, RecursionError:
            return None
        if isinstance(entry, Noted):
            return entry if all(map(self.plan.has, entry.confirmations or ())) else None
        return None if isinstance(entry, Answered | Graded) and not self.plan.has(entry.slot) else entry
