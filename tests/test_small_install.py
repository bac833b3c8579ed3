"""The install without torch, simulated by hiding the excluded packages from the import system."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import SMOL, case

EXCLUDES = Path(__file__).parents[1] / "deployments/small-install-excludes.txt"


def run_without_excluded_packages(cli, *arguments):
    modules = [line.replace("-", "_") for line in EXCLUDES.read_text().splitlines() if not line.startswith("#")]
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from cannonade.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, *arguments], env=cli.env, capture_output=True, text=True)


@pytest.mark.parametrize(("model", "evaluator"), [(SMOL, "exact_match"), ("fake:model", "cosine_similarity")])
def test_planning_stops_with_the_command_that_adds_torch(cli, model, evaluator):
    cli.add_provider("fake", "http://127.0.0.1:9")
    cli.add_suite([case("c", evaluations=[{"type": evaluator, "expected": "c"}])])

    done = run_without_excluded_packages(cli, "run", "s", "-m", model)

    assert done.returncode == 2 and "uv pip install" in done.stderr and "'torch>=" in done.stderr
