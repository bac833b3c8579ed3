"""run, pick, resume and rescore."""

import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from cannonade.cli.arguments import DEFAULTS, Models, Options
from cannonade.cli.output import Exit, Json, say, show_json
from cannonade.cli.progress import RunProgress
from cannonade.errors import StorageError
from cannonade.flows.conduct import Conductor
from cannonade.formats.options import RunOptions
from cannonade.planning.options import check_options
from cannonade.planning.plan import make_plan
from cannonade.store.home import Home

if TYPE_CHECKING:
    from cannonade.flows.finish import Finished


def run(suite: str, /, *, models: Models, options: Options = DEFAULTS, json: Json = False) -> Exit:
    """Run a suite against one or more models.

    Args:
        suite: An id, a name or a file.
    """
    plan = make_plan(Home.default(), suite, models, options)
    return _conduct(lambda conductor: conductor.start(plan), json)


def pick(suite: str, /, *, models: Models, options: Options = DEFAULTS, json: Json = False) -> Exit:
    """Find the smallest or cheapest model that reaches --min-pass-rate, asking no more cases than that takes.

    Args:
        suite: An id, a name or a file.
    """
    plan = make_plan(Home.default(), suite, models, options, "pick")
    return _conduct(lambda conductor: conductor.start(plan), json)


def resume(run: str, /, *, max_cost: float | None = None, json: Json = False) -> Exit:
    """Finish what is missing or errored in a run. No stored answer is asked again.

    Args:
        run: An id, the start of one, latest or previous.
        max_cost: A new cap on the whole run's spending, in US dollars.
    """
    from cannonade.store.runs import Runs

    check_options(RunOptions(max_cost=max_cost), [])
    run_id = Runs(Home.default()).find(run).id
    return _conduct(lambda conductor: conductor.resume(run_id, max_cost), json)


def rescore(
    run: str,
    /,
    *,
    judge: str | None = None,
    max_cost: float | None = None,
    min_pass_rate: float | None = None,
    baseline: str | None = None,
    max_drop: float | None = None,
    max_broken: int | None = None,
    junit: str | None = None,
    markdown: str | None = None,
    json: Json = False,
) -> Exit:
    """Grade a run's stored answers with the suite's current evaluators, as a new run. No tested model is asked.

    Args:
        run: An id, the start of one, latest or previous.
        judge: PROVIDER:NAME. Default: the run's own --judge, or else the one in settings.
        max_cost: A cap on the judge's spending, in US dollars.
        min_pass_rate: As for run.
        baseline: As for run.
        max_drop: As for run. Broken cases are not asked again: only the run's own confirmations are graded.
        max_broken: As for run.
        junit: As for run.
        markdown: As for run.
    """
    from cannonade.planning.rescore import make_rescore_plan
    from cannonade.store.runs import Runs

    home = Home.default()
    runs = Runs(home)
    source = runs.read(runs.find(run).id)
    options = RunOptions(
        judge=judge or (source.options.judge if source.options else None),
        max_cost=max_cost,
        min_pass_rate=min_pass_rate,
        baseline=baseline,
        max_drop=max_drop,
        max_broken=max_broken,
        junit=junit,
        markdown=markdown,
    )
    plan, answers = make_rescore_plan(home, source, options)
    del source  # A large run would otherwise be in memory twice.
    return _conduct(lambda conductor: conductor.start(plan, answers), json)


def _conduct(action: Callable[[Conductor], Finished], json: bool) -> Exit:
    def tick() -> None:
        # Again and again: polars, once the run imports it, takes Ctrl-C too, and would break off the final save.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        progress.tick()

    with RunProgress() as progress:
        conductor = Conductor(Home.default(), on_start=progress.follow, on_tick=tick)
        # These two often come twice, which is no sign of impatience as a second Ctrl-C is.
        for ending in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
                signal.signal(ending, lambda *_: conductor.cancelled.set())
        finished = action(conductor)
    problems = list(finished.problems)
    try:
        _show(finished, json)
    except StorageError as error:
        problems.append(f"{error} The run is saved: cannonade runs show {finished.header.short_id}")
    for problem in problems:
        say(f"Error: {problem}", "red")
    if finished.header.status == "cancelled":
        return Exit.CANCELLED
    if not finished.header.complete or problems:
        return Exit.INCOMPLETE
    return Exit.GATE_MISSED if finished.gates.missed else Exit.OK


def _show(finished: Finished, json: bool) -> None:
    header = finished.header
    if json:
        # A pick that found nothing still says so.
        show_json(
            finished.run.as_json() | {"picked": header.picked}
            if header.kind == "pick"
            else finished.run.as_bytes(indent=True)
        )
        for message in filter(None, (header.error, *finished.gates.missed)):
            say(message, "red")
    else:
        from cannonade.cli.report import show_results

        show_results(finished.results, finished.gates)
