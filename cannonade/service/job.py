"""The process in which our workers do a flow run. Prefect's own way would start Python three times for each."""

import gc
import logging
import os
import runpy
import signal
import sys
import threading
import time

from cannonade.formats.text import printable
from cannonade.service import QUIET_PREFECT

COMMAND = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]

stop_requested = threading.Event()
"""The worker is stopping. Unlike an exception, this can arrive at any point, and the run is still saved."""


class _Timed(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{time.strftime('%F %T')} {printable(record.getMessage())}"


def main() -> None:
    signal.signal(signal.SIGINT, lambda number, frame: stop_requested.set())
    gc.set_threshold(200_000, 50, 100)
    handler, logger = logging.StreamHandler(), logging.getLogger("cannonade")
    handler.setFormatter(_Timed())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Prefect prints a traceback for every run that misses a gate.
    os.environ.update(QUIET_PREFECT)
    runpy.run_module("prefect.engine", run_name="__main__")
