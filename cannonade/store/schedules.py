"""`schedules/`: a file for each schedule, and a line for each time that it ran."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from cannonade.errors import InputError, NotFoundError
from cannonade.formats.schedule import Firing, Schedule
from cannonade.store import files
from cannonade.store.baselines import get_baseline_path
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.library import Skipped

log = logging.getLogger(__name__)


def all_schedules(home: Home) -> list[Schedule]:
    schedules, skipped = scan_schedules(home)
    for each in skipped:
        log.warning("Skipped: %s", each.reason)
    return schedules


def scan_schedules(home: Home) -> tuple[list[Schedule], list[Skipped]]:
    schedules, skipped = [], []
    for path in files.json_files(home.schedules):
        try:
            schedule = files.read(path, Schedule).value
            if path != (proper := _path(home, schedule.name)):
                raise InputError(f'{path}: A schedule named "{schedule.name}" belongs in {proper.name}. Rename one.')
            schedules.append(schedule)
        except InputError as error:
            skipped.append(Skipped(path, str(error)))
    return schedules, skipped


def has_schedule(home: Home, name: str) -> bool:
    return _path(home, name).exists()


def find_schedule(home: Home, name: str) -> Schedule:
    if not has_schedule(home, name):
        raise NotFoundError(f'There is no schedule "{name}". `cannonade schedules list` shows them.')
    return files.read(_path(home, name), Schedule).value


def save_schedule(home: Home, schedule: Schedule) -> None:
    files.write_atomically(_path(home, schedule.name), schedule.as_bytes(indent=True), private=True)


def delete_schedule(home: Home, name: str) -> None:
    with files.writing(_path(home, name)):
        _path(home, name).unlink(missing_ok=True)
        _history_path(home, name).unlink(missing_ok=True)
        get_baseline_path(home, name).unlink(missing_ok=True)


def running_lock(home: Home, name: str) -> Path:
    return home.locks / f"schedule-{files.file_stem(name)}.lock"


def add_firing(home: Home, name: str, firing: Firing) -> None:
    """It replaces an earlier line for the same run."""
    if has_schedule(home, name):  # It may have been removed in mid-run.
        path = _history_path(home, name)
        with files.writing(path), path.open("ab") as file:
            file.write(firing.as_bytes() + b"\n")


def firings(home: Home, name: str) -> list[Firing]:
    """Newest first."""
    path, found = _history_path(home, name), {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # Torn by a crash.
            firing = Firing.model_validate(json.loads(line))
            found[firing.run_id or firing.at] = firing
    for run_id, firing in found.items():
        if firing.verdict == "running" and not Journal(home, run_id).is_running:
            firing.verdict = "crashed"
            firing.message = f"Its process was killed. To finish the run: cannonade resume {run_id[:8]}"
    return list(found.values())[::-1]


def _path(home: Home, name: str) -> Path:
    return home.schedules / f"{files.file_stem(name)}.json"


def _history_path(home: Home, name: str) -> Path:
    return _path(home, name).with_suffix(".jsonl")
