"""The cases that the benchmarks run, and how a whole process is timed."""

import json
import os
import random
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]
CANNONADE = str(Path(sys.executable).with_name("cannonade"))
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_WORDS = "order parcel refund invoice delivery account password courier warranty receipt address payment".split()  # noqa: SIM905


def answer_to(question: str, words: int = 30) -> str:
    return " ".join(random.Random(question).choices(_WORDS, k=words))


@dataclass
class Case:
    id: str
    question: str
    exact: str | None
    term: str
    pattern: str


@dataclass
class Work:
    cases: list[Case]
    system: str | None = None
    max_tokens: int | None = None
    in_process: bool = False

    def suite(self, evaluations: list[dict[str, Any]] | None = None) -> dict[str, Any]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        cases = [
            {
                "id": case.id,
                "name": case.id,
                "input": {"type": "chat", "messages": [*system, {"role": "user", "content": case.question}]},
                "evaluations": evaluations
                or [
                    *([{"type": "exact_match", "expected": case.exact}] if case.exact else []),
                    {"type": "contains", "expected": case.term},
                    {"type": "regex", "expected": case.pattern, "caseSensitive": True},
                ],
                "passingLogic": "all",
            }
            for case in self.cases
        ]
        sampling = {"temperature": 0, "maxTokens": self.max_tokens} if self.max_tokens else {}
        created = "2027-01-01T00:00:00.000Z"
        return {"id": "work", "name": "Work", "createdAt": created, "defaultRunConfig": sampling, "testCases": cases}


def served_work(count: int) -> Work:
    """Against `benchmarks.server`, one case in five fails."""
    cases = []
    for number in range(count):
        question = f"What is the state of request {number}?"
        words = answer_to(question).split()
        exact = " ".join(words[1:] if number % 5 == 0 else words)
        cases.append(Case(f"case-{number}", question, exact, words[number % 30], rf"^{words[0]}\b.*{words[-1]}$"))
    return Work(cases)


def real_model_work(count: int = 32) -> Work:
    """They share a system prompt of about 180 tokens."""
    rules = [f"If asked about a {word}, stay polite and do not guess any detail." for word in _WORDS[:11]]
    system = f"You are the assistant of a travel shop. Answer in one or two sentences. {' '.join(rules)}"
    countries = ["France", "Japan", "Italy", "Spain", "Egypt", "Peru", "Kenya", "Norway", "Canada", "Chile", "Turkey"]
    cities = ["Paris", "Tokyo", "Rome", "Madrid", "Cairo", "Lima", "Nairobi", "Oslo", "Ottawa", "Santiago", "Ankara"]
    capitals = dict(zip(countries, cities, strict=True))
    forms = ["What is the capital of {}?", "Tell me about the capital of {}.", "Where does the government of {} sit?"]
    asked = [(form.format(country), capital) for form in forms for country, capital in capitals.items()]
    cases = [Case(f"case-{n}", question, None, capital, r"\w") for n, (question, capital) in enumerate(asked[:count])]
    return Work(cases, system, max_tokens=24, in_process=True)


@dataclass
class Timing:
    seconds: float
    megabytes: float
    """The peak of the process and its children together. A server that it leaves running is not counted."""
    first_output_seconds: float | None


def timed(command: list[str], folder: Path, env: dict[str, str]) -> Timing:
    peak, first_output, log = 0, None, folder / "output.log"
    with log.open("wb") as output:
        started = time.perf_counter()
        process = psutil.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        looked = 0.0
        while process.poll() is None:
            time.sleep(0.01)
            now = time.perf_counter() - started
            first_output = first_output or (now if log.stat().st_size else None)
            if now - looked > 0.2:
                looked, peak = now, max(peak, _memory(process))
        return Timing(time.perf_counter() - started, peak / 1e6, first_output)


def _memory(process: psutil.Process) -> int:
    try:
        family = [process, *process.children(recursive=True)]
        return sum(each.memory_info().rss for each in family if "cannonade.service.keeper" not in each.cmdline())
    except psutil.Error:
        return 0


class Home:
    """A Cannonade home, used through the command line."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = os.environ | {"CANNONADE_HOME": str(folder)}
        self.env.pop("PREFECT_API_URL", None)
        folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, *arguments: object) -> str:
        command = [CANNONADE, *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def timed(self, *arguments: object) -> Timing:
        return timed([CANNONADE, *map(str, arguments)], self.folder, self.env)

    def point_at(self, url: str, *, kind: str = "custom", hosted: bool = True) -> None:
        provider = {"instanceId": "loopback", "type": kind, "displayName": "loopback", "url": url}
        (self.folder / "settings.json").write_text(json.dumps({"configuredProviders": [provider]}))
        (self.folder / "preferences.json").write_text(json.dumps({"hosted": {"loopback": hosted}}))

    def add_suite(self, suite: dict[str, Any]) -> None:
        (self.folder / "suites").mkdir(exist_ok=True)
        (self.folder / "suites" / f"{suite['id']}.json").write_text(json.dumps(suite))

    def latest_run(self) -> dict[str, Any]:
        return dict(json.loads(self("runs", "show", "latest", "--json")))
