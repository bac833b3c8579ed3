"""The dashboard in Chromium, on 1,000 runs holding a million results and a suite of 10,000 cases.

    python -m benchmarks.dashboard [--home FOLDER]

The home takes about 1 GB; with --home it is kept for the next time. Each time runs from the action until the browser
shows its result and the page has stopped running. Exits with 1 when a median or the memory misses its target.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import psutil
from playwright.sync_api import Locator

from cannonade.formats.base import timestamp
from cannonade.formats.table import Results
from cannonade.store import files, parquet
from cannonade.store.home import Home
from cannonade.store.rows import results_of
from tests.dashboard.browser import Tab, chromium, serving
from tests.runs_factory import Reply, Tried, make_run, prompt
from tests.support import Cli, case

RUNS, CASES, MODELS = 1_000, 500, ("ollama:small", "openrouter:vendor/large")
EDITED_CASES = 10_000
ROUNDS = 5
TARGETS = {"page": 1.5, "click": 0.5}
MOST_BYTES = 1e9


def fill(cli: Cli) -> None:
    """All runs are of one suite, which is the hardest case for Trends. They are copies of ten, two of each prompt."""
    home, chance = Home(cli.home), random.Random(0)
    words = "the order arrived late and the box was open so I would like a refund or a new one".split()  # noqa: SIM905

    def sentence() -> str:
        return " ".join(chance.choices(words, k=30))

    def cases(count: int) -> list[dict]:
        return [case(f"case-{index:05}", "yes", sentence(), tags=[f"tag {index % 8}"]) for index in range(count)]

    def replies() -> list[Reply]:
        return [Reply(chance.choice("pppf"), sentence(), metrics={"cost": 0.0001}) for _ in range(CASES)]

    asked, start = cases(CASES), datetime.now(UTC) - timedelta(hours=RUNS)
    originals = [
        make_run({Tried(model, index // 2 + 1): replies() for model in MODELS}, cases=asked) for index in range(10)
    ]
    tables = [results_of(run) for run in originals]
    for index in range(RUNS):
        original = index * 5 // RUNS * 2 + index % 2
        own = {"id": f"{index:08}-run", "created_at": timestamp(start + timedelta(hours=index))}
        path = home.runs / f"{own['id']}.json"
        files.write_atomically(path, originals[original].model_copy(update=own).as_bytes())
        rows = tables[original].rows.with_columns(run_id=pl.lit(own["id"]), created_at=pl.lit(own["created_at"]))
        results = Results(tables[original].header.model_copy(update=own), rows)
        parquet.write(home.results / f"{own['id']}.parquet", results, parquet.source_mark(path))
    versions = [{"version": number, "content": prompt(number).content} for number in range(1, 6)]
    cli.write("prompts/p.json", {"id": prompt(1).id, "name": "P", "createdAt": timestamp(), "versions": versions})
    cli.add_suite(cases(EDITED_CASES), "large")


class Stopwatch:
    def __init__(self, tab: Tab, server: psutil.Process) -> None:
        self.tab, self.server = tab, server
        self.times: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)

    def time(self, kind: str, name: str, target: Locator, shown: str, act: Callable[[], object] | None = None) -> None:
        """Clicks `target`, unless there is another `act`. `shown` is a script that is true once the result is there."""
        target.hover()
        time.sleep(0.3)
        started, used = time.perf_counter(), sum(self.server.cpu_times()[:2])
        if act:
            act()
        else:
            self.tab.page.mouse.down()
            self.tab.page.mouse.up()
        idle = "document.querySelector('[data-test-script-state=notRunning]')"
        self.tab.page.wait_for_function(f"() => ({shown}) && {idle}", polling=10)
        self.times[kind, name].append((time.perf_counter() - started, sum(self.server.cpu_times()[:2]) - used))
        self.tab.settled()


def has(selector: str, text: str = "", count: int = 1) -> str:
    return (
        f"[...document.querySelectorAll({selector!r})].filter(e => e.textContent.includes({text!r})).length >= {count}"
    )


def tour(watch: Stopwatch, number: int) -> None:
    page = watch.tab.page

    def visit(title: str, shown: str) -> None:
        watch.time("page", title, page.get_by_test_id("stSidebarNavLink").filter(has_text=title).last, shown)

    def button(name: str) -> Locator:
        return page.get_by_role("button", name=name).first

    visit("New run", has("button", "Start run"))
    visit("Runs", has("tr", "00000999"))
    watch.time("click", "Runs: next page", button("Next page"), has("tr", "00000984"))
    watch.time("page", "A run", page.locator("tr[data-query]").nth(number), has(".cn-check"))
    watch.time("click", "A run: a case", page.locator(".cn-grid tbody tr").nth(14), has("h3", "case-00014"))
    failures = page.get_by_test_id("stButtonGroup").get_by_text("Failures")
    watch.time("click", "A run: failures", failures, f"!({has('p', f'{CASES} cases')})")
    watch.time("click", "A run: charts", page.get_by_role("tab", name="Charts"), has(".role-mark path", "", 20))
    visit("Compare", has(".cn-moved", "", 2))
    first = page.locator(".cn-moved b").first.inner_text()
    watch.time("click", "Compare: more cases", button("Next page"), f"!({has('.cn-moved b', first)})")
    visit("Trends", f"{has('.mark-symbol path', '', 2 * RUNS)} && {has('th', 'Flips')}")
    watch.time("click", "Trends: another measure", page.get_by_text("Answer, ms"), has(".marks text", "400"))
    for title in ("Playground", "Models", "Schedules", "Settings", "Prompts"):
        visit(title, has("h1", title))
    results = page.get_by_role("tab", name="Results")
    watch.time("page", "Prompts: results", results, has("[data-testid=stDataFrame], .role-mark path"))
    page.get_by_role("tab", name="Edit").click()
    visit("Suites", has("button", "Open"))
    watch.time("page", "Editor", page.locator(".st-key-open_large button"), has("button", "Save case"))
    name, wanted = page.get_by_label("Case name"), f"case-{number + 1:05}"
    watch.time("click", "Editor: a case", button(wanted), f"document.querySelector('input[value={wanted}]')")
    edited = f"{wanted} {time.time_ns()}"
    name.fill(edited)
    watch.time("click", "Editor: an edit", name, has("button", "Discard edits"), lambda: name.press("Enter"))
    watch.time("click", "Editor: save", button("Save case"), has("button", edited))
    name.fill(wanted)
    name.press("Enter")
    button("Save case").click()
    page.get_by_role("button", name=edited).wait_for(state="detached")


def measure(home: Path) -> bool:
    cli = Cli(home, home.parent)
    if not (home / "suites/large.json").exists():
        fill(cli)
    with chromium() as browser, serving(cli) as address:
        server = next(each for each in psutil.Process().children() if "dashboard" in each.cmdline())
        started = time.perf_counter()
        tab = Tab(browser, address)  # Signs in, which waits for the server to start.
        tab.visit().locator("tr[data-query]").first.wait_for()
        print(f"From the address being printed to the first page: {time.perf_counter() - started:.2f} s")
        watch = Stopwatch(tab, server)
        for number in range(ROUNDS):
            tour(watch, number)
        peak = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    met = peak < MOST_BYTES
    print(f"{'Seconds':28} {'first':>6} {'median':>7} {'target':>7} {'server CPU':>11}")
    for (kind, name), times in watch.times.items():
        wall, used = map(statistics.median, zip(*times, strict=True))
        met &= wall <= TARGETS[kind]
        missed = "  missed" * (wall > TARGETS[kind])
        print(f"{name:28} {times[0][0]:6.2f} {wall:7.2f} {TARGETS[kind]:7.1f} {used:11.2f}{missed}")
    print(f"Peak memory of the server: {peak / 1e6:,.0f} MB. Load average: {os.getloadavg()[0]:.1f}")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--home", type=Path)
    kept = parser.parse_args().home
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure((kept or Path(scratch, "home")).absolute()) else 1)
