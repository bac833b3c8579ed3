"""Text as JavaScript sees it, since scores must agree with the desktop app's."""

import math
import re

WHITESPACE = "\t\n\v\f\r \xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000\ufeff"
# Chinese and Japanese are written without spaces, so each of these characters is a word.
UNSPACED = (
    "\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff01-\uff0f\uff1a-\uff20\uff61-\uff9f\U00020000-\U0003ffff"
)
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def trim(text: str) -> str:
    return text.strip(WHITESPACE)


def utf16_units(text: str) -> str:
    """The text with one character for each UTF-16 unit, so that most emoji are two."""

    def surrogates(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return _ASTRAL.sub(surrogates, text)


def finite_number(value: object) -> float | None:
    """A number, or a string that holds one. None for anything else, booleans included."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    text = trim(str(value))
    return number if _DECIMAL.fullmatch(text) and math.isfinite(number := float(text)) else None


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[:width] + "…"


def quoted(text: str) -> str:
    return '"' + shortened(text).replace("\n", "\\n") + '"'


def first_few(names: list[str], separator: str = ", ") -> str:
    return separator.join(names[:3]) + (f" +{len(names) - 3}" if len(names) > 3 else "")
