"""Asking a model every case that the journal has no answer for."""

import asyncio
from collections import deque
from contextlib import suppress
from operator import attrgetter

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.journal import Answered, Noted
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelSpec
from cannonade.formats.usage import Metrics
from cannonade.tasks import lifecycle
from cannonade.tasks.budget import BudgetSpentError
from cannonade.tasks.picking import Trial
from cannonade.tasks.reuse import reuse_answers
from cannonade.tasks.session import Session


async def ask_all(session: Session, model: ModelSpec, trial: Trial | None) -> None:
    if session.options.reuse and session.unanswered(model):
        await reuse_answers(session, model)
    slots = session.unanswered(model)
    await session.load_cost_model(model)
    if session.lockstep:
        slots.sort(key=attrgetter("case"))
        session.lockstep.set_pending(model.label, slots)
    waiting = deque(sorted(slots, key=trial.is_required, reverse=True) if trial else slots)
    if not waiting or (trial and trial.is_over):
        return
    _tell_ignored_settings(session, model)
    await lifecycle.load(session, model, session.plan.sampling_for(session.plan.cases[waiting[0].case]))
    asker = session.asker(model)
    in_flight = 0
    stopped: ProviderStoppedError | None = None
    changed = trial.changed if trial else asyncio.Event()

    async def ask(slot: Slot) -> None:
        nonlocal in_flight, stopped
        try:
            said = await session.generate_output(slot)
            answer = Answered(slot, said.text, said.metrics, said.reasoning, said.finish_reason, error=said.failure)
            session.journal.append(answer)
        except ProviderStoppedError as error:
            stopped = stopped or error  # Answers that are under way have been paid for, so they may finish.
        except ProviderError as error:
            metrics = Metrics(cost=error.cost) if error.cost else None
            session.journal.append(Answered(slot, metrics=metrics, error=str(error), errored=True))
        finally:
            in_flight -= 1
            changed.set()

    async with asyncio.TaskGroup() as requests:
        while waiting and not stopped:
            if trial and trial.has_decided(waiting[0]):
                waiting.popleft()
            elif in_flight < asker.limit and (not trial or trial.wants(waiting[0], asker.limit)):
                in_flight += 1
                requests.create_task(ask(waiting.popleft()))
            else:
                changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.05):  # The limit may also rise while nothing finishes.
                        await changed.wait()
    if stopped and not isinstance(stopped, BudgetSpentError):
        raise stopped


def _tell_ignored_settings(session: Session, model: ModelSpec) -> None:
    plan, provider = session.plan, session.connections[model.provider]
    samplings = [plan.default_run_config, *(case.run_config for case in plan.cases if case.run_config)]
    if ignored := dict.fromkeys(name for sampling in samplings for name in provider.ignored_settings(sampling)):
        session.journal.append(Noted(note=f"{model.provider.name} cannot honour {', '.join(ignored)}."))
