"""What one process holds while it works on a run."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar
from itertools import chain
from operator import attrgetter
from typing import Any

from cannonade.evaluators import EVALUATORS, Grader, Judge, needs_judge
from cannonade.formats.chat import Completion
from cannonade.formats.journal import COST_TOLERANCE, Charged, ModelChanged, ModelState, Noted
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelSpec
from cannonade.formats.suite import Case, Message
from cannonade.planning.connections import Connections
from cannonade.providers import Asker
from cannonade.providers.base import Batches
from cannonade.store.journal import Journal
from cannonade.store.locks import try_lock
from cannonade.store.settings import server_lock_path
from cannonade.tasks.budget import Budget, ModelRequest
from cannonade.tasks.costs import GradingBacklog
from cannonade.tasks.lockstep import Lockstep

log = logging.getLogger(__name__)

current_session: ContextVar[Session] = ContextVar("session")
"""How a flow finds its session: flow parameters are stored by Prefect, so they hold names only."""


class StoppedError(Exception):
    """The run was cancelled, or cannot go on."""


def _count_judged_evaluations(case: Case) -> int:
    return sum(check.type in EVALUATORS and EVALUATORS[check.type].judged for check in case.evaluations)


class Session:
    def __init__(self, journal: Journal, connections: Connections, *, shard: int = 0, shards: int = 1) -> None:
        self.journal = journal
        self.plan = plan = journal.plan
        self.ledger = journal.ledger
        self.options = plan.options
        self.connections = connections
        self.judge = plan.judge.model if plan.judge else None
        self.downloads: dict[str, asyncio.Task[None]] = {}
        self.stopping = asyncio.Event()
        self.fault: Exception | None = None
        """Why the run stopped, if it was not cancelled."""
        self.budget: Budget | None = None
        self.lockstep: Lockstep | None = None
        self.grader = Grader(
            Judge(self.judge.label, self._ask_judge) if self.judge else None,
            embedding_model=plan.embedding_model,
            known_steps=self.ledger.steps,
            on_steps=lambda criteria, steps: journal.append(Noted(steps={criteria: steps})),
        )
        self._shard, self._shards = shard, shards
        self._askers: dict[str, Asker] = {}

    def apply_cost_cap(self) -> None:
        ledger = self.ledger
        if ledger.cost_cap is None:
            return
        if (uncharged_cost := ledger.spent - ledger.charged) > COST_TOLERANCE:  # From attempts without a cap.
            self.journal.append(Charged(uncharged_cost))
        backlog = GradingBacklog(max(map(_count_judged_evaluations, self.plan.cases)))
        self.budget = Budget(ledger.cost_cap, ledger.charged, self.journal.append, backlog)

    def state(self, model: ModelSpec) -> ModelState:
        return self.ledger.model(model.label)

    def change(self, model: ModelSpec, **changes: Any) -> None:
        self.journal.append(ModelChanged(model.label, changes))

    def model_id(self, model: ModelSpec) -> str:
        return self.state(model).model_id or model.name

    def slots(self, model: ModelSpec | None = None) -> list[Slot]:
        """This process's share, of one model or of all. Prompt variants take turns, to meet the same conditions."""
        jobs = self.plan.jobs_by_model().get(model.label, []) if model else range(len(self.plan.jobs))
        by_case = zip(*(self.plan.slots(job) for job in jobs), strict=True)
        confirmations = sorted((slot for slot in self.ledger.confirmations if slot.job in jobs), key=attrgetter("case"))
        return [
            slot
            for slot in chain(chain.from_iterable(by_case), confirmations)
            if slot.case % self._shards == self._shard
        ]

    def unanswered(self, model: ModelSpec) -> list[Slot]:
        if self.plan.kind == "rescore":
            return []
        return [slot for slot in self.slots(model) if not self.ledger.has_answer(slot)]

    def has_work(self, model: ModelSpec) -> bool:
        """Whether anything is left to ask, grade or clean up."""
        has_ungraded = any(map(self.ledger.needs_grade, self.slots(model)))
        return has_ungraded or bool(self.unanswered(model)) or self.state(model).owes_cleanup(self.options)

    @property
    def models(self) -> dict[str, ModelSpec]:
        """The tested ones, by label."""
        return {job.model.label: job.model for job in self.plan.jobs}

    def all_models(self) -> list[ModelSpec]:
        return list((self.models | ({self.judge.label: self.judge} if self.judge else {})).values())

    def needed_models(self) -> list[ModelSpec]:
        """Those that will be asked, or have to be cleaned up after."""
        asked = [model for model in self.models.values() if self.unanswered(model)]
        if self.judge and (asked or self.awaiting_judge()):
            asked.append(self.judge)
        return [model for model in self.all_models() if model in asked or self.state(model).owes_cleanup(self.options)]

    @property
    def judges_last(self) -> bool:
        """A local judge waits for every answer, so that each model loads once.

        `pick` needs its grades as it goes, and a capped run must not spend everything on outputs that it cannot grade.
        """
        if self.judge is None or self.plan.kind == "pick":
            return False
        provider, is_pooled = self.judge.provider, bool(self.options.pool)
        if self.ledger.cost_cap is None:
            return is_pooled or not provider.hosted
        # A worker on another provider's queue may be unable to reach a local judge.
        return is_pooled and not provider.hosted and any(job.model.provider != provider for job in self.plan.jobs)

    def needs_last_judging(self) -> bool:
        return self.judges_last and bool(self.awaiting_judge())

    @property
    def may_go_on(self) -> bool:
        return not self.stopping.is_set() and not self.ledger.error

    def awaiting_judge(self) -> list[Slot]:
        cases = self.plan.cases
        return [slot for slot in self.slots() if self.ledger.needs_grade(slot) and needs_judge(cases[slot.case])]

    def asker(self, model: ModelSpec) -> Asker:
        if model.label not in self._askers:
            provider, wanted = self.connections[model.provider], self.options.concurrency
            if model.label not in self.models and not model.provider.hosted:
                wanted = None  # --concurrency is about the tested models. A local judge keeps its usual pace.
            if isinstance(wanted, int):
                concurrency: int | None = wanted
            elif isinstance(provider, Batches):
                concurrency = provider.batch_size
            else:
                concurrency = None if wanted == "auto" or model.provider.hosted else 1
            # A budget reserves the cost of one attempt.
            self._askers[model.label] = Asker(provider, concurrency=concurrency, retries_billed_errors=not self.budget)
        return self._askers[model.label]

    async def generate_output(self, slot: Slot) -> Completion:
        model, item = self.plan.jobs[slot.job].model, self._build_request(slot)
        if self.budget is None:
            return await self.asker(model).ask(item.request)
        companions = await self.lockstep.wait_for_turn(model.label, slot) if self.lockstep else []
        return await self.budget.send_request(item, self.asker(model), list(map(self._build_request, companions)))

    def _build_request(self, slot: Slot) -> ModelRequest:
        model = self.plan.jobs[slot.job].model
        # A damaged journal can hold a grade without its answer.
        is_judged = needs_judge(self.plan.cases[slot.case]) and not (self.judges_last or self.ledger.has_grade(slot))
        request = self.plan.request_for(slot, self.model_id(model))
        return ModelRequest(model.label, request, judged_slot=slot if is_judged else None)

    async def load_cost_model(self, model: ModelSpec) -> None:
        """Load the listed prices, and the bills of earlier attempts, which may have exceeded them."""
        if not self.budget or (cost_model := self.budget.cost_models[model.label]).info:
            return
        info = await self.connections[model.provider].find(model.name)
        if cost_model.info:  # A concurrent call has loaded it.
            return
        cost_model.info = info
        for slot in self.slots(model):
            answer = self.ledger.answers.get(slot)
            if answer and answer.metrics and answer.metrics.cost is not None and not answer.copied:
                cost_model.record_cost(answer.metrics.cost, self._build_request(slot).request)
        for graded in self.ledger.grades.values() if self.judge and model.label == self.judge.label else ():
            for usage in (result.judge_usage for result in graded.grade.results):
                if usage and usage.cost is not None:
                    cost_model.record_cost(usage.cost)

    async def _ask_judge(self, messages: Sequence[Message], schema: dict[str, Any]) -> Completion:
        judge = self.plan.judge
        assert judge
        request, asker = judge.request(self.model_id(judge.model), messages, schema), self.asker(judge.model)
        if self.budget is None:
            return await asker.ask(request)
        await self.load_cost_model(judge.model)
        return await self.budget.send_request(ModelRequest(judge.model.label, request, is_grading=True), asker)

    async def warm_up(self, models: Iterable[ModelSpec]) -> None:
        """Start the helper processes, whose imports can then overlap ours."""
        for model in models:
            if isinstance(provider := self.connections[model.provider], Batches):
                await provider.warm_up()
        await self.grader.warm_up(self.plan.cases)

    def stop(self, fault: Exception | None = None) -> None:
        self.fault = self.fault or fault
        self.stopping.set()

    async def unless_stopped[T](self, work: Coroutine[Any, Any, T]) -> T:
        """Cancels the work and not its caller, so that Prefect's engine is left to report in good order."""
        working, stopping = asyncio.ensure_future(work), asyncio.ensure_future(self.stopping.wait())
        try:
            if not self.stopping.is_set():
                await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
            if working.cancel():
                await asyncio.wait([working], timeout=5)
        if not working.done() or working.cancelled():
            raise StoppedError
        return working.result()

    @asynccontextmanager
    async def servers_to_itself(self, models: Iterable[ModelSpec]) -> AsyncIterator[None]:
        """One run at a time on a local server. All take the locks in one order, so none waits in a circle."""
        local = {server_lock_path(self.journal.home, m.provider): m.provider for m in models if not m.provider.hosted}
        with ExitStack() as held:
            for path, provider in sorted(local.items(), key=lambda item: item[0]):
                if not (lock := try_lock(path, wait_seconds=0.1)):
                    log.info("Waiting for %s: another run is using it.", provider.name)
                while not lock:
                    await self.unless_stopped(asyncio.sleep(0.2))
                    lock = try_lock(path)
                held.callback(lock.release)
            yield

    async def aclose(self) -> None:
        await self.grader.aclose()
        await self.connections.aclose()
