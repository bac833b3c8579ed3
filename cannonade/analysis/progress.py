"""How far a run has come, from its journal alone."""

from collections import Counter
from dataclasses import dataclass, replace

from cannonade.formats.journal import Ledger, ModelState
from cannonade.formats.plan import Plan


@dataclass(frozen=True)
class Progress:
    label: str
    state: ModelState
    planned: int
    """0 for a judge."""
    outcomes: Counter[str]
    """Of the answers so far. `missing` ones await their grade."""


def progress(plan: Plan, ledger: Ledger) -> list[Progress]:
    """Of each model and prompt version, and then of a judge that has to be fetched or loaded."""
    outcomes: list[Counter[str]] = [Counter() for _ in plan.jobs]
    for slot in ledger.answers:
        if not plan.is_confirmation(slot):
            outcomes[slot.job][ledger.outcome(slot)] += 1
    states = {label: replace(state) for label, state in ledger.models.items()}
    tested = [
        Progress(job.label, states.get(job.model.label, ModelState()), plan.size // len(plan.jobs), counts)
        for job, counts in zip(plan.jobs, outcomes, strict=True)
    ]
    others = [label for label in states if label not in plan.jobs_by_model()]
    return tested + [Progress(label, states[label], 0, Counter()) for label in others]
