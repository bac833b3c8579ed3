"""`cannonade run`, from the suite file to the record."""

import json
import socket

import polars as pl
import pytest

from tests.fakes.openai import FakeOpenAI, Reply, echo, in_turn
from tests.support import SMOL, asked, case, cases, counts, flow_runs, prompt, results, suite, wait_for


def test_the_bundled_suite_runs_on_a_real_model(runner):
    done = runner("run", "default-tests", "-m", SMOL)
    run = runner.json("runs", "show", "latest")

    passed, failed, errored, missing = counts(run)
    assert passed >= 3 and failed >= 3 and (errored, missing) == (0, 0)
    assert run["modelRuns"][0]["aggregate"]["avgTokensPerSecond"] > 0
    assert run["modelRuns"][0]["loadMs"] > 0 and len(run["modelRuns"][0]["digest"]) == 40
    assert all(each["name"] in done.stderr for each in run["testCases"])
    assert "Expected" in done.stdout and "Tokens/s" in done.stdout


def test_requests_follow_the_suite(runner, server):
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "user", "content": "c"}]
    ignored = [{"role": "user", "content": "ignored"}]
    runner.write("prompts/p.json", prompt("p", "first", "second"))
    runner.add_suite(
        [
            case("chat", input={"type": "chat", "messages": turns, "prompt": "ignored"}),
            case("plain", input={"type": "code", "prompt": "plain", "messages": ignored}),
            case("empty", input={"type": "chat", "messages": [], "prompt": "empty"}),
            case("own", runConfig={"temperature": 0, "extraRequestData": {"b": 2, "model": "dearer"}}),
            case("latest", promptRef={"promptId": "p", "version": "latest"}),
            case("pinned", input={"type": "completion", "prompt": "pinned"}, promptRef={"promptId": "p", "version": 1}),
        ],
        defaultRunConfig={"temperature": 0.5, "maxTokens": 9, "extraRequestData": {"a": 1}},
    )

    run = runner.json("run", "s", "-m", "fake:model")

    chat, plain, empty, own, latest, pinned = server.requests
    assert chat["messages"] == turns
    assert (chat["temperature"], chat["max_tokens"], chat["a"]) == (0.5, 9, 1) and "top_p" not in chat
    assert [plain["messages"], empty["messages"]] == [
        [{"role": "user", "content": each}] for each in ("plain", "empty")
    ]
    assert (own["temperature"], own["max_tokens"], own["b"], own["model"]) == (0, 9, 2, "model") and "a" not in own
    assert latest["messages"][0] == {"role": "system", "content": "second"}
    assert [message["content"] for message in pinned["messages"]] == ["first", "pinned"]
    assert [each.get("promptVersion") for each in run["modelRuns"][0]["caseRuns"]] == [None] * 4 + [2, 1]
    assert run["testCases"][4]["input"]["messages"] == latest["messages"]
    assert any("extraRequestData.model" in note for note in run["notes"])


def test_failed_is_not_errored(runner, server):
    half = [{"type": "contains", "expected": "half"}, {"type": "regex", "expected": "^x"}]
    negated = [{"type": "contains", "expected": "bad", "negate": True}]
    runner.add_suite(
        [
            case("half-all", evaluations=half),
            case("half-any", evaluations=half, passingLogic="any"),
            case("unchecked", evaluations=[]),
            case("misconfigured", evaluations=[{"type": "exact_mtach"}]),
            case("slow", timeoutMs=1500),
            case("thinks", evaluations=negated),
            case("broken", evaluations=negated),
            case("cut", evaluations=negated),
            case("after", timeoutMs=10**400, runConfig={"seed": 10**30}),
        ]
    )
    scripted = {
        "slow": Reply("so far", hang=True),
        "thinks": Reply(reasoning="hmm", finish_reason="length"),
        "broken": Reply(wire="llamacpp-error-overlong.400.json"),
        "cut": Reply("fine", cut=True),
    }
    server.reply = lambda body: scripted.get(echo(body), echo(body))

    run = runner.json("run", "s", "-m", "fake:model", "--min-pass-rate", "0", status=3)

    found = results(run)
    assert counts(run) == (2, 5, 2, 0) and run["status"] == "failed"
    assert [(found[each]["passed"], found[each]["metrics"]["score"]) for each in ("half-all", "half-any")] == [
        (False, 0.5),
        (True, 0.5),
    ]
    assert found["unchecked"]["error"] == "No evaluation methods configured"
    assert "exact_mtach" in found["misconfigured"]["evalResults"][0]["error"]
    assert (found["slow"]["error"], found["slow"]["output"]) == ("Timed out after 1500ms", "so far")
    assert "limit reached before an answer" in found["thinks"]["error"] and found["thinks"]["reasoning"] == "hmm"
    assert [name for name, result in found.items() if result["errored"]] == ["broken", "cut"]

    server.reply, before = echo, len(server.requests)
    resumed = runner.json("resume", "latest")
    assert asked(server)[before:] == ["broken", "cut"]
    assert (resumed["id"], counts(resumed), resumed["status"]) == (run["id"], (4, 5, 0, 0), "completed")


def test_the_record_is_a_desktop_run_file_and_parquet(runner, server):
    runner.add_suite([case("right"), case("wrong", "other")], name="Café & Bar: orders, refunds and more")
    server.reply = lambda body: Reply(echo(body), cost=0.25)

    run = runner.json("run", "s", "-m", "fake:a", "-m", "fake:b")

    assert runner.read(f"runs/{run['id']}-cafe-and-bar-orders-refun.json") == run
    assert run["config"]["models"] == [{"source": "installed", "modelKey": name} for name in "ab"]
    aggregate = run["modelRuns"][1]["aggregate"]
    assert (aggregate["total"], aggregate["avgScore"], aggregate["totalCost"]) == (2, 0.5, 0.5)
    table = pl.read_parquet(runner.home / "results" / f"{run['id']}.parquet")
    assert table.select("model", "case_id", "passed").rows() == [
        (f"fake:{model}", name, name == "right") for model in "ab" for name in ("right", "wrong")
    ]
    assert not list((runner.home / "journals").iterdir())
    assert runner.json("resume", run["id"][:6]) == run and len(server.requests) == 4


def test_prefect_shows_the_run_and_none_of_its_text(runner, server, prefect):
    runner.add_suite([case("one", "SECRET-EXPECTED", "SECRET-PROMPT")])
    server.reply = lambda body: "SECRET-ANSWER" if body["model"] == "a" else Reply("SECRET-PROMPT", status=401)

    run = runner.json("run", "s", "-m", "fake:a", "-m", "fake:b", status=3)

    parent, *children = flow_runs(prefect, run["id"])
    assert (parent["name"], parent["state_type"]) == (f"Suite s · {run['id'][:8]}", "FAILED")
    assert run["flowRunUrl"].endswith(parent["id"])
    assert [(each["name"], each["state_type"]) for each in children] == [("fake:a", "COMPLETED"), ("fake:b", "FAILED")]

    def finished_tasks():
        tasks = prefect.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [children[0]["id"]]}}}).json()
        return [each["name"] for each in tasks if each["state_type"] == "COMPLETED"]

    wait_for(lambda: len(finished_tasks()) == 5)
    assert set(finished_tasks()) == {
        f"{name} fake:a" for name in ("download-model", "unload-others", "generate", "evaluate", "cleanup")
    }
    ids = {"any_": [each["id"] for each in (parent, *children)]}
    artifacts = prefect.post("/artifacts/filter", json={"flow_runs": {"id": ids}}).json()
    assert sorted(each["type"] for each in artifacts) == ["markdown", "progress"]
    logs = prefect.post("/logs/filter", json={"logs": {"flow_run_id": ids}}).json()
    assert any(each["message"] == "0 passed, 1 failed, 0 errored." for each in logs)
    tasks = prefect.post("/task_runs/filter", json={"flow_runs": {"id": ids}}).json()
    assert "SECRET" not in json.dumps([parent, children, tasks, artifacts, logs])


def test_a_wrong_key_stops_the_model_and_is_written_nowhere(runner):
    key = "sk-very-secret-0123456789"
    runner.env["MY_KEY"] = key
    runner.add_suite(cases(200))
    with FakeOpenAI(Reply(f"No credit on {key}", status=402)) as hosted:
        runner("providers", "add", "paid", "--type", "custom", "--url", hosted.url, "--key-env", "MY_KEY", "--hosted")
        done = runner("run", "s", "-m", "paid:model", status=3)

    assert len(hosted.requests) <= 32 and "No credit" in done.stdout
    assert counts(runner.json("runs", "show", "latest")) == (0, 0, 200, 0)
    assert key not in done.stdout + done.stderr
    assert not [path for path in runner.home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_a_rate_limit_is_waited_out_unless_it_is_for_a_day(runner, server):
    runner.add_suite(cases(3))
    soon, tomorrow = (Reply(status=429, headers={"Retry-After": seconds}) for seconds in ("1", "90000"))
    server.reply = in_turn(soon, "c0", tomorrow)

    run = runner.json("run", "s", "-m", "fake:model", "--timeout", "0.9", status=3)

    assert counts(run) == (1, 0, 2, 0) and "90,000" in run["modelRuns"][0]["error"]
    assert asked(server) == ["c0", "c0", "c1"]


def test_a_server_that_dies_ends_the_run_and_resume_completes_it(runner, server):
    runner.add_suite(cases(300))
    server.reply = lambda body: (server.stop() if echo(body) == "c5" else None) or echo(body)

    passed, _, errored, _ = counts(runner.json("run", "s", "-m", "fake:model", status=3))
    assert passed in (5, 6) and passed + errored == 300

    server.reply = echo
    server.start()
    assert counts(runner.json("resume", "latest")) == (300, 0, 0, 0)
    assert asked(server).count("c4") == 1


def test_odd_text_survives_and_steers_nothing(runner, server):
    odd = "a\ud800b\x00c\u2028d \u202eمرحبا \x1b[2J\x1b]0;x\x07 [bold]e[/bold] [/nope] :smile:"
    path = runner.write(
        "suites/odd.json", suite([case(odd, "no", odd, tags=[odd]), case("../y", odd, odd)], "../x", name=odd)
    )
    before = path.read_bytes()

    done = runner("run", "../x", "-m", f"fake:{odd[3:].replace(chr(0), '')}", "--junit", "j.xml", "--markdown", "m.md")

    run = runner.json("runs", "show", "latest")
    assert (run["suiteName"], results(run)[odd]["output"], counts(run)) == (odd, odd, (1, 1, 0, 0))
    shown = done.stdout + done.stderr + runner("runs", "list").stdout
    assert "[bold]e[/bold] [/nope] :smile:" in shown and not set("\x1b\x00\x07\u202e") & set(shown)
    assert path.read_bytes() == before
    assert {each.name for each in runner.cwd.iterdir()} == {"home", "j.xml", "m.md"}


def test_an_exported_suite_runs_by_path_with_its_own_prompts(runner, server):
    runner.write("prompts/p.json", prompt("p", "exported"))
    runner.add_suite([case("a", promptRef={"promptId": "p", "version": "latest"})])
    runner("suites", "export", "s", "-o", "out")
    runner.write("prompts/p.json", prompt("p", "exported", "newer"))

    run = runner.json("run", "out/suites/s.json", "-m", "fake:model")

    assert server.requests[0]["messages"][0]["content"] == "exported"
    assert run["suitePath"] == str(runner.cwd / "out/suites/s.json")


@pytest.mark.parametrize(
    ("suite_cases", "arguments", "message"),
    [
        ([], [], "has no cases"),
        ([case("a"), case("a")], [], '2 cases have the id "a"'),
        ([case("a", promptRef={"promptId": "gone", "version": 1})], [], 'case "a" links a prompt that is missing'),
        ([case("a", promptRef={"promptId": "p", "version": 7})], [], "has no version 7"),
        (
            [case("a", evaluations=[{"type": "llm_rubric", "llmRubric": {"rubric": "x"}}])],
            [],
            "No judge model configured.",
        ),
        (cases(1), ["--tag", "nope"], 'No case has the tag "nope"'),
        (cases(1), ["--parallel"], "hosted providers only"),
        (cases(1), ["--min-pass-rate", "90"], "such as 0.9"),
        (cases(1), ["--timeout", "nan"], "--timeout must be"),
        (cases(1), ["--timeout", "1e308"], "--timeout must be"),
        (cases(1), ["--junit", "."], "not a regular file"),
        (cases(1), ["--repeats", "99999999"], "the limit is"),
        (cases(1), ["--baseline", "latest"], "needs an earlier complete run"),
        (cases(1), ["-m", "nope:model"], 'no provider "nope"'),
        (cases(1), ["-m", "model"], "PROVIDER:NAME"),
        (cases(1), ["-m", SMOL, "--max-cost", "1"], "reports no cost"),
        (cases(1), ["-m", "keyless:model"], "UNSET_KEY"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_asked(runner, server, suite_cases, arguments, message):
    runner.write("prompts/p.json", prompt("p", "text"))
    runner.add_provider("keyless", server.url, authMethod="env", envVarName="UNSET_KEY")
    runner.add_suite(suite_cases)

    assert message in runner("run", "s", "-m", "fake:model", *arguments, status=2).stderr
    assert not server.requests and not list(runner.home.glob("journals/*"))


def test_a_dead_prefect_server_of_the_users_is_named(runner, server):
    runner.add_suite(cases(1))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        runner.env["PREFECT_API_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        assert "(PREFECT_API_URL) does not answer" in runner("run", "s", "-m", "fake:model", status=2).stderr
