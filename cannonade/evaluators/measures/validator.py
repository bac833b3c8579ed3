"""custom: the user's JavaScript, in a V8 isolate of its own that has no files, network or memory of the last one."""

import json
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py_mini_racer import JSEvalException, JSOOMException, MiniRacer

from cannonade.errors import EvaluatorError
from cannonade.evaluators import fields
from cannonade.evaluators.score import MisconfiguredError, Score
from cannonade.evaluators.text import finite_number, shortened
from cannonade.formats.evaluation import Evaluation

HEAP_MEGABYTES = 64
LONGEST_DETAILS = 10_000
# Room for garbage that V8 has yet to collect.
GROWTH_MEGABYTES = 2 * HEAP_MEGABYTES

# The reply is "=" and the result, "!" and a runtime error, or "?" and an error in the code itself.
# JSON carries lone surrogates out intact.
_RUN = """
((code, output) => {
  const stringify = JSON.stringify;
  globalThis.setTimeout = globalThis.clearTimeout = globalThis.__timer_manager = undefined;
  let errorPrefix = "?";
  try {
    const validator = (0, eval)("(" + code + "\\n)");
    if (typeof validator !== "function") throw "the code must be one function, such as output => ({ score: 1 })";
    errorPrefix = "!";
    const result = validator(output);
    if (result instanceof Promise) {
      errorPrefix = "?";
      throw "it returned a promise, but a validator cannot be async";
    }
    return "=" + (stringify(result) ?? "null");
  } catch (error) {
    return errorPrefix + stringify(String(error));
  }
})
"""


def custom(evaluation: Evaluation, output: str) -> Score:
    result = _run(fields.validator_code(evaluation), output)
    if not isinstance(result, dict) or "score" not in result:
        raise _failure(f"it must return an object such as {{ score: 1 }}, not {shortened(json.dumps(result))}")
    score = result["score"]
    value = float(bool(score)) if isinstance(score, bool | None) else finite_number(score)
    if value is None:
        raise _failure(f"the score must be a number or a boolean, not {shortened(json.dumps(score))}")
    details = result.get("details")
    if not isinstance(details, str | None):
        details = json.dumps(details, ensure_ascii=False)
    return Score(min(1.0, max(0.0, value)), details and shortened(details, LONGEST_DETAILS))


def _run(code: str, output: str) -> object:
    with MiniRacer() as v8, _limited_growth():
        v8.set_hard_memory_limit(HEAP_MEGABYTES << 20)
        try:
            reply = str(v8.eval(f"{_RUN}(...{json.dumps([code, output])})"))
        except JSOOMException:
            raise _failure(f"it used more than {HEAP_MEGABYTES} MB of memory") from None
        except JSEvalException:
            raise _failure("it threw something that cannot be shown as text") from None
    content = json.loads(reply[1:])
    if reply.startswith("="):
        return content
    error = _failure(shortened(content, 500))
    if reply.startswith("?"):
        raise MisconfiguredError("customValidator.code", str(error), "Use one synchronous function expression.")
    raise error


@contextmanager
def _limited_growth() -> Iterator[None]:
    """V8 checks its own limit only when it collects garbage, and never counts ArrayBuffers."""
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":  # Other systems don't count mapped memory against this limit.
        data_pages = int(Path("/proc/self/statm").read_bytes().split()[5])
        limit = data_pages * resource.getpagesize() + (GROWTH_MEGABYTES << 20)
        if usual[0] == resource.RLIM_INFINITY or limit < usual[0]:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)


def _failure(reason: str) -> EvaluatorError:
    return EvaluatorError(f"Custom validator error: {reason}")
