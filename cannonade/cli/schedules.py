"""schedules, serve and worker."""

import asyncio
from typing import Annotated

from cyclopts import App, Parameter

from cannonade.cli.arguments import DEFAULTS, Models, Options
from cannonade.cli.output import Json, say, show, show_json, show_table
from cannonade.formats.figures import UNKNOWN, local_time
from cannonade.service import schedules
from cannonade.store.home import Home

app = App(name="schedules")


@app.command(name="list")
def list_schedules(*, json: Json = False) -> None:
    """List the schedules, with their next and last run."""
    from cannonade.planning.baselines import get_accepted_run_id
    from cannonade.store.runs import Runs

    home = Home.default()
    statuses = schedules.list_schedules(home)
    runs = Runs(home)
    baselines = {each.schedule.name: get_accepted_run_id(home, each.schedule, runs) for each in statuses}
    if json:
        show_json([_as_json(status, baselines[status.schedule.name]) for status in statuses])
        return
    if not statuses:
        say("There are no schedules. Add one with `cannonade schedules add`.")
        return
    rows, problems = [], []
    for status in statuses:
        schedule, last = status.schedule, next(iter(status.history), None)
        when = f"{schedule.cron} ({schedule.timezone})"
        upcoming = "paused" if schedule.paused else local_time(schedule.next_run)
        latest = f"{local_time(last.at)} {(last.run_id or '')[:8]}" if last else UNKNOWN
        baseline = (baselines[schedule.name] or "")[:8] or schedule.options.baseline or UNKNOWN
        models = "\n".join(schedule.models)
        rows.append((schedule.name, schedule.suite, models, when, upcoming, latest, last and last.verdict, baseline))
        if last and last.verdict in ("worse", "gate missed", "incomplete", "crashed", "could not start"):
            problems.append(f"{schedule.name}: {last.message}")
    show_table(["Name", "Suite", "Models", "When", "Next run", "Last run", "Verdict", "Baseline"], rows)
    for problem in problems:
        show(problem, "yellow")
    _remind_to_serve(home)


def _as_json(status: schedules.ScheduleStatus, accepted_run_id: str | None = None) -> dict[str, object]:
    schedule, last = status.schedule, next(iter(status.history), None)
    return schedule.as_json() | {
        "id": schedule.name,
        "notify": schedule.notify is not None,
        "nextRun": schedule.next_run,
        "acceptedRunId": accepted_run_id,
        "lastRun": last and last.as_json(),
    }


@app.command
def add(
    name: str,
    suite: str,
    /,
    *,
    models: Models,
    cron: str,
    timezone: str | None = None,
    notify: str | None = None,
    options: Options = DEFAULTS,
    json: Json = False,
) -> None:
    """Repeat a run. Each is compared with the schedule's accepted baseline, unless --baseline names another run.

    Args:
        name: What to call the schedule.
        suite: An id, a name or a file.
        cron: When, such as "0 3 * * *" for 03:00 every day.
        timezone: Such as Europe/Berlin. Default: this machine's.
        notify: A webhook that is told when a run is worse, misses a gate or cannot finish.
    """
    from cannonade.planning.schedules import checked_schedule

    home = Home.default()
    schedule = asyncio.run(
        checked_schedule(home, name, suite, models, options, cron=cron, timezone=timezone, notify=notify)
    )
    schedules.add_schedule(home, schedule)
    if json:
        show_json(_as_json(schedules.ScheduleStatus(schedule, [])))
    else:
        show(f"Added {name}. Its first run is at {local_time(schedule.next_run)}, by this machine's clock.")
    _remind_to_serve(home)


@app.command
def remove(name: str, /) -> None:
    """Remove a schedule. Its runs stay."""
    schedules.remove_schedule(Home.default(), name)
    show(f"Removed {name}.")


@app.command
def pause(name: str, /) -> None:
    """Stop a schedule from starting runs."""
    schedules.pause_schedule(Home.default(), name, paused=True)
    show(f"Paused {name}.")


@app.command
def resume(name: str, /) -> None:
    """Let a paused schedule start runs again."""
    schedules.pause_schedule(Home.default(), name, paused=False)
    show(f"Resumed {name}.")


@app.command
def accept(name: str, run: str | None = None, /) -> None:
    """Make a run the baseline that a schedule's next runs are compared with.

    Args:
        name: The schedule.
        run: An id, the start of one, latest or previous. Default: the schedule's last complete run.
    """
    from cannonade.planning.baselines import accept_run

    header = accept_run(Home.default(), name, run)
    show(f"{name} now compares with run {header.short_id} of {local_time(header.created_at)}.")


@app.command(name="run")
def run_now(name: str, /) -> None:
    """Have `serve` run a schedule now."""
    home = Home.default()
    schedules.run_now(home, name)
    show(f"Queued a run of {name}.")
    _remind_to_serve(home)


def serve() -> None:
    """Run the schedules until stopped. Changes to them are picked up as they are made."""
    from cannonade.service import worker

    worker.serve(Home.default())


def worker(
    pool: str, /, *, queues: Annotated[list[str] | None, Parameter(name="--queue")] = None, limit: int = 1
) -> None:
    """Work on runs that were started with --pool, until stopped.

    Args:
        pool: The Prefect work pool, which is created if need be.
        queues: Also take the local models of the provider or host with this name. Repeat for several.
        limit: How many parts to work on at once.
    """
    from cannonade.service.worker import work

    work(Home.default(), pool, queues=queues or [], limit=max(limit, 1))


def _remind_to_serve(home: Home) -> None:
    if not schedules.is_served(home):
        say("Schedules run only while `cannonade serve` does, and it is not running.", "yellow")
