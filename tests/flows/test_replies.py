"""Replies that are not answers, through the CLI."""

import json
from collections import Counter

from tests.fakes.openai import Reply, delta, echo
from tests.providers.support import stop_process
from tests.support import asked, case, cases, counts, results, wait_for

NO_REFUND = [{"type": "contains", "expected": "refund", "negate": True}]


def test_reply_without_an_answer_fails_or_errors_and_is_not_reused(runner, server):
    replies = {
        "too-large": Reply("Request too large for model on tokens per min", status=429),
        "insufficient_quota": Reply("Invalid content: insufficient_quota", status=400),
        "truncated": Reply("billing", usage={"prompt_tokens": 128}),
        "aborted": Reply("So far", finish_reason="abort"),
        "filtered": Reply("So far", finish_reason="content_filter"),
        "tool-call": Reply(body=[delta("stop", tool_calls=[{"function": {"name": "f"}}])]),
        "repeating": Reply("prediction aborted, token repeat limit reached", status=500),
        "unfinished": Reply("<think>I should not mention a"),
        "answered": Reply("[THINK]A refund?[/THINK]billing"),
    }
    prompts = {name: name for name in replies} | {"truncated": "truncated " * 2000}
    runner.add_suite([case(name, prompt=prompt, evaluations=NO_REFUND) for name, prompt in prompts.items()])
    server.reply = lambda body: replies[echo(body).split()[0]]

    run = runner.json("run", "s", "-m", "fake:model", status=3)

    assert counts(run) == (1, 4, 4, 0)
    errored = [name for name, result in results(run).items() if result["errored"]]
    assert errored == ["too-large", "insufficient_quota", "truncated", "aborted"]
    assert Counter(asked(server)) == dict.fromkeys(prompts.values(), 1) | {"aborted": 4}
    report = runner("runs", "show", "latest").stdout
    assert all(reason in report for reason in ("content_filter", "tool calls", "repeat limit", "truncated the prompt"))

    server.reply = "billing"
    reused = runner.json("run", "s", "-m", "fake:model", "--reuse")
    assert [name for name, result in results(reused).items() if result.get("reused")] == ["answered"]


def test_rescore_classifies_stored_outputs_like_new_ones(runner, server):
    stored_fields = {
        "filtered": {"output": "So far", "finishReason": "content_filter"},
        "tool-call": {"output": "", "finishReason": "tool_calls"},
        "unfinished": {"output": "", "reasoning": "I should not mention a"},
        "aborted": {"output": "So far", "finishReason": "abort"},
        "inline": {"output": "A refund? No.</think>billing"},
    }
    runner.add_suite([case(name, evaluations=NO_REFUND) for name in stored_fields])
    runner("run", "s", "-m", "fake:model")
    [path] = (runner.home / "runs").glob("*.json")
    source = json.loads(path.read_bytes())
    for name, result in results(source).items():
        result.update(stored_fields[name])
    path.write_text(json.dumps(source))

    run = runner.json("rescore", "latest", status=3)

    assert counts(run) == (1, 3, 1, 0) and results(run)["aborted"]["errored"]
    assert (results(run)["inline"]["output"], results(run)["inline"]["reasoning"]) == ("billing", "A refund? No.")


def test_requests_in_flight_during_sigstop_are_repeated(runner, server):
    runner.add_suite([each | {"timeoutMs": 3000} for each in cases(4)])
    server.reply = Reply(hang=True)
    process = runner.start("run", "s", "-m", "fake:model", "--concurrency", "4", "--json")
    wait_for(lambda: len(server.requests) >= 4)
    server.reply = echo

    stop_process(process, 3.5)

    assert counts(json.loads(runner.finish(process).stdout)) == (4, 0, 0, 0)
    assert len(server.requests) == 8
