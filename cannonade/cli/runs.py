import os
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter, validators
from pydantic.alias_generators import to_camel

from cannonade.cli.output import Json, Yes, confirmed, say, show, show_json, show_table
from cannonade.errors import InputError
from cannonade.exchange.tables import FORMAT_BY_SUFFIX, TableFormat, table_bytes
from cannonade.formats.figures import local_time, percent
from cannonade.formats.header import RunHeader
from cannonade.formats.text import counted
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.runs import Runs, read_run_file

app = App(name="runs")

_NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
_RUNS_SHOWN = 30


@app.command(name="list")
def list_runs(
    *, suite: str | None = None, limit: Annotated[int | None, _NOT_NEGATIVE] = None, json: Json = False
) -> None:
    """List the runs, newest first.

    Args:
        suite: Only those of this suite: an id, a name or a file.
        limit: The most runs to list. Default: 30, or all with --json.
    """
    runs = Runs(Home.default())
    headers = [header for header in runs.all() if suite is None or _is_of_suite(header, suite)]
    for skipped in runs.skipped:
        say(f"Skipped: {skipped.reason}", "yellow")
    if json:
        show_json([header.as_json() | {"complete": header.complete} for header in headers[:limit]])
    elif headers:
        shown = headers[: _RUNS_SHOWN if limit is None else limit]
        show_table(["Id", "Started", "Suite", "Status", "Model", ">Passed"], [r for h in shown for r in _rows(h)])
        if len(headers) > len(shown):
            say(f"And {len(headers) - len(shown):,} more. Raise --limit to see them.", "dim")
    elif suite is None:
        say("There are no runs. Start one with `cannonade run SUITE -m MODEL`.")
    else:
        say(f'There are no runs of the suite "{suite}".')


def _is_of_suite(header: RunHeader, wanted: str) -> bool:
    by_path = header.suite_path is not None and os.path.realpath(header.suite_path) == os.path.realpath(wanted)
    return by_path or wanted == header.suite_id or wanted.casefold() == header.suite_name.casefold()


def _rows(header: RunHeader) -> list[list[str]]:
    """A line per model."""
    status = header.status if header.kind == "run" else f"{header.status} {header.kind}"
    run = [header.short_id, local_time(header.created_at), header.suite_name or header.suite_id, status]
    rows: list[list[str]] = []
    for model in header.models:
        totals = model.aggregate
        passed = f"{totals.passed:,}/{totals.passed + totals.failed:,} {percent(totals.pass_rate):>5}"
        gaps = [
            f"{count:,} {kind}" for kind, count in (("errored", totals.errored), ("missing", totals.missing)) if count
        ]
        name = model.label + " (picked)" * (model.label == header.picked)
        rows.append([*([""] * len(run) if rows else run), name, "\n".join([passed, *gaps])])
    return rows or [run]


@app.command(name="show")
def show_run(
    run: str = "latest",
    /,
    *,
    case: str | None = None,
    failures: Annotated[int, _NOT_NEGATIVE] = 10,
    json: Json = False,
) -> None:
    """Show a run's results. With --json, print its run file.

    Args:
        run: An id, a unique prefix of one, latest, previous or a run file.
        case: Show this case in full, by id or name, with every model's answer.
        failures: How many failures to show.
    """
    runs = Runs(Home.default())
    if case is not None:
        from cannonade.cli.case import case_rows, show_case

        rows = case_rows(runs.results_for(run), case)
        if json:
            show_json([{to_camel(name): value for name, value in row.items()} for row in rows])
        else:
            show_case(rows)
    elif json:
        show_json(_run_file(runs, run))
    else:
        from cannonade.cli.report import show_results

        show_results(runs.results_for(run), failures=failures)


def _run_file(runs: Runs, wanted: str) -> bytes | dict[str, Any]:
    is_file = os.path.isfile(wanted) and wanted not in ("latest", "previous")
    run = read_run_file(Path(wanted)) if is_file else runs.read(runs.find(wanted).id)
    # The desktop app's file gains none of our defaults.
    return run.as_bytes(indent=True) if run.format_version else run.as_written()


@app.command
def export(
    run: str,
    /,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = None,
    *,
    format: TableFormat | None = None,
) -> None:
    """Write a run's results as a table, with a row per model, case and repeat.

    Args:
        run: An id, a unique prefix of one, latest, previous or a run file.
        output: The file. Default: standard output.
        format: Default: by the file's suffix, or csv on standard output.
    """
    target = None if output is None or str(output) == "-" else output.expanduser()
    if target and target.exists() and not target.is_file():
        raise InputError(f"{target} is not a regular file. Give the name of the file to write.")
    table_format = format or (FORMAT_BY_SUFFIX.get(target.suffix.lower()) if target else "csv")
    if table_format is None:
        raise InputError(
            f"Cannot tell the format of {target}. End its name in .csv, .jsonl or .parquet, or add --format."
        )
    if target is None and table_format == "parquet" and sys.stdout.isatty():
        raise InputError("Parquet is not text. Name a file, such as -o results.parquet.")
    content = table_bytes(Runs(Home.default()).results_for(run), table_format)
    if target:
        files.write_atomically(target, content)
        say(f"Wrote {target}.")
    elif sys.stdout.isatty():
        show(content.decode("utf-8-sig"))
    else:
        sys.stdout.buffer.write(content)


@app.command
def cancel(run: str, /) -> None:
    """Stop a run, whoever started it. What it has so far is saved, and can be resumed.

    Args:
        run: An id, a unique prefix of one, latest or previous.
    """
    runs = Runs(Home.default())
    run_id = runs.find(run).id
    runs.cancel(run_id)
    header = runs.find(run_id)
    if header.status == "cancelled":
        show(f"Cancelled run {header.short_id}. Finish it with: cannonade resume {header.short_id}")
    else:
        show(f"Run {header.short_id} ended before it could be cancelled.")


@app.command
def delete(run: str, /, *more: str, yes: Yes = False) -> None:
    """Delete runs for good.

    Args:
        run: An id, a unique prefix of one, latest or previous.
        more: Further runs.
    """
    runs = Runs(Home.default())
    # All are found first: a typo deletes nothing, and `previous` keeps its meaning.
    headers = {header.id: header for header in map(runs.find, (run, *more))}
    named = ", ".join(
        f"{each.short_id} ({each.suite_name}, {local_time(each.created_at)})" for each in headers.values()
    )
    if confirmed(f"Delete {counted(len(headers), 'run')}: {named}?", yes):
        for header in headers.values():
            runs.delete(header.id)
            show(f"Deleted run {header.short_id}.")
