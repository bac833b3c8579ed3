"""The helper's end of `workers`. Its arguments are modules to import before the first job."""

import asyncio
import functools
import importlib
import inspect
import resource
import signal
import sys
from collections.abc import Callable
from typing import Any

from cannonade.child import Parent
from cannonade.errors import EvaluatorError, GradingUnavailableError
from cannonade.evaluators.score import MisconfiguredError
from cannonade.formats.evaluation import Evaluation


@functools.cache
def _find(module: str, name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), name)
    except ImportError as error:
        raise GradingUnavailableError(f"A library that grading needs cannot be loaded: {error}") from error
    parameters = inspect.signature(function).parameters
    if "evaluation" not in parameters:
        return function
    if "truncated" in parameters:
        return lambda evaluation, output, truncated: function(Evaluation.model_validate(evaluation), output, truncated)
    return lambda evaluation, output, _: function(Evaluation.model_validate(evaluation), output)


def _perform(module: str, name: str, limit_seconds: float, arguments: list[Any]) -> tuple[str, object]:
    try:
        function = _find(module, name)
        # Left to its default action, SIGALRM ends the process even from inside V8 or a regex that holds the GIL.
        signal.setitimer(signal.ITIMER_REAL, limit_seconds)
        result = function(*arguments)
        return "done", list(result) if isinstance(result, tuple) else result
    except MisconfiguredError as error:
        return "misconfigured", [error.field, str(error), error.advice]
    except GradingUnavailableError as error:
        return "unavailable", str(error)
    except EvaluatorError as error:
        return "error", str(error)
    except RecursionError:
        return "error", "The answer or the evaluation is nested too deeply to be graded"
    except Exception as error:  # A library's failure on one odd answer must not reach the other cases.
        return "error", f"This answer could not be graded: {type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


async def _serve(modules: list[str]) -> None:
    """Async only for mini-racer, which goes through one more thread on each call unless a loop is running."""
    parent = Parent()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for module in modules:
        importlib.import_module(module)
    parent.send("ready")
    while True:
        for job in parent.inbox.get():
            parent.send(_perform(*job))


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1:]))
