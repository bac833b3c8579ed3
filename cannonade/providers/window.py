"""How many requests to keep in flight, learnt from refusals and from the wait for first tokens."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from cannonade.formats.usage import Metrics

FIRST_SLOTS = 8
MAX_SLOTS = 256

_HOLD_SECONDS = 6  # After finding a server's ceiling, stay under it this long before trying it again.
_SMALLEST_ROUND = 16  # Fewer waits than this say more about the cases than about the server.
_SLOWER = 1.25
_NOISE_MS = 30


@dataclass
class Round:
    """The first requests sent at one size of the window. They are judged together, so the quick ones cannot mislead."""

    size: int
    started: int = 0
    finished: int = 0
    peak: int = 0
    waits_ms: list[float] = field(default_factory=list)
    durations_ms: list[float] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        return self.finished >= 0.9 * self.size

    @property
    def spread_ms(self) -> float:
        mean = fmean(self.waits_ms)
        return math.sqrt(fmean((wait - mean) ** 2 for wait in self.waits_ms))

    @property
    def doubt_ms(self) -> float:
        """The standard error of the mean wait."""
        return self.spread_ms / math.sqrt(len(self.waits_ms))


class Window:
    """Grows fourfold each round while the server keeps up, and settles just under the load at which it does not."""

    def __init__(self, concurrency: int | None) -> None:
        self.slots = concurrency or FIRST_SLOTS
        self._most = concurrency or MAX_SLOTS
        self._adaptive = concurrency is None
        self._round = Round(self.slots)
        self._step = self._most
        self._proven = 0
        """The slots at the end of the last round that went well."""
        self._ceiling = self._most
        self._ceiling_until = 0.0
        self._unloaded_wait_ms = math.inf
        self._shortest_wait_ms = math.inf
        self._retreat: tuple[int, float] | None = None
        """The slots and the wait that the last round backed away from."""

    def start(self, in_flight: int) -> Round | None:
        """The round that this request is a part of, if any."""
        current = self._round
        current.peak = max(current.peak, in_flight)
        if current.started == current.size:
            return None
        current.started += 1
        return current

    def finish(self, part_of: Round | None, metrics: Metrics | None, now: float) -> None:
        if part_of is not self._round:
            return
        part_of.finished += 1
        if self._adaptive and metrics and (wait_ms := metrics.time_to_first_token_ms) is not None:
            part_of.waits_ms.append(wait_ms)
            part_of.durations_ms.append(metrics.duration_ms or wait_ms)
        # Those still out are slower, so a round that is slow already need not be waited for.
        overshot = self.slots > self._proven > 0 and len(part_of.waits_ms) >= FIRST_SLOTS
        if part_of.is_over or (overshot and self._went_slowly(part_of)):
            self._judge(part_of, now)
            self._round = Round(max(self.slots, _SMALLEST_ROUND))

    def refused(self, load: int, now: float) -> None:
        """A 429 with `load` requests in flight. One slot goes for each, which leaves as many as the server took."""
        was_trying_more = self.slots > self._proven
        self.slots = max(1, min(self.slots, load) - 1)
        self._step = 1
        if was_trying_more:
            self._hold(now)

    def start_over(self) -> None:
        """A lone request was refused, so the limit is on requests in a period and says nothing of concurrency."""
        self.slots, self._step, self._ceiling_until = 1, self._most, 0
        self._round = Round(1)

    def _judge(self, done: Round, now: float) -> None:
        retreat, self._retreat = self._retreat, None
        if not done.waits_ms:
            if not self._adaptive:
                self._grow(done, now)
            return
        wait_ms = fmean(done.waits_ms)
        self._unloaded_wait_ms = min(self._unloaded_wait_ms, wait_ms + done.doubt_ms)
        self._shortest_wait_ms = min(self._shortest_wait_ms, *done.waits_ms)
        if _is_longer(wait_ms - 2 * done.spread_ms, self._shortest_wait_ms):
            # Nearly all wait longer than one once did: a standing queue, which even the first round stood in.
            self._unloaded_wait_ms = self._shortest_wait_ms
        if not self._went_slowly(done):
            if retreat:
                self._step = 1
                # Trying more spoils a round's timings, so several good rounds come first.
                round_seconds = fmean(done.durations_ms) / 1000 * done.size / self.slots
                self._hold(now + 4 * round_seconds)
            self._grow(done, now)
        elif self.slots == 1 or (retreat and wait_ms > 0.85 * retreat[1] and self.slots <= retreat[0] / 1.5):
            # Far fewer requests wait as long, so it is the cases or the day that are slow, and not our load.
            self._unloaded_wait_ms, self._shortest_wait_ms = wait_ms + done.doubt_ms, min(done.waits_ms)
            self.slots = self._proven = retreat[0] if retreat else 1
            self._step = self._most
        else:
            self._back_away(done, wait_ms, retreat)

    def _back_away(self, done: Round, wait_ms: float, retreat: tuple[int, float] | None) -> None:
        if retreat and wait_ms > 0.85 * retreat[1]:
            self._retreat = retreat
        else:
            # A round that was cut short understates its wait.
            self._retreat = (self.slots, wait_ms if done.is_over else math.inf)
        # Little's law: the share of their time that requests spend in the queue is the share of slots that is idle.
        served = round(self.slots * (1 - (wait_ms - self._unloaded_wait_ms) / fmean(done.durations_ms)))
        self.slots = max(1, min(served, self.slots - 1, self._proven or served))

    def _grow(self, done: Round, now: float) -> None:
        self._proven = self.slots
        if done.peak * 2 <= self.slots:
            return
        even = not _is_longer(max(done.waits_ms, default=0), self._unloaded_wait_ms)
        most = self._ceiling if now < self._ceiling_until else self._most
        if self.slots < most:
            self.slots = min(most, self.slots + self._step, self.slots * (4 if even else 2))
            self._step = min(self._most, self._step * 2)

    def _hold(self, since: float) -> None:
        self._ceiling, self._ceiling_until = self.slots, since + _HOLD_SECONDS

    def _went_slowly(self, done: Round) -> bool:
        # The first test is the cheap one, and nearly always settles it.
        wait_ms, usual_ms = fmean(done.waits_ms), self._unloaded_wait_ms
        return _is_longer(wait_ms, usual_ms) and _is_longer(wait_ms - done.doubt_ms, usual_ms)


def _is_longer(wait_ms: float, usual_ms: float) -> bool:
    return wait_ms > usual_ms * _SLOWER + _NOISE_MS
