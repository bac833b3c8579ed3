from dataclasses import dataclass, field
from typing import Literal

from pydantic import ConfigDict

LARGEST_NUMBER = 2**53  # JavaScript, which reads run files too, is exact up to here.
DEFAULT_MAX_DROP = 0.05


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run a suite. The command line, schedules, Prefect's form and the Python API all take these."""

    __pydantic_config__ = ConfigDict(use_attribute_docstrings=True)

    judge: str | None = None
    """PROVIDER:NAME of the model that grades llm_rubric and g_eval, in place of the one in settings."""
    timeout: float | None = None
    """Seconds that a model has for a case without a timeout of its own. 0 means no limit."""
    concurrency: int | Literal["auto"] | None = None
    """Requests in flight per model, or "auto". Default: auto when hosted, 1 on a local server."""
    parallel: bool | None = None
    """Run hosted models side by side. Default: yes, unless settings say otherwise."""
    unload_others: bool | None = None
    """Unload a local server's other models first. Default: from settings."""
    unload_after: bool | None = None
    """Unload each model that this run loaded. Default: from settings."""
    delete_downloads: bool | None = None
    """Delete each model that this run downloaded. Default: from settings."""
    repeats: int = 1
    """Ask each case this many times."""
    sample: int | None = None
    """Run only this many cases, drawn by the seed."""
    seed: int = 0
    """Decides which cases a sample holds, and the order in which pick tries them."""
    tag: list[str] = field(default_factory=list)
    """Run only cases with this tag. Repeat for several."""
    prompt: list[str] = field(default_factory=list)
    """PROMPT@VERSION to use as the system prompt. Repeat to try several side by side."""
    reuse: bool = False
    """Take earlier answers to identical requests instead of asking again."""
    max_cost: float | None = None
    """Stop before spending more US dollars than this, judge included."""
    min_pass_rate: float | None = None
    """Gate: every model must pass at least this share of the cases, such as 0.9."""
    baseline: str | None = None
    """Gate: no model may be worse than in this run (an id, "latest" or a run file)."""
    max_drop: float | None = None
    """Gate: the largest drop from the baseline's pass rate, once two cases are broken. Default: 0.05."""
    max_broken: int | None = None
    """Gate: the most cases that may pass in the baseline and fail now, however many were fixed."""
    junit: str | None = None
    """Write a JUnit XML report to this file."""
    markdown: str | None = None
    """Write a Markdown report to this file."""
    pool: str | None = None
    """Spread the run over the workers of this Prefect work pool."""
