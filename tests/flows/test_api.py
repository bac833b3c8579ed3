import subprocess
import sys

import pytest

from cannonade.api import run_suite
from cannonade.errors import InputError
from tests.support import case, flow_runs

SCRIPT = """
import asyncio
import os
import sys
from cannonade.api import load_results, run_suite

async def as_in_a_notebook():
    return run_suite("s", "fake:model", min_pass_rate=0.9)

before = dict(os.environ), os.getcwd()
run = asyncio.run(as_in_a_notebook())
assert (dict(os.environ), os.getcwd()) == before
print("The first words", file=sys.stderr)
assert run.complete and len(run.missed_gates) == 1
assert run.results["passed"].to_list() == [True, False]
assert load_results(run.id[:8]).equals(run.results)

from prefect import flow

@flow
def plain():
    return run_suite("s", ["fake:model"]).id

@flow
async def asynchronous():
    return (await asyncio.to_thread(run_suite, "s", ["fake:model"])).id

print(plain(), asyncio.run(asynchronous()))
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"repeat": 2}, "no option repeat. .*repeats"),
        ({"sample": 1.5}, "sample cannot be 1.5"),
        ({"concurrency": "many"}, "concurrency cannot be 'many'"),
        ({"models": None}, "models cannot be None"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        run_suite(**{"suite": "s", "models": "fake:model"} | arguments)


def test_a_suite_runs_from_a_script_and_as_a_subflow(runner, server, prefect):
    runner.add_suite([case("right"), case("wrong", "other")])
    runner.env["PREFECT_HOME"] = str(runner.cwd / "prefect")

    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=runner.env, cwd=runner.cwd, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("The first words") and "Beginning subflow run" in done.stderr
    run_ids = done.stdout.split()
    assert len(run_ids) == 2
    for run_id in run_ids:
        subflow = flow_runs(prefect, run_id)[0]
        assert subflow["parent_task_run_id"] and subflow["state_type"] == "COMPLETED"
