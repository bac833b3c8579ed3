import csv
import json
import os
import re

import polars as pl
import pytest

from cannonade.formats.run import Candidate
from cannonade.store import run_file
from cannonade.store.home import Home
from cannonade.store.runs import Runs
from tests.runs_factory import Reply, make_run, save_run
from tests.support import case

ODD = "[bold]\x1b[2J\x00\ud800\u2028שלום"


def test_list_is_newest_first_and_names_a_damaged_file(cli):
    ids = [save_run(cli.home, {"x:a": "ppfe"}, suite_id=suite, suite_name=f"The {suite}") for suite in "aba"]
    (cli.home / "runs" / "broken.json").write_text("{")
    assert [run["id"] for run in cli.json("runs", "list")] == ids[::-1]
    listed = cli("runs", "list", "--suite", "the A", "--limit", "1")
    assert [run[:8] in listed.stdout for run in ids] == [False, False, True]
    assert "2/3 66.7%" in listed.stdout and "1 errored" in listed.stdout
    assert "broken.json" in listed.stderr and "1 more" in listed.stderr


@pytest.mark.parametrize("number", ["1e999", "1e308", "-1", str(2**63), str(10**400)], ids=lambda each: each[:6])
def test_an_absurd_number_anywhere_in_a_run_file_spoils_no_other_run(tmp_path, number):
    good = save_run(tmp_path, {"x:a": "p"})
    verdict = Candidate(label="x:a", verdict="undecided", cases=2, low=0, high=1)
    run = make_run({"x:a": "pf"}, candidates=[verdict], run_id="ID").as_bytes(indent=True).decode()
    fields = set(re.findall(r'"(\w+)": \d', run))
    for field in fields:
        absurd = re.sub(rf'("{field}": )[\d.]+', rf"\g<1>{number}", run)
        (tmp_path / "runs" / f"{field}.json").write_text(absurd.replace('"ID"', f'"{field}"'))
    runs = Runs(Home(tmp_path))

    listed = [header.id for header in runs.all()]

    assert {*listed, *(each.path.stem for each in runs.skipped)} == {good, *fields}


def test_damaged_parquet_is_rebuilt_and_a_damaged_plan_is_named(tmp_path):
    cut, overwritten = (save_run(tmp_path, {"x:a": "pf"}) for _ in range(2))
    good, bad = (save_run(tmp_path, {"x:a": "pm"}, status="interrupted") for _ in range(2))
    os.truncate(tmp_path / f"results/{cut}.parquet", 100)
    with (tmp_path / f"results/{overwritten}.parquet").open("r+b") as file:
        file.write(b"\xff" * 1000)
    os.truncate(tmp_path / f"journals/{bad}/plan.json", 100)
    runs = Runs(Home(tmp_path))

    assert {header.id for header in runs.all()} == {cut, overwritten, good}
    assert ["plan.json is not valid JSON" in each.reason for each in runs.skipped] == [True]
    for run in (cut, overwritten):
        assert runs.results(run).rows.collect()["passed"].to_list() == [True, False]


def test_saving_clears_what_killed_processes_left_and_nothing_else(tmp_path):
    save_run(tmp_path, {"x:a": "pe"})
    save_run(tmp_path, {"x:a": "pm"}, status="interrupted")
    kept = set(tmp_path.rglob("*"))
    (tmp_path / "journals/gone").mkdir()
    for name in ("runs/.a.tmp", "results/.b.tmp", "journals/gone/1.jsonl", "locks/run-never.lock"):
        (tmp_path / name).touch()
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    (being_written := tmp_path / "runs/.c.tmp").touch()

    run = save_run(tmp_path, {"x:a": "p"})

    assert {path for path in tmp_path.rglob("*") if run not in path.name} == kept | {being_written}


@pytest.mark.parametrize("text", ["plain", ODD, '\n  "testCases": []\n      "caseRuns": []'], ids=repr)
@pytest.mark.parametrize("models", [{"x:a": "p"}, {"x:a": "pfe", "x:b": "mmm"}], ids=len)
def test_a_run_file_in_pieces_is_the_run_file(text, models):
    lookalikes = {"testCases": [], "deeper": {"caseRuns": []}, "caseRuns": []}
    cases = [case(f"c{n}", text, text, **lookalikes) for n in range(len(models["x:a"]))]
    run = make_run(models, cases=cases, suite_name=text, sampling={"extraRequestData": lookalikes})

    assert b"".join(run_file.pieces(run)) == run.as_bytes(indent=True)


def test_show_json_is_the_file_as_stored(cli):
    cli.use_desktop_home()
    for run in ("5268", save_run(cli.home, {"x:a": ["p", Reply("f", ODD)]})):
        (path,) = (cli.home / "runs").glob(f"{run}*")
        assert cli.json("runs", "show", run) == json.loads(path.read_bytes())


def test_show_case_gives_every_answer_in_full(cli):
    save_run(cli.home, {"x:a": ["p", Reply("f", "word " * 200 + ODD, "a reason")], "x:b": "pe"})
    shown = cli("runs", "show", "latest", "--case", "c1").stdout
    for part in ("word " * 200, "[bold]\\x1b[2J\\x00\\ud800", "a reason", "x:b: errored", "The server is down."):
        assert part in shown
    assert 'no case "c9"' in cli("runs", "show", "latest", "--case", "c9", status=2).stderr


def test_export_takes_the_format_from_the_option_or_the_suffix(cli):
    save_run(cli.home, {"x:a": ["p", Reply("f", "=6*7")]})
    lines = cli("runs", "export", "latest", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["output"] for line in lines] == ["c0", "=6*7"]
    cli("runs", "export", "latest", "out/r.parquet")
    assert pl.read_parquet(cli.cwd / "out/r.parquet")["passed"].to_list() == [True, False]
    cli("runs", "export", "latest", "-o", "r.CSV")
    with (cli.cwd / "r.CSV").open(encoding="utf-8-sig", newline="") as file:
        assert [row["output"] for row in csv.DictReader(file)] == ["c0", "'=6*7"]
    assert "--format" in cli("runs", "export", "latest", "-o", "r.xlsx", status=2).stderr


def test_an_interrupted_run_shows_how_to_resume_and_can_be_cancelled_once(cli):
    run = save_run(cli.home, {"x:a": "pfm"}, status="interrupted")
    shown = cli("runs", "show", run).stdout
    assert "interrupted" in shown and f"cannonade resume {run[:8]}" in shown
    cli("runs", "cancel", run)
    assert cli.read(f"runs/{run}-suite-s.json")["status"] == "cancelled"
    assert "already ended" in cli("runs", "cancel", run, status=2).stderr


def test_delete_removes_all_of_the_named_runs_or_none(cli):
    kept, *_ = (save_run(cli.home, {"x:a": "pe"}) for _ in range(3))
    cli("runs", "delete", "latest", "typo", status=2)
    cli("runs", "delete", "latest", "previous")
    left = [path.name[:36] for folder in ("runs", "results", "journals") for path in (cli.home / folder).iterdir()]
    assert left == [kept] * 3
