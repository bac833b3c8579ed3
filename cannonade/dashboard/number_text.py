"""Numbers typed into text fields.

`st.number_input` is not used: it keeps an invalid value in the browser and submits the previous one. It also rounds
large integers.
"""

import math
from contextlib import suppress

from cannonade.errors import InputError
from cannonade.formats.text import one_line


def parse_number(
    label: str, text: str, *, is_integer: bool = False, minimum: float = -math.inf, maximum: float = math.inf
) -> int | float | None:
    """Return None for blank `text`. Raise an `InputError` that names `label` for any other invalid text."""
    if not text.strip():
        return None
    number = _parse_finite_number(text)
    if number is not None and minimum <= number <= maximum and (isinstance(number, int) or not is_integer):
        return number
    kind = "a whole number" if is_integer else "a number such as 0.5"
    if math.isfinite(maximum):
        kind += f", from {minimum:,} to {maximum:,}"
    elif math.isfinite(minimum):
        kind += f", {minimum:,} or more"
    raise InputError(f'{label} takes {kind}, not "{one_line(text, 40)}".')


def simplify_number(number: float) -> int | float:
    """Return 2 for 2.0, so that it is shown and saved without a fraction."""
    return int(number) if number.is_integer() else number


def _parse_finite_number(text: str) -> int | float | None:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            with suppress(ValueError):
                return int(text)
            return simplify_number(float(text))
    return None
