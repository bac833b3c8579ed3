"""Time Cannonade beside promptfoo and Inspect AI on the same work, as whole processes.

    python -m benchmarks.side_by_side [--rows ten cold ...] [--alone]

It runs in a network namespace that has only loopback, because promptfoo calls home even with telemetry off.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import peers
from benchmarks.server import serving
from benchmarks.work import ROOT, SMOL, Home, Timing, Work, real_model_work, served_work, timed

Peer = Callable[[Path, Work, str, int | None], peers.Promptfoo | peers.Inspect]

_REPEAT_BELOW_SECONDS = 10  # Short runs are noisy, so those get the median of three.


@dataclass
class Row:
    title: str
    work: Work
    peers: list[tuple[Peer, int | None]]
    """Each with its concurrency, or None for its default."""
    server: dict[str, Any] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    cold: bool = False


def rows() -> dict[str, Row]:
    promptfoo, inspect = peers.Promptfoo, peers.Inspect
    defaults: list[tuple[Peer, int | None]] = [(promptfoo, None), (inspect, None)]
    slow = {"delay_seconds": 0.5}
    return {
        "ten": Row("10 cases", served_work(10), defaults),
        "cold": Row("10 cases, our server not running", served_work(10), [], cold=True),
        "instant": Row(
            "5,000 cases, instant server, 64 in flight",
            served_work(5000),
            [(promptfoo, 64), (inspect, 64)],
            options=["--concurrency", "64"],
        ),
        "slow": Row("500 cases, 0.5 s each, default settings", served_work(500), [*defaults, (promptfoo, 64)], slow),
        "limited": Row(
            "The same, with 429 past 24 in flight",
            served_work(500),
            [(promptfoo, 64), (inspect, None)],
            slow | {"most_in_flight": 24},
        ),
        "model": Row("32 cases on SmolLM2-135M, float32", real_model_work(), [(inspect, None)]),
    }


def measure(once: Callable[[], Timing]) -> Timing:
    timings = [once()]
    if timings[0].seconds < _REPEAT_BELOW_SECONDS:
        timings += [once(), once()]
    middle = median(each.seconds for each in timings)
    return next(each for each in timings if each.seconds == middle)


def run_row(row: Row, home: Home, scratch: Path, *, alone: bool) -> bool:
    """True if every tool graded every case, and alike."""
    print(f"\n{row.title}", flush=True)
    with serving(**row.server) as url:
        home.point_at(url)
        home.add_suite(row.work.suite())

        def ours() -> Timing:
            home("server", "stop" if row.cold else "start")
            return home.timed(
                "run", "work", "-m", f"hf:{SMOL}" if row.work.in_process else "loopback:model", *row.options
            )

        timing = measure(ours)
        model_run = home.latest_run()["modelRuns"][0]
        results = [each["result"] for each in model_run["caseRuns"] if "result" in each]
        verdicts = {each["testCaseId"]: each["passed"] for each in results if not each["errored"]}
        first_token = model_run["aggregate"].get("avgTimeToFirstTokenMs", 0)
        print(
            f"  {'Cannonade':<16}{timing.seconds:7.1f} s{timing.megabytes:7.0f} MB  {sum(verdicts.values())} of "
            f"{len(verdicts)} pass; first output {timing.first_output_seconds:.1f} s; first token {first_token:.0f} ms",
            flush=True,
        )
        agreed = len(verdicts) == len(row.work.cases)
        for kind, concurrency in [] if alone else row.peers:
            peer = kind(Path(tempfile.mkdtemp(dir=scratch)), row.work, url, concurrency)
            theirs = measure(lambda peer=peer: timed(peer.command, peer.folder, peer.env))
            their_verdicts = peer.verdicts()
            differing = sum(their_verdicts.get(case.id) != verdicts.get(case.id) for case in row.work.cases)
            agreed &= not differing
            name = f"{type(peer).__name__} {concurrency or ''}"
            print(
                f"  {name:<16}{theirs.seconds:7.1f} s{theirs.megabytes:7.0f} MB  {theirs.seconds / timing.seconds:.2f} "
                f"times ours; {f'{differing} VERDICTS DIFFER' if differing else 'same verdicts'}",
                flush=True,
            )
    return agreed


def main() -> None:
    known = rows()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=known, default=list(known))
    parser.add_argument("--alone", action="store_true", help="Leave out the peers.")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder) / "home")
        if not arguments.isolated:
            if not arguments.alone:
                peers.install()
            home("models", "pull", f"hf:{SMOL}")
            subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "cannonade"], check=True)
            again = [sys.executable, "-m", "benchmarks.side_by_side", "--isolated", *sys.argv[1:]]
            sys.exit(subprocess.call(["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again]))
        try:
            home("server", "start")
            agreed = [run_row(known[name], home, Path(folder), alone=arguments.alone) for name in arguments.rows]
        finally:
            home("server", "stop")
    sys.exit(0 if all(agreed) else "The tools did not all reach the same verdicts.")


if __name__ == "__main__":
    main()
