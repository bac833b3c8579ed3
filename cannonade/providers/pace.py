"""Asking one model many things: who goes next, what is tried again, and when to stop."""

import asyncio
import random
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.usage import total
from cannonade.providers.base import Batches, Provider
from cannonade.providers.completion import timeout_failure
from cannonade.providers.faults import SilenceError, UnreachableError
from cannonade.providers.window import Window
from cannonade.suspension import get_suspension_monitor

ATTEMPTS = 4
OUTAGE_CASES = 8
"""When this many cases in a row fail, the server is to blame and not they."""
OUTAGE_SECONDS = 8
MAX_SILENCES = 3
MAX_SUSPENDED_ATTEMPTS = 10
MAX_RETRY_AFTER_SECONDS = 120
RATE_LIMIT_SECONDS = 90
"""Longer than the minute that most limits are counted over."""


@dataclass
class _Trouble:
    """What has gone wrong with one case, or with the server since it last answered."""

    faults: int = 0
    faults_since: float | None = None
    refusals: int = 0
    refusals_since: float | None = None
    silences: int = 0
    suspended_attempts: int = 0
    cost: float | None = None
    """US dollars billed for the failed attempts."""


class _SuspendedError(Exception):
    """The attempt failed after this process was suspended, so the failure says nothing about the server or model."""


class Asker:
    """With `concurrency` None, it finds its own. A number is a ceiling, which a 429 lowers for a while."""

    def __init__(self, provider: Provider, *, concurrency: int | None, retries_billed_errors: bool = True) -> None:
        self._provider = provider
        self._concurrency = concurrency
        self._retries_billed_errors = retries_billed_errors
        self._window = Window(concurrency)
        self._queue: deque[asyncio.Future[None]] = deque()
        self._in_flight = 0
        self._first_attempts = 0
        self._resting = 0
        self._paused_until = 0.0
        self._server = _Trouble()
        self._stop_reason = ""
        self._stopped = asyncio.Event()
        self._monitor = get_suspension_monitor()
        self._suspension_count = self._monitor.get_suspension_count()
        # A batching provider times requests in its own process, on a clock that excludes suspensions.
        self._is_timed_here = not isinstance(provider, Batches)

    @property
    def limit(self) -> int:
        """How many asks to keep outstanding: the slots, and one for each ask that is waiting to try again."""
        slots = self._window.slots
        return self._concurrency or slots + min(self._resting, slots)

    async def ask(self, request: ChatRequest) -> Completion:
        """Raises `ProviderStoppedError` if no case can be asked any more, and `ProviderError` if this one cannot."""
        case = _Trouble()
        try:
            completion = await self._ask_with_retries(request, case)
        except ProviderError as error:
            error.cost = case.cost
            raise
        if case.cost:
            completion.metrics.cost = total([completion.metrics.cost, case.cost])
        return completion

    async def _ask_with_retries(self, request: ChatRequest, case: _Trouble) -> Completion:
        while True:
            await self._take_slot()
            try:
                outcome = await self._attempt(request, case)
            finally:
                self._free_slot()
            if isinstance(outcome, Completion):
                return outcome
            await self._rest(outcome)

    async def _attempt(self, request: ChatRequest, case: _Trouble) -> Completion | float:
        """The completion, or the seconds to wait before the next attempt."""
        while (pause := self._paused_until - _now()) > 0 and not self._stop_reason:
            await self._sleep(pause)
        self._raise_if_stopped()
        load = self._in_flight
        part_of = self._window.start(load)
        metrics = None
        try:
            completion = await self._chat(request, case)
        except _SuspendedError:
            case.suspended_attempts += 1
            if case.suspended_attempts >= MAX_SUSPENDED_ATTEMPTS:
                raise ProviderError(f"This process was suspended during {case.suspended_attempts} attempts.") from None
            return 0
        except ProviderStoppedError as error:
            raise self._stop(str(error)) from None
        except RateLimitedError as error:
            return self._after_refusal(error, case, load)
        except ProviderUnavailableError as error:
            if error.cost and not self._retries_billed_errors:
                raise ProviderError(str(error)) from None
            return self._after_fault(error, case)
        except SilenceError as error:
            self._server.silences += 1
            if self._server.silences >= MAX_SILENCES:
                raise self._stop(str(error)) from None
            raise
        else:
            self._server, metrics = _Trouble(), completion.metrics
            return completion
        finally:
            self._window.finish(part_of, metrics, _now())

    async def _chat(self, request: ChatRequest, case: _Trouble) -> Completion:
        suspension_count, first_attempt = self._poll_suspensions(), not case.faults
        self._first_attempts += first_attempt
        try:
            completion = await self._provider.chat(request)
        except ProviderError as error:
            case.cost = total([case.cost, error.cost])
            was_suspended = self._poll_suspensions() > suspension_count
            is_transient = isinstance(error, ProviderUnavailableError | SilenceError)
            if was_suspended and is_transient and not isinstance(error, RateLimitedError):
                raise _SuspendedError from None
            raise
        finally:
            self._first_attempts -= first_attempt
        if self._poll_suspensions() == suspension_count or not self._is_timed_here:
            return completion
        if request.timeout_seconds and completion.failure == timeout_failure(request.timeout_seconds):
            raise _SuspendedError
        timings = dict.fromkeys(("duration_ms", "time_to_first_token_ms", "tokens_per_second"))
        return replace(completion, metrics=completion.metrics.model_copy(update=timings))

    def _poll_suspensions(self) -> int:
        """Return the suspension count. A new suspension resets the server's state, so it prolongs no outage."""
        suspension_count = self._monitor.get_suspension_count()
        if suspension_count > self._suspension_count:
            self._suspension_count, self._server = suspension_count, _Trouble()
        return suspension_count

    def _after_refusal(self, error: RateLimitedError, case: _Trouble, load: int) -> float:
        asked_seconds = error.retry_after_seconds or 0
        if asked_seconds > MAX_RETRY_AFTER_SECONDS:
            raise self._stop(f"{error} (it asks for a wait of {asked_seconds:,.0f} seconds)")
        now, server, alone = _now(), self._server, self._in_flight == 1
        case.refusals += 1
        server.refusals += alone
        case.refusals_since = case.refusals_since or now
        server.refusals_since = server.refusals_since or now
        if server.refusals >= ATTEMPTS and now - server.refusals_since > RATE_LIMIT_SECONDS:
            raise self._stop(f"{error} (it has taken no request for {now - server.refusals_since:.0f} seconds)")
        if case.refusals >= 3 * ATTEMPTS and now - case.refusals_since > 2 * RATE_LIMIT_SECONDS:
            raise ProviderError(f"{error} (tried {case.refusals} times)")
        if not alone:
            self._window.refused(max(load, self._in_flight), now)
            return max(asked_seconds, _backoff(case.refusals))
        self._window.start_over()
        self._paused_until = now + max(asked_seconds, _backoff(server.refusals))
        return self._paused_until - now

    def _after_fault(self, error: ProviderUnavailableError, case: _Trouble) -> float:
        server, unreachable = self._server, isinstance(error, UnreachableError)
        if unreachable and self._monitor.has_just_resumed():
            return _backoff(ATTEMPTS - 1)
        server.faults += not case.faults
        case.faults += 1
        server.faults_since = server.faults_since or _now()
        if unreachable or server.faults >= OUTAGE_CASES:
            # A slow answer that is still on its way may yet show that the server works.
            if _now() - server.faults_since >= OUTAGE_SECONDS and (unreachable or not self._first_attempts):
                raise self._stop(str(error))
        elif case.faults >= ATTEMPTS:
            raise ProviderError(f"{error} (tried {case.faults} times)")
        return _backoff(min(case.faults, ATTEMPTS - 1))

    async def _take_slot(self) -> None:
        self._raise_if_stopped()
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._free_slot()
            raise

    def _free_slot(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        while self._queue and (self._in_flight < self._window.slots or self._stop_reason):
            if not (turn := self._queue.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)

    async def _rest(self, seconds: float) -> None:
        self._resting += 1
        try:
            await self._sleep(seconds)
        finally:
            self._resting -= 1

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    def _stop(self, reason: str) -> ProviderStoppedError:
        """Requests in flight are left to finish, since they are paid for."""
        self._stop_reason = self._stop_reason or reason
        self._stopped.set()
        return ProviderStoppedError(self._stop_reason)

    def _raise_if_stopped(self) -> None:
        if self._stop_reason:
            raise ProviderStoppedError(self._stop_reason)


def _now() -> float:
    return asyncio.get_running_loop().time()


def _backoff(failures: int) -> float:
    return 0.3 * 2.0 ** min(failures - 1, 4) * random.uniform(0.8, 1.2)
