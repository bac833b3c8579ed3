"""number and label: comparing the value that an output states with the expected one."""

from decimal import Decimal, localcontext

from cannonade.evaluators import fields
from cannonade.evaluators.reading.labels import read_label
from cannonade.evaluators.reading.number_mentions import ARITHMETIC
from cannonade.evaluators.reading.numbers import read_number
from cannonade.evaluators.score import Score
from cannonade.evaluators.text import quoted, shortened
from cannonade.formats.evaluation import Evaluation


def number(evaluation: Evaluation, output: str, truncated: bool) -> Score:
    expected, tolerance = fields.parse_expected_number(evaluation), fields.tolerance(evaluation)
    reading = read_number(output, strict=bool(evaluation.strict), truncated=truncated)

    def is_within_tolerance(value: Decimal) -> bool:
        with localcontext(ARITHMETIC):
            return abs(value - expected) <= tolerance

    if reading.value is None:
        inconclusive = any(value is None or is_within_tolerance(value) for value in reading.candidates)
        return Score(0, reading.description, inconclusive=inconclusive)
    if is_within_tolerance(reading.value):
        return Score(1, reading.description)
    margin = f" ± {evaluation.tolerance}" if tolerance else ""
    return Score(0, f"{reading.description}, not {shortened(evaluation.expected_text)}{margin}")


def label(evaluation: Evaluation, output: str, truncated: bool) -> Score:
    expected = fields.expected_label(evaluation)
    reading = read_label(
        output,
        fields.labels(evaluation),
        case_sensitive=bool(evaluation.case_sensitive),
        normalize=evaluation.normalize is not False,
        strict=bool(evaluation.strict),
        truncated=truncated,
    )
    if reading.value is None:
        return Score(0, reading.description, inconclusive=not {None, expected}.isdisjoint(reading.candidates))
    if reading.value != expected:
        return Score(0, f"{reading.description}, not {quoted(expected)}", label=reading.value)
    return Score(1, reading.description, label=expected)
