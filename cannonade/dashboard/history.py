"""The stored runs, shared by every browser tab so that each file is read once."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from cannonade.formats.header import RunHeader
from cannonade.formats.table import Results
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.library import Skipped
from cannonade.store.runs import Runs

_in_use = threading.RLock()


@dataclass
class _Snapshot[T]:
    """Something built from journals, which takes seconds for a large run."""

    state: object = None
    value: T | None = None
    expires: float = 0

    def get(self, build: Callable[[], T], journals: list[Journal], *more_state: object) -> T:
        """While a run goes on, no more than a tenth of the time goes into building it again."""
        running = [journal.is_running for journal in journals]
        written = [sorted(journal.folder.glob("*.jsonl")) for journal in journals]  # A resume adds a file.
        state = ([journal.folder for journal in journals], running, written, more_state)
        started = time.monotonic()
        if self.value is None or not journals or state != self.state or started > self.expires:
            self.state, self.value = state, build()
            self.expires = started + 10 * (time.monotonic() - started) if any(running) else math.inf
        return self.value


_listing: _Snapshot[tuple[list[RunHeader], list[Skipped]]] = _Snapshot()
_results: _Snapshot[Results] = _Snapshot()


@contextmanager
def runs() -> Iterator[Runs]:
    """Each click has a thread of its own, and `Runs` is for one at a time. Draw nothing while holding it."""
    with _in_use:
        yield _runs_of(Home.default())


def listing() -> tuple[list[RunHeader], list[Skipped]]:
    """Newest first, and the files that could not be read."""
    with runs() as store:
        journals = Journal.all_unsaved(store.home)
        saved = files.json_files(store.home.runs) if journals else None
        return _listing.get(lambda: (store.all(), store.skipped), journals, saved)


def results(run_id: str) -> Results:
    with runs() as store:
        journal = Journal(store.home, run_id)
        return _results.get(lambda: store.results(run_id), [journal]) if journal.is_unsaved else store.results(run_id)


def full_id(wanted: str) -> str:
    """Of a run as the command line names it."""
    matches = [header.id for header in listing()[0] if header.id.startswith(wanted)]
    if len(matches) == 1:
        return matches[0]
    with runs() as store:
        return store.find(wanted).id


@lru_cache(maxsize=1)
def _runs_of(home: Home) -> Runs:
    return Runs(home)
