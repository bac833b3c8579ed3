"""The judge within a run, and rescore."""

import json

from cannonade.formats.run import Candidate
from tests.fakes.openai import Reply, echo
from tests.runs_factory import save_run
from tests.support import case, cases, counts, results

G_EVAL = [{"type": "g_eval", "gEval": {"criteria": ["Is kind"]}}]
RUBRIC = [{"type": "llm_rubric", "llmRubric": {"rubric": "Is kind"}}]


def with_judge(verdict):
    def reply(body):
        if not body["model"].startswith("judge"):
            return Reply(echo(body), cost=1)
        if "<Output>" not in echo(body):
            return Reply('{"steps": ["Read it."]}', cost=0.5)
        return (
            verdict
            if isinstance(verdict, Reply)
            else Reply(json.dumps({"pass": verdict, "score": int(verdict)}), cost=0.25)
        )

    return reply


def test_an_outage_errors_the_cases_and_resume_grades_them_with_the_same_steps(runner, server):
    runner.add_suite([case("a", evaluations=G_EVAL), case("b", evaluations=G_EVAL), case("plain")])
    runner("providers", "judge", "fake:judge")
    server.reply = with_judge(Reply(status=400))
    run = runner.json("run", "s", "-m", "fake:x", "-m", "fake:y", status=3)
    assert counts(run, 0) == counts(run, 1) == (1, 0, 2, 0)
    assert [body["model"] for body in server.requests[:7]] == [*"xxxyyy", "judge"]

    server.reply, before = with_judge(True), len(server.requests)
    run = runner.json("resume", "latest")

    assert counts(run, 0) == counts(run, 1) == (3, 0, 0, 0)
    assert ["- Read it." in echo(body) for body in server.requests[before:]] == [True] * 4
    aggregate = run["modelRuns"][1]["aggregate"]
    assert (run["judge"], aggregate["totalCost"], aggregate["totalJudgeCost"]) == ("fake:judge", 3, 0.5)


def test_rescore_grades_stored_answers_and_reports_changed_inputs(runner, server):
    runner.add_suite([case("fixed", "typo"), case("judged"), case("changed"), case("removed")])
    server.reply = with_judge(False)
    source = runner.json("run", "s", "-m", "fake:x")
    runner.add_suite([case("fixed"), case("judged", evaluations=RUBRIC), case("changed", prompt="new"), case("added")])

    run = runner.json("rescore", "latest", "--judge", "fake:judge2", status=3)

    assert [body["model"] for body in server.requests[4:]] == ["judge2"]
    assert run["sourceRunId"] == source["id"] != run["id"]
    assert {name: (each["passed"], each["errored"]) for name, each in results(run).items()} == {
        "fixed": (True, False),
        "judged": (False, False),
        "changed": (False, True),
    }
    assert "input has changed" in results(run)["changed"]["error"] and len(run["notes"]) == 3
    assert runner.json("runs", "show", source["id"]) == source


def test_rescore_tells_what_pick_left_out_from_what_is_lacking(runner):
    runner.add_suite(cases(4))
    verdict = Candidate(label="x:a", verdict="not good enough", cases=2, low=0, high=0.5)
    save_run(runner.home, {"x:a": "ffem", "x:b": "ppem"}, kind="pick", candidates=[verdict], status="cancelled")

    run = runner.json("rescore", "latest", status=3)

    assert (counts(run, 0), counts(run, 1)) == ((0, 2, 0, 0), (2, 0, 1, 1))
    assert "lacks 2 answers" in run["notes"][0]


def test_a_desktop_run_rescores_to_the_same_verdicts(runner):
    runner.use_desktop_home()
    source = runner.json("runs", "show", "71930611")

    run = runner.json("rescore", "71930611")

    for model in (0, 1):
        verdicts = [{name: result["passed"] for name, result in results(each, model).items()} for each in (source, run)]
        assert verdicts[0] == verdicts[1]
    assert "Run its suite again" in runner("resume", "7b8bd708", status=2).stderr
