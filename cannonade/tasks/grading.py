"""Grading answers as they arrive."""

import asyncio
from contextlib import nullcontext

from cannonade.evaluators import needs_judge
from cannonade.formats.journal import Answered, Entry, Graded
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelSpec
from cannonade.tasks.session import Session

_AT_ONCE = 256


async def grade_answers(session: Session, model: ModelSpec, asking_ended: asyncio.Event) -> None:
    """The model's stored answers, and new ones until the asking has ended."""
    ledger, cases, jobs = session.ledger, session.plan.cases, session.plan.jobs_by_model()[model.label]
    judges_last = session.judges_last
    queue: asyncio.Queue[Slot | None] = asyncio.Queue()

    def offer(slot: Slot) -> None:
        if ledger.needs_grade(slot) and not (judges_last and needs_judge(cases[slot.case])):
            queue.put_nowait(slot)

    def on_entry(entry: Entry) -> None:
        if isinstance(entry, Answered) and entry.slot.job in jobs:
            offer(entry.slot)

    for slot in session.slots(model):
        offer(slot)
    session.journal.listeners.append(on_entry)
    ending = asyncio.ensure_future(asking_ended.wait())
    ending.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        await _grade_queue(session, queue)
    finally:
        ending.cancel()
        session.journal.listeners.remove(on_entry)


async def judge_answers(session: Session) -> None:
    """Every answer that was left for the judge."""
    queue: asyncio.Queue[Slot | None] = asyncio.Queue()
    for slot in (*session.awaiting_judge(), None):
        queue.put_nowait(slot)
    await _grade_queue(session, queue)


async def _grade_queue(session: Session, queue: asyncio.Queue[Slot | None]) -> None:
    room, budget = asyncio.Semaphore(_AT_ONCE), session.budget

    async def grade(slot: Slot) -> None:
        try:
            case, answer = session.plan.cases[slot.case], session.ledger.answers[slot]
            async with budget.admit_grading(slot) if budget and needs_judge(case) else nullcontext():
                graded = await session.grader.grade(case, answer.output, truncated=answer.finish_reason == "length")
            unasked = graded.errored and not graded.judge_usage and budget and budget.stop_reason
            if not unasked:
                session.journal.append(Graded(slot, graded))
        finally:
            room.release()

    async with asyncio.TaskGroup() as grading:
        while (slot := await queue.get()) is not None:
            await room.acquire()
            grading.create_task(grade(slot))
