"""What an evaluator returns or raises."""

from typing import NamedTuple

from cannonade.errors import EvaluatorError

EMPTY_OUTPUT = "Model output was empty"


class Score(NamedTuple):
    """A measurement, before the threshold and `negate` are applied."""

    value: float
    details: str | None = None
    passed: bool | None = None
    """Overrules the threshold, unless the evaluation is negated."""
    label: str | None = None
    misconfigured: bool = False
    """For a configuration fault that the desktop app scores without an error."""
    inconclusive: bool = False
    """The output neither matches nor clearly differs, so a negated evaluation fails too."""


class Extraction(NamedTuple):
    """The part of an output that `extract` selects, or None and the reason."""

    text: str | None
    reason: str | None = None


class MisconfiguredError(EvaluatorError):
    """One field of the evaluation is wrong, whatever the answer.

    `advice` stands apart because many of the messages are worded as in the desktop app.
    """

    def __init__(self, field: str, message: str, advice: str) -> None:
        super().__init__(message)
        self.field = field
        self.advice = advice
