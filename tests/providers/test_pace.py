"""Pace against simulated servers, on a clock that skips every wait."""

import asyncio
import random
import selectors
from statistics import fmean

import pytest

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.formats.chat import Completion
from cannonade.formats.usage import Metrics
from cannonade.providers import Asker
from cannonade.providers.faults import SilenceError, UnreachableError

START = 1000.0

pytestmark = pytest.mark.usefixtures("clock")


class SkippingSelector(selectors.DefaultSelector):
    now = START

    def select(self, timeout=None):
        assert timeout is not None, "Everything is waiting for ever"
        self.now += timeout
        return []


class Simulation:
    """Asks cases 0, 1, 2 … as a run does. `behave` may wait or raise before the half second that an answer takes."""

    def __init__(self, behave=None, *, cases=500, concurrency=None):
        self.behave, self.asked, self.in_flight, self.peak, self.outcomes = behave, [], 0, 0, []
        self.clock, self.state = SkippingSelector(), {}
        random.seed(1)
        loop = asyncio.SelectorEventLoop(self.clock)
        loop.time = lambda: self.clock.now
        loop.run_until_complete(self.run(Asker(self, concurrency=concurrency), list(range(cases))))
        loop.close()
        self.errors = [outcome for outcome in self.outcomes if isinstance(outcome, Exception)]

    @property
    def seconds(self):
        return self.clock.now - START

    async def chat(self, case):
        started = self.seconds
        self.asked.append(case)
        await asyncio.sleep(0.001)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await (self.behave(self, case) if self.behave else asyncio.sleep(0.5))
        finally:
            self.in_flight -= 1
        waited_ms = (self.seconds - started) * 1000
        return Completion("", Metrics(time_to_first_token_ms=waited_ms, duration_ms=waited_ms))

    async def run(self, asker, waiting):
        outstanding = set()
        while waiting or outstanding:
            while waiting and len(outstanding) < asker.limit:
                outstanding.add(asyncio.create_task(asker.ask(waiting.pop(0))))
            done, outstanding = await asyncio.wait(outstanding, timeout=0.05, return_when=asyncio.FIRST_COMPLETED)
            self.outcomes += [task.exception() or task.result() for task in done]


def failing(error, when=lambda run, case: True):
    async def behave(run, case):
        if when(run, case):
            raise error
        await asyncio.sleep(0.5)

    return behave


def test_a_server_that_keeps_up_is_ramped_quickly():
    run = Simulation()
    assert run.seconds < 3.1
    assert 128 <= run.peak <= 256


def test_one_slot_keeps_the_order():
    run = Simulation(cases=20, concurrency=1)
    assert (run.asked, run.peak) == (list(range(20)), 1)


@pytest.mark.parametrize("concurrency", [None, 64])
@pytest.mark.parametrize("retry_after", [None, 1])
def test_a_cap_on_concurrency_is_found_and_filled(retry_after, concurrency):
    refusal = RateLimitedError("busy", retry_after)
    run = Simulation(failing(refusal, lambda run, case: run.in_flight > 24), concurrency=concurrency)
    assert not run.errors
    assert run.seconds < (11.4 if concurrency is None else 12.5)
    assert len(run.asked) < 560


@pytest.mark.parametrize("says_when", [False, True])
def test_a_limit_per_minute_is_waited_out(says_when):
    async def behave(run, case):
        minute = run.seconds // 60
        run.state[minute] = run.state.get(minute, 0) + 1
        if run.state[minute] > 100:
            raise RateLimitedError("busy", 60 - run.seconds % 60 if says_when else None)
        await asyncio.sleep(0.5)

    run = Simulation(behave)
    assert not run.errors
    assert run.seconds < 270


@pytest.mark.parametrize("capacity", [1, 4, 24])
def test_a_server_that_queues_is_not_flooded(capacity):
    slots = asyncio.Semaphore(capacity)

    async def behave(run, case):
        async with slots:
            await asyncio.sleep(0.5)

    run = Simulation(behave)
    waits_ms = [outcome.metrics.time_to_first_token_ms for outcome in run.outcomes]
    assert fmean(waits_ms) < 1000  # Finding the queue costs a few slow rounds.
    assert fmean(waits_ms[250:]) < 700
    assert run.seconds < 1.4 * 250 / capacity


def test_uneven_answers_are_not_taken_for_a_queue():
    run = Simulation(lambda run, case: asyncio.sleep(0.5 * random.lognormvariate(0, 0.5)), cases=2000)
    assert run.seconds < 30


@pytest.mark.parametrize("concurrency", [None, 1])
@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (ProviderStoppedError("reason"), 1),
        (RateLimitedError("reason", 90000), 1),
        (UnreachableError("reason"), 12),
        (ProviderUnavailableError("reason"), 25),
        (RateLimitedError("reason"), 120),
        (SilenceError("reason"), 1),
    ],
)
def test_a_hopeless_server_stops_every_case(error, seconds, concurrency):
    run = Simulation(failing(error), concurrency=concurrency)
    assert run.seconds < seconds
    assert len(set(run.asked)) <= 16
    assert len(run.errors) == 500
    assert isinstance(run.errors[-1], ProviderStoppedError)
    assert "reason" in str(run.errors[-1])


@pytest.mark.parametrize("concurrency", [None, 1])
def test_cases_that_always_fail_leave_the_others_to_run(concurrency):
    fault = ProviderUnavailableError("500")
    run = Simulation(failing(fault, lambda run, case: case < 5), cases=100, concurrency=concurrency)
    assert [type(error) for error in run.errors] == [ProviderError] * 5


def test_a_short_outage_costs_no_case():
    assert not Simulation(failing(ProviderUnavailableError("503"), lambda run, case: 1 < run.seconds < 6)).errors


@pytest.mark.parametrize("suspend", ["stop_process", "sleep_system"])
@pytest.mark.parametrize("error", [SilenceError("silent"), ProviderUnavailableError("broken connection")])
def test_requests_that_fail_after_a_suspension_are_retried(clock, suspend, error):
    async def behave(run, case):
        await asyncio.sleep(0.5)
        if run.asked.count(case) <= 5:
            getattr(clock, suspend)(3600)
            raise error

    run = Simulation(behave, cases=20, concurrency=20)
    assert not run.errors
    assert len(run.asked) == 20 * 6


def test_request_that_is_suspended_on_every_attempt_errors(clock):
    async def behave(run, case):
        clock.stop_process(1)
        raise SilenceError("silent")

    [error] = Simulation(behave, cases=1).errors
    assert type(error) is ProviderError and "suspended" in str(error)


def test_suspension_between_attempts_does_not_prolong_an_outage(clock):
    def suspend(run):
        run.clock.now += 60
        clock.stop_process(60)

    async def behave(run, case):
        if len(run.asked) == 1:
            asyncio.get_running_loop().call_later(0.1, suspend, run)
        if len(run.asked) <= 12:
            raise ProviderUnavailableError("503")

    assert not Simulation(behave, cases=8).errors


@pytest.mark.parametrize(("offline_seconds", "error_count"), [(25, 0), (60, 1)])
def test_network_may_take_30_seconds_to_reconnect_after_system_sleep(clock, offline_seconds, error_count):
    async def behave(run, case):
        if len(run.asked) == 1:
            clock.sleep_system(3600)
        clock.run_process(run.seconds - clock.monotonic_time)
        if run.seconds < offline_seconds:
            raise UnreachableError("offline")

    assert len(Simulation(behave, cases=1).errors) == error_count


@pytest.mark.parametrize(("failure_count", "expected_cost"), [(2, 0.5), (9, 1.0)])
def test_cost_of_failed_attempts_is_reported(failure_count, expected_cost):
    async def behave(run, case):
        if len(run.asked) <= failure_count:
            raise ProviderUnavailableError("aborted", cost=0.25)

    [outcome] = Simulation(behave, cases=1).outcomes
    assert (outcome if isinstance(outcome, ProviderError) else outcome.metrics).cost == expected_cost
