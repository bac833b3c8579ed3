"""Cannonade alone, on large and unusual work, through each interface.

    python -m benchmarks.wide [large long evaluators files scheduled workers servers]

`servers` needs ollama, llama-server and llama-quantize on PATH.
"""

import argparse
import csv
import json
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median

import httpx

from benchmarks.server import serving
from benchmarks.work import CANNONADE, Home, Timing, answer_to, real_model_work, served_work
from tests.real import servers as real_servers
from tests.runs_factory import save_run


def report(title: str, timing: Timing) -> None:
    print(f"{title:<58}{timing.seconds:7.1f} s{timing.megabytes:7.0f} MB", flush=True)


def run(home: Home, title: str, *options: object, models: int = 1) -> Timing:
    timing = home.timed("run", "work", *(f"--model=loopback:model-{n}" for n in range(models)), *options)
    assert json.loads(home("runs", "list", "--json"))[0]["status"] == "completed", title
    report(title, timing)
    return timing


def large(home: Home) -> None:
    with serving() as url:
        home.point_at(url)
        for count in (5_000, 50_000):
            home.add_suite(served_work(count).suite())
            run(home, f"run, {count:,} cases", "--concurrency", 64)
    report("rescore, 50,000 cases", home.timed("rescore", "latest"))
    report("compare, 50,000 cases", home.timed("compare", "previous", "latest"))
    report("runs show, 50,000 cases", home.timed("runs", "show", "latest"))


def long(home: Home) -> None:
    with serving(words=2_500) as url:
        home.point_at(url)
        home.add_suite(served_work(2_000).suite())
        run(home, "run, 2,000 cases on 3 models, 20 kB answers", models=3)


def evaluators(home: Home) -> None:
    reference = answer_to("reference", 300)
    count_words = "(output) => ({score: output.split(' ').length > 100 ? 1 : 0})"
    with serving(words=300) as url:
        home.point_at(url)
        for count, evaluation in (
            (2_000, {"type": "contains", "expected": "order"}),
            (2_000, {"type": "rouge", "expected": reference}),
            (2_000, {"type": "custom", "customValidator": {"code": count_words}}),
            (2_000, {"type": "llm_rubric", "llmRubric": {"rubric": "Is about shopping"}}),
            (500, {"type": "cosine_similarity", "expected": reference}),
        ):
            home.add_suite(served_work(count).suite([evaluation]))
            run(home, f"run, {count:,} answers of 300 words, {evaluation['type']}", "--judge", "loopback:judge")


def files(home: Home) -> None:
    with (home.folder / "rows.csv").open("w", newline="") as file:
        rows = [(case.question, case.exact) for case in served_work(50_000).cases]
        csv.writer(file).writerows([("question", "answer"), *rows])
    report("suites import, 50,000 rows of CSV", home.timed("suites", "import", "rows.csv"))
    many, draw = Home(home.folder / "many"), random.Random(0)
    for _ in range(1_000):
        save_run(many.folder, {f"ollama:{name}": "".join(draw.choices("pf", k=20)) for name in "ab"})
    report("runs list, 1,000 runs", many.timed("runs", "list"))
    report("runs list --json, 1,000 runs", many.timed("runs", "list", "--json"))
    for command in (["--help"], ["suites", "list"], ["schedules", "list"], ["models", "list", "hf"]):
        report(" ".join(command), home.timed(*command))


@contextmanager
def in_background(home: Home, *arguments: str) -> Iterator[None]:
    with subprocess.Popen([CANNONADE, *arguments], env=home.env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        next(line for line in process.stderr if "Ctrl-C" in line)
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


def scheduled(home: Home) -> None:
    with serving() as url, in_background(home, "serve"):
        home.point_at(url)
        for count in (10, 5_000):
            home.add_suite(served_work(count).suite())
            home("schedules", "add", f"of-{count}", "work", "-m", "loopback:model", "--cron", "0 0 1 1 *")
            before = set(home.folder.glob("results/*.parquet"))
            home("schedules", "run", f"of-{count}")
            started = time.perf_counter()
            while set(home.folder.glob("results/*.parquet")) == before:
                time.sleep(0.05)
            print(f"{f'scheduled run, {count:,} cases, from due to saved':<58}{time.perf_counter() - started:7.1f} s")


def workers(home: Home) -> None:
    with ExitStack() as stack:
        for count in (0, 1, 2):
            if count:
                stack.enter_context(in_background(home, "worker", "bench"))
            pool = ["--pool", "bench"] if count else []
            for title, delay_seconds, cases, in_flight in (("0.5 s each", 0.5, 500, 8), ("instant", 0, 20_000, 64)):
                with serving(delay_seconds=delay_seconds) as url:
                    home.point_at(url)
                    home.add_suite(served_work(cases).suite())
                    title = f"{count} workers, {cases:,} cases, {title}, {in_flight} in flight"
                    run(home, title, "--concurrency", in_flight, *pool)


def servers(home: Home) -> None:
    """Our time from the first request to the last answer, beside a bare loop of the same requests."""
    work = real_model_work(16)
    home.add_suite(work.suite())
    with ExitStack() as stack:
        ollama = stack.enter_context(real_servers.running_ollama(Path(tempfile.mkdtemp(dir=home.folder))))
        gguf = real_servers.quantised(ollama, Path(tempfile.mkdtemp(dir=home.folder)))
        llama = stack.enter_context(real_servers.llama_server(Path(tempfile.mkdtemp(dir=home.folder)), "-m", gguf))
        for kind, url, model, path, settings in (
            ("ollama", ollama.url, ollama.model, "/api/chat", {"options": {"temperature": 0, "num_predict": 24}}),
            ("llamacpp", llama, gguf.name, "/v1/chat/completions", {"temperature": 0, "max_tokens": 24}),
        ):
            home.point_at(url, kind=kind, hosted=False)
            bare, ours = [], []
            for _ in range(3):
                started = time.perf_counter()
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    for case in work.suite()["testCases"]:
                        body = {"model": model, "messages": case["input"]["messages"], "stream": True, **settings}
                        client.post(path, json=body).raise_for_status()
                bare.append(time.perf_counter() - started)
                home("run", "work", "-m", f"loopback:{model}")
                first, *_, last = home.latest_run()["modelRuns"][0]["caseRuns"]
                span = datetime.fromisoformat(last["completedAt"]) - datetime.fromisoformat(first["startedAt"])
                ours.append(span.total_seconds())
            added = median(ours) / median(bare) - 1
            print(f"{kind}: bare loop {median(bare):.2f} s, Cannonade {median(ours):.2f} s ({added:+.1%})", flush=True)


def main() -> None:
    parts = {each.__name__: each for each in (large, long, evaluators, files, scheduled, workers, servers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        try:
            home("server", "start")
            for name in parser.parse_args().parts or parts:
                parts[name](home)
        finally:
            home("server", "stop")


if __name__ == "__main__":
    main()
