"""The real command line in a temporary home, and small builders of its files."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).parent / "data"
SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


class Cli:
    def __init__(self, home, cwd):
        self.home = home
        self.cwd = cwd
        self.env = os.environ | {"CANNONADE_HOME": str(home), "COLUMNS": "200"}

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "cannonade", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.cwd, env=self.env, text=True, **(pipes | options))

    def finish(self, process, status=0):
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def __call__(self, *arguments, status=0, **options):
        """Runs a command, and checks its exit status and that it printed no traceback."""
        return self.finish(self.start(*arguments, **options), status)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def read(self, name):
        return json.loads((self.home / name).read_bytes())

    def write(self, name, document):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document, indent=2))
        return path

    def add_suite(self, cases, id="s", **fields):
        return self.write(f"suites/{id}.json", suite(cases, id, **fields))

    def add_provider(self, name, url, type="custom", **fields):
        settings = self.read("settings.json") if (self.home / "settings.json").exists() else {}
        provider = {"instanceId": f"id-{name}", "type": type, "displayName": name, "url": url, "isDefault": False}
        settings.setdefault("configuredProviders", []).append(provider | fields)
        self.write("settings.json", settings)

    def use_desktop_home(self):
        shutil.copytree(DATA / "desktop-home", self.home)


def case(id, expected=None, prompt=None, **fields):
    """By default it asks its own id, and expects it back."""
    return {
        "id": id,
        "name": id,
        "input": {"type": "chat", "messages": [{"role": "user", "content": prompt or id}]},
        "evaluations": [{"type": "exact_match", "expected": id if expected is None else expected}],
        "passingLogic": "all",
    } | fields


def suite(cases, id="s", **fields):
    return {"id": id, "name": f"Suite {id}", "createdAt": "2026-01-01T00:00:00.000Z", "testCases": cases} | fields


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return value


def cases(count):
    return [case(f"c{number}") for number in range(count)]


def prompt(id, *contents, name=None):
    versions = [{"version": number, "content": content} for number, content in enumerate(contents, 1)]
    return {"id": id, "name": name or id, "createdAt": "2026-01-01T00:00:00.000Z", "versions": versions}


def results(run, model=0):
    """By case id."""
    return {each["testCaseId"]: each.get("result") for each in run["modelRuns"][model]["caseRuns"]}


def counts(run, model=0):
    """Passed, failed, errored and missing."""
    aggregate = run["modelRuns"][model]["aggregate"]
    return tuple(aggregate[name] for name in ("passed", "failed", "errored", "missing"))


def asked(server):
    return [body["messages"][-1]["content"] for body in server.requests]


def flow_runs(prefect, run_id):
    """A run's flow runs, oldest first."""
    wanted = {"flow_runs": {"tags": {"all_": [f"run:{run_id}"]}}, "sort": "START_TIME_ASC"}
    return prefect.post("/flow_runs/filter", json=wanted).json()


def mark_hosted(runner):
    runner.write("preferences.json", {"hosted": {"id-fake": True}})
