"""A run as it happens, on standard error."""

import time
from collections import Counter, deque

from rich.progress import BarColumn, Progress, TaskID, TextColumn

from cannonade.cli.output import say, stderr, text
from cannonade.formats.figures import size
from cannonade.formats.journal import Answered, Entry, Graded, ModelChanged, ModelState, Noted
from cannonade.formats.plan import CONFIRMATION_COUNT, Slot
from cannonade.formats.text import counted, one_line
from cannonade.store.journal import Journal

_MOST_CASES_LISTED = 200  # More would scroll by unread.
_SECONDS_BETWEEN_PLAIN_LINES = 5
_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "errored": ("!", "yellow")}


class RunProgress:
    """The run's thread only queues entries. Drawing happens in `tick`, away from the requests being timed."""

    def __init__(self) -> None:
        self._journal: Journal | None = None
        self._entries: deque[Entry] = deque()
        self._outcomes: dict[Slot, str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._rows: dict[str, TaskID] = {}
        self._last_plain_line = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=stderr,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not stderr.is_terminal,
        )

    def __enter__(self) -> RunProgress:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def follow(self, journal: Journal) -> None:
        plan = journal.plan
        asked = f"{counted(len(plan.cases), 'case')} on {counted(len(plan.jobs_by_model()), 'model')}"
        say(f"Run {plan.run_id[:8]}: {one_line(plan.suite_name, 60)}, {asked}", "bold")
        for note in plan.notes:
            say(note, "yellow")
        for slot in journal.ledger.answers:
            if (outcome := journal.ledger.outcome(slot)) in ("passed", "failed") and not plan.is_confirmation(slot):
                self._count(plan.jobs[slot.job].model.label, slot, outcome)
        journal.listeners.append(self._entries.append)
        self._journal = journal

    def tick(self) -> None:
        if (journal := self._journal) is None:
            return
        for _ in range(len(self._entries)):
            self._take(journal, self._entries.popleft())
        plan = journal.plan
        sizes = {model: len(jobs) * plan.size // len(plan.jobs) for model, jobs in plan.jobs_by_model().items()}
        states = dict.fromkeys(sizes, ModelState()) | journal.ledger.models.copy()
        is_due = not stderr.is_terminal and time.monotonic() - self._last_plain_line > _SECONDS_BETWEEN_PLAIN_LINES
        for model, state in states.items():
            status, done, total = self._status(model, state, sizes.get(model))
            if model not in self._rows:
                self._rows[model] = self._bars.add_task(one_line(model, 48), status="")
            self._bars.update(self._rows[model], completed=done, total=total, status=status)
            if is_due and (
                state.stage == "downloading" or (state.stage == "running" and done and plan.size > _MOST_CASES_LISTED)
            ):
                self._last_plain_line = time.monotonic()
                say(f"{model}: {status}", "dim")
        self._bars.refresh()

    def _status(self, model: str, state: ModelState, planned: int | None) -> tuple[str, float, float]:
        if state.stage == "downloading":
            done = state.downloaded_bytes or 0
            return f"downloading, {size(done)} of {size(state.total_bytes)}", done, state.total_bytes or done + 1e9
        if planned is None:
            return f"judge, {state.stage}", state.stage == "done", 1
        counts = {outcome: self._counts[model, outcome] for outcome in _MARKS}
        if state.stage in ("pending", "loading") and not any(counts.values()):
            return "waiting" if state.stage == "pending" else "loading", 0, planned
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
        return f"{sum(counts.values()):,}/{planned:,}  {tally}", sum(counts.values()), planned

    def _take(self, journal: Journal, entry: Entry) -> None:
        plan = journal.plan
        if isinstance(entry, ModelChanged):
            if entry.changes.get("error"):
                say(f"{entry.model}: {entry.changes['error']}", "yellow")
            elif entry.changes.get("stage") == "downloading":
                say(f"Downloading {entry.model}", "dim")
        elif isinstance(entry, Noted) and entry.confirmations:
            broken = counted(len(entry.confirmations) // CONFIRMATION_COUNT, "broken case")
            say(f"Asking {broken} {CONFIRMATION_COUNT} more times, to rule out chance.", "dim")
        elif isinstance(entry, Graded) or (isinstance(entry, Answered) and entry.error):
            job, outcome = plan.jobs[entry.slot.job], journal.ledger.outcome(entry.slot)
            if (
                outcome in _MARKS
                and not plan.is_confirmation(entry.slot)
                and self._count(job.model.label, entry.slot, outcome)
                and plan.size <= _MOST_CASES_LISTED
            ):
                title = one_line(plan.cases[entry.slot.case].title, 60)
                stderr.print(text(*_MARKS[outcome]) + text(f" {title}  ") + text(job.label, "dim"), soft_wrap=True)

    def _count(self, model: str, slot: Slot, outcome: str) -> bool:
        """False if it was known already."""
        before = self._outcomes.get(slot)
        self._outcomes[slot] = outcome
        self._counts[model, outcome] += 1
        if before:
            self._counts[model, before] -= 1
        return before != outcome
