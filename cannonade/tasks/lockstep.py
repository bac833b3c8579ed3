"""Under a cost cap, models advance through the cases together, so that what was paid for can be compared."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile

from cannonade.formats.plan import Slot


class Lockstep:
    """No request for a case starts until every model has started its requests for the cases before it."""

    def __init__(self, models: Iterable[str]) -> None:
        self._unregistered = set(models)
        self._pending: dict[str, deque[Slot]] = {}
        self._due_events: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._current_case: int | None = None

    def set_pending(self, model: str, slots: Iterable[Slot]) -> None:
        """`slots` are in case order. A model that stops must set none, or the others would wait for it."""
        self._unregistered.discard(model)
        self._pending[model] = deque(slots)
        self._release_due_cases()

    async def wait_for_turn(self, model: str, slot: Slot) -> list[Slot]:
        """For the first request of a case, returns the other requests of that case, of all models."""
        if slot.case > self._get_due_case():
            await self._due_events[slot.case].wait()
        self._pending[model].remove(slot)
        self._release_due_cases()
        if slot.case == self._current_case:
            return []
        self._current_case = slot.case
        return [
            each for queue in self._pending.values() for each in takewhile(lambda other: other.case == slot.case, queue)
        ]

    def _get_due_case(self) -> float:
        if self._unregistered:
            return -1
        return min((queue[0].case for queue in self._pending.values() if queue), default=math.inf)

    def _release_due_cases(self) -> None:
        due_case = self._get_due_case()
        for case in [case for case in self._due_events if case <= due_case]:
            self._due_events.pop(case).set()
