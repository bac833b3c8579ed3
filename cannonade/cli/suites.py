from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cannonade.cli.output import Exit, Json, say, show, show_json, show_table
from cannonade.errors import InputError, NotFoundError
from cannonade.formats.figures import local_time
from cannonade.formats.text import counted, one_line
from cannonade.store.home import Home
from cannonade.store.suites import find_suite, suite_library

app = App(name="suites")
app.command("cannonade.cli.importing:import_suite", name="import", help="Make or update a suite from a spreadsheet.")


@app.command(name="list")
def list_suites(*, json: Json = False) -> None:
    """List the suites, oldest first."""
    suites = suite_library(Home.default()).overview()
    if json:
        show_json(
            [
                {
                    "id": each.id,
                    "name": each.name,
                    "description": each.description,
                    "createdAt": each.created_at,
                    "updatedAt": each.updated_at,
                    "cases": each.size,
                    "path": str(each.path),
                }
                for each in suites
            ]
        )
    elif suites:
        rows = [(s.id, s.name, f"{s.size:,}", local_time(s.updated_at or s.created_at)) for s in suites]
        show_table(["Id", "Name", ">Cases", "Updated"], rows)
    else:
        say("There are no suites. Make one from a spreadsheet with `cannonade suites import`.")


@app.command(name="show")
def show_suite(suite: str, /, *, limit: int = 200, json: Json = False) -> None:
    """Show a suite's cases.

    Args:
        suite: An id, a name or a file.
        limit: The most cases to show.
    """
    stored = find_suite(Home.default(), suite)
    value = stored.value
    if json:
        show_json(value.as_written())
        return
    show(value.title, "bold")
    if value.description:
        show(value.description)
    show(f"{value.id} · {counted(len(value.test_cases), 'case')} · {stored.path}", "dim")
    if value.default_run_config and (sampling := value.default_run_config.as_json()):
        show(", ".join(f"{name} {setting}" for name, setting in sampling.items()), "dim")
    show()
    rows = [
        (
            case.title,
            one_line(case.question, 120),
            "\n".join(one_line(f"{e.type} {e.expectation}", 80) for e in case.evaluations),
        )
        for case in value.test_cases[:limit]
    ]
    show_table(["Case", "Input", "Evaluations"], rows)
    if len(value.test_cases) > limit:
        say(f"And {len(value.test_cases) - limit:,} more. Raise --limit to see them.", "dim")


@app.command
def validate(*suites: str, json: Json = False) -> Exit:
    """Check suites for mistakes, and exit with 2 if there are any.

    Args:
        suites: Ids, names or files. Default: every suite in the home.
    """
    from cannonade.planning.validation import suite_problems

    home = Home.default()
    listing = None if suites else suite_library(home).scan()
    loaded = listing.items if listing else []
    found = [
        {"file": str(each.path), "message": each.reason, "serious": True}
        for each in (listing.skipped if listing else [])
    ]
    for wanted in suites:
        try:
            loaded.append(find_suite(home, wanted))
        except NotFoundError:
            raise
        except InputError as error:
            found.append({"file": wanted, "message": str(error), "serious": True})
    for stored in loaded:
        found += [
            {
                "file": str(stored.path),
                "case": p.case,
                "field": p.field,
                "message": f"{stored.path}: {p}",
                "serious": p.serious,
            }
            for p in suite_problems(home, stored)
        ]
    mistakes = sum(bool(problem["serious"]) for problem in found)
    if json:
        show_json(found)
    else:
        for problem in found:
            show(problem["message"], "" if problem["serious"] else "dim")
        verdict = (
            f"Found {counted(mistakes, 'mistake')}." if mistakes else f"No mistakes in {counted(len(loaded), 'suite')}."
        )
        show(verdict, "red" if mistakes else "green")
    return Exit.BAD_INPUT if mistakes else Exit.OK


@app.command
def export(suite: str, /, output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None) -> None:
    """Write a suite and the prompts that it links into a folder, from which it runs on any machine.

    Args:
        suite: An id, a name or a file.
        output: The folder. Default: the current one.
    """
    from cannonade.exchange.bundle import export_suite

    home = Home.default()
    for path in export_suite(home, find_suite(home, suite), output or Path()):
        show(path)


@app.command
def schema() -> None:
    """Print the JSON Schema of suite files, for editors."""
    from cannonade.planning.schema import suite_schema

    show_json(suite_schema())
