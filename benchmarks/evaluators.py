"""What each evaluator costs on a 300-word answer, and how long grading holds the event loop.

    python benchmarks/evaluators.py [--cosine]

Exits with 1 when a type misses its target.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cannonade.evaluators import Grader
from cannonade.formats.suite import Case

IN_FLIGHT = 200
VOCABULARY = (
    "the a of to and in is that it for on with as was by bicycle chain brake wheel repair shop customer can't "
    "won't price, refund. order (today) warranty delivery Monday 42 helmet frame gears service quickly"
)

# A name, the evaluations, an answer, and the most milliseconds that it may take on average.
Work = tuple[str, list[dict[str, Any]], str, float | None]


def prose(seed: int, words: int = 300) -> str:
    return " ".join(random.Random(seed).choices(VOCABULARY.split(), k=words))


def workloads() -> Iterator[Work]:
    answer, reference = prose(1), prose(2)
    record = json.dumps({"items": [{"id": n, "text": prose(n, 10)} for n in range(30)]})
    item = {"type": "object", "properties": {"id": {"type": "integer"}, "text": {"type": "string"}}, "required": ["id"]}
    page = "<ul>" + "".join(f"<li><b>{prose(n, 2)}</b> {prose(n, 8)}</li>" for n in range(30)) + "</ul>"
    code = "output => ({ score: output.split(' ').length / 300 })"

    def one(kind: str, text: str = answer, target: float = 2, **fields: Any) -> Work:
        return kind, [{"type": kind, **fields}], text, target

    yield one("exact_match", expected=reference)
    yield one("contains", expected="brake, refund, saddle")
    yield one("regex", expected=r"\bwarranty \d+\b")
    yield one("label", expected="chain", labels=["chain", "saddle", "not saddle", "pedal"])
    yield one("number", expected=42)
    for kind, fields in (("label", {"labels": ["42", "43"]}), ("number", {})):
        yield f"{kind}, stated", [{"type": kind, "expected": 42, **fields}], f"{answer}. The answer is 42.", 2
    for kind in ("rouge", "bleu", "f1", "levenshtein"):
        yield one(kind, expected=reference)
    yield one("json_match", record, expected=record)
    yield one("json_equals", record, expected=record)
    yield one("json_schema", record, expected={"properties": {"items": {"type": "array", "items": item}}})
    yield one("html_validation", page, 10)
    yield one("custom", answer, 8, customValidator={"code": code})
    for options in ({"stemming": True}, {"variant": "rouge1"}, {"variant": "rouge2"}, {"variant": "rougeLsum"}):
        name = options.get("variant", "rougeL, stemmed")
        yield str(name), [{"type": "rouge", "expected": reference, "rouge": options}], answer, None
    short = prose(3, 30)
    checks = [("exact_match", short), ("contains", "brake, refund"), ("regex", r"\w+ \d+")]
    yield "exact+contains+regex, 30 words", [{"type": kind, "expected": text} for kind, text in checks], short, None


def case_of(evaluations: list[dict[str, Any]]) -> Case:
    return Case.model_validate({"id": "benchmark", "input": {"prompt": "?"}, "evaluations": evaluations})


@contextmanager
def loop_delays() -> Iterator[list[float]]:
    """How late, in milliseconds, a timer fires. A token that arrives meanwhile would be timed as late."""
    delays: list[float] = []

    async def watch() -> None:
        while True:
            started = time.perf_counter()
            await asyncio.sleep(0.001)
            delays.append((time.perf_counter() - started) * 1000 - 1)

    watcher = asyncio.create_task(watch())
    yield delays
    watcher.cancel()


async def grade_all(grader: Grader, case: Case, answers: list[str], in_flight: int) -> tuple[float, float]:
    """Milliseconds for each answer: by the clock, and of this process's CPU."""
    pending = iter(answers)

    async def work() -> None:
        for answer in pending:
            grade = await grader.grade(case, answer)
            if errors := [result.error for result in grade.results if result.error]:
                sys.exit(errors[0])
            await asyncio.sleep(0)  # As in a run, where each answer arrives by itself.

    clock, cpu = time.perf_counter(), time.process_time()
    await asyncio.gather(*(work() for _ in range(in_flight)))
    return (time.perf_counter() - clock) * 1000 / len(answers), (time.process_time() - cpu) * 1000 / len(answers)


async def measure(grader: Grader, name: str, case: Case, answers: list[str], target: float | None) -> bool:
    await grader.grade(case, answers[0])
    with loop_delays() as delays:
        alone, _ = await grade_all(grader, case, answers[:300], 1)
    queued, cpu = await grade_all(grader, case, answers[300:], IN_FLIGHT)
    late = statistics.median(delays or [0]), max(delays, default=0)
    met = target is None or alone < target
    print(
        f"{name:32}{alone:8.3f}{target or '':>8}{queued:8.3f}{cpu:9.3f}{late[0]:9.2f}{late[1]:9.2f}",
        "" if met else "MISSED",
    )
    return met


async def main(cosine: bool) -> int:
    print(f"Milliseconds per answer, one at a time and {IN_FLIGHT} at once. Delay is of a 1 ms timer, one at a time.")
    print(f"{'':32}{'alone':>8}{'target':>8}{'queued':>8}{'our CPU':>9}{'delay':>9}{'worst':>9}")
    met = []
    async with Grader() as grader:
        for name, evaluations, answer, target in workloads():
            count = 20_000 if len(evaluations) > 1 else 1_000 if target else 400
            met.append(await measure(grader, name, case_of(evaluations), [answer] * count, target))
        if cosine:
            case = case_of([{"type": "cosine_similarity", "expected": prose(0)}])
            await measure(grader, "cosine_similarity", case, [prose(seed) for seed in range(1, 500)], None)
    return 0 if all(met) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cosine", action="store_true", help="also time cosine_similarity, which needs its model")
    sys.exit(asyncio.run(main(parser.parse_args().cosine)))
