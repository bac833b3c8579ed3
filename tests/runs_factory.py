"""Saved runs, made as the flow makes them (a plan, a journal, `Runs.save`), with no model and no Prefect.

A model's outcomes are a string with a letter per answer, case by case and repeat by repeat:
`p` passed, `f` failed, `e` errored, `m` missing. A list may also hold `Reply`s.

    save_run(home, {"ollama:a": "ppfe", "ollama:b": "pfff"})
"""

from dataclasses import dataclass, field
from pathlib import Path

from cannonade.formats.base import new_id, timestamp
from cannonade.formats.evaluation import EvalResult, Grade
from cannonade.formats.journal import Answered, Graded, Ledger, ModelChanged, Noted, Started
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Job, JudgePlan, Plan, Variant
from cannonade.formats.prompt import UsedPrompt
from cannonade.formats.provider import ModelSpec, ProviderSpec
from cannonade.formats.settings import Settings
from cannonade.formats.suite import Case, RunConfig
from cannonade.formats.usage import Metrics
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.record import build_run
from cannonade.store.rows import results_of
from cannonade.store.runs import Runs, build_record
from tests.support import case

USUAL_METRICS = {
    "duration_ms": 400.0,
    "tokens_per_second": 50.0,
    "time_to_first_token_ms": 80.0,
    "input_tokens": 20,
    "output_tokens": 10,
    "total_tokens": 30,
}


@dataclass
class Reply:
    outcome: str
    output: str | None = None
    """By default what is expected if it passed, else "wrong"."""
    details: str | None = None
    """The evaluator's reason, or the error."""
    label: str | None = None
    reused: bool = False
    metrics: dict = field(default_factory=dict)


def prompt(version, content=None, name="P"):
    return UsedPrompt(id=f"id-{name}", name=name, version=version, content=content or f"Be brief.\nRule {version}.")


def draft(models, *, cases=None, sampling=None, judge=None, digest=None, candidates=(), options=None, **plan_fields):
    """A plan and its journal's entries.

    A key of `models` is PROVIDER:NAME, or that and a `prompt(...)` as a `Tried`. `cases` are as in a suite file, and
    by default c0, c1 and so on. `options` are `RunOptions` fields.
    """
    options = RunOptions(**options or {})
    count = len(next(iter(models.values()))) // options.repeats
    tried = [key if isinstance(key, Tried) else Tried(key) for key in models]
    several = len({each.version for each in tried}) > 1
    defaults = {"run_id": new_id(), "created_at": timestamp(), "suite_id": "s", "suite_name": "Suite s"}
    plan = Plan(
        **defaults | plan_fields,
        default_run_config=RunConfig.model_validate(sampling or {}),
        cases=[Case.model_validate(each) for each in cases or (case(f"c{index}") for index in range(count))],
        jobs=[each.job(several) for each in tried],
        judge=judge and JudgePlan(model=_model(judge), settings=Settings().judge),
        embedding_model="none",
        options=options,
    )
    entries = [Started(), *(Noted(candidate=each) for each in candidates)]
    for index, outcomes in enumerate(models.values()):
        entries.append(ModelChanged(tried[index].model, {"stage": "done", "digest": digest}))
        for slot, reply in zip(plan.slots(index), outcomes, strict=True):
            entries += _entries(slot, plan.cases[slot.case], Reply(reply) if isinstance(reply, str) else reply)
    return plan, entries


@dataclass(frozen=True)
class Tried:
    """A model with a version of the prompt P."""

    model: str
    version: int | None = None

    def job(self, among_several):
        variant = self.version and Variant(prompt=prompt(self.version), everywhere=True)
        label = f"{self.model} [{variant.prompt.label}]" if among_several else self.model
        return Job(id=new_id(), label=label, model=_model(self.model), variant=variant)


def make_run(models, *, status=None, **fields):
    """The run file's content. Quicker than `save_run`: write its `as_bytes()` into a home's `runs/`."""
    plan, entries = draft(models, **fields)
    ledger = Ledger()
    for entry in entries:
        ledger.add(entry)
    return build_run(plan, ledger, status)


def make_results(models, **fields):
    return results_of(make_run(models, **fields))


def save_run(home, models, *, status=None, **fields):
    """Returns the run's id. With status "interrupted" it stays in its journal, as after `kill -9`."""
    home = Home(home) if isinstance(home, Path) else home
    plan, entries = draft(models, **fields)
    journal = Journal(home, plan.run_id)
    with journal.owned():
        journal.write_plan(plan)
        journal.mark_unsaved()
        for entry in entries:
            journal.append(entry)
        if status != "interrupted":
            Runs(home).save(journal, *build_record(journal, status))
    return plan.run_id


def _model(label):
    provider, _, name = label.partition(":")
    return ModelSpec(provider=ProviderSpec(id=provider, name=provider, type="custom"), name=name)


def _entries(slot, asked, reply):
    if reply.outcome == "m":
        return []
    if reply.outcome == "e":
        return [Answered(slot, error=reply.details or "The server is down.", errored=True)]
    passed = reply.outcome == "p"
    usual = asked.evaluations[0].expected_text if passed else "wrong"
    metrics = Metrics() if reply.reused else Metrics(**USUAL_METRICS | reply.metrics)
    results = [
        EvalResult(type=each.type, score=int(passed), passed=passed, details=reply.details, label=reply.label)
        for each in asked.evaluations
    ]
    return [
        Answered(slot, usual if reply.output is None else reply.output, metrics, reused=reply.reused),
        Graded(slot, Grade(float(passed), passed, results, judge_usage=metrics.judge_usage)),
    ]
