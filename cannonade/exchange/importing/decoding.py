"""Decodes a text file, and samples its non-ASCII words so that the user can verify the encoding."""

import codecs
import re
from dataclasses import dataclass
from itertools import islice

from cannonade.errors import InputError
from cannonade.formats.text import one_line

_UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "ascii")
# With other single-byte code pages among the candidates, short cp1252 files are often misidentified.
_LEGACY_ENCODINGS = ("cp1252", "cp932", "gb18030", "cp949", "big5")
# Another alphabet's word, or a symbol inside a word, which is how cp1250's ą, ł and ż read.
_GARBLED_IN_CP1252 = re.compile(r"[À-ÖØ-öø-ÿ]{5,20}|[A-Za-z][¹³¿£¥][a-z]{1,20}")
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]\w{0,20}")
_WORD_PREFIX = re.compile(r"\w*\Z")
_SAMPLE_WORD_COUNT = 5


@dataclass(frozen=True)
class Encoding:
    name: str
    sample_words: list[str]
    is_guess: bool
    """A legacy encoding that the user did not name. The bytes may be valid in other encodings too."""

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.sample_words)})" if self.sample_words else self.name


def decode_text(file: str, content: bytes, encoding: str | None, legacy_encoding: str | None) -> tuple[str, Encoding]:
    """Decode with `encoding`, or else the detected one. `legacy_encoding` overrides a result that is not Unicode."""
    import chardet

    name, is_guess = encoding, False
    if name is None:
        candidates = _UNICODE_ENCODINGS + _LEGACY_ENCODINGS
        name = chardet.detect(content, max_bytes=len(content), include_encodings=candidates)["encoding"] or "utf-8"
        if name.lower() not in _UNICODE_ENCODINGS:
            name, is_guess = legacy_encoding or name, not legacy_encoding
    try:
        name = codecs.lookup(name).name
        text = content.decode(name).removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f'{file} is not {name} text (line {line}). Save it as "CSV UTF-8", '
            "or name its encoding, such as --encoding cp1251 or --encoding shift_jis."
        ) from None
    except LookupError, ValueError:
        raise InputError(f'"{name}" is not a text encoding. Use one such as cp1252 or utf-16.') from None
    if is_guess and name == "cp1252" and (garbled := _GARBLED_IN_CP1252.search(text)):
        raise InputError(
            f'{file} is neither Unicode nor Western text: as cp1252 it reads "{garbled[0]}". '
            'Save it as "CSV UTF-8", or name its encoding, such as --encoding cp1251 or --encoding cp1250.'
        )
    return text, Encoding("utf-8" if name in ("ascii", "utf-8-sig") else name, _sample_words(text), is_guess)


def _sample_words(text: str) -> list[str]:
    words = []
    for match in islice(_NON_ASCII_RUN.finditer(text), 100):
        prefix = "".join(_WORD_PREFIX.findall(text, max(0, match.start() - 20), match.start()))
        words.append(one_line(prefix + match[0], 24))
    return list(dict.fromkeys(filter(None, words)))[:_SAMPLE_WORD_COUNT]
