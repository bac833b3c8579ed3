"""A local model's life within a run: download, load, unload and delete."""

import asyncio
import json
import signal

from tests.fakes.ollama import FakeOllama
from tests.fakes.openai import FakeOpenAI, Reply, echo
from tests.fakes.server import FakeServer
from tests.support import asked, case, cases, counts, results, wait_for

TIDY = ("--unload-after", "--delete-downloads")
RUBRIC = [{"type": "llm_rubric", "llmRubric": {"rubric": "Is kind"}}]


def models(*names):
    return [f"--model=box:{name}" for name in names]


def done_to(server, action):
    return [name.removesuffix(":latest") for each, name in server.log if each == action]


def journal_text(runner):
    return "".join(path.read_text() for path in runner.home.glob("journals/*/*.jsonl"))


def with_judge(body):
    return '{"pass": true, "score": 1}' if body["model"].startswith("judge") else echo(body)


def stuck_run(runner, server):
    """Its first model hangs on the second case, and its second model has been downloaded ahead."""
    runner.add_provider("box", server.url, "ollama")
    runner.add_suite(cases(2))
    server.reply = lambda body: Reply(echo(body), hang=echo(body) == "c1")
    process = runner.start("run", "s", *models("a", "b"), *TIDY, "--json")
    wait_for(lambda: "c1" in asked(server) and journal_text(runner).count('"digest"') >= 2)
    server.reply = echo
    return process


def test_the_next_model_downloads_while_this_one_answers_and_only_ours_are_deleted(runner):
    async def once_the_next_is_pulled(body):
        async with asyncio.timeout(60):
            while "b" not in done_to(server, "pull"):
                await asyncio.sleep(0.01)
        return echo(body)

    mine = ["Mine:latest", "hf.co/Org/Repo:Q4", "a:7b", "idle:latest", "gone:latest"]
    spellings = ["library/MINE", "huggingface.co/org/repo:q4"]
    with FakeOllama(once_the_next_is_pulled, installed=mine[:-1], loaded=mine[-2:], pullable=["a", "b"]) as server:
        runner.add_provider("box", server.url, "ollama")
        runner.add_suite(cases(1))
        server.load_seconds = 0.2
        done = runner("run", "s", *models("a", "b", "b:latest", *spellings), "--delete-downloads", "--json")
    run = json.loads(done.stdout)

    assert [counts(run, model) for model in range(5)] == [(1, 0, 0, 0)] * 5
    assert "Downloading box:a" in done.stderr and "Downloading box:b" in done.stderr
    assert server.log[:2] == [("pull", "a:latest"), ("unload", "idle:latest")]
    assert done_to(server, "pull") == done_to(server, "delete") == ["a", "b", "b"] and server.installed == mine[:-1]
    assert [each["autoDownloaded"] for each in run["modelRuns"]] == [True] * 3 + [False] * 2
    assert server.loaded == ["gone:latest", "hf.co/Org/Repo:Q4"] and "gone:latest stayed loaded" in run["notes"][0]
    assert all(each["loadMs"] >= 200 for each in run["modelRuns"])
    paths = [call.path for call in server.calls if call.body and call.body["model"] == "a:latest"]
    assert paths[:2] == ["/api/generate", "/api/chat"]


def test_failures_spare_the_other_models_and_are_cleaned_up_after(runner):
    replies = {
        "repeats": Reply(wire="ollama-chat-stream-repeat-abort.200.ndjson"),
        "long": Reply(wire="ollama-error-overlong-truncate-false.400.json"),
        "fine": "fine",
    }

    def reply(body):
        server.digests[body["model"]] = "replaced by the user during the run"
        return replies[echo(body)]

    held = {"installed": ["warm"], "loaded": ["warm"], "pullable": ["broken", "cold"], "broken": ["broken"]}
    with FakeOllama(reply, **held) as server:
        runner.add_provider("box", server.url, "ollama")
        runner.add_suite([case(name) for name in replies])
        chosen = models("absent", "broken", "cold", "warm")
        run = runner.json("run", "s", *chosen, *TIDY, "--no-unload-others", status=3)

    absent, broken, _, warm = run["modelRuns"]
    assert [counts(run, model) for model in range(4)] == [(0, 0, 3, 0)] * 2 + [(1, 1, 1, 0)] * 2
    assert "no model absent" in absent["error"] and "unable to load" in broken["error"]
    assert done_to(server, "delete") == ["broken"] and done_to(server, "unload") == ["cold"]
    assert any("cold:latest on box is not the copy" in note for note in run["notes"])
    assert server.loaded == ["warm:latest"] and "loadMs" not in warm
    repeats, long = results(run, 2)["repeats"], results(run, 2)["long"]
    assert "repeating" in repeats["error"] and repeats["output"].startswith(" cat cat") and not repeats["errored"]
    assert "context length" in long["error"] and long["errored"]
    assert all(body["truncate"] is False for body in server.requests)


def test_ctrl_c_cleans_up_after_the_model_that_was_downloaded_ahead_too(runner):
    with FakeOllama(installed=["mine"], pullable=["a", "b"]) as server:
        process = stuck_run(runner, server)
        process.send_signal(signal.SIGINT)
        run = json.loads(runner.finish(process, status=130).stdout)

    assert counts(run) == (1, 0, 0, 1)
    assert (server.installed, server.loaded) == (["mine:latest"], [])


def test_resume_cleans_up_after_a_kill_but_keeps_what_the_user_has_replaced(runner):
    with FakeOllama(pullable=["a", "b"]) as server:
        process = stuck_run(runner, server)
        process.kill()
        process.communicate()
        assert '{"downloaded_bytes":0,"total_bytes":200}' in journal_text(runner)
        server.digests["b:latest"] = "the user's own"

        run = runner.json("resume", "latest")

    assert counts(run, 0) == counts(run, 1) == (2, 0, 0, 0)
    assert (server.installed, server.loaded, done_to(server, "pull")) == (["b:latest"], [], ["a", "b"])


def test_a_resume_on_another_server_deletes_nothing_there(runner):
    with FakeOllama(pullable=["a", "b"]) as first, FakeOllama(installed=["a", "b"]) as second:
        process = stuck_run(runner, first)
        process.kill()
        process.communicate()
        (runner.home / "settings.json").unlink()
        runner.add_provider("box", second.url, "ollama")

        run = runner.json("resume", "latest")

    assert counts(run, 1) == (2, 0, 0, 0) and second.installed == ["a:latest", "b:latest"]
    assert any("not the copy that this run downloaded" in note for note in run["notes"])


def test_a_variant_that_the_user_had_loaded_stays_loaded(runner):
    entry = {"key": "x", "type": "llm", "variants": ["x@q4"], "loaded_instances": [{"id": "x"}]}
    with FakeOpenAI(routes={"GET /api/v1/models": {"models": [entry]}}) as server:
        runner.add_provider("studio", server.url, "lmstudio")
        runner.add_suite(cases(1))
        runner("run", "s", "-m", "studio:x@q4", "--no-unload-others", "--unload-after")

    assert [call.path for call in server.calls if call.method == "POST"] == ["/v1/chat/completions"]


def test_two_models_and_a_local_judge_load_once_each_and_ignored_settings_are_told_once(runner):
    studio = {"models": [{"key": key, "type": "llm", "loaded_instances": [{"id": key}]} for key in "xy"]}
    answer = {"choices": [{"message": {"content": "kind"}, "finish_reason": "stop"}]}
    with (
        FakeOllama(with_judge, installed=["a", "b", "judge"], one_at_a_time=True) as server,
        FakeServer({"GET /api/v1/models": studio, "POST /v1/chat/completions": answer}) as other,
    ):
        runner.add_provider("box", server.url, "ollama")
        runner.add_provider("studio", other.url, "lmstudio")
        runner.add_suite([case(name, evaluations=RUBRIC) for name in "cd"], defaultRunConfig={"minP": 0.1})
        chosen = [*models("a", "b"), "--model=studio:x", "--model=studio:y"]
        done = runner("run", "s", *chosen, "--judge=box:judge", "--no-unload-others")

    assert done_to(server, "load") == ["a", "b", "judge"] and len(server.requests) == 4 + 8
    said = done.stdout + done.stderr
    assert said.count("cannot honour") == said.count("studio cannot honour minP") == 1


def test_pick_tries_the_smallest_first_and_unloads_its_judge_too(runner):
    def reply(body):
        return "wrong" if body["model"] == "small:latest" else with_judge(body)

    with FakeOllama(reply, installed=["large", "small", "medium", "judge"]) as server:
        server.sizes |= {"small:latest": 1, "medium:latest": 2, "large:latest": 3}
        runner.add_provider("box", server.url, "ollama")
        runner.add_suite([each | {"evaluations": each["evaluations"] + RUBRIC} for each in cases(4)])
        chosen = models("large", "small", "medium")
        run = runner.json("pick", "s", *chosen, "--min-pass-rate=0.9", "--judge=box:judge", "--unload-after")

    assert run["picked"] == "box:medium"
    assert (done_to(server, "load"), server.loaded) == (["small", "judge", "medium"], [])
