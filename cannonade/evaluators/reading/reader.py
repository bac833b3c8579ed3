"""The order of precedence that `label` and `number` share."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.markers import FILLER, Marker, find_markers
from cannonade.evaluators.reading.markup import DECORATION
from cannonade.evaluators.text import quoted

MAX_STATEMENT_CHARACTERS = 400
TRUNCATED = "The token limit cut the output off before it stated an answer"
HEDGE = context.compile_suffix(
    rf"""(?: \.?[^.;!?\n]{{0,30}}? | \.\s ) (?: \b(?: or | otherwise | oder | ou | или | (?=maybe|perhaps|possibly) )
        | 或者? | 还是 | または )
    (?: {DECORATION} | , | \\boxed | \b(?: maybe | perhaps | possibly | even | else | option | an? | the | answer | is
        | it | it's | could | might | be | about )\b )*+"""
)
"""The text between two values that are offered as alternatives."""
SECOND_BOX = r"(?<=\}.*)\\boxed"
"""A box continues a list only after another box: "rounding 41.6 to \\boxed{42}" is not a range."""

_ENCLOSED = regex.compile(r"((?:[^{}<]++|<(?!/\w*answer>)|\{(?1)\})*+)(?:\}|</\w*answer>)", regex.IGNORECASE)
_PLACEHOLDER = regex.compile(r"[\s.…]*+(?:(?:your )?(?:final )?answer(?: here)?)?", regex.IGNORECASE)
_WORD = regex.compile(r"(?<![\\\w])\p{L}{3}")
_PARAGRAPH_END = regex.compile(r"\n[ \t]*+\n")
_HEADING_TEXT = context.compile_suffix(
    rf"{DECORATION}*+ [.):]{DECORATION}*+ \w | (?:{DECORATION}++ \w++){{3}} | \ (?-i:\p{{Lu}}\p{{Ll}})"
)
_PHRASE = context.compile_suffix(r"(?: [^.,;:!?\n(] | \.(?=\w) )*+")
_SUFFIX_GAP = regex.compile(rf"{DECORATION}*+")
_DENIAL = context.compile_suffix(r"n't | (?:not|never)\b")
_NO_ANSWER = context.compile_suffix(
    r"""(?: none | neither | nothing | unknown | unclear | uncertain | undefined | undetermined | indeterminate | n/a
          | ambiguous | mixed | (?:it\s)?depends | impossible | cannot | can't
          | i\s(?:don't|do\snot|can't|cannot) | insufficient
          | not\s(?:listed|among|given|provided|known|clear|available|possible|enough|in|one) )\b"""
)
_COMMENTARY = context.compile_suffix(
    r"""(?: \w+ed\s(?:by|on|in|from|as|with|below|above) | found | given | shown | correct | right | wrong | incorrect
          | consistent | because | in | as | below | above | reasonable | helpful | different | close | same | similar
          | clear | simple | easy | obvious | straightforward | tricky | verified | confirmed | valid
          | multiple | factor | divisible | integer )\b"""
)


class Passage(NamedTuple):
    text: str
    spans: list[range]
    """The parts of `text` in which to find mentions, in order. The rest is only context."""
    truncated: bool


class Mention[T](NamedTuple):
    start: int
    end: int
    value: T | None
    """None for something that cannot be read whole."""


@dataclass(frozen=True, slots=True)
class Reading[T]:
    value: T | None
    description: str
    """A sentence without its period that says what was read, or why there is no answer."""
    candidates: tuple[T | None, ...] = ()
    """Without a `value`, the values that the output may mean. None stands for any value."""


class AnswerReader[T](ABC):
    """Reads the last explicit statement, else a leading answer, else what the rest of the output mentions."""

    hints: ClassVar[regex.Pattern[str]]
    filler: ClassVar[regex.Pattern[str]] = FILLER
    noun: ClassVar[str]

    def __init__(self, passage: Passage, mentions: Sequence[Mention[T]]) -> None:
        self.text, self.spans, self.truncated = passage
        self.mentions = mentions
        self._starts = [mention.start for mention in mentions]
        self._retracted: list[T | None] = []

    @abstractmethod
    def read_mention(self, index: int) -> Reading[T]:
        """Read the mention at `index` as the stated answer, together with any mentions that are joined to it."""

    @abstractmethod
    def read_leading(self) -> Reading[T] | None:
        """Return None unless the output starts with an answer."""

    @abstractmethod
    def read_mentions(self, indexes: range) -> Reading[T]:
        """Read a passage that has no explicit statement."""

    @abstractmethod
    def is_invented(self, phrase: str) -> bool:
        """Whether `phrase`, which follows a marker and has no mention, is itself offered as the answer."""

    def read_truncated(self) -> Reading[T]:
        return Reading(None, TRUNCATED, (None,))

    def read_unstated(self) -> Reading[T]:
        return self.read_mentions(range(len(self.mentions)))

    def is_premise(self, index: int) -> bool:
        """Whether the mention directly after a marker only starts an argument."""
        return False

    def read_stated_value(self, marker: Marker) -> Reading[T] | None:
        """Return None unless a value directly follows `marker`. Only the mentions near `marker` are needed."""
        if marker.kind in ("suffix", "retraction") or not self._find_adjacent(marker):
            return None
        reading = self._read_statement(marker)
        return reading if reading and reading.value is not None else None

    def read_last_statement(self, statements: list[Marker]) -> Reading[T] | None:
        reading = next(filter(None, map(self._read_statement, reversed(statements))), None)
        return reading and self._apply_retractions(reading)

    def read_answer(self, statements: list[Marker]) -> Reading[T]:
        return self.read_last_statement(statements) or self._apply_retractions(self._read_implicit())

    def _apply_retractions(self, reading: Reading[T]) -> Reading[T]:
        if reading.value is not None and reading.value in self._retracted:
            return Reading(None, f"{reading.description}, but the output later denies it", (reading.value,))
        return reading

    def find_indexes(self, start: int, end: int) -> range:
        """Return the indexes of the mentions that start within `text[start:end]`."""
        return range(bisect_left(self._starts, start), bisect_left(self._starts, end))

    def get_gap(self, index: int) -> str:
        """Return the text between the mentions at `index` and `index + 1`, or "." if either is missing or far."""
        if not 0 <= index < len(self.mentions) - 1:
            return "."
        start, end = self.mentions[index].end, self.mentions[index + 1].start
        return self.text[start:end] if end - start < context.WINDOW_CHARACTERS else "."

    def find_end(self, pattern: regex.Pattern[str], start: int) -> int:
        limit = min(start + MAX_STATEMENT_CHARACTERS, len(self.text))
        match = pattern.search(self.text, start, limit + 1)
        return match.start() if match else limit

    def _read_implicit(self) -> Reading[T]:
        markers = [marker for span in self.spans for marker in find_markers(self.hints, self.text, span)]
        readings = list(filter(None, (self.read_leading(), *map(self._read_statement, markers))))
        if conflict := next((reading for reading in readings if reading.value != readings[0].value), None):
            description = f"The output contradicts itself. {readings[0].description}. {conflict.description}"
            return Reading(None, description, tuple(reading.value for reading in readings))
        if readings:
            return readings[0]
        return self.read_truncated() if self.truncated else self.read_unstated()

    def _read_statement(self, marker: Marker) -> Reading[T] | None:
        """Return None if the marker turns out not to introduce an answer."""
        if marker.kind == "suffix":
            return self._read_preceding(marker)
        if marker.kind == "enclosed":
            return self._read_enclosed(marker)
        if adjacent := self._find_adjacent(marker):
            return self._read_adjacent(marker, adjacent[0])
        start = marker.end + context.count_matched(FILLER, self.text, marker.end)
        if start == len(self.text) and self.truncated and marker.kind != "line":
            return Reading(None, TRUNCATED, (None,))
        if marker.kind == "retraction":
            return self._read_remainder(start)
        return self._read_sentence(marker, start) if marker.kind in ("field", "phrase") else None

    def _find_adjacent(self, marker: Marker) -> range:
        return self.find_indexes(marker.end, marker.end + context.count_matched(self.filler, self.text, marker.end) + 1)

    def _read_remainder(self, start: int) -> Reading[T]:
        if self.truncated:
            return Reading(None, TRUNCATED, (None,))
        if indexes := self.find_indexes(start, len(self.text)):
            return self.read_mentions(indexes)
        return Reading(None, "The output withdraws its answer")

    def _read_adjacent(self, marker: Marker, index: int) -> Reading[T] | None:
        mention = self.mentions[index]
        is_on_next_line = "\n" in self.text[marker.end : mention.start]
        if marker.kind == "line" and (is_on_next_line or context.match_after(_HEADING_TEXT, self.text, mention.end)):
            return None  # A Markdown heading.
        if context.is_questioned_or_conditional(self.text, mention.end) or self.is_premise(index):
            return None
        if marker.kind == "adjacent" and context.is_denied(self.text, mention.start, mention.end):
            return None
        return self.read_mention(index)

    def _read_preceding(self, marker: Marker) -> Reading[T] | None:
        indexes = self.find_indexes(marker.start - context.WINDOW_CHARACTERS, marker.start)
        if not indexes:
            return None
        start, end, _ = self.mentions[indexes[-1]]
        if not _SUFFIX_GAP.fullmatch(self.text, end, marker.start):
            return None
        if context.is_hypothetical(self.text, start, marker.end):
            return None
        return None if context.is_denied(self.text, start, end) else self.read_mention(indexes[-1])

    def _read_enclosed(self, marker: Marker) -> Reading[T] | None:
        match = _ENCLOSED.match(self.text, marker.end, marker.end + MAX_STATEMENT_CHARACTERS)
        if not match:
            return Reading(None, TRUNCATED, (None,)) if self.truncated else None
        if _PLACEHOLDER.fullmatch(match[1]) or context.is_denied_directly(self.text, marker.start):
            return None
        indexes = self.find_indexes(*match.span(1))
        if not indexes:
            return self.reject_phrase(match[1])
        stated, reading = self.read_mention(indexes[0]), self.read_mentions(indexes)
        if stated.value is None or stated.value == reading.value:
            return stated
        if reading.value is None and len(indexes) == 1:
            return reading
        # Several values are an answer and its description only if words separate them.
        is_described = indexes[0] in self._find_adjacent(marker) and _WORD.search(self.get_gap(indexes[0]))
        return stated if is_described else replace(self.reject_phrase(match[1]), candidates=(None,))

    def _read_sentence(self, marker: Marker, start: int) -> Reading[T] | None:
        """Read a statement whose value, if it has one, does not directly follow the marker."""
        phrase = self.text[start : start + context.count_matched(_PHRASE, self.text, start)].strip()
        if context.match_after(_NO_ANSWER, self.text, start):
            return self.reject_phrase(phrase)
        if context.match_after(_COMMENTARY, self.text, start):
            return None
        end = self.find_end(context.SENTENCE_END, start)
        if context.match_after(_DENIAL, self.text, start):
            self._retracted += (
                self.mentions[index].value for index in self.find_indexes(start, start + len(phrase))[:1]
            )
        elif not self.find_indexes(start, start + len(phrase)) and self.is_invented(phrase):
            return self.reject_phrase(phrase)
        if marker.kind == "field":
            if not self.find_indexes(0, marker.start):
                return None  # "Answer:" as a heading for the whole output.
            end = self.find_end(_PARAGRAPH_END, start)
        if self.truncated and end == len(self.text):
            return None
        reading = self.read_mentions(self.find_indexes(start, end))
        return reading if reading.value is not None or reading.candidates else None

    def reject_phrase(self, phrase: str) -> Reading[T]:
        return Reading(None, f"The stated answer {quoted(phrase.strip())} is not {self.noun}")
