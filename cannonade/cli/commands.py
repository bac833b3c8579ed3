"""The commands, and the exit status of each way to end. A command's module is imported only when it is used."""

import sys
import traceback
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from cannonade.cli.output import Exit, log_to_stderr, outlive_readers, stderr, text
from cannonade.errors import CannonadeError, RunStoppedError

_COMMANDS = (
    ("run", "run:run", "Run a suite against one or more models."),
    ("resume", "run:resume", "Finish what is missing or errored in a run."),
    ("rescore", "run:rescore", "Grade a run's stored answers again, as a new run."),
    ("compare", "compare:compare", "Compare two runs, models or prompt versions."),
    ("pick", "run:pick", "Find the smallest or cheapest model that is good enough."),
    ("runs", "runs:app", "List, show, export, cancel and delete runs."),
    ("suites", "suites:app", "List, show, validate, import and export suites."),
    ("prompts", "prompts:app", "Keep versioned system prompts."),
    ("providers", "providers:app", "Add, list, test and remove model servers, and set the judge."),
    ("models", "models:app", "List, download, load, unload and delete models."),
    ("schedules", "schedules:app", "Repeat a run on a schedule."),
    ("serve", "schedules:serve", "Run the schedules."),
    ("worker", "schedules:worker", "Work on runs that were started with --pool."),
    ("dashboard", "dashboard:dashboard", "Open the dashboard."),
    ("server", "server:app", "Start, open and stop the Prefect server."),
)

app = App(
    name="cannonade",
    help="Test suites for language models.",
    help_format="plaintext",
    version=lambda: version("cannonade"),
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
for position, (name, target, summary) in enumerate(_COMMANDS):
    app.command(f"cannonade.cli.{target}", name=name, help=summary, sort_key=position)


def dispatch() -> int:
    outlive_readers()
    log_to_stderr()
    try:
        status: int = app(exit_on_error=False) or Exit.OK
        sys.stdout.flush()
    except CycloptsError:
        return Exit.BAD_INPUT
    except CannonadeError as error:
        stderr.print(text("Error: ", "bold red") + text(error), soft_wrap=True)
        return Exit.INCOMPLETE if isinstance(error, RunStoppedError) else Exit.BAD_INPUT
    except Exception:  # A bug. Python's own status, 1, would read as a missed gate.
        traceback.print_exc()
        return Exit.INCOMPLETE
    return status
