"""Locks between our processes. The system releases them when a process dies, so none is ever stale."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cannonade.store.files import writing


def try_lock(path: Path, wait_seconds: float = 0) -> BaseFileLock | None:
    lock = FileLock(path, thread_local=False)
    with writing(path):
        try:
            lock.acquire(timeout=wait_seconds, poll_interval=0.01)
        except Timeout:
            return None
    return lock


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        # The short wait tells a holder from someone else who is only looking.
        with FileLock(path).acquire(timeout=0.05, poll_interval=0.01):
            return False
    except OSError as error:
        return isinstance(error, Timeout)
