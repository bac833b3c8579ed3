"""Rewrites expected numbers from the notation of the file's locale to digits with a decimal point."""

import re

from cannonade.errors import InputError
from cannonade.exchange.importing.entries import Entry, Note, note_on
from cannonade.exchange.importing.table import Numeric, Table, format_rows

DECIMAL_SEPARATORS = (".", ",")

_NUMBER = re.compile(
    r"(?P<sign>[-−–+]?)(?:[$€£¥]\s?)?(?P<inner_sign>[-−]?)(?P<digits>[.,]?[0-9](?:[.,'’\s]?[0-9])*+)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,4})?(?:\s?(?:(?P<percent>%)|[$€£¥]))?"
)


def _compile_digits(decimal_separator: str, group_separator: str) -> re.Pattern[str]:
    group = rf"[{group_separator}'’\s]"
    western, indian = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+", rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(rf"(?P<integer>\d*|{western}|{indian})(?:[{decimal_separator}](?P<fraction>\d+))?")


_DIGITS = {".": _compile_digits(".", ","), ",": _compile_digits(",", ".")}


def is_number(value: str) -> bool:
    return bool(_parse_number(value))


def normalize_numbers(
    table: Table, entries: list[Entry], given_separator: str | None, previous_separator: str | None
) -> list[Note]:
    """Rewrite each entry's accepted values in place. One that is not a plain number is left for validation.

    A value such as 1.000 takes `given_separator`, else the only decimal separator that other values in the column
    use, else `previous_separator`, else the point in comma-separated and JSON files. Otherwise it is an error.
    """
    # Numbers typed as such in JSON or XLSX have no locale.
    values = {value for entry in entries for value in entry.accepted if not isinstance(value, Numeric)}
    readings = {value: _parse_number(value) for value in values if not value.isdecimal()}
    separators_in_use = {next(iter(reading)) for reading in readings.values() if len(reading) == 1}
    separator = given_separator or (next(iter(separators_in_use)) if len(separators_in_use) == 1 else None)
    if not separator and not separators_in_use:
        separator = previous_separator or ("." if table.is_json or table.separator == "," else None)
    ambiguous: dict[int, str] = {}

    def normalize_value(row: int, value: str) -> str:
        reading = None if isinstance(value, Numeric) else readings.get(value)
        if not reading:
            return value
        if given_separator and given_separator not in reading:
            raise InputError(
                f'{table.file}, {table.unit} {row}: "{value}" is not a number with the decimal separator '
                f'"{given_separator}". Correct it, or change --decimal-separator.'
            )
        if len(set(reading.values())) == 1:
            return next(iter(reading.values()))
        ambiguous.setdefault(row, value)
        return reading[separator or "."]

    for entry in entries:
        entry.accepted = [normalize_value(entry.row, value) for value in entry.accepted]
    if not ambiguous or given_separator:
        return []
    example = next(iter(ambiguous.values()))
    problem = f'"{example}" can mean {readings[example]["."]} or {readings[example][","]}.'
    if separator is None:
        raise InputError(
            f"{table.file}, {format_rows(table, list(ambiguous))}: {problem} "
            'Pass --decimal-separator "." for the first, or --decimal-separator "," for the second.'
        )
    outcome = f"It was read as {readings[example][separator]}; --decimal-separator chooses."
    return [note_on(table, list(ambiguous), f"{problem} {outcome}")]


def _parse_number(value: str) -> dict[str, str]:
    """Return `value` in canonical form under each decimal separator with which it is well-formed."""
    if not (number := _NUMBER.fullmatch(value)) or (number["sign"] and number["inner_sign"]):
        return {}
    sign = "-" if (number["sign"] or number["inner_sign"]).strip("+") else ""
    suffix = (number["exponent"] or "") + (number["percent"] or "")
    readings = {}
    for separator, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(number["digits"]):
            integer, fraction = re.sub(r"\D", "", digits["integer"]) or "0", digits["fraction"] or ""
            if len(fraction) == 3:  # 1.000 is written as 1, which no reader can take for a thousand.
                fraction = fraction.rstrip("0")
            readings[separator] = f"{sign}{integer}{fraction and '.'}{fraction}{suffix}"
    return readings
