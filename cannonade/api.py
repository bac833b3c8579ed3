"""Cannonade from a script, a notebook or your own Prefect flow."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from os import PathLike, fspath
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from cannonade.errors import InputError
from cannonade.flows.conduct import Conductor, inside_flow
from cannonade.flows.quiet import quiet_prefect
from cannonade.formats.options import RunOptions
from cannonade.planning.plan import make_plan
from cannonade.store.home import Home
from cannonade.store.runs import Runs

__all__ = ["RunResult", "load_results", "run_suite"]


@dataclass(frozen=True)
class RunResult:
    id: str
    complete: bool
    """Every case was graded. If not, `cannonade resume` finishes the run."""
    missed_gates: list[str]
    results: pl.DataFrame
    """One row per model, case and repeat."""


def run_suite(suite: str | PathLike[str], models: str | Sequence[str], **options: Any) -> RunResult:
    """Run a suite and save the run, as `cannonade run` does. Inside a Prefect flow, it becomes a subflow.

    `options` are the command's, such as `repeats=3` or `min_pass_rate=0.9`. Bad input raises a `CannonadeError`.
    """
    home = Home.default()
    models = [models] if isinstance(models, str) else models
    plan = make_plan(home, _as(str, suite=suite), _as(list[str], models=models), _checked(options))
    conductor = Conductor(home, "subflow" if inside_flow() else "library")
    with nullcontext() if inside_flow() else quiet_prefect():
        finished = conductor.start(plan)
    if conductor.cancelled.is_set():  # The run is saved. The script should still stop.
        raise KeyboardInterrupt
    complete = finished.header.complete and not finished.problems
    return RunResult(plan.run_id, complete, finished.gates.missed, finished.results.rows.collect())


def load_results(run: str | PathLike[str] = "latest") -> pl.DataFrame:
    """A run's results, by its id, the start of one, `latest`, `previous`, or the path of a run file."""
    return Runs(Home.default()).results_for(_as(str, run=run)).rows.collect()


def _checked(options: dict[str, Any]) -> RunOptions:
    kinds = {field.name: field.type for field in fields(RunOptions)}
    if unknown := options.keys() - kinds:
        raise InputError(f"There is no option {min(unknown)}. The options are: {', '.join(kinds)}.")
    options |= {name: [value] for name in ("tag", "prompt") if isinstance(value := options.get(name), str)}
    return RunOptions(**{name: _as(kinds[name], **{name: value}) for name, value in options.items()})


def _as(kind: Any, **argument: object) -> Any:
    [(name, value)] = argument.items()
    try:
        return TypeAdapter(kind).validate_python(fspath(value) if isinstance(value, PathLike) else value)
    except ValidationError as error:
        raise InputError(f"{name} cannot be {value!r}. {error.errors()[0]['msg']}.") from None
