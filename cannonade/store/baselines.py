"""`schedules/<name>.baseline`: the runs that a schedule has accepted as its baseline."""

from pathlib import Path

from cannonade.formats.schedule import AcceptedRuns
from cannonade.store import files
from cannonade.store.home import Home


def read_accepted_run_ids(home: Home, schedule_name: str) -> list[str] | None:
    """Most recently accepted first. None if the schedule has no such file."""
    path = get_baseline_path(home, schedule_name)
    return files.read(path, AcceptedRuns).value.run_ids if path.exists() else None


def write_accepted_run_ids(home: Home, schedule_name: str, run_ids: list[str]) -> None:
    accepted = AcceptedRuns(run_ids=list(dict.fromkeys(run_ids)))
    files.write_atomically(get_baseline_path(home, schedule_name), accepted.as_bytes(indent=True))


def get_baseline_path(home: Home, schedule_name: str) -> Path:
    return home.schedules / f"{files.file_stem(schedule_name)}.baseline"
