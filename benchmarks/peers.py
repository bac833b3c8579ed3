"""promptfoo and Inspect AI: each in an environment of its own, given the same work as Cannonade."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.work import ROOT, SMOL, Work

TOOLS = ROOT / ".tools"
NODE = TOOLS / "node"
INSPECT = TOOLS / "inspect"
PROMPTFOO_VERSION = "0.126"
INSPECT_VERSION = "0.3.299"


def install() -> None:
    if not (NODE / "bin/promptfoo").exists():
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", NODE, "-c", "conda-forge", "nodejs=26"], check=True)
        command = ["npm", "install", "--global", "--silent", "--ignore-scripts", "--prefix", str(NODE)]
        subprocess.run([*command, f"promptfoo@{PROMPTFOO_VERSION}"], check=True, env=_with_node())
    if not (INSPECT / "bin/inspect").exists():
        subprocess.run([sys.executable, "-m", "venv", INSPECT], check=True)
        packages = [
            f"inspect_ai=={INSPECT_VERSION}",
            "openai",
            f"torch=={version('torch')}",
            "transformers",
            "accelerate",
        ]
        subprocess.run([INSPECT / "bin/pip", "install", "--quiet", *packages], check=True)


def _with_node() -> dict[str, str]:
    return os.environ | {"PATH": f"{NODE / 'bin'}:{os.environ['PATH']}"}


class Promptfoo:
    def __init__(self, folder: Path, work: Work, url: str, concurrency: int | None) -> None:
        self.folder = folder
        tests = [
            {
                "description": case.id,
                "vars": {"question": case.question},
                "assert": [
                    {"type": "equals", "value": case.exact},
                    {"type": "icontains", "value": case.term},
                    {"type": "regex", "value": case.pattern},
                ],
            }
            for case in work.cases
        ]
        provider = {"id": "openai:chat:model", "config": {"apiBaseUrl": f"{url}/v1", "apiKey": "none"}}
        (folder / "config.json").write_text(
            json.dumps({"prompts": ["{{question}}"], "providers": [provider], "tests": tests})
        )
        self.command = [
            str(NODE / "bin/promptfoo"),
            "eval",
            "-c",
            "config.json",
            "--no-cache",
            "--no-table",
            "-o",
            "out.json",
        ]
        self.command += ["-j", str(concurrency)] if concurrency else []
        self.env = _with_node() | {
            "PROMPTFOO_CONFIG_DIR": str(folder.parent / "promptfoo-home"),
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
        }

    def verdicts(self) -> dict[str, bool]:
        results = json.loads((self.folder / "out.json").read_bytes())["results"]["results"]
        return {each["testCase"]["description"]: each["success"] for each in results if each["failureReason"] != 2}


_INSPECT_TASK = """
import json, re
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, system_message

@scorer(metrics=[accuracy()])
def checks():
    async def score(state, target):
        answer, case = state.output.completion, state.metadata
        exact = case["exact"] is None or answer.strip() == case["exact"]
        has_term = case["term"].lower() in answer.lower()
        return Score(value=int(exact and has_term and bool(re.search(case["pattern"], answer))))
    return score

@task
def work():
    given = json.load(open("work.json"))
    samples = [Sample(id=case["id"], input=case["question"], metadata=case) for case in given["cases"]]
    solver = [system_message(given["system"])] if given["system"] else []
    return Task(dataset=samples, solver=[*solver, generate()], scorer=checks())
"""

_INSPECT_VERDICTS = """
import glob, json
from inspect_ai.log import read_eval_log_sample_summaries
samples = read_eval_log_sample_summaries(sorted(glob.glob("logs/*.eval"))[-1])
print(json.dumps({each.id: bool(each.scores["checks"].value) for each in samples if each.scores}))
"""


class Inspect:
    def __init__(self, folder: Path, work: Work, url: str, concurrency: int | None) -> None:
        self.folder = folder
        (folder / "task.py").write_text(_INSPECT_TASK)
        (folder / "work.json").write_text(
            json.dumps({"system": work.system, "cases": [vars(case) for case in work.cases]})
        )
        self.command = [str(INSPECT / "bin/inspect"), "eval", "task.py", "--display", "none"]
        if work.in_process:
            self.command += ["--model", f"hf/{SMOL}", "-M", "dtype=float32", "-M", "do_sample=false"]
            self.command += ["--max-tokens", str(work.max_tokens)]
        else:
            self.command += ["--model", "openai-api/loopback/model"]
        self.command += ["--max-connections", str(concurrency)] if concurrency else []
        self.env = os.environ | {"LOOPBACK_BASE_URL": f"{url}/v1", "LOOPBACK_API_KEY": "none", "HF_HUB_OFFLINE": "1"}

    def verdicts(self) -> dict[str, bool]:
        printed = subprocess.check_output([INSPECT / "bin/python", "-c", _INSPECT_VERDICTS], cwd=self.folder)
        return dict(json.loads(printed))
