"""Cancels, kills and a failing disk lose nothing."""

import json
import os
import random
import resource
import signal
import time
from collections import Counter

import httpx
import psutil
import pytest

from cannonade.service.keeper import IDLE_SECONDS, idle_seconds
from cannonade.service.server import ServerPaths, leased, running_server
from cannonade.store.home import Home
from tests.fakes.openai import FakeOpenAI, Reply, echo
from tests.support import Cli, asked, cases, counts, flow_runs, wait_for

KILLS = int(os.environ.get("KILLS", 2))


def stuck_at(runner, server, name, **options):
    runner.add_suite(cases(10))
    server.reply = lambda body: Reply(echo(body), hang=echo(body) == name)
    process = runner.start("run", "s", "-m", "fake:model", "--json", **options)
    wait_for(lambda: name in asked(server))
    server.reply = echo
    return process


@pytest.mark.parametrize("how", ["ctrl-c", "command", "prefect-ui"])
def test_a_cancelled_run_is_saved_and_resumable(runner, server, prefect, how):
    process = stuck_at(runner, server, "c4")
    [listed] = runner.json("runs", "list")
    assert listed["status"] == "running"

    if how == "ctrl-c":
        process.send_signal(signal.SIGINT)
    elif how == "command":
        assert "is running" in runner("resume", "latest", status=2).stderr
        assert "is running" in runner("runs", "delete", "latest", status=2).stderr
        runner("runs", "cancel", "latest")
    else:
        flow_run = flow_runs(prefect, listed["id"])[0]["id"]
        prefect.post(f"/flow_runs/{flow_run}/set_state", json={"state": {"type": "CANCELLING"}}).raise_for_status()
    run = json.loads(runner.finish(process, status=130).stdout)

    assert (run["status"], counts(run), server.abandoned) == ("cancelled", (4, 0, 0, 6), 1)
    assert [each["state_type"] for each in flow_runs(prefect, run["id"])] == ["CANCELLED"] * 2
    assert len(list((runner.home / "runs").iterdir())) == 1
    if how == "command":
        assert counts(runner.json("resume", "latest")) == (10, 0, 0, 0) and len(server.requests) == 11


def test_a_closed_terminal_cancels_the_run(runner, server):
    screen, terminal = os.openpty()
    process = stuck_at(runner, server, "c4", stdout=terminal, stderr=terminal)
    os.close(terminal)
    os.close(screen)
    for _ in range(2):  # From the system, and from the shell.
        process.send_signal(signal.SIGHUP)

    assert process.wait(200) == 130
    [run] = runner.json("runs", "list")
    assert (run["status"], run["models"][0]["aggregate"]["passed"]) == ("cancelled", 4)


def test_a_closed_pipe_changes_neither_the_run_nor_its_exit_status(runner, server):
    runner.add_suite(cases(3))
    server.reply = "no"
    reader, writer = os.pipe()
    os.close(reader)
    process = runner.start("run", "s", "-m", "fake:a", "--min-pass-rate", 1, "--json", stdout=writer, stderr=writer)
    os.close(writer)

    assert process.wait(200) == 1
    assert [each["complete"] for each in runner.json("runs", "list")] == [True] and len(server.requests) == 3


def test_after_a_kill_only_what_has_no_answer_is_asked(runner, server, prefect):
    process = stuck_at(runner, server, "c4")
    process.kill()
    process.communicate()
    [journal] = runner.home.glob("journals/*/*.jsonl")
    with journal.open("ab") as file:
        file.write(b'\x00\xff garbage\n{"slot":[0,4,1],"output":"torn')
    assert [each["status"] for each in runner.json("runs", "list")] == ["interrupted"]
    server.reply = lambda body: Reply(echo(body), delay=0.3)

    both = [runner.start("resume", "latest") for _ in range(2)]

    assert sorted(each.wait(200) for each in both) in ([0, 2], [0, 0])
    run = runner.json("runs", "show", "latest")
    assert counts(run) == (10, 0, 0, 0) and asked(server)[5:] == [f"c{n}" for n in range(4, 10)]
    assert [each["state_type"] for each in flow_runs(prefect, run["id"])] == ["CRASHED"] * 2 + ["COMPLETED"] * 2


def stored_answers(home):
    lines = [line for path in home.glob("journals/*/*.jsonl") for line in path.read_bytes().split(b"\n")[:-1] if line]
    return {entry["output"] for entry in map(json.loads, lines) if entry["kind"] == "answer"}


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_any_moment_loses_nothing(runner, server, seed):
    """Even seeds kill while cases are asked, odd ones during the final save. `KILLS=50` tries more moments."""
    draw, count = random.Random(seed), 600
    runner.add_suite(cases(count))
    process = runner.start("run", "s", "-m", "fake:model", "--concurrency", 8)
    if seed % 2 == 0:
        moment = draw.randrange(count)
        wait_for(lambda: list(runner.home.glob("journals/*/unsaved")) and len(server.requests) >= moment)
    else:
        wait_for(lambda: (runner.home / "runs").exists(), pause=0.0005)
        time.sleep(draw.random() ** 2 * 0.06)
    process.kill()
    process.communicate()
    stored, before = stored_answers(runner.home), len(server.requests)

    run = runner.json("resume", "latest")

    assert counts(run) == (count, 0, 0, 0)
    assert [each["testCaseId"] for each in run["modelRuns"][0]["caseRuns"]] == [f"c{n}" for n in range(count)]
    assert max(Counter(asked(server))[name] for name in stored | {"none"}) <= 1
    assert seed % 2 == 0 or len(server.requests) == before
    assert [each["status"] for each in runner.json("runs", "list")] == ["completed"]


def test_a_full_disk_stops_the_run_and_keeps_its_answers(runner, server):
    runner.add_suite(cases(100))
    server.reply = lambda body: echo(body) + " " * 2000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = runner("run", "s", "-m", "fake:model", status=3, preexec_fn=limit_file_size)

    assert "Cannot write" in done.stderr and "cannonade resume" in done.stderr and len(server.requests) < 60
    assert counts(runner.json("resume", "latest")) == (100, 0, 0, 0) and len(server.requests) <= 102


def test_a_home_that_cannot_be_written_is_named(runner, server):
    runner.add_suite(cases(1))
    (runner.home / "locks").write_text("A file in a folder's place stops root too.")

    assert f"Cannot write {runner.home}" in runner("run", "s", "-m", "fake:model", status=2).stderr
    assert not server.requests


def set_back(path, minutes):
    os.utime(path, (time.time() - minutes * 60,) * 2)


def test_the_server_is_idle_from_the_end_of_the_last_lease(tmp_path):
    home = Home(tmp_path)
    paths = ServerPaths(home.server)
    with leased(home):
        set_back(paths.leases, minutes=120)
        assert idle_seconds(paths) == 0
    assert idle_seconds(paths) < IDLE_SECONDS

    of_a_killed_process = paths.leases / "killed.lock"
    of_a_killed_process.touch()
    for path in (of_a_killed_process, paths.leases):
        set_back(path, minutes=120)
    assert idle_seconds(paths) < IDLE_SECONDS and not of_a_killed_process.exists()

    set_back(paths.leases, minutes=31)
    assert idle_seconds(paths) > IDLE_SECONDS


def test_our_own_server_is_shared_guarded_not_needed_to_finish_and_stops_when_idle(tmp_path):
    cli = Cli(tmp_path / "home", tmp_path)
    (tmp_path / "pyproject.toml").write_text("[not toml, and none of Prefect's business")
    cli.add_suite(cases(5))
    with FakeOpenAI(lambda body: Reply(echo(body), delay=0.3)) as server:
        cli.add_provider("fake", server.url)
        try:
            runs = [cli.start("run", "s", "-m", "fake:model") for _ in range(4)]
            while any(each.poll() is None for each in runs):
                assert "Skipped" not in cli("runs", "list").stderr
                time.sleep(2)
            said = "".join(cli.finish(each).stderr for each in runs)
            assert said.count("Starting a Prefect server") == 1 and "Waiting for fake" in said
            assert server.most_in_flight == 1 and len(cli.json("runs", "list")) == 4

            saved = cli.read("prefect/server.json")
            prefect = psutil.Process(saved["pid"])
            assert {each.laddr.ip for each in prefect.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
            assert (cli.home / "prefect/server.json").stat().st_mode & 0o077 == 0
            assert httpx.post(f"http://127.0.0.1:{saved['port']}/api/flow_runs/filter").status_code == 401

            process = cli.start("run", "s", "-m", "fake:a", "-m", "fake:b", "--json")
            wait_for(lambda: len(server.requests) > 20)
            prefect.kill()
            done = cli.finish(process)
            assert "stopped answering" in done.stderr and counts(json.loads(done.stdout), 1) == (5, 0, 0, 0)
            assert cli.json("server", "status")["running"] is False

            assert f":{saved['port']}" in cli("server", "start").stdout
            set_back(cli.home / "prefect/leases", minutes=31)
            wait_for(lambda: not running_server(Home(cli.home)), pause=0.2)
        finally:
            cli("server", "stop")
