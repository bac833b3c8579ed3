"""Unicode normalization, so that text that looks the same compares as equal."""

import re
import unicodedata
from collections.abc import Callable

from cannonade.formats.evaluation import Evaluation

_VARIANTS_BY_REPLACEMENT = {
    # Zero-width characters: soft hyphen, joiners, direction marks, variation selectors and the byte order mark.
    "": "\xad\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\u2061\u2062\u2063\u2064"
    "\u2066\u2067\u2068\u2069\ufe0e\ufe0f\ufeff",
    " ": "\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))),
    "'": "\u02bc\u2018\u2019\u201a\u201b\u2032",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63",
}
_REPLACEMENTS = {variant: plain for plain, variants in _VARIANTS_BY_REPLACEMENT.items() for variant in variants}
# A pattern is several times faster than str.translate on text that is not ASCII.
_VARIANT = re.compile(f"[{''.join(_REPLACEMENTS)}]")
_AFFECTED_CHARACTERS = "".join([*_REPLACEMENTS, *_VARIANTS_BY_REPLACEMENT])


def normalize_text(text: str) -> str:
    """Return NFC text with plain spaces, quotes and hyphens, and no zero-width characters."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _VARIANT.sub(lambda match: _REPLACEMENTS[match[0]], text))


def select_normalizer(evaluation: Evaluation, expected: str) -> Callable[[str], str]:
    """Return the function to apply to both `expected` and the output before they are compared.

    A term that consists only of characters that normalization affects is a check for exactly those characters.
    """
    if evaluation.normalize is False or (expected and not expected.strip(_AFFECTED_CHARACTERS)):
        return str
    return normalize_text
