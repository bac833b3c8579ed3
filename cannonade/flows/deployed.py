"""The flow behind a deployment: a schedule's, or one of the user's own."""

import html
import logging
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.states import Cancelled, Failed

from cannonade.errors import CannonadeError, NotFoundError, ProviderError
from cannonade.flows.conduct import Conductor
from cannonade.flows.finish import Finished
from cannonade.flows.link import NO_RESULTS
from cannonade.flows.run import final_state, flow_run_name
from cannonade.formats.options import RunOptions
from cannonade.formats.schedule import Firing, RunRequest
from cannonade.formats.text import one_line, printable
from cannonade.planning.schedules import plan_request
from cannonade.service.alerts import ALERT_EVENT, alert_resource
from cannonade.service.job import stop_requested
from cannonade.service.schedules import SUITE_FLOW
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.locks import try_lock
from cannonade.store.schedules import add_firing, running_lock

log = logging.getLogger(__name__)

_DEFAULTS = RunOptions()


@flow(name=SUITE_FLOW, persist_result=False, result_storage=NO_RESULTS)
def suite_flow(
    suite: str, models: list[str], options: RunOptions = _DEFAULTS, schedule: str | None = None
) -> State[Any]:
    """Run a suite. It fails when the run is worse than its baseline, misses a gate or cannot finish.

    Args:
        suite: An id, a name or an absolute path.
        models: Each as PROVIDER:NAME.
        options: As for `cannonade run`.
        schedule: The schedule whose history the run joins, and with whose accepted baseline it is compared.
    """
    home, request = Home.default(), RunRequest(suite=suite, models=models, options=options, schedule=schedule)
    if not schedule:
        return _fire(home, request)
    # Prefect's own limit is a lease, which runs out when the machine sleeps in mid-run.
    lock = try_lock(running_lock(home, schedule), wait_seconds=1)
    if lock is None:
        return Cancelled(message="The schedule's last run is still going.")
    try:
        return _fire(home, request)
    finally:
        lock.release()


def _fire(home: Home, request: RunRequest) -> State[Any]:
    name, context = request.schedule or request.suite, FlowRunContext.get()
    assert context and context.flow_run
    firing = Firing(verdict="cancelled")  # Prefect cancels by raising in this thread.

    def record(news: Firing) -> None:
        level = logging.WARNING if news.verdict in ("could not start", "incomplete") else logging.INFO
        log.log(level, "%s", _summary(name, news, news.message))
        if request.schedule:
            add_firing(home, request.schedule, news)

    def on_start(journal: Journal) -> None:
        firing.run_id = journal.run_id
        record(firing.model_copy(update={"verdict": "running"}))

    try:
        plan = plan_request(home, request)
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(context.flow_run.id, flow_run_name(plan))
        finished = Conductor(home, "own flow run", on_start=on_start, cancelled=stop_requested).start(plan)
        state = final_state(finished)
        firing.verdict, firing.message = _verdict(finished), state.message or ""
    except KeyboardInterrupt:
        state = Cancelled(message="Cancelled before any model was asked.")
    except CannonadeError as error:
        firing.verdict, firing.message = "incomplete" if firing.run_id else "could not start", str(error)
        # Other errors may quote the suite, and Prefect's server may be someone else's.
        harmless = isinstance(error, NotFoundError | ProviderError)
        elsewhere = "cannonade schedules list" if request.schedule else "the worker's output"
        reason = str(error).partition("\n")[0] if harmless else f"The run stopped. The reason: {elsewhere}"
        state = Failed(message=printable(reason))
    except Exception:
        firing.verdict, firing.message = "incomplete", "An unexpected error; its flow run has the details."
        _alert(context, name, firing, firing.message)
        raise
    finally:
        record(firing)
    if state.is_failed():
        _alert(context, name, firing, state.message or "")
    return state


def _verdict(finished: Finished) -> str:
    if finished.header.status == "cancelled":
        return "cancelled"
    if not finished.header.complete or finished.problems:
        return "incomplete"
    if finished.gates.missed and finished.gates.verdict != "worse":
        return "gate missed"
    return finished.gates.verdict or "first run"


def _summary(name: str, firing: Firing, message: str) -> str:
    run = f" (run {firing.run_id[:8]})" if firing.run_id else ""
    return one_line(f"{name}: {firing.verdict}{run}. {message}", 1000)


def _alert(context: FlowRunContext, name: str, firing: Firing, message: str) -> None:
    assert context.flow_run
    text = f"Cannonade: {_summary(name, firing, message)}"
    emit_event(
        ALERT_EVENT,
        resource={
            "prefect.resource.id": alert_resource(str(context.flow_run.deployment_id)),
            "prefect.resource.name": printable(name),
        },
        # Slack reads <...> as a link or a mention.
        payload={"text": html.escape(text, quote=False), "verdict": firing.verdict, "run_id": firing.run_id},
    )
