"""`?view=new` adds a schedule."""

import asyncio
from collections.abc import Callable
from functools import partial
from zoneinfo import available_timezones

import streamlit as st

from cannonade.dashboard import history as run_history
from cannonade.dashboard.editing.views import one_page, show_empty, show_skipped
from cannonade.dashboard.run_form import choose_models, choose_options, choose_suite
from cannonade.dashboard.widgets import confirm_delete, errors_shown, go_to, link_to, plain, toast
from cannonade.formats.figures import UNKNOWN, local_time
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.schedule import Firing, Schedule
from cannonade.formats.text import one_line, printable
from cannonade.planning.baselines import accept_run, get_accepted_run_id
from cannonade.planning.schedules import checked_schedule
from cannonade.service import schedules
from cannonade.store.home import Home
from cannonade.store.schedules import scan_schedules
from cannonade.store.suites import suite_library

_FIRINGS_A_PAGE = 10
_TIMES = {
    "Every night at 03:00": "0 3 * * *",
    "Every hour": "0 * * * *",
    "Weekdays at 08:00": "0 8 * * 1-5",
    "Mondays at 06:00": "0 6 * * 1",
    "A cron expression of my own": "",
}
_VERDICT_COLORS = {
    "better": "green",
    "undecided": "blue",
    "worse": "red",
    "gate missed": "red",
    "incomplete": "orange",
    "crashed": "orange",
    "could not start": "orange",
}
_WAITING = "Telling Prefect. If its server has to start, this takes a while…"


def page() -> None:
    home = Home.default()
    if st.query_params.get("view") == "new":
        _new(home)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Schedules")
        if st.button("New schedule", type="primary", icon=":material/add:"):
            go_to("schedules", view="new")
    statuses = schedules.list_schedules(home)
    show_skipped(scan_schedules(home)[1])
    if not statuses:
        advice = "A schedule repeats a run, compares it with an accepted baseline, and can tell you when it got worse."
        show_empty("schedule", "No schedules yet", advice)
        return
    if schedules.is_served(home):
        st.caption(":green[:material/check_circle:] `cannonade serve` is running the schedules.")
    else:
        st.warning("Schedules run only while `cannonade serve` does, and it is not running.", icon=":material/warning:")
    suites = {each.id: each.name for each in suite_library(home).survey()[0]}
    for position, status in enumerate(statuses):
        key = fingerprint([position, status.schedule.name])  # A copied file repeats a name.
        with st.container(border=True), errors_shown():
            _schedule(home, status, suites.get(status.schedule.suite) or status.schedule.suite, key)


def _schedule(home: Home, status: schedules.ScheduleStatus, suite: str, key: str) -> None:
    schedule, name = status.schedule, status.schedule.name
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(one_line(name, 60)) + (" :gray-badge[paused]" if schedule.paused else ""))
        runs = st.button("Run now", f"run_{key}", icon=":material/play_arrow:")
        label, icon = ("Resume", "resume") if schedule.paused else ("Pause", "pause")
        switches = st.button(label, f"pause_{key}", icon=f":material/{icon}:")
        removes = st.button("Remove", f"remove_{key}", type="tertiary", icon=":material/delete:")
    _facts(schedule, suite, status.history)
    if runs:
        _tell_prefect(partial(schedules.run_now, home, name), f"Queued a run of {name}.")
    if switches:
        switch = partial(schedules.pause_schedule, home, name, paused=not schedule.paused)
        _tell_prefect(switch, f"{label}d {name}.")
    if removes:
        confirm_delete(f'the schedule "{name}"', partial(schedules.remove_schedule, home, name), "Its runs stay.")
    accepted_run_id = _show_baseline(home, schedule)
    if status.history:
        with st.expander(f"History ({len(status.history):,})", key=f"history_open_{key}"):
            _show_history(home, status, accepted_run_id, key)


def _show_baseline(home: Home, schedule: Schedule) -> str | None:
    """Return the id of the accepted run, if there is one."""
    with run_history.runs() as runs:
        run_id = get_accepted_run_id(home, schedule, runs)
    if run_id:
        link_to("runs", plain(f"Accepted baseline: run {run_id[:8]}"), ":material/flag:", run=printable(run_id))
    elif schedule.options.baseline:
        st.caption(plain(f"Baseline: {schedule.options.baseline}"))
    else:
        st.caption("The next complete run becomes the baseline.")
    return run_id


def _facts(schedule: Schedule, suite: str, history: list[Firing]) -> None:
    words = next((title for title, cron in _TIMES.items() if cron == schedule.cron), schedule.cron)
    facts = {
        "Suite": plain(one_line(suite, 120)),
        "Models": plain("\n".join(schedule.models)),
        "When": plain(f"{words}\n{schedule.timezone}"),
        "Next run": local_time(schedule.next_run),
        "Last run": f"{plain(local_time(history[0].at))}  \n{_badge(history[0])}" if history else UNKNOWN,
        "Alerts": "To a webhook" if schedule.notify else "None",
    }
    for column, (label, value) in zip(st.columns([3, 4, 3, 3, 3, 2]), facts.items(), strict=True):
        with column, st.container(gap=None):
            st.caption(label)
            st.markdown(value)


def _show_history(home: Home, status: schedules.ScheduleStatus, accepted_run_id: str | None, key: str) -> None:
    schedule = status.schedule
    headers = [] if schedule.options.baseline else run_history.listing()[0]
    acceptable_ids = {header.id for header in headers if header.is_baseline_candidate}
    shown, page_buttons = one_page(status.history, _FIRINGS_A_PAGE, f"history_{key}")
    selected_run_id = None
    for firing in shown:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(plain(local_time(firing.at)), width=130)
            st.markdown(_badge(firing), width=120)
            st.caption(plain(one_line(firing.message, 400)))
            if accepted_run_id and firing.run_id == accepted_run_id:
                st.badge("baseline", icon=":material/flag:")
            elif firing.run_id in acceptable_ids:
                button_key = f"accept_{key}_{fingerprint([firing.at, firing.run_id])}"
                if st.button("Accept as baseline", button_key, type="tertiary", icon=":material/flag:"):
                    selected_run_id = firing.run_id
            if firing.run_id:
                link_to("runs", "Open", ":material/arrow_forward:", run=printable(firing.run_id))
    page_buttons()
    if selected_run_id:
        header = accept_run(home, schedule.name, selected_run_id)
        toast(f"Accepted run {header.short_id} as the baseline of {schedule.name}.")
        st.rerun()


def _badge(firing: Firing) -> str:
    return f":{_VERDICT_COLORS.get(firing.verdict, 'gray')}-badge[{plain(firing.verdict)}]"


def _tell_prefect(change: Callable[[], None], done: str) -> None:
    with st.spinner(_WAITING, show_time=True):
        change()
    toast(done)
    go_to("schedules")


def _new(home: Home) -> None:
    link_to("schedules", "All schedules", ":material/arrow_back:")
    st.title("New schedule")
    what, when = st.columns(2, gap="medium", border=True)
    with what:
        name = st.text_input("Schedule name", placeholder="nightly").strip()
        suite = choose_suite("schedule", st.query_params.get("suite"))
        models = choose_models("schedule")
    with when:
        usual = _TIMES[st.selectbox("When", list(_TIMES))]
        cron = usual or st.text_input("Cron expression", placeholder="minute hour day month weekday")
        zone = st.selectbox("Time zone", _zones(), None, placeholder="This machine's")
        notify = st.text_input(
            "Webhook to alert",
            type="password",
            autocomplete="off",
            placeholder="Optional",
            help="It is told when a run is worse, misses a gate or cannot finish. It is not shown again.",
        )
    options = choose_options("schedule", suite=suite)
    if st.button("Add schedule", type="primary", icon=":material/add:", disabled=suite is None) and options:
        checking = checked_schedule(
            home, name, suite or "", models, options, cron=cron, timezone=zone, notify=notify.strip() or None
        )
        with st.spinner("Checking the models, and downloading any that are missing…", show_time=True):
            schedule = asyncio.run(checking)
        added = f"Added {name}. Its first run is at {local_time(schedule.next_run)}."
        _tell_prefect(partial(schedules.add_schedule, home, schedule), added)


@st.cache_data(show_spinner=False)
def _zones() -> list[str]:
    return sorted(available_timezones())
