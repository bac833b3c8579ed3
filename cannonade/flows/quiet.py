"""Keeping Prefect's log lines out of a script or notebook, without touching its settings or its other flows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_quiet = ContextVar("is_quiet", default=False)


@contextmanager
def quiet_prefect() -> Iterator[None]:
    import prefect.main  # noqa: F401  Sets up its handlers.
    from prefect.logging.handlers import PrefectConsoleHandler

    for handler in logging.getLogger().handlers:
        if isinstance(handler, PrefectConsoleHandler):
            handler.addFilter(_is_shown)
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def _is_shown(record: logging.LogRecord) -> bool:
    return not (_is_quiet.get() and record.name.startswith("prefect"))
