"""--max-cost, through the command line."""

import signal

import pytest

from tests.fakes.openai import FakeOpenAI, Reply, echo
from tests.runs_factory import Reply as Stored
from tests.runs_factory import save_run
from tests.support import case, cases, counts, mark_hosted, wait_for


@pytest.fixture
def gateway(runner):
    """The provider `gate`, whose model `m` is listed at $0.001 an output token."""
    listing = {"data": [{"id": "m", "pricing": {"prompt": "0", "completion": "0.001"}}]}
    with FakeOpenAI(routes={"GET /v1/models": listing, "GET /v1/key": {"data": {}}}) as fake:
        runner.env["OPENROUTER_API_KEY"] = "test-key"
        runner.add_provider("gate", f"{fake.url}/v1", "openrouter")
        yield fake


def get_total_cost(run):
    return sum(each["aggregate"].get("totalCost", 0) for each in run["modelRuns"])


def test_max_cost_is_kept_with_the_judge_and_leaves_the_run_resumable(runner, server):
    mark_hosted(runner)
    rubric = [{"type": "llm_rubric", "llmRubric": {"rubric": "Is fine"}}]
    runner.add_suite([case(f"c{n}", evaluations=rubric) for n in range(40)])
    verdict = '{"reason": "ok", "pass": true, "score": 1}'
    server.reply = lambda body: Reply(verdict if body["model"] == "judge" else "answer", cost=0.125, delay=0.01)

    run = runner.json("run", "s", "-m", "fake:model", "--judge", "fake:judge", "--max-cost", 3, status=3)
    assert len(server.requests) == 24 and "--max-cost" in run["error"] and counts(run)[2] == 0

    assert "--max-cost USD" in runner("resume", "latest", status=3).stdout
    assert len(server.requests) == 24
    run = runner.json("resume", "latest", "--max-cost", 20)
    aggregate = run["modelRuns"][0]["aggregate"]
    assert (len(server.requests), counts(run)) == (80, (40, 0, 0, 0))
    assert (aggregate["totalCost"], aggregate["totalJudgeCost"]) == (5, 5)


def test_a_resume_knows_what_a_request_costs(runner, server):
    save_run(runner.home, {"fake:model": [Stored("p", metrics={"cost": 1}), "m"]}, status="interrupted")

    assert "--max-cost" in runner.json("resume", "latest", "--max-cost", 1.5, status=3)["error"]
    assert not server.requests


def test_max_cost_stops_at_the_first_reply_that_has_no_cost(runner, server):
    mark_hosted(runner)
    runner.add_suite(cases(50))

    run = runner.json("run", "s", "-m", "fake:model", "--max-cost", 3, status=3)

    assert len(server.requests) == 1 and "reported no cost" in run["error"]


def test_cap_holds_when_later_cases_cost_fifty_times_more(runner, server):
    mark_hosted(runner)
    runner.add_suite(cases(400))
    server.reply = lambda body: Reply(echo(body), cost=0.001 if int(echo(body)[1:]) < 200 else 0.05, delay=0.02)

    run = runner.json("run", "s", "-m", "fake:model", "--max-cost", 1, status=3)

    assert get_total_cost(run) == pytest.approx(1) and server.most_in_flight == 8


def test_overshoot_is_reported_even_if_every_case_was_graded(runner, server):
    runner.add_suite(cases(2))
    server.reply = lambda body: Reply(echo(body), cost=0.01 if echo(body) == "c0" else 5)

    run = runner.json("run", "s", "-m", "fake:model", "--max-cost", 1, status=3)

    assert counts(run) == (2, 0, 0, 0) and "exceeded by $4.01" in run["error"]
    assert "error" not in runner.json("resume", "latest", "--max-cost", 6) and len(server.requests) == 2


def test_listed_price_and_token_limit_reserve_the_worst_case(runner, gateway):
    runner.add_suite(cases(400), defaultRunConfig={"maxTokens": 50})
    gateway.reply = lambda body: Reply(echo(body), cost=0.0001 if int(echo(body)[1:]) < 60 else 0.05, delay=0.1)

    run = runner.json("run", "s", "-m", "gate:m", "--max-cost", 1, "--concurrency", 64, status=3)

    assert get_total_cost(run) == pytest.approx(0.956) and 8 < gateway.most_in_flight <= 20


def test_resume_remembers_that_bills_exceeded_the_listed_price(runner, gateway):
    runner.add_suite(cases(40), defaultRunConfig={"maxTokens": 10})
    usage = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.3}}
    gateway.reply = lambda body: Reply(echo(body), usage=usage, delay=0.05)

    runner("run", "s", "-m", "gate:m", "--max-cost", 1, status=3)
    run = runner.json("resume", "latest", status=3)

    assert len(gateway.requests) == 3 and get_total_cost(run) == pytest.approx(0.9)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_requests_count_against_the_cap_on_resume(runner, gateway, signal_number):
    runner.add_suite(cases(40), defaultRunConfig={"maxTokens": 100})
    gateway.reply = lambda body: Reply(echo(body), cost=0.1, hang=echo(body) != "c0")
    process = runner.start("run", "s", "-m", "gate:m", "--max-cost", 1, "--concurrency", 4)
    wait_for(lambda: len(gateway.requests) == 5)
    process.send_signal(signal_number)
    process.communicate()
    gateway.reply = lambda body: Reply(echo(body), cost=0.1)

    run = runner.json("resume", "latest", status=3)

    assert len(gateway.requests) == 10 and "count as $0.40" in run["error"]


def test_capped_run_and_rescore_finish_the_grades_that_they_start(runner, server):
    mark_hosted(runner)
    checks = [{"type": "g_eval", "gEval": {"criteria": ["OK"]}}, {"type": "llm_rubric", "llmRubric": {"rubric": "OK"}}]
    runner.add_suite([case(f"c{index}", evaluations=checks) for index in range(100)])
    verdict = Reply('{"steps": ["Read"], "reason": "ok", "pass": true, "score": 1}', cost=0.05, delay=0.01)
    server.reply = lambda body: verdict if body["model"] == "judge" else Reply("output", cost=0.01)
    models = ("-m", "fake:a", "-m", "fake:b", "--judge", "fake:judge")

    # $0.05 for G-Eval's steps, then $0.11 an output.
    run = runner.json("run", "s", *models, "--max-cost", 2.25, "--concurrency", 64, status=3)
    assert [counts(run, index) for index in range(2)] == [(10, 0, 0, 90)] * 2

    run = runner.json("rescore", "latest", "--max-cost", 1.05, status=3)
    assert counts(run, 0)[0] + counts(run, 1)[0] == 10


def test_timeout_on_the_first_request_does_not_stop_a_capped_run(runner, server):
    runner.add_suite([case("slow", timeoutMs=300), *cases(5)])
    server.reply = lambda body: Reply(echo(body), cost=0.01, hang=echo(body) == "slow")

    assert counts(runner.json("run", "s", "-m", "fake:model", "--max-cost", 1)) == (5, 1, 0, 0)


@pytest.mark.parametrize("is_hosted", [True, False])
def test_models_advance_through_the_same_cases_under_a_cap(runner, server, is_hosted):
    if is_hosted:
        mark_hosted(runner)
    runner.add_suite(cases(40))
    costs, delays = {"a": 0.01, "b": 0.02, "c": 0.06}, {"a": 0.05, "b": 0, "c": 0.01}
    server.reply = lambda body: Reply(echo(body), cost=costs[body["model"]], delay=delays[body["model"]])

    run = runner.json("run", "s", *(f"--model=fake:{name}" for name in costs), "--max-cost", 1, status=3)

    assert [counts(run, index) for index in range(3)] == [(11, 0, 0, 29)] * 3
    assert is_hosted or server.most_in_flight == 1
    run = runner.json("resume", "latest", "--max-cost", 4)
    assert get_total_cost(run) == pytest.approx(3.6) and len(server.requests) == 120


def test_failed_model_does_not_block_the_others_under_a_cap(runner, server):
    runner.add_suite(cases(6))
    server.reply = lambda body: Reply(status=401) if body["model"] == "a" else Reply(echo(body), cost=0.01)

    run = runner.json("run", "s", "-m", "fake:a", "-m", "fake:b", "--max-cost", 1, status=3)

    assert (counts(run, 0), counts(run, 1)) == ((0, 0, 6, 0), (6, 0, 0, 0))


def test_billed_aborted_generations_count_against_the_cap(runner, server):
    runner.add_suite(cases(20))
    server.reply = Reply("partial", finish_reason="abort", cost=0.125)

    run = runner.json("run", "s", "-m", "fake:model", "--max-cost", 1, status=3)

    assert (len(server.requests), get_total_cost(run)) == (8, 1)
