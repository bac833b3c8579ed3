"""The estimate of a run file's size, by which a run is refused."""

import pytest

from cannonade.formats.options import RunOptions
from cannonade.planning import size
from cannonade.planning.rescore import make_rescore_plan
from cannonade.store.home import Home
from tests.runs_factory import Tried, draft, make_run
from tests.support import case, cases


def build_input(*messages):
    return {"input": {"type": "chat", "messages": [{"role": role, "content": text} for role, text in messages]}}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"prompt": "漢" * 3_000},
        {"expected": "x" * 5_000},
        build_input(*[("user", "Hi")] * 50),
        build_input(("system", "x" * 5_000), ("user", "Hi")),
    ],
    ids=["short", "multibyte", "long expected value", "many messages", "replaced system prompt"],
)
def test_estimate_is_close_to_the_run_file(fields):
    models, suite_cases = {Tried("fake:a", 1): "f" * 50}, [case(f"c{index}", **fields) for index in range(50)]

    estimated_bytes = size.estimate_run_file_bytes(draft(models, cases=suite_cases)[0])

    assert estimated_bytes == pytest.approx(len(make_run(models, cases=suite_cases).as_bytes(indent=True)), rel=0.15)


def test_rescore_accepts_a_run_over_the_size_limit(cli, monkeypatch):
    monkeypatch.setattr(size, "MAX_RUN_BYTES", 1)
    cli.add_suite(cases(2))

    plan, _ = make_rescore_plan(Home(cli.home), make_run({"fake:a": "pp"}), RunOptions())

    assert len(plan.cases) == 2
