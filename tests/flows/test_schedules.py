"""Schedules under a real `serve`, and runs across real workers."""

import json
import signal
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, product

import psutil
import pytest

from cannonade.formats.schedule import RunRequest, Schedule, cron_problem
from cannonade.planning.schedules import plan_request
from cannonade.store.home import Home
from cannonade.store.runs import Runs
from cannonade.store.schedules import firings
from tests.fakes.openai import Reply, echo
from tests.fakes.server import FakeServer
from tests.support import asked, case, cases, counts, results, wait_for

YEARLY = ["--cron", "0 3 1 1 *"]


@contextmanager
def in_background(runner, *arguments):
    with (runner.cwd / f"{arguments[0]}.log").open("a") as log:
        process = runner.start(*arguments, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(60)
        finally:
            process.kill()
            print((runner.cwd / f"{arguments[0]}.log").read_text())


def kill_with_children(process):
    for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def history(runner, name):
    return [each.verdict for each in firings(Home(runner.home), name)[::-1] if each.verdict != "running"]


def test_prefect_fires_at_the_times_that_we_show():
    from prefect.server.schemas.schedules import CronSchedule

    hours = ["3", "*/5", "5-5", "23/2", "1-9/4,22"]
    days = ["*", "1", "*/2", "1-31", "L", "LW", "30"]
    weekdays = ["*", "1", "*/2", "MON-fri", "5-7", "1-1", "1/2", "5L", "1#2", "1,3#2"]
    crons = [f"0 {hour} * * *" for hour in hours] + [f"0 3 {' '.join(x)}" for x in product(days, "*2", weekdays)]
    accepted = [cron for cron in crons if not cron_problem(cron)]

    assert {"0 3 */2 * 1", "0 3 L * *", "0 3 * * 1#2", "0 1-9/4,22 * * *"} <= set(accepted)
    for cron in accepted:
        schedule = Schedule(name="n", suite="s", models=[], cron=cron, timezone="Asia/Tokyo")
        ours = list(islice(schedule.times(), 4))
        theirs = CronSchedule(**schedule.for_prefect)._get_dates_generator(4, start=ours[0])
        assert list(theirs) == ours, cron


def test_a_trial_from_the_form_does_not_become_the_baseline(cli):
    cli.add_suite(cases(2))
    cli.add_provider("fake", "http://127.0.0.1:9")
    for day, (run_id, model, options) in enumerate(
        [("usual", "a", {}), ("few", "a", {"sample": 1}), ("b", "b", {})], 1
    ):
        model_run = {"id": "m", "modelRef": {"source": "installed", "modelKey": model}, "status": "completed"}
        run = {"id": run_id, "suiteId": "s", "createdAt": f"2026-01-0{day}T00:00:00.000Z", "schedule": "n"}
        rest = {"options": options, "config": {"providerName": "fake"}, "modelRuns": [model_run]}
        cli.write(f"runs/{run_id}-s.json", run | rest)

    def baseline(model):
        return plan_request(Home(cli.home), RunRequest(suite="s", models=[model], schedule="n")).options.baseline

    assert (baseline("fake:a"), baseline("fake:new")) == ("usual", None)


def test_a_badly_edited_schedule_is_named_and_the_rest_are_listed(cli):
    good = {"name": "good", "suite": "s", "models": ["a:b"], "cron": "0 3 * * *", "timezone": "UTC"}
    edits = {"good": {}, "copy": {}, "a": {"name": "a", "cron": "x"}, "b": {"name": "b", "timezone": "Mars"}}
    for name, edit in edits.items():
        cli.write(f"schedules/{name}.json", good | edit)

    done = cli("schedules", "list", "--json")

    assert [each["id"] for each in json.loads(done.stdout)] == ["good"]
    assert all(f"{name}.json" in done.stderr for name in ("copy", "a", "b"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["s", "-m", "fake:model", "--cron", "every night"], "five fields"),
        (["s", "-m", "fake:model", "--cron", "0 25 * * *"], "Bad hour"),
        (["s", "-m", "fake:model", *YEARLY, "--timezone", "Mars/Olympus"], "not a time zone"),
        (["nope", "-m", "fake:model", *YEARLY], 'no suite "nope"'),
        (["s", "-m", "fake:typo", *YEARLY], "No such model"),
        (["s", "-m", "nope:model", *YEARLY], 'no provider "nope"'),
        (["s", "-m", "fake:model", *YEARLY, "--notify", "slack"], "webhook"),
    ],
)
def test_a_bad_schedule_is_refused(runner, server, arguments, message):
    runner.add_suite(cases(1))
    server.reply = Reply("No such model", status=404)

    assert message in runner("schedules", "add", "bad", *arguments, status=2).stderr
    assert runner.json("schedules", "list") == []


def test_a_schedule_fires_and_raises_the_alert_when_the_model_gets_worse(runner, server, prefect):
    runner.add_suite(cases(20))
    with ExitStack() as stack:
        webhook = stack.enter_context(FakeServer({"POST /hook-secret": {}}))
        serve = stack.enter_context(in_background(runner, "serve"))
        notify = ["--notify", f"{webhook.url}/hook-secret"]
        runner("schedules", "add", "minutely", "s", "-m", "fake:model", "--cron", "* * * * *", *notify)
        wait_for(lambda: history(runner, "minutely"), 200)
        deployment = prefect.get("/deployments/name/cannonade-suite/minutely").json()
        address = f"/deployments/{deployment['id']}"
        prefect.post(f"{address}/pause_deployment").raise_for_status()
        assert runner.json("schedules", "list")[0]["paused"] and history(runner, "minutely")[0] == "first run"

        def states():
            found = prefect.post("/flow_runs/filter", json={"deployments": {"id": {"any_": [deployment["id"]]}}}).json()
            return Counter(each["state_type"] for each in found)

        wait_for(lambda: not states().keys() - {"COMPLETED", "CANCELLED"})
        assert not webhook.calls

        # As after a week asleep: seven runs are overdue at once.
        runner.add_suite([*cases(20), case("new")])
        server.reply, before, cancelled = "wrong", len(server.requests), states()["CANCELLED"]
        serve.send_signal(signal.SIGSTOP)
        for days in range(7):
            due = {"scheduled_time": (datetime.now(UTC) - timedelta(days=days)).isoformat()}
            prefect.post(
                f"{address}/create_flow_run", json={"state": {"type": "SCHEDULED", "state_details": due}}
            ).raise_for_status()
        serve.send_signal(signal.SIGCONT)
        wait_for(lambda: webhook.calls and states()["FAILED"], 200)

        assert (states()["FAILED"], states()["CANCELLED"] - cancelled, len(server.requests) - before) == (1, 6, 21)
        assert webhook.calls[0].body["text"].startswith("Cannonade: minutely: worse")
        listed = runner("schedules", "list", "--json").stdout
        assert json.loads(listed)[0]["lastRun"]["verdict"] == "worse"
        assert "hook-secret" not in listed + json.dumps(deployment)
        assert (runner.home / "schedules/minutely.json").stat().st_mode & 0o077 == 0

        # From Prefect's form, with other parameters; then cancelled there.
        server.reply = Reply(hang=True)
        parameters = {"models": ["fake:other"], "options": {"sample": 3}}
        started = prefect.post(f"{address}/create_flow_run", json={"parameters": parameters}).json()
        wait_for(lambda: server.requests[-1]["model"] == "other")
        prefect.post(f"/flow_runs/{started['id']}/set_state", json={"state": {"type": "CANCELLING"}})
        wait_for(lambda: history(runner, "minutely")[-1] == "cancelled")
        run = runner.json("runs", "show", "latest")
        assert (run["status"], counts(run)) == ("cancelled", (0, 0, 0, 3))
        wait_for(lambda: prefect.get(f"/flow_runs/{started['id']}").json()["state_type"] == "CANCELLED")

        # A power cut in mid-run. The dead run must not keep its place from the next.
        def start_a_run(model):
            flow_run = prefect.post(f"{address}/create_flow_run", json={"parameters": {"models": [f"fake:{model}"]}})
            wait_for(lambda: server.requests[-1]["model"] == model)
            return f"/flow_runs/{flow_run.json()['id']}"

        killed = start_a_run("killed")
        kill_with_children(serve)
        assert history(runner, "minutely")[-1] == "crashed"
        serve = stack.enter_context(in_background(runner, "serve"))
        wait_for(lambda: prefect.get(killed).json()["state_type"] == "CRASHED")
        stopped = start_a_run("stopped")
        assert webhook.calls[1].body["text"].startswith("Cannonade: minutely: crashed")

        serve.terminate()
        assert serve.wait(60) == 0 and prefect.get(stopped).json()["state_type"] == "CANCELLED"
        assert Runs(Home(runner.home)).find("latest").status == history(runner, "minutely")[-1] == "cancelled"

        prefect.delete(address)
        runner("schedules", "run", "minutely")  # It is deployed again from its file.
        runner("schedules", "remove", "minutely")
        assert prefect.get("/deployments/name/cannonade-suite/minutely").status_code == 404
        assert len(webhook.calls) == 2
    said = (runner.cwd / "serve.log").read_text()
    assert "minutely: running" in said and "minutely: worse" in said and "Traceback" not in said


def test_a_pool_without_workers_says_so(runner, server):
    runner.add_suite(cases(1))

    assert "No worker is alive" in runner("run", "s", "-m", "fake:model", "--pool", "nobody", status=2).stderr
    assert runner.json("runs", "list") == []


def test_parts_outlive_their_workers_and_keep_to_their_queue_and_cap(runner, server, prefect):
    runner.write("preferences.json", {"hosted": {"id-fake": True}})
    runner.add_suite([case(f"c{n}", "no" if n % 5 == 0 else None) for n in range(40)])
    server.reply = lambda body: Reply(echo(body), hang=echo(body) in ("c20", "c21"))

    def online():
        found = prefect.post("/work_pools/pair/workers/filter", json={})
        return found.is_success and [each["status"] for each in found.json()] == ["ONLINE"] * 2

    with in_background(runner, "worker", "pair") as killed, in_background(runner, "worker", "pair") as stopped:
        wait_for(online)
        process = runner.start("run", "s", "-m", "fake:model", "--pool", "pair", "--concurrency", 1, "--json")
        wait_for(lambda: {"c20", "c21"} <= set(asked(server)), 200)
        server.reply = lambda body: Reply(echo(body), cost=0.01 if body["model"] == "dear" else 0.001)
        kill_with_children(killed)
        stopped.terminate()
        assert stopped.wait(60) == 0

    with in_background(runner, "worker", "pair", "--queue", "near", "--limit", 2):
        done, times = runner.finish(process), Counter(asked(server))
        assert times == {f"c{n}": 2 if n in (20, 21) else 1 for n in range(40)}
        assert done.stderr.count("lost with its worker") == 2
        passed = {name: result["passed"] for name, result in results(json.loads(done.stdout)).items()}
        assert passed == {f"c{n}": n % 5 != 0 for n in range(40)}

        # The dear model needs more than half of the cap.
        runner.add_provider("near", server.url)
        runner("run", "s", "-m", "fake:dear", "-m", "near:cheap", "--pool", "pair", "--max-cost", 0.5)

        # The judge grades within the part, so the cap is not all spent on outputs.
        rubric = [{"type": "llm_rubric", "llmRubric": {"rubric": "OK"}}]
        runner.add_suite([case(f"c{n}", evaluations=rubric) for n in range(20)])
        server.reply = Reply('{"reason": "ok", "pass": true, "score": 1}', cost=0.01)
        options = ("--judge", "fake:judge", "--pool", "pair", "--max-cost", 0.1)
        assert counts(runner.json("run", "s", "-m", "fake:model", *options, status=3)) == (5, 0, 0, 15)

    [part] = prefect.post("/flow_runs/filter", json={"work_pool_queues": {"name": {"any_": ["near"]}}}).json()
    assert part["name"] == "near:cheap"
