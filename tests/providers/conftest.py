import pytest

from cannonade.providers import pace
from cannonade.suspension import SuspensionMonitor


class FakeClock:
    """The suspension monitor's two clocks, which advance only when a test advances them."""

    def __init__(self):
        self.monotonic_time = self.wall_time = 0
        self.monitor = SuspensionMonitor(lambda: self.monotonic_time, lambda: self.wall_time)

    def stop_process(self, seconds):
        self.monotonic_time += seconds
        self.wall_time += seconds

    def sleep_system(self, seconds):
        self.wall_time += seconds

    def run_process(self, seconds):
        for _ in range(round(seconds * 8)):
            self.stop_process(1 / 8)
            self.monitor.record_heartbeat()


@pytest.fixture
def clock(monkeypatch):
    """Keeps real stalls of the test process from counting as suspensions."""
    clock = FakeClock()
    monkeypatch.setattr(pace, "get_suspension_monitor", lambda: clock.monitor)
    return clock
