"""--max-cost. A cost is known only after the response, so each request first reserves an estimate."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.figures import dollars
from cannonade.formats.journal import COST_TOLERANCE, Charged, Noted
from cannonade.formats.plan import Slot
from cannonade.providers import Asker
from cannonade.tasks.costs import CostEstimate, CostModel, GradingBacklog

MAX_UNBOUNDED_IN_FLIGHT = 8
MAX_UNBILLED_FAILURES = 8
"""Timeouts of a model that has reported no cost yet, before the cap counts as unenforceable."""


class BudgetSpentError(ProviderStoppedError):
    """The request was not sent."""


class ModelRequest(NamedTuple):
    model: str
    request: ChatRequest
    is_grading: bool = False
    """It is sent if it fits, even after the cap has stopped the run: the output that it grades is paid for."""
    judged_slot: Slot | None = None
    """Set if the judge will grade this request's output."""


@dataclass(eq=False)
class _Reservation:
    model: str
    estimate: CostEstimate


class Budget:
    """Admits requests in order of arrival, each once its reservation fits under the cap.

    The judge's requests have a queue of their own, since the tested models' requests may be waiting for them.
    """

    def __init__(
        self, cap: float, spent: float, record: Callable[[Charged | Noted], None], backlog: GradingBacklog
    ) -> None:
        self.stop_reason: str | None = None
        self.cost_models: defaultdict[str, CostModel] = defaultdict(CostModel)
        self.exclusive_models: Collection[str] = ()
        """Only one of these models has requests in flight at a time."""
        self.backlog = backlog
        self._cap = cap
        self._spent = spent
        self._record = record
        self._is_enforceable = True
        self._unbilled_counts: Counter[str] = Counter()
        self._in_flight: list[_Reservation] = []
        self._grade_count = 0
        self._generation_lock, self._judge_lock, self._grade_lock = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._settled = asyncio.Event()

    async def send_request(
        self, item: ModelRequest, asker: Asker, companions: Sequence[ModelRequest] = ()
    ) -> Completion:
        """`companions` must fit as well, though they are sent later."""
        async with self._judge_lock if item.is_grading else self._generation_lock:
            while not (reservation := self._try_reserve(item, companions, asker.limit)):
                await self._wait_for_change()
        # A cancel or kill leaves the estimate charged, since the provider may still bill the request.
        cost = estimated_cost = reservation.estimate.required
        completion, cost_model = None, self.cost_models[item.model]
        try:
            self._record_charge(estimated_cost)
            completion = await asker.ask(item.request)
            cost = self._compute_charge(item, reservation.estimate, completion)
            return completion
        except ProviderError as error:
            if cost := error.cost or 0:  # An aborted generation can be billed.
                cost_model.record_cost(cost, item.request)
            raise
        finally:
            self._in_flight.remove(reservation)
            self._spent += cost
            if item.is_grading:
                self.backlog.update_estimate(cost_model, item.request)
            elif item.judged_slot and (completion is None or completion.failure):
                self.backlog.slots.discard(item.judged_slot)
            self._settled.set()
            self._record_charge(cost - estimated_cost)

    @asynccontextmanager
    async def admit_grading(self, slot: Slot) -> AsyncIterator[None]:
        """A grade may take several requests, so it starts once those in progress and itself can all be finished."""
        self.backlog.slots.add(slot)  # The output may be from an earlier attempt, or reused.
        async with self._grade_lock:
            while self._grade_count and not self._fits_under_cap(self.backlog.estimate_cost(self._grade_count + 1)):
                await self._wait_for_change()
        self._grade_count += 1
        try:
            yield
        finally:
            self._grade_count -= 1
            self.backlog.slots.discard(slot)
            self._settled.set()

    async def _wait_for_change(self) -> None:
        self._settled.clear()
        await self._settled.wait()

    def _try_reserve(self, item: ModelRequest, companions: Sequence[ModelRequest], limit: int) -> _Reservation | None:
        """None if the request must wait for one in flight, or for a grade."""
        if self.stop_reason and not (item.is_grading and self._is_enforceable):
            raise BudgetSpentError(self.stop_reason)
        estimates = [self.cost_models[each.model].estimate_cost(each.request) for each in (item, *companions)]
        if self._in_flight or (self.backlog.slots and not item.is_grading):
            if self._must_wait(item, estimates, limit):
                return None
        elif (
            not self._fits_under_cap(required := sum(estimate.required for estimate in estimates))
            or self._spent >= self._cap
        ):
            next_cost = f" The next case may cost {dollars(required)}." if required else ""
            raise BudgetSpentError(
                self._stop_spending(f"--max-cost was reached: the cap is {dollars(self._cap)}.{next_cost}")
            )
        self._in_flight.append(reservation := _Reservation(item.model, estimates[0]))
        if item.judged_slot:
            self.backlog.slots.add(item.judged_slot)
        return reservation

    def _must_wait(self, item: ModelRequest, estimates: list[CostEstimate], limit: int) -> bool:
        counts = Counter(each.model for each in self._in_flight)
        if counts[item.model] >= limit:  # It would be charged while it only waits for the asker.
            return True
        models = {item.model, *counts}
        if any(self.cost_models[each].max_cost is None for each in models):  # It may turn out to report no cost.
            return True
        if len(models.intersection(self.exclusive_models)) > 1:
            return True
        in_flight = [each.estimate for each in self._in_flight]
        if not estimates[0].is_bound and sum(not each.is_bound for each in in_flight) >= MAX_UNBOUNDED_IN_FLIGHT:
            return True
        output_count = 0 if item.is_grading else len(self.backlog.slots) + (item.judged_slot is not None)
        grading_cost = self.backlog.estimate_cost(output_count)
        return not self._fits_under_cap(grading_cost + sum(estimate.reserved for estimate in (*in_flight, *estimates)))

    def _fits_under_cap(self, cost: float) -> bool:
        return self._spent + cost <= self._cap + COST_TOLERANCE

    def _compute_charge(self, item: ModelRequest, estimate: CostEstimate, completion: Completion) -> float:
        model, cost = item.model, completion.metrics.cost
        if cost is not None:
            self.cost_models[model].record_cost(cost, item.request)
            return cost * (1 + self._unbilled_counts.pop(model, 0))
        # A request that was cut off before its usage arrived may be billed.
        if completion.failure and (estimate.is_bound or self.cost_models[model].max_cost is not None):
            return estimate.required
        if completion.failure and self._unbilled_counts[model] < MAX_UNBILLED_FAILURES:
            self._unbilled_counts[model] += 1
            return 0
        self._is_enforceable = False
        self._stop_spending(
            f"Cannot enforce --max-cost: {model} reported no cost in `usage.cost`. Run without the option."
        )
        return estimate.required

    def _record_charge(self, cost: float) -> None:
        if cost:
            self._record(Charged(cost))

    def _stop_spending(self, reason: str) -> str:
        if not self.stop_reason:
            self.stop_reason = reason
            self._record(Noted(error=reason))
        return self.stop_reason
