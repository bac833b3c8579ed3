"""In a network namespace that has only loopback, everything works, and nothing tries to connect outside."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from cannonade.evaluators import Grader
from cannonade.formats.suite import Case
from tests.support import SMOL, Cli, case, counts, wait_for

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]


def use_everything(folder):
    cli = Cli(folder / "home", folder)
    cli.env["BROWSER"] = "true"
    evaluations = [{"type": "cosine_similarity", "expected": "Paris"}, {"type": "regex", "expected": "."}]
    cli.add_suite([case("Capital of France?", evaluations=evaluations)], defaultRunConfig={"maxTokens": 3})
    serve, dashboard = cli.start("serve"), cli.start("dashboard", "--port", 0)
    try:
        address = dashboard.stdout.readline().split()[-1]
        assert httpx.get(address, follow_redirects=True).is_success
        assert httpx.get(address, headers={"Origin": "http://elsewhere.example"}).status_code == 403
        cli("schedules", "add", "yearly", "s", "-m", SMOL, "--cron", "0 0 1 1 *")
        cli("schedules", "run", "yearly")
        wait_for(lambda: list(cli.home.glob("results/*.parquet")), 200)
        assert counts(cli.json("runs", "show", "latest"))[2:] == (0, 0)
        assert counts(cli.json("run", "s", "-m", SMOL))[2:] == (0, 0)
        assert {each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    finally:
        for process in (serve, dashboard):
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
        cli("server", "stop")


async def test_nothing_connects_outside(cli):
    cli("models", "pull", SMOL)
    async with Grader() as grader:  # Downloads the embedding model.
        await grader.grade(
            Case.model_validate(case("a", evaluations=[{"type": "cosine_similarity", "expected": "a"}])), "a"
        )
    trace = cli.cwd / "trace"
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-e", "signal=none", "-o", trace]
    # Any of these would switch telemetry off for us, and hide it.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name != "CI" and not re.search("TELEMETRY|ANALYTICS|DO_NOT_TRACK|PYTEST", name)
    }

    subprocess.run([*isolated, *traced, sys.executable, "-m", __name__, cli.cwd], cwd=ROOT, env=environment, check=True)

    attempts = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert len(attempts) > 10
    assert [line for line in attempts if '"127.0.0.1"' not in line or "htons(53)" in line] == []


if __name__ == "__main__":
    use_everything(Path(sys.argv[1]))
