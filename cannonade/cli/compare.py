import os
from typing import Annotated

from cyclopts import Parameter, validators

from cannonade.analysis import compare as analysis
from cannonade.analysis.pairing import narrowed
from cannonade.cli.layout import case_cell, excerpt, show_columns, show_heading, show_side_by_side
from cannonade.cli.output import Json, show, show_diff, show_json, stdout, text
from cannonade.errors import InputError
from cannonade.exchange import wording
from cannonade.formats.figures import UNKNOWN, local_time, percent
from cannonade.formats.table import Results
from cannonade.formats.text import one_line
from cannonade.store.home import Home
from cannonade.store.runs import Runs

_STYLES = {"better": "bold green", "worse": "bold red", "undecided": "bold yellow"}


def compare(
    before: str,
    after: str,
    /,
    *,
    cases: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 10,
    json: Json = False,
) -> None:
    """Say whether AFTER is better or worse than BEFORE, what changed, and which cases were fixed or broken.

    Args:
        before: A run (an id, a prefix, latest, previous or a run file), or RUN:MODEL for one of its models or prompt
            versions.
        after: The same, for the other side.
        cases: How many fixed and how many broken cases to show.
    """
    runs = Runs(Home.default())
    comparison = analysis.compare(_side(runs, before), _side(runs, after))
    if not comparison.pairs:
        raise InputError(
            f"No model of {before} ({', '.join(comparison.only_before)}) could be paired with one of {after} "
            f"({', '.join(comparison.only_after)}). Name one on each side, as RUN:MODEL."
        )
    if comparison.verdict is None:
        found = " ".join(f"{pair.title}: {pair.finding}." for pair in comparison.pairs)
        raise InputError(f"{found} Compare runs of the same cases, or resume the run that is incomplete.")
    if json:
        show_json(comparison.as_json())
        return
    for title, header in (("Before", comparison.before), ("After ", comparison.after)):
        show(f"{title}  {header.short_id} · {header.suite_name} · {local_time(header.created_at)} · {header.status}")
    for pair in comparison.pairs:
        _show_pair(pair, cases)
    for title, labels in (("before", comparison.only_before), ("after", comparison.only_after)):
        if labels:
            show(f"Only {title}, so not compared: {', '.join(labels)}", "yellow")


def _side(runs: Runs, wanted: str) -> Results:
    # A file's path may hold colons too.
    ends = [index for index, character in enumerate(f"{wanted}:") if character == ":"]
    end = next((index for index in reversed(ends) if os.path.isfile(wanted[:index])), ends[0])
    results, model = runs.results_for(wanted[:end]), wanted[end + 1 :]
    return narrowed(results, model) if model else results


def _show_pair(pair: analysis.Pair, limit: int) -> None:
    show()
    show(pair.title, "bold cyan")
    show_heading("What changed")
    for change in pair.changes:
        if change.kind == "prompt" and change.detail:
            show(change.summary)
            show_diff(wording.shortened(change.detail, 8_000, 80))
        else:
            show(f"{change.summary}: {one_line(change.detail, 400)}" if change.detail else change.summary)
    if not pair.changes:
        show("Nothing that the runs record.", "dim")
    _show_cases(pair, "Fixed", pair.fixed, limit, ("red", "green"))
    _show_cases(pair, "Broken", pair.broken, limit, ("green", "red"))
    show()
    if pair.gap:
        show_columns("", ["Before", "After"], wording.pair_columns(pair))
        show()
    stdout.print(
        text(pair.verdict.capitalize(), _STYLES[pair.verdict]), text(f": {pair.finding}."), sep="", soft_wrap=True
    )
    if pair.gap and pair.verdict == "undecided":
        show("A gap of this size could be chance. More cases would narrow the interval.", "dim")


def _show_cases(pair: analysis.Pair, title: str, case_ids: list[str], limit: int, styles: tuple[str, str]) -> None:
    if not case_ids or not limit:
        return
    show_heading(title if len(case_ids) <= limit else f"{title}: {limit:,} of {len(case_ids):,}")
    cells = []
    for row in pair.answers(case_ids[:limit]).iter_rows(named=True):
        answers = [
            [excerpt(row[f"answer_{side}"], style)]
            + [text(f"{percent(row[f'share_{side}'])} of repeats pass", "dim")] * (0 < row[f"share_{side}"] < 1)
            for side, style in zip(("before", "after"), styles, strict=True)
        ]
        cells.append([case_cell(row), [excerpt(row["expected"], absent=UNKNOWN)], *answers])
    show_side_by_side(["Case", "Expected", "Before", "After"], cells)
