"""The command line: thin views over the layers below."""

import gc
import os
import signal


def main() -> None:
    # Imports and big suites make millions of objects that live on. Collecting at the usual pace doubles their cost.
    gc.set_threshold(200_000, 50, 100)
    try:
        from cannonade.cli.commands import dispatch  # Here, so that an early Ctrl-C is caught too.

        status = dispatch()
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    # Everything is saved by now. Prefect's exit handlers would wait for minutes on a server that has died.
    os._exit(status)
