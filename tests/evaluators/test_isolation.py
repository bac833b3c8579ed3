import asyncio
import subprocess
import sys
import time
from pathlib import Path

import psutil

from cannonade.evaluators import Grader
from cannonade.evaluators.table import UNTRUSTED_LIMIT_SECONDS
from tests.evaluators.cases import case_with, check, custom

ROOT = Path(__file__).parents[2]
RUNAWAY = "^(a+)+$"
ALMOST = "a" * 60 + "!"


def helpers():
    return {child for child in psutil.Process().children() if "cannonade.evaluators.worker_main" in child.cmdline()}


async def test_a_runaway_costs_one_error_and_time_in_the_queue_costs_nothing():
    slow = "o => { const end = Date.now() + 2700; while (Date.now() < end); return { score: 1 } }"
    queues = [
        [{"type": "regex", "expected": pattern} for pattern in ("a", RUNAWAY, "!")],
        [{"type": "json_schema", "expected": {"pattern": pattern}} for pattern in ("a", RUNAWAY, "!")],
        [custom(slow), custom(slow)],
    ]
    async with Grader() as grader:
        results = await asyncio.gather(
            *(
                check(grader, f'"{ALMOST}"' if evaluation["type"] == "json_schema" else ALMOST, **evaluation)
                for queue in queues
                for evaluation in queue
            )
        )

    assert [result.passed for result in results] == [True, False, True, True, False, True, True, True]
    assert results[1].error == "Regex timed out"
    assert "timed out" in results[4].error


async def test_a_validator_that_goes_wrong_is_the_only_one_blamed():
    broken = [
        "o => { const f = () => f() + 1; return f() }",
        "o => { const all = []; for (;;) all.push({ n: all.length }) }",
        "o => { const all = []; for (;;) all.push(new Uint8Array(1e7)) }",
        "o => ({ score: new Uint8Array(2e8).length })",
        "o => ({ score: new Array(2e7).fill(0.5).length })",
        "async o => ({ score: 1 })",
        "o => ({ score: 1 });",
        "o => ({ score: '' })",
    ]
    codes = [code for bad in broken for code in (bad, "o => ({ score: new Uint8Array(6e7).length })")]
    async with Grader() as grader:
        results = await asyncio.gather(*(check(grader, "x", **custom(code)) for code in codes))

    assert all(result.error.startswith("Custom validator error: ") for result in results[0::2])
    assert all(result.passed for result in results[1::2])


async def test_nothing_carries_over_between_validators():
    litter = """o => {
        globalThis.seen = true; String.prototype.trim = JSON.stringify = null;
        const again = () => Promise.resolve().then(again); again();
        return { score: 1 } } // A comment may end the code."""
    look = "o => ({ score: typeof seen === 'undefined' && typeof setTimeout === 'undefined', details: o.trim() })"
    async with Grader() as grader:
        grade = await grader.grade(case_with(custom(litter), custom(look)), " \ud800\0 ")

    assert grade.passed
    assert grade.results[1].details == "\ud800\0"


async def test_many_answers_at_once_each_get_their_own_result():
    async with Grader() as grader:
        checks = [
            asyncio.ensure_future(check(grader, f"{n} {'x' * 5_000}", type="regex", expected=r"^\d+"))
            for n in range(400)
        ]
        await checks[0]
        checks[-1].cancel()
        results = await asyncio.gather(*checks[:-1])

    assert [result.details for result in results] == [f'Matched "{n}"' for n in range(399)]


async def test_a_helper_killed_from_outside_is_replaced_and_none_outlives_the_grader():
    before = helpers()
    case = case_with({"type": "regex", "expected": "a"}, {"type": "contains", "expected": "a"})
    async with Grader() as grader:
        await grader.warm_up([case])
        [helper] = helpers() - before
        assert (await grader.grade(case, "a")).passed
        helper.kill()
        assert (await grader.grade(case, "a")).passed

    assert helpers() == before


async def test_a_schema_reads_no_file_and_calls_no_server(tmp_path):
    calls = []
    server = await asyncio.start_server(lambda _, writer: calls.append(writer.close()), "127.0.0.1", 0)
    (tmp_path / "schema.json").write_text("true")
    addresses = [(tmp_path / "schema.json").as_uri(), f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/s.json"]
    async with server, Grader() as grader:
        for address in addresses:
            result = await check(grader, "1", type="json_schema", expected={"$schema": address, "$ref": address})
            assert "cannot be resolved" in result.error

    assert calls == []


def test_importing_loads_no_heavy_library():
    code = "import sys, cannonade.evaluators; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rouge_score", "justhtml", "jsonschema", "py_mini_racer", "torch", "rapidfuzz"} & set(loaded)


def test_validator_is_not_timed_out_by_a_suspension():
    script = """
import asyncio
from cannonade.evaluators import Grader
from tests.evaluators.cases import check, custom

async def main():
    async with Grader() as grader:
        await check(grader, "x", **custom("o => ({ score: 1 })"))
        slow = "o => { const end = Date.now() + 2500; while (Date.now() < end); return { score: 1 } }"
        asyncio.get_running_loop().call_later(0.3, print, "grading")
        print((await check(grader, "x", **custom(slow))).passed)

asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-u", "-c", script], stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        assert process.stdout.readline() == "grading\n"
        processes = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for each in processes:
            each.suspend()
        time.sleep(UNTRUSTED_LIMIT_SECONDS)  # The suspension itself.
        for each in processes:
            each.resume()
        assert process.stdout.read() == "True\n"
