"""A home written by commit 4d8d2eb, in format version 1, keeps working. Never regenerate its files."""

import shutil

import polars as pl
import pytest

from cannonade.planning.schedules import plan_request
from cannonade.store.home import Home
from cannonade.store.runs import Runs
from cannonade.store.schedules import find_schedule
from tests.fakes.openai import FakeOpenAI, Reply, echo
from tests.support import DATA, asked, counts

STORED_HOME = DATA / "home-v1"
INTERRUPTED, CAPPED, VARIANTS, LAST_SCHEDULED = "08098f99", "556d73e1", "36b4a6a6", "40e47181"


@pytest.fixture
def home(cli):
    shutil.copytree(STORED_HOME, cli.home)
    return Home(cli.home)


@pytest.fixture
def server(runner, home):
    with FakeOpenAI(lambda body: Reply(echo(body), cost=0.01)) as fake:
        settings = runner.read("settings.json")
        settings["configuredProviders"][0]["url"] = fake.url
        runner.write("settings.json", settings)
        yield fake


def test_runs_are_listed_and_keep_every_stored_value(cli, home):
    statuses = {run["id"][:8]: run["status"] for run in cli.json("runs", "list")}
    assert (len(statuses), statuses[INTERRUPTED], statuses[CAPPED]) == (6, "interrupted", "failed")

    for path in STORED_HOME.glob("results/*.parquet"):
        stored, rows = pl.read_parquet(path), Runs(home).results(path.stem).rows.collect()
        assert rows.select(stored.columns).cast(stored.schema, strict=False).equals(stored)
    assert cli.json("runs", "show", VARIANTS) == cli.read(next(home.runs.glob(f"{VARIANTS}*")))


def test_interrupted_and_capped_runs_resume_without_asking_twice(runner, server):
    assert counts(runner.json("resume", INTERRUPTED)) == (6, 0, 0, 0)
    assert asked(server) == ["c3", "c4", "c5"]

    assert counts(runner.json("resume", CAPPED, "--max-cost", 1)) == (6, 0, 0, 0)
    assert len(server.requests) == 6


def test_stored_outputs_are_rescored(runner, server):
    assert counts(runner.json("rescore", VARIANTS), 1) == (10, 2, 0, 0)
    assert not server.requests


def test_schedule_keeps_its_history_and_starts_from_its_last_complete_run(cli, home):
    [listed] = cli.json("schedules", "list")
    assert (listed["options"]["min_pass_rate"], listed["lastRun"]["verdict"]) == (0.5, "undecided")
    assert plan_request(home, find_schedule(home, "nightly").request).options.baseline.startswith(LAST_SCHEDULED)
