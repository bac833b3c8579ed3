"""Schedules as Prefect deployments. The files in the home are the record; only pausing also flows back from Prefect."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from cannonade.errors import CannonadeError, ConflictError, ServiceError, StorageError
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.schedule import Firing, RunRequest, Schedule
from cannonade.service.alerts import raise_crash_alert, remove_alerts, set_alerts
from cannonade.service.api import PrefectApi
from cannonade.service.server import running_server, users_server, using_server
from cannonade.store import schedules as stored
from cannonade.store.baselines import write_accepted_run_ids
from cannonade.store.files import writing
from cannonade.store.home import Home
from cannonade.store.locks import is_held

SUITE_FLOW = "cannonade-suite"


@dataclass(frozen=True)
class ScheduleStatus:
    schedule: Schedule
    history: list[Firing]
    """Newest first."""


def pool_name(home: Home) -> str:
    """The work pool that `serve` works. Several homes may share one Prefect server."""
    return f"cannonade-{fingerprint(str(home.root.resolve()))[:8]}"


def serving_lock(home: Home) -> Path:
    return home.locks / "serve.lock"


def is_served(home: Home) -> bool:
    return is_held(serving_lock(home))


def list_schedules(home: Home) -> list[ScheduleStatus]:
    """Starts no server. If one is up, a pause made in its UI is taken in."""
    schedules = stored.all_schedules(home)
    if schedules and (server := users_server(home) or running_server(home)):
        with suppress(ServiceError, StorageError), closing(PrefectApi(server)) as api, changing(home):
            deployments = _deployments(api)
            schedules, _ = stored.scan_schedules(home)
            schedules = [_with_prefects_pause(api, each, deployments.get(each.name)) for each in schedules]
    return [ScheduleStatus(each, stored.firings(home, each.name)) for each in schedules]


def add_schedule(home: Home, schedule: Schedule) -> None:
    with _connected(home) as api:
        _deploy(api, schedule)
        write_accepted_run_ids(home, schedule.name, [])  # Or it would start from a removed namesake's runs.
        stored.save_schedule(home, schedule)


def remove_schedule(home: Home, name: str) -> None:
    """Its runs stay."""
    stored.find_schedule(home, name)
    with _connected(home) as api:
        stored.delete_schedule(home, name)
        synchronise(api)


def pause_schedule(home: Home, name: str, *, paused: bool) -> None:
    with _connected(home) as api:
        schedule = stored.find_schedule(home, name).model_copy(update={"paused": paused})
        _deploy(api, schedule)
        stored.save_schedule(home, schedule)


def run_now(home: Home, name: str) -> None:
    """Queues a run, which `serve` picks up."""
    stored.find_schedule(home, name)
    with _connected(home) as api:
        synchronise(api)
        api.post(f"/deployments/{_deployments(api)[name]['id']}/create_flow_run", {})


def synchronise(api: PrefectApi) -> list[str]:
    """Make the deployments match the files, as after Prefect's database was lost. Returns what could not be done."""
    home, deployments = api.server.home, _deployments(api)
    schedules, skipped = stored.scan_schedules(home)
    problems = [each.reason for each in skipped]
    for schedule in schedules:
        deployment = deployments.get(schedule.name)
        try:
            schedule = _with_prefects_pause(api, schedule, deployment)
            if deployment is None or deployment["version"] != _version(schedule):
                _deploy(api, schedule)
        except CannonadeError as error:
            problems.append(f"{schedule.name}: {error}")
    for name, deployment in deployments.items():
        if not stored.has_schedule(home, name):
            remove_alerts(api, deployment["id"])
            api.delete(f"/deployments/{deployment['id']}")
    return problems


def mark_crashed(api: PrefectApi) -> None:
    """For a `serve` that is starting. A run that died with the last one holds its slot, which cancels the next runs."""
    # Not named Crashed: a restarted server holds that event back for 15 minutes, waiting for the one before it.
    crashed = {"state": {"type": "CRASHED", "name": "Killed", "message": "Its process was killed."}, "force": True}
    for name, deployment in _deployments(api).items():
        if not is_held(stored.running_lock(api.server.home, name)):
            for flow_run in _flow_runs(api, deployment["id"], "PENDING", "RUNNING", "CANCELLING"):
                api.post(f"/flow_runs/{flow_run['id']}/set_state", crashed)
                raise_crash_alert(api, deployment["id"], name)


@contextmanager
def changing(home: Home) -> Iterator[None]:
    """So that `serve` never sees a file and its deployment halfway through a change."""
    path = home.locks / "schedules.lock"
    with writing(path):
        lock = FileLock(path).acquire()
    with lock:
        yield


@contextmanager
def _connected(home: Home) -> Iterator[PrefectApi]:
    with using_server(home) as server, closing(PrefectApi(server)) as api:
        server.wait_until_ready()
        with changing(home):
            yield api


def _deployments(api: PrefectApi) -> dict[str, Any]:
    ours = {"work_pools": {"name": {"any_": [pool_name(api.server.home)]}}, "flows": {"name": {"any_": [SUITE_FLOW]}}}
    return {each["name"]: each for each in api.post("/deployments/filter", ours)}


def _flow_runs(api: PrefectApi, deployment_id: str, *states: str) -> Any:
    wanted = {"deployment_id": {"any_": [deployment_id]}, "state": {"type": {"any_": states}}}
    return api.post("/flow_runs/filter", {"flow_runs": wanted})


def _drop_overdue_runs(api: PrefectApi, deployment_id: str) -> None:
    """Pausing makes Prefect drop only those that are still to come."""
    for flow_run in _flow_runs(api, deployment_id, "SCHEDULED"):
        if flow_run["auto_scheduled"]:
            api.delete(f"/flow_runs/{flow_run['id']}")


def _with_prefects_pause(api: PrefectApi, schedule: Schedule, deployment: Any) -> Schedule:
    if deployment is None or deployment["version"] != _version(schedule):
        return schedule
    paused = deployment["paused"] or not any(each["active"] for each in deployment["schedules"])
    if paused != schedule.paused:
        schedule = schedule.model_copy(update={"paused": paused})
        stored.save_schedule(api.server.home, schedule)
        if paused:
            _drop_overdue_runs(api, deployment["id"])
    return schedule


def _version(schedule: Schedule) -> str:
    return fingerprint(schedule.model_dump(mode="json", exclude={"paused"}))


def _deploy(api: PrefectApi, schedule: Schedule) -> None:
    pool = pool_name(api.server.home)
    taken = api.get(f"/deployments/name/{SUITE_FLOW}/{quote(schedule.name)}")
    if taken and taken["work_pool_name"] != pool:
        raise ConflictError(
            f'The Prefect server has a deployment "{schedule.name}" that belongs to another home. '
            "Choose another name, or delete that one in Prefect's UI."
        )
    api.ensure_pool(pool)
    # Prefect's form reads definitions from where JSON Schema used to keep them.
    form = json.loads(json.dumps(RunRequest.model_json_schema()).replace("$defs", "definitions"))
    deployment_id = api.deploy(
        SUITE_FLOW,
        schedule.name,
        version=_version(schedule),
        entrypoint="cannonade.flows.deployed.suite_flow",
        work_pool_name=pool,
        parameters=schedule.request.model_dump(mode="json", exclude_defaults=True),
        parameter_openapi_schema=form,
        schedules=[{"schedule": schedule.for_prefect, "active": not schedule.paused}],
        paused=False,
        # Runs that were missed are all picked up at once, and then all but one are cancelled.
        concurrency_limit=1,
        concurrency_options={"collision_strategy": "CANCEL_NEW"},
    )
    if schedule.paused:
        _drop_overdue_runs(api, deployment_id)
    if schedule.notify:
        set_alerts(api, deployment_id, schedule.name, schedule.notify)
    else:
        remove_alerts(api, deployment_id)
