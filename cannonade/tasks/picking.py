"""`pick`: following one model's results until it is clear whether it is good enough."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cannonade.analysis.sequential import ConfidenceSequence
from cannonade.formats.journal import Answered, Entry, Graded, Noted
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelSpec
from cannonade.formats.run import Candidate
from cannonade.tasks.session import Session

_ERROR_RATE = 0.05
_FIRST_LEAD = 4


class Trial:
    """Cases count in the plan's random order, never as they arrive: quick answers may be the easy ones.

    For the same reason an errored case is not passed over. Counting waits there, for a resume. Required cases are
    asked first, and a candidate that fails one is not good enough.
    """

    def __init__(self, session: Session, model: ModelSpec) -> None:
        plan = session.plan
        assert plan.options.min_pass_rate is not None
        self.changed = asyncio.Event()
        self._session = session
        self._sequences = {
            job: ConfidenceSequence(
                population=len(plan.cases), required=plan.options.min_pass_rate, alpha=_ERROR_RATE / len(plan.jobs)
            )
            for job in plan.jobs_by_model()[model.label]
        }
        self._stuck: set[int] = set()
        self._rejected: set[int] = set()
        self._pending_required = {
            job: {slot for slot in plan.slots(job) if self.is_required(slot)} for job in self._sequences
        }
        for slot in set().union(*self._pending_required.values()):
            self._check_required(slot)
        for job in self._sequences:
            self._count(job)

    @property
    def is_over(self) -> bool:
        return all(self._get_verdict(job) != "undecided" or job in self._stuck for job in self._sequences)

    def has_decided(self, slot: Slot) -> bool:
        return self._get_verdict(slot.job) != "undecided" or slot.job in self._stuck

    def is_required(self, slot: Slot) -> bool:
        return bool(self._session.plan.cases[slot.case].required)

    def wants(self, slot: Slot, concurrency: int) -> bool:
        """Whatever is asked beyond the deciding case is wasted, so the lead grows only with the evidence."""
        counted = self._sequences[slot.job].count
        return self.is_required(slot) or slot.case < counted + min(concurrency, _FIRST_LEAD + counted // 10)

    @contextmanager
    def following(self) -> Iterator[None]:
        session = self._session
        session.journal.listeners.append(self._on_entry)
        try:
            yield
        finally:
            session.journal.listeners.remove(self._on_entry)
            for job, sequence in self._sequences.items():
                low, high = sequence.bounds
                label = session.plan.jobs[job].label
                found = Candidate(label=label, verdict=self._get_verdict(job), cases=sequence.count, low=low, high=high)
                session.journal.append(Noted(candidate=found))

    def _on_entry(self, entry: Entry) -> None:
        if isinstance(entry, Answered | Graded) and entry.slot.job in self._sequences:
            if entry.errored if isinstance(entry, Answered) else entry.grade.errored:
                self._stuck.add(entry.slot.job)
            self._check_required(entry.slot)
            self._count(entry.slot.job)
        elif isinstance(entry, Noted) and entry.error:
            self._stuck.update(self._sequences)
        self.changed.set()

    def _get_verdict(self, job: int) -> Literal["good enough", "not good enough", "undecided"]:
        if job in self._rejected:
            return "not good enough"
        verdict = self._sequences[job].verdict
        return "undecided" if verdict == "good enough" and self._pending_required[job] else verdict

    def _check_required(self, slot: Slot) -> None:
        if slot in self._pending_required[slot.job]:
            match self._session.ledger.outcome(slot):
                case "passed":
                    self._pending_required[slot.job].remove(slot)
                case "failed":
                    self._rejected.add(slot.job)

    def _count(self, job: int) -> None:
        sequence, repeats = self._sequences[job], self._session.options.repeats
        while sequence.verdict == "undecided":
            outcomes = [self._session.ledger.outcome(Slot(job, sequence.count, each + 1)) for each in range(repeats)]
            if "missing" in outcomes or "errored" in outcomes:
                return
            sequence.add(outcomes.count("passed") / repeats)
