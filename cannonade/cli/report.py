"""A run's results on the terminal, as `run`, `pick` and `runs show` print them."""

import re
import shlex
from collections.abc import Sequence

import polars as pl
from rich.cells import cell_len

from cannonade.analysis.cases import error_groups, first_failures, flaky_cases, unanimous_cases
from cannonade.analysis.gates import Gates, check_gates
from cannonade.analysis.summary import confusion, model_summaries, tag_rates
from cannonade.cli.layout import case_cell, excerpt, fits, show_columns, show_heading, show_side_by_side
from cannonade.cli.output import show, text
from cannonade.exchange import wording
from cannonade.formats.figures import UNKNOWN, local_time, percent
from cannonade.formats.header import RunHeader
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line

_ERRORS_SHOWN = 5
_NAMES_SHOWN = 5
_TAGS_SHOWN = 15
_LARGEST_MATRIX = 8
_LONG_LABEL = 24


def show_results(results: Results, gates: Gates | None = None, *, failures: int = 10) -> None:
    header = results.header
    names = _short_names(header)
    show(header.suite_name or header.suite_id, "bold")
    _show_failures(results, names, failures)
    _show_errors(results, names)
    if header.kind != "pick":  # Its candidates saw different numbers of cases.
        _show_tags(results, names)
        _show_confusion(results, names)
    _show_models(results, names)
    if header.kind != "pick":
        _show_notable_cases(results)
    elif gates is None and header.status != "running":
        gates = check_gates(results)
    _show_ending(header, gates)


def _short_names(header: RunHeader) -> dict[str, str]:
    """Long labels lose their provider and owner, as long as they stay distinct."""
    labels = [model.label for model in header.models]
    short = {
        model.label: re.split(r"[/\\]", model.name.rstrip("/"))[-1] + model.label.removeprefix(model.model)
        for model in header.models
    }
    if len(set(short.values())) < len(labels) or all(cell_len(label) <= _LONG_LABEL for label in labels):
        return {label: label for label in labels}
    return short


def _show_failures(results: Results, names: dict[str, str], limit: int) -> None:
    rows = first_failures(results, limit).to_dicts()
    if not rows:
        return
    total = sum(model.aggregate.failed for model in results.header.models)
    show_heading("Failures" if len(rows) == total else f"Failures: {len(rows):,} of {total:,}")
    cells = []
    for row in rows:
        case = case_cell(row) + [text(names[row["label"]], "cyan")] * (len(names) > 1)
        why = [text(one_line(reason, 200), "dim") for reason in wording.reasons(row)[:6]]
        cells.append([case, [excerpt(row["expected"], "green", UNKNOWN)], [excerpt(row["output"], "red"), *why]])
    show_side_by_side(["Case", "Expected", "Actual"], cells)


def _show_errors(results: Results, names: dict[str, str]) -> None:
    groups = error_groups(results)
    if len(groups):
        show_heading("Errors")
    for row in groups.head(_ERRORS_SHOWN).iter_rows(named=True):
        which = one_line(row["case_name"], 60) if row["count"] == 1 else counted(row["count"], "answer")
        show(f"{names[row['label']]}, {which}: {one_line(row['error'], 600)}", "yellow")
    if rest := int(groups["count"][_ERRORS_SHOWN:].sum()):
        show(f"And {rest:,} more, with other messages.", "dim")


def _show_tags(results: Results, names: dict[str, str]) -> None:
    rates = tag_rates(results)
    if rates.is_empty():
        return
    by_tag = rates.group_by("tag", maintain_order=True).agg(pl.col("cases").max(), pl.col("pass_rate").mean())
    weakest = by_tag.sort("pass_rate", maintain_order=True).head(_TAGS_SHOWN)
    tags = weakest["tag"].to_list()
    shown = rates.filter(pl.col("tag").is_in(tags)).select("tag", "label", "pass_rate")
    found = {(tag, label): rate for tag, label, rate in shown.iter_rows()}
    columns = {name: [percent(found.get((tag, label))) for tag in tags] for label, name in names.items()}
    show_heading("Pass rate by tag" + (f": the weakest {len(tags)} of {len(by_tag):,}" * (len(by_tag) > len(tags))))
    show_columns("Tag", tags, {"Cases": [f"{count:,}" for count in weakest["cases"]]} | columns)


def _show_confusion(results: Results, names: dict[str, str]) -> None:
    cells = confusion(results)
    for label, name in names.items():
        own = cells.filter(pl.col("label") == label).drop("label")
        if own.is_empty():
            continue
        counts = {(expected, given): count for expected, given, count in own.iter_rows()}
        expected = sorted(set(own["expected"]))
        given = expected + sorted(set(own["given"]) - set(expected))
        mistakes = own.filter(pl.col("expected") != pl.col("given")).sort("count", descending=True, maintain_order=True)
        if len(given) <= _LARGEST_MATRIX:
            columns = {each: [f"{counts.get((row, each), 0):,}" for row in expected] for each in given}
            if fits(["Expected", *expected], columns):
                show_heading(f"Labels given by {name}")
                show_columns("Expected", expected, columns)
                continue
        if len(mistakes):
            show_heading(f"Labels most confused by {name}")
        for wanted, got, count in mistakes.head(_NAMES_SHOWN).iter_rows():
            show(f"{one_line(wanted, 40)} taken for {one_line(got, 40)}: {counted(count, 'time')}")


def _show_models(results: Results, names: dict[str, str]) -> None:
    header = results.header
    is_pick = header.kind == "pick"
    quality = wording.candidate_columns(header) if is_pick else wording.quality_columns(model_summaries(results))
    usage = wording.usage_columns(header)
    labels = [model.label for model in header.models]
    short = [names[label] for label in labels]
    layouts = [(labels, [quality | usage]), (labels, [quality, usage]), (short, [quality, usage])]
    rows, tables = next((each for each in layouts if all(fits(each[0], part) for part in each[1])), layouts[-1])
    for columns in tables:
        show()
        show_columns("Candidate" if is_pick else "Model", rows, columns)
    for note in wording.footnotes(header):
        show(note, "dim")


def _show_notable_cases(results: Results) -> None:
    groups: dict[str, Sequence[str]] = {}
    if results.header.options and results.header.options.repeats > 1:
        flaky = flaky_cases(results).unique("case_id", maintain_order=True)
        groups["Flaky, with repeats that disagree"] = flaky["case_name"].to_list()
    if len(results.header.models) > 1:
        unanimous = unanimous_cases(results)
        groups |= {"Passed by every model": unanimous.passed, "Failed by every model": unanimous.failed}
    if any(groups.values()):
        show()
    for title, cases in groups.items():
        if cases:
            listed = ", ".join(one_line(name, 40) for name in cases[:_NAMES_SHOWN])
            show(f"{title} ({len(cases):,}): {listed}{', …' * (len(cases) > _NAMES_SHOWN)}")


def _show_ending(header: RunHeader, gates: Gates | None) -> None:
    lines: list[tuple[str, str]] = [(f"Note: {note}", "yellow") for note in header.notes or []]
    # A model's error is listed above if it made any answer an error.
    lines += [(f"{m.label}: {m.error}", "yellow") for m in header.models if m.error and not m.aggregate.errored]
    if header.error:
        lines.append((f"Stopped: {header.error}", "red"))
    if gates and gates.comparison and gates.comparison.pairs and gates.comparison.only_after:
        lines.append((f"Not in the baseline, so not compared: {', '.join(gates.comparison.only_after)}", "yellow"))
    if gates:
        met, missed = ("", "") if header.kind == "pick" else ("Gate met: ", "Gate missed: ")
        lines += [(met + each, "green") for each in gates.met] + [(missed + each, "bold red") for each in gates.missed]
    show()
    for line, style in lines:
        show(line, style)
    show(f"Run {header.id} · {header.status} · {local_time(header.created_at)}", "dim")
    if gates and gates.comparison and any(pair.broken for pair in gates.comparison.pairs) and header.options:
        baseline = shlex.quote(header.options.baseline or gates.comparison.before.id)
        show(f"See what broke: cannonade compare {baseline} {header.short_id}")
    # A rescore cannot ask for the answers that it lacks.
    resumable = header.options and (header.kind != "rescore" or header.status != "failed" or header.judge)
    if not header.complete and resumable and header.status != "running":
        new_cap = " --max-cost USD" if header.error and header.options and header.options.max_cost else ""
        show(f"Finish it with: cannonade resume {header.short_id}{new_cap}")
