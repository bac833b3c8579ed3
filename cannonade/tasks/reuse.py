"""--reuse: earlier answers to identical requests."""

import asyncio

from cannonade.formats.journal import Answered, Noted
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelSpec
from cannonade.providers.completion import reclassify_answer
from cannonade.tasks.session import Session


async def reuse_answers(session: Session, model: ModelSpec) -> None:
    plan = session.plan
    slots = [slot for slot in session.unanswered(model) if not plan.is_confirmation(slot)]
    if not session.state(model).digest and any(plan.is_gated(plan.cases[slot.case]) for slot in slots):
        note = f"{model.label} has no digest, so it may have changed: outputs that a gate depends on are not reused."
        session.journal.append(Noted(note=note))
        slots = [slot for slot in slots if not plan.is_gated(plan.cases[slot.case])]
    for answer in await asyncio.to_thread(_earlier_answers, session, model, slots) if slots else ():
        session.journal.append(answer)


def _earlier_answers(session: Session, model: ModelSpec, slots: list[Slot]) -> list[Answered]:
    import polars as pl

    from cannonade.store.rows import request_key
    from cannonade.store.runs import Runs

    plan, keys = session.plan, {}
    for slot in slots:
        case = plan.cases[slot.case]
        prompt = plan.prompt_for(case, plan.jobs[slot.job].variant)
        keys[slot] = request_key(prompt.content if prompt else None, case, plan.sampling_for(case))
    runs = Runs(session.journal.home)
    # A rescored run holds copies, and its cases may have changed since they were asked.
    sources = [h.id for h in runs.all() if h.kind != "rescore" and any(m.model == model.label for m in h.models)]
    earlier = runs.select(
        sources,
        ["request_key", "repeat", "output", "reasoning", "finish_reason"],
        (pl.col("model") == model.label)
        & (pl.col("provider_url") == model.provider.as_json()["url"])
        & pl.col("digest").eq_missing(pl.lit(session.state(model).digest, pl.String))
        & pl.col("request_key").is_in(list(keys.values()))
        & pl.col("outcome").is_in(["passed", "failed"])
        & pl.col("error").is_null(),
    )
    newest = earlier.unique(["request_key", "repeat"], keep="first")
    found = {(key, repeat): said for key, repeat, *said in newest.iter_rows()}
    answers = (
        reclassify_answer(Answered(slot, said[0], reasoning=said[1], finish_reason=said[2], reused=True))
        for slot, key in keys.items()
        if (said := found.get((key, slot.repeat)))
    )
    return [answer for answer in answers if not answer.error]
