"""Confirmation requests, reuse under a gate, and what a run says about its suite."""

import json
from collections import Counter

from tests.fakes.openai import Reply, echo
from tests.runs_factory import save_run
from tests.support import asked, case, cases, counts, mark_hosted, prompt, results

BROKEN = ("c0", "c1", "c2", "c3")
GATED_RUN = ("run", "s", "-m", "fake:model", "--baseline", "latest")


def add_passing_baseline(runner):
    runner.add_suite(cases(20))
    save_run(runner.home, {"fake:model": "p" * 20})


def test_confirmed_broken_cases_miss_the_gate_outside_the_pass_rate(runner, server):
    add_passing_baseline(runner)
    server.reply = lambda body: Reply("wrong" if echo(body) in BROKEN else echo(body), cost=0.5)

    done = runner(*GATED_RUN, status=1)

    assert "Gate missed" in done.stdout and "4 cases broken (c0, c1, c2, c3)" in done.stdout
    assert Counter(asked(server)) == {f"c{index}": 3 if index < 4 else 1 for index in range(20)}
    run = runner.json("runs", "show", "latest")
    assert (counts(run), run["modelRuns"][0]["aggregate"]["totalCost"]) == ((16, 4, 0, 0), 14)
    exported = runner("runs", "export", "latest").stdout
    assert len(exported.splitlines()) == 21 and exported.count('""outcome"":""failed""') == 8


def test_broken_case_that_passes_a_confirmation_does_not_count(runner, server):
    add_passing_baseline(runner)
    server.reply = lambda body: "wrong" if echo(body) in BROKEN and asked(server).count(echo(body)) < 3 else echo(body)

    assert "4 broken cases passed when asked again" in runner(*GATED_RUN).stdout
    assert counts(runner.json("runs", "show", "latest")) == (16, 4, 0, 0)
    assert "4 broken cases passed when asked again" in runner("rescore", "latest", "--baseline", "previous").stdout


def test_no_confirmation_is_requested_within_the_limits(runner, server):
    add_passing_baseline(runner)
    server.reply = lambda body: "wrong" if echo(body) in BROKEN else echo(body)

    runner(*GATED_RUN, "--max-drop", 0.2, "--max-broken", 4)

    assert len(server.requests) == 20


def test_errored_confirmations_are_resumed_and_graded_by_a_local_judge(runner, server):
    judged = [
        case(f"c{index}", evaluations=[{"type": "llm_rubric", "llmRubric": {"rubric": "OK"}}]) for index in range(2)
    ]
    runner.add_suite(judged)
    save_run(runner.home, {"fake:model": "pp"}, cases=judged)
    is_down = True

    def reply(body):
        if body["model"] == "judge":
            return json.dumps({"reason": "Checked.", "pass": not is_down, "score": int(not is_down)})
        return Reply(status=400) if is_down and asked(server).count(echo(body)) > 1 else "output"

    server.reply = reply
    assert "4 confirmation requests" in runner.json(*GATED_RUN, "--judge", "fake:judge", status=3)["error"]

    is_down = False
    [model_run] = runner.json("resume", "latest")["modelRuns"]
    assert [each["result"]["passed"] for each in model_run["caseRuns"]] == [False] * 2
    assert [each["result"]["passed"] for each in model_run["confirmations"]] == [True] * 4


def test_gated_cases_are_not_reused_from_a_model_without_a_digest(runner, server):
    mark_hosted(runner)
    runner.add_suite([case("vital", required=True), case("other")])
    runner("run", "s", "-m", "fake:model")
    server.reply = "wrong"

    run = runner.json("run", "s", "-m", "fake:model", "--reuse", status=1)
    assert {name: result.get("reused") for name, result in results(run).items()} == {"vital": None, "other": True}

    assert counts(runner.json("run", "s", "-m", "fake:model", "--reuse", "--min-pass-rate", 0.5, status=1))[0] == 0


def test_misconfigured_evaluations_are_announced_and_counted_apart(runner, server):
    checks = {"regex": {"type": "regex", "expected": "("}, "typo": {"type": "exact_mtach", "expected": "typo"}}
    runner.add_suite([*(case(name, evaluations=[check]) for name, check in checks.items()), case("miss", "x")])

    done = runner("run", "s", "-m", "fake:model")

    before_results = done.stderr.partition("✗")[0]
    assert "Invalid regex pattern" in before_results and "exact_mtach" in before_results
    assert "Misconfigured" in done.stdout
    aggregate = runner.json("runs", "show", "latest")["modelRuns"][0]["aggregate"]
    assert (aggregate["failed"], aggregate["misconfigured"]) == (3, 2)


def test_baseline_limits_without_a_baseline_are_refused(cli):
    cli.add_suite(cases(1))
    cli.add_provider("fake", "http://127.0.0.1:9")

    assert "Add --baseline" in cli("run", "s", "-m", "fake:model", "--max-broken", 0, status=2).stderr


def test_run_whose_file_would_pass_the_limit_is_refused_before_any_request(runner, server):
    runner.add_suite(cases(20_000))
    runner.write("prompts/long.json", prompt("long", "x" * 100_000))

    assert "2,000 MB" in runner("run", "s", "-m", "fake:model", "--prompt", "long@1", status=2).stderr
    assert not server.requests
