"""Parses cells that hold a list or an object: JSON, or the Python and NumPy notation that pandas writes to CSV."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from cannonade.exchange.importing.table import Numeric, tidy

_STRING = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# NumPy separates items with whitespace alone, which Python would read as one concatenated string.
_STRING_LIST = re.compile(rf"\[\s*+(?:{_STRING}\s*+,?\s*+)++\]")
_STRING_LIST_FIELD = re.compile(rf"'(\w++)': (?:array\()?({_STRING_LIST.pattern})")
_DECODER = json.JSONDecoder(parse_int=Numeric, parse_float=Numeric)


def parse_collection(cell: str) -> list[Any] | dict[str, Any] | None:
    """Return the list or object that `cell` holds, with numbers as `Numeric`. None if it holds neither."""
    if not cell.startswith(("[", "{")):
        return None
    with suppress(ValueError, RecursionError):
        collection: list[Any] | dict[str, Any] = _DECODER.decode(cell)
        return collection
    with suppress(ValueError, SyntaxError):
        if _STRING_LIST.fullmatch(cell):
            return _parse_strings(cell)
        if cell.startswith("{"):
            return {key: _parse_strings(items) for key, items in _STRING_LIST_FIELD.findall(cell)} or None
    return None


def format_scalars(items: object) -> list[str] | None:
    """Return each item as a cell, with "" for null. None unless `items` is a list without lists or objects in it."""
    if not isinstance(items, list) or any(isinstance(item, list | dict) for item in items):
        return None
    return [_format_scalar(item) for item in items]


def _format_scalar(item: object) -> str:
    if isinstance(item, str):
        return item if isinstance(item, Numeric) else tidy(item)
    return "" if item is None else json.dumps(item)


def _parse_strings(source: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):  # Invalid escape sequences, as in LaTeX.
        return [ast.literal_eval(item) if "\\" in item else item[1:-1] for item in re.findall(_STRING, source)]
