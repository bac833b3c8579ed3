import pytest

from tests.runs_factory import Reply, Tried, make_run, save_run
from tests.support import case


def test_json_gives_the_verdict_with_its_interval_and_cases(cli):
    save_run(cli.home, {"x:old": "f" * 80 + "p" * 1920})
    save_run(cli.home, {"y:new": "p" * 80 + "f" * 120 + "p" * 1800})
    (pair,) = cli.json("compare", "previous", "latest")["pairs"]
    assert (pair["verdict"], pair["difference"]) == ("worse", -0.02)
    assert pair["interval"] == pytest.approx([-0.034, -0.006], abs=0.0003)
    assert pair["fixed"] == [f"c{index}" for index in range(80)]
    assert pair["broken"] == [f"c{index}" for index in range(80, 200)]
    assert (pair["before"]["passRate"], pair["after"]["passRate"]) == (0.96, 0.94)


def test_two_prompt_versions_of_one_run_show_the_diff_and_both_answers(cli):
    answers = {Tried("x:a", 1): ["p", Reply("f", "old slip")], Tried("x:a", 3): [Reply("f", "[red]new\x1b[2J"), "p"]}
    run = save_run(cli.home, answers)
    shown = cli("compare", f"{run[:8]}:P@1", f"{run}:P@3").stdout
    for part in (
        "P@1 → P@3",
        "-Rule 1.\n+Rule 3.",
        "old slip",
        "[red]new\\x1b[2J",
        "Undecided",
        "1 fixed and 1 broken",
    ):
        assert part in shown


def test_a_side_may_be_a_model_of_a_run_file_with_colons_in_both(cli):
    (cli.cwd / "at 10:30.json").write_bytes(make_run({"x:gem:1b": "f" * 8, "x:gem:4b": "p" * 8}).as_bytes())
    assert cli.json("compare", "at 10:30.json:gem:1b", "at 10:30.json:x:gem:4b")["verdict"] == "better"


def test_the_desktop_apps_runs_compare(cli):
    cli.use_desktop_home()
    pairs = cli.json("compare", "7193", "5268")["pairs"]
    assert [(pair["cases"], len(pair["leftOut"]["errored"]), pair["changes"]) for pair in pairs] == [
        (6, 0, []),
        (5, 1, []),
    ]


def test_nothing_to_pair_is_bad_input(cli):
    first = save_run(cli.home, {"x:a": "p", "x:b": "p"})
    others = save_run(cli.home, {"x:c": "p"})
    unrelated = save_run(cli.home, {"x:a": "p"}, cases=[case("other")])
    assert "RUN:MODEL" in cli("compare", first, others, status=2).stderr
    assert "1 added, 1 removed" in cli("compare", first, unrelated, "--json", status=2).stderr
