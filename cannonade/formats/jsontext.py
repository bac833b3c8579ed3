"""JSON as bytes. Read it back with the standard `json.loads`, which takes lone surrogates."""

import hashlib
import json

import orjson


def json_line(value: object) -> bytes:
    return json_bytes(value) + b"\n"


def json_bytes(value: object, *, indent: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_INDENT_2 if indent else 0)
    except orjson.JSONEncodeError:
        # JavaScript strings may hold lone surrogates, which orjson refuses. Escaped, they are valid JSON.
        text = json.dumps(value, ensure_ascii=False, indent=2 if indent else None)
        return text.encode(errors="backslashreplace")


def fingerprint(value: object) -> str:
    """A short key that is equal for equal JSON values, whatever the order of their keys."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()
