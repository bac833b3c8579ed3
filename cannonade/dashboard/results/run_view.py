"""One run in full."""

from dataclasses import asdict

import streamlit as st

from cannonade.analysis.cases import error_groups
from cannonade.analysis.gates import Gates, check_gates
from cannonade.analysis.summary import model_summaries
from cannonade.dashboard import history
from cannonade.dashboard.markup import draw, tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.breakdown import show_breakdown
from cannonade.dashboard.results.case_grid import show_cases
from cannonade.dashboard.results.live import show_live
from cannonade.dashboard.results.run_actions import show_actions
from cannonade.dashboard.widgets import errors_shown, plain, show_error
from cannonade.errors import NotFoundError
from cannonade.exchange import wording
from cannonade.formats.figures import local_time
from cannonade.formats.header import RunHeader
from cannonade.formats.options import RunOptions
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line
from cannonade.store.home import Home
from cannonade.store.journal import Journal

_ERRORS_SHOWN = 3


def show_run(run_id: str) -> None:
    has_journal = Journal(Home.default(), run_id).is_unsaved  # A copied run file may say "running" for ever.
    results = history.results(run_id)
    header = results.header
    is_running = has_journal and header.status == "running"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(parts.suite_title(header)), anchor=False)
        buttons = st.container(horizontal=True, width="content", gap="xsmall", key="run_buttons")
    facts = [local_time(header.created_at), f"{header.kind} {header.short_id}"]
    facts += [prompt.label for prompt in (header.prompts or [])[:3]]
    draw(tag("div.facts", parts.badge(parts.status(header)), one_line(" · ".join(facts), 200)))
    show_actions(results, buttons, is_running=is_running)
    if is_running:
        show_live(header.id)
        return
    with st.container():
        _show_notices(results)
    _show_summary(results)
    cases, charts, setup = st.tabs(["Cases", "Charts", "Set-up"], key="run_tab", on_change="rerun")
    if charts.open:
        with charts:
            show_breakdown(results)
    elif setup.open:
        with setup:
            _show_setup(header)
    else:
        with cases:
            show_cases(results)


def _show_notices(results: Results) -> None:
    header = results.header
    if header.error:
        show_error(f"Stopped: {header.error}")
    if header.status == "interrupted":
        st.warning("This run's process ended before the run did. Resume it: no stored answer is asked again.")
    groups = error_groups(results)
    problems = [
        f"{row['label']}, {counted(row['count'], 'answer')}: {one_line(row['error'], 600)}"
        for row in groups.head(_ERRORS_SHOWN).iter_rows(named=True)
    ]
    if rest := int(groups["count"][_ERRORS_SHOWN:].sum()):
        problems.append(f"And {rest:,} more, with other messages.")
    problems += [f"{each.label}: {each.error}" for each in header.models if each.error and not each.aggregate.errored]
    if problems:
        st.warning(plain("\n".join(problems)), icon=":material/warning:")
    if header.notes:
        st.info(plain("\n".join(header.notes)), icon=":material/info:")
    with errors_shown():
        gates = _gates(results)
        if gates.missed:
            st.error(plain("\n".join(gates.missed)), icon=":material/block:")
        if gates.met:
            st.success(plain("\n".join(gates.met)), icon=":material/verified:")


def _gates(results: Results) -> Gates:
    options = results.header.options or RunOptions()
    baseline = None
    try:
        with history.runs() as runs:
            baseline = runs.results_for(options.baseline) if options.baseline else None
    except NotFoundError:
        st.warning(plain(f"The baseline {options.baseline} no longer exists, so its gate is not shown."))
    return check_gates(results, baseline)


def _show_summary(results: Results) -> None:
    header, summaries = results.header, model_summaries(results)
    is_pick = header.kind == "pick"  # It stops when it likes, so a fixed interval would not hold.
    quality = wording.candidate_columns(header) if is_pick else wording.quality_columns(summaries)
    quality.pop("Pass rate", None)
    interval = {name: quality.pop(name) for name in ("95% interval",) if name in quality}
    columns = interval | quality | wording.usage_columns(header)
    names = parts.model_names(header)
    rows = [
        tag(
            "tr",
            tag("td", names[summary.model.label]),
            tag("td", parts.rate_bar(summary.pass_rate, None if is_pick else summary.interval, parts.color(position))),
            parts.numbers(cells[position] for cells in columns.values()),
        )
        for position, summary in enumerate(summaries)
    ]
    notes = " ".join(wording.footnotes(header))
    table = parts.table(["Model", "Pass rate", *(f">{name}" for name in columns)], rows, "summary")
    draw(table, tag("p.note", notes) if notes else None)


def _show_setup(header: RunHeader) -> None:
    usual = asdict(RunOptions())
    chosen = {name: value for name, value in asdict(header.options or RunOptions()).items() if value != usual[name]}
    facts = {
        "Run": header.id,
        "Suite": header.suite_path or header.suite_id,
        "Models": "\n".join(" ".join(filter(None, (each.label, each.digest))) for each in header.models),
        "Judge": header.judge,
        "Schedule": header.schedule,
        "Answers from run": header.source_run_id,
        "Ended": header.completed_at and local_time(header.completed_at),
    } | {name.replace("_", " ").capitalize(): _option(name, value) for name, value in chosen.items()}
    draw(tag("dl.list", ([tag("dt", name), tag("dd", value)] for name, value in facts.items() if value)))


def _option(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name == "timeout":
        return f"{value} s" if value else "none"
    return ", ".join(value) if isinstance(value, list) else str(value)
