"""Detects that this process was suspended: by SIGSTOP, a frozen container or system sleep."""

import threading
import time
from collections.abc import Callable
from functools import cache

_HEARTBEAT_SECONDS = 0.1
_MIN_SUSPENSION_SECONDS = 0.5
_MAX_RECONNECT_SECONDS = 30


class SuspensionMonitor:
    """Counts a gap between two heartbeats as a suspension.

    Each getter records a heartbeat first, because after a suspension its caller may run before the heartbeat thread.
    """

    def __init__(self, monotonic_clock: Callable[[], float], wall_clock: Callable[[], float]) -> None:
        self._monotonic_clock, self._wall_clock = monotonic_clock, wall_clock
        self._lock = threading.Lock()
        self._monotonic_time, self._wall_time = monotonic_clock(), wall_clock()
        self._suspension_count = 0
        self._active_seconds = 0.0
        self._reconnect_deadline = 0.0

    def get_suspension_count(self) -> int:
        self.record_heartbeat()
        return self._suspension_count

    def get_active_seconds(self) -> float:
        """Return a monotonic clock that does not advance during a suspension."""
        self.record_heartbeat()
        return self._active_seconds

    def has_just_resumed(self) -> bool:
        """Return whether the network may still be reconnecting after a suspension."""
        return self.get_active_seconds() < self._reconnect_deadline

    def record_heartbeat(self) -> None:
        with self._lock:
            monotonic_time, wall_time = self._monotonic_clock(), self._wall_clock()
            elapsed_seconds = monotonic_time - self._monotonic_time
            # Only the wall clock advances during system sleep.
            gap_seconds = max(elapsed_seconds, wall_time - self._wall_time)
            self._monotonic_time, self._wall_time = monotonic_time, wall_time
            if gap_seconds < _MIN_SUSPENSION_SECONDS:
                self._active_seconds += elapsed_seconds
            else:
                self._suspension_count += 1
                deadline = self._active_seconds + min(gap_seconds, _MAX_RECONNECT_SECONDS)
                self._reconnect_deadline = max(self._reconnect_deadline, deadline)


@cache
def get_suspension_monitor() -> SuspensionMonitor:
    """Return the monitor of this process, starting its heartbeat thread on first use."""
    monitor = SuspensionMonitor(time.perf_counter, time.time)

    def record_heartbeats() -> None:
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            monitor.record_heartbeat()

    threading.Thread(target=record_heartbeats, name="suspension-monitor", daemon=True).start()
    return monitor


def get_active_seconds() -> float:
    return get_suspension_monitor().get_active_seconds()
