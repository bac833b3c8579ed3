"""Reading what a server sent, which may have any shape. A value of the wrong type counts as absent."""

import json
import math
from typing import Any

import orjson

type Json = dict[str, Any]


def parsed(data: bytes) -> Json | None:
    """The JSON object in `data`, or None if it is anything else."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            # orjson refuses lone surrogates, and the half characters that a token can end in.
            value = json.loads(data.decode(errors="replace"))
        except ValueError, RecursionError:
            return None
    return value if isinstance(value, dict) else None


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def amount(value: Any) -> float | None:
    """A figure of 0 or more. Prices come as strings, and a negative one means that it varies."""
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return number if 0 <= number < math.inf and not isinstance(value, bool) else None


def count(value: Any) -> int | None:
    number = amount(value)
    return int(number) if number is not None and number < 2**53 else None


def parameter_count(label: Any) -> int | None:
    """From a label such as 134.52M or 7B."""
    text = string(label).upper()
    scale = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}.get(text[-1:])
    number = amount(text[:-1])
    return count(number * scale + 0.5) if number and scale else None
