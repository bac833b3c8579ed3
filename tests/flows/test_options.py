"""Variants, repeats, samples, reuse, gates, pace and pick."""

import random

from cannonade.store.home import Home
from cannonade.store.runs import Runs
from tests.fakes.openai import Reply, echo
from tests.support import asked, case, cases, counts, mark_hosted, prompt, results


def test_prompt_versions_run_side_by_side_with_repeats(runner, server):
    runner.write("prompts/p.json", prompt("p", "good", "bad", name="Router"))
    runner.add_suite([case(f"c{n}", tags=["even" if n % 2 == 0 else "odd"]) for n in range(40)])
    server.reply = lambda body: echo(body) if body["messages"][0]["content"] == "good" else "no"
    options = ["--prompt", "Router@1", "--prompt", "router@2", "--repeats", 2, "--tag", "EVEN", "--sample", 12]

    run = runner.json("run", "s", "-m", "fake:model", *options)

    assert [each["label"] for each in run["modelRuns"]] == ["fake:model [Router@1]", "fake:model [Router@2]"]
    assert (counts(run, 0), counts(run, 1), len(server.requests)) == ((24, 0, 0, 0), (0, 24, 0, 0), 48)
    assert all(int(name[1:]) % 2 == 0 for name in asked(server))
    [pair] = runner.json("compare", "latest:Router@1", "latest:Router@2")["pairs"]
    assert (pair["verdict"], len(pair["broken"])) == ("worse", 12)

    rescored = runner.json("rescore", "latest")
    assert (counts(rescored, 0), counts(rescored, 1), len(server.requests)) == (counts(run, 0), counts(run, 1), 48)


def test_reuse_takes_only_identical_requests_and_never_an_error(runner, server):
    runner.add_suite([case("same"), case("slow", timeoutMs=1500), case("hotter"), case("recheck")])
    server.reply = lambda body: Reply(echo(body), cost=1, hang=echo(body) == "slow")
    runner("run", "s", "-m", "fake:model")
    runner.add_suite(
        [case("same"), case("slow"), case("hotter", runConfig={"temperature": 1}), case("recheck", "other")]
    )
    server.reply = lambda body: Reply(echo(body), cost=1)

    run = runner.json("run", "s", "-m", "fake:model", "--reuse")

    assert asked(server)[4:] == ["slow", "hotter"]
    assert [name for name, result in results(run).items() if result.get("reused")] == ["same", "recheck"]
    assert (counts(run), run["modelRuns"][0]["aggregate"]["totalCost"]) == ((3, 1, 0, 0), 2)


def test_gates_decide_the_exit_status(runner, server):
    runner.add_suite(cases(30))
    runner("run", "s", "-m", "fake:model", "--min-pass-rate", "1")
    server.reply = lambda body: "no" if int(echo(body)[1:]) < 10 else echo(body)

    done = runner(
        "run", "s", "-m", "fake:other", "--baseline", "latest", "--junit", "out/j.xml", "--markdown", "m.md", status=1
    )

    assert "worse than baseline" in done.stdout and "worse" in (runner.cwd / "m.md").read_text()
    assert (runner.cwd / "out/j.xml").read_text().count("<failure") >= 10


def test_hosted_models_run_side_by_side_and_local_ones_one_request_at_a_time(runner, server):
    runner.add_suite(cases(20))
    server.reply = lambda body: Reply(echo(body), delay=0.02)
    runner("run", "s", "-m", "fake:a", "-m", "fake:b")
    assert server.most_in_flight == 1
    assert [body["model"] for body in server.requests] == ["a"] * 20 + ["b"] * 20

    mark_hosted(runner)
    server.reply = lambda body: Reply(echo(body), delay=0.7)
    runner("run", "s", "-m", "fake:a", "-m", "fake:b", "--concurrency", 4)
    assert server.most_in_flight == 8


def passing_shares(server, count, **shares):
    draw = random.Random(1)
    right = {model: set(draw.sample(range(count), round(share * count))) for model, share in shares.items()}
    server.reply = lambda body: echo(body) if int(echo(body)[1:]) in right[body["model"]] else "no"


def test_pick_names_the_first_that_is_good_enough_with_a_tenth_of_the_requests(runner, server):
    mark_hosted(runner)
    runner.add_suite(cases(2000))
    passing_shares(server, 2000, a=0.6, b=0.8, c=0.96, d=0.98)

    run = runner.json("pick", "s", *(f"--model=fake:{name}" for name in "abcd"), "--min-pass-rate", 0.9)

    assert (run["picked"], run["status"]) == ("fake:c", "completed")
    assert [each["verdict"] for each in run["candidates"]] == ["not good enough"] * 2 + ["good enough"]
    assert 0.9 <= run["candidates"][2]["low"] <= 0.96 <= run["candidates"][2]["high"]
    assert len(server.requests) < 800 and "d" not in {body["model"] for body in server.requests}


def test_pick_waits_at_an_errored_case_and_exits_1_when_none_is_good_enough(runner, server):
    runner.add_suite(cases(300))
    server.reply = lambda body: Reply(status=400) if len(server.requests) == 2 else "no"
    arguments = ["s", "-m", "fake:a", "--min-pass-rate", 0.5]

    run = runner.json("pick", *arguments, status=3)
    assert [(each["verdict"], each["cases"]) for each in run["candidates"]] == [("undecided", 1)]

    run = runner.json("resume", "latest", status=1)
    assert run["picked"] is None and len(server.requests) < 30


def test_a_pick_is_complete_once_no_gap_can_change_it(runner, server):
    mark_hosted(runner)
    runner.add_suite(cases(200))
    arguments = ["s", "-m", "fake:a", "-m", "fake:b", "--min-pass-rate", 0.5, "--repeats", 2, "--concurrency", 4]
    server.reply = lambda body: Reply(status=400)
    assert runner.json("pick", *arguments, status=3)["picked"] is None

    server.reply = echo
    run = runner.json("resume", "latest")

    assert (run["picked"], counts(run, 1)) == ("fake:a", (0, 0, 0, 0)) and not list(runner.home.glob("journals/*"))


def test_pick_rejects_a_candidate_that_fails_a_required_case(runner, server):
    runner.add_suite([*cases(200), case("vital", required=True)])
    server.reply = lambda body: "no" if (body["model"], echo(body)) == ("a", "vital") else echo(body)

    run = runner.json("pick", "s", "-m", "fake:a", "-m", "fake:b", "--min-pass-rate", 0.5)

    assert [each["verdict"] for each in run["candidates"]] == ["not good enough", "good enough"]
    assert results(run, 1)["vital"]["passed"] and len(server.requests) < 40


def test_variant_that_skips_a_case_records_the_cases_own_system_prompt(runner, server):
    runner.write("prompts/a.json", prompt("a", "Text A"))
    runner.write("prompts/b.json", prompt("b", "Text B"))
    own = {"type": "chat", "messages": [{"role": "system", "content": "Own"}, {"role": "user", "content": "plain"}]}
    runner.add_suite([case("linked", promptRef={"promptId": "b"}), case("plain", input=own)])
    server.reply = lambda body: body["messages"][0]["content"]

    runner("run", "s", "-m", "fake:model", "--prompt", "a@1", "--prompt", "b@1")

    rows = Runs(Home(runner.home)).results_for("latest").rows.collect()
    assert rows["system_prompt"].to_list() == rows["output"].to_list() == ["Text A", "Text A", "Text B", "Own"]
    assert rows["request_key"].n_unique() == 4
