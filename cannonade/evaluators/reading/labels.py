"""Reading which one of a fixed set of labels an output gives."""

from collections.abc import Iterable, Iterator

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.label_mentions import create_matcher
from cannonade.evaluators.reading.markers import LABEL_HINTS
from cannonade.evaluators.reading.markup import DECORATION, simplify_markup
from cannonade.evaluators.reading.passages import read_output
from cannonade.evaluators.reading.reader import HEDGE, SECOND_BOX, AnswerReader, Mention, Passage, Reading
from cannonade.evaluators.text import first_few, quoted, trim

_MAX_LIST_LENGTH = 100
_MAX_ENTRY_CHARACTERS = 1000
_LIST_GAP = context.compile_suffix(
    rf"""(?: {DECORATION} | {SECOND_BOX} | \b(?:option|choice|an?)\b
        | (?P<joiner> [,/&|+、，\n和与] | ^-$ | (?<=\n)- | \b(?:and|but|nor|to|vs\.?|versus|und|et|y|also)\b ) )*+"""
)
_ENDS_LIST_ITEM = context.compile_suffix(rf"{context.TERMINATOR} | {DECORATION}*+ (?:[/&|] | (?:and|n?or|are|both)\b)")
_ENDS_LINE = context.compile_suffix(rf"{DECORATION}*+ [.,]? [ ]*+ (?: \n | \Z )")
_LIST_INTRODUCTION = context.compile_prefix(
    rf"""\b(?: of | between | among | from | options | labels | categories | choices | classes )
    (?: \sare | : | \s | {DECORATION} )*"""
)
_LEADING_PREFIX = context.compile_suffix(rf"(?: {DECORATION} | [\s\#-] | (?:option|choice|well,|sure[,!.])\s )*+")
_LEADING_SUFFIX = context.compile_suffix(
    rf"""{context.TERMINATOR} | {DECORATION}*? (?: \( | (?:because|since)\b )
    | [)\]*]++ \s (?-i:[\p{{Lu}}\d])"""
)
_LEADING_IDENTIFIER = context.compile_suffix(rf"{DECORATION}*+ ([^\W_]++(?:_[^\W_]++)++) {DECORATION}*+ [.\n]")
_CLAUSE_AFTER_YES_OR_NO = context.compile_suffix(r"\s(?:it|this|that|they|he|she|we|you|i|there|the)\b")
_LINE_START = context.compile_prefix(rf"(?: \A | \n ) (?: {DECORATION} | [\#-] | option\s )*")
_ENTRY = context.compile_suffix(r"[*_]*+ [.):]")
_NEXT_LINE = context.compile_suffix(rf"[^\n]*+ \n (?: {DECORATION} | [\n\#-] | option\s )*+")
_EXPLANATION = context.compile_suffix(
    r"\b(?: explanation | why | other | because | reason | correct | incorrect | wrong )"
)
_REJECTED_OPTION = context.compile_suffix(
    r"[.)] [*]*+ (?:\ [^\s.,;]++){1,6}? \ is\ (?: wrong | incorrect | not\ (?:the\ )?(?:correct|right|answer) )\b"
)
_QUOTATION = regex.compile(r'"[^"\n]{0,300}+"')
_INVENTED_LETTER = regex.compile(rf"\p{{LC}}(?:\).*|(?:/\p{{LC}})*{DECORATION}*)|\p{{Lu}}{{2,4}}{DECORATION}*")
_INVENTED_NAME = context.compile_suffix(
    r"""(?! (?: yes | no | well | sure | ok | okay | overall | first | however | here | this | that | it | i | we | let
              | let's | step | to | hmm )\b ) \w\S*+ (?:\ \S++){0,2}"""
)


def read_label(
    output: str, labels: list[str], *, case_sensitive: bool, normalize: bool, strict: bool, truncated: bool
) -> Reading[str]:
    if trim(output) in labels:
        return _create_reading(trim(output))
    spellings = tuple(simplify_markup(label, normalize=normalize).strip() or label for label in labels)
    text = trim(simplify_markup(output, normalize=normalize))
    matcher = create_matcher(spellings, case_sensitive)
    if (index := matcher.match_whole(text)) is not None:
        return _create_reading(labels[index])
    if strict:
        return Reading(None, f"The whole output must be a label, but it is {quoted(trim(output))}", (None,))
    if (index := matcher.match_whole(text.strip('*`"()').removesuffix("."))) is not None and not truncated:
        return _create_reading(labels[index])

    def create_reader(passage: Passage) -> _LabelReader:
        found = (mention for span in passage.spans for mention in matcher.find_mentions(passage.text, span))
        mentions = [Mention(start, end, labels[index or 0]) for start, end, index in found]
        return _LabelReader(passage, mentions, labels, matcher.has_only_letters)

    return read_output(text, truncated, create_reader)


def _create_reading(label: str) -> Reading[str]:
    return Reading(label, f"The answer is {quoted(label)}")


class _LabelReader(AnswerReader[str]):
    hints = LABEL_HINTS
    noun = "one of the labels"

    def __init__(
        self, passage: Passage, mentions: list[Mention[str]], labels: list[str], has_only_letters: bool
    ) -> None:
        self._labels = labels
        self._has_only_letters = has_only_letters
        super().__init__(passage, mentions)

    def is_invented(self, phrase: str) -> bool:
        # Where the labels are option letters, other words are probably the text of an option.
        if self._has_only_letters:
            return bool(_INVENTED_LETTER.fullmatch(phrase))
        # In "No. The answer is Paris", the statement answers a different question.
        return bool(_INVENTED_NAME.fullmatch(phrase)) and self.read_leading() is None

    def read_mention(self, index: int) -> Reading[str]:
        start, end, label = self.mentions[index]
        if self.truncated and end == len(self.text) and self._is_prefix(str(label)):
            return super().read_truncated()
        if context.is_denied_afterwards(self.text, start, end):
            return Reading(None, f"The output denies the label {quoted(str(label))}")
        indexes = [*self._find_list(index), *self._find_enumeration(index)]
        return self._read_unique(self.mentions[each].value for each in indexes)

    def read_leading(self) -> Reading[str] | None:
        if not self.find_indexes(0, context.count_matched(_LEADING_PREFIX, self.text, 0) + 1):
            name = context.match_after(_LEADING_IDENTIFIER, self.text, 0)
            return self.reject_phrase(name[1]) if name else None
        start, end, _ = self.mentions[0]
        if self._is_rejected_option(0):
            return None
        is_yes_or_no = self.text[start:end].lower() in ("yes", "no")
        if context.match_after(_LEADING_SUFFIX, self.text, end) or (
            is_yes_or_no and context.match_after(_CLAUSE_AFTER_YES_OR_NO, self.text, end)
        ):
            reading = self.read_mention(0)
            return reading if reading.value is not None else None
        return None

    def read_mentions(self, indexes: range) -> Reading[str]:
        if not indexes:
            return Reading(None, f"The answer names none of the labels: {first_few(self._labels)}")
        affirmed = list(self._find_affirmed(indexes))
        if not affirmed:
            names = list(dict.fromkeys(str(self.mentions[index].value) for index in indexes))
            return Reading(None, f"The output denies or only mentions in passing: {first_few(names)}")
        asserted = [mention for mention in affirmed if context.is_asserted(self.text, mention.start, mention.end)]
        main = [mention for mention in affirmed if not context.is_incidental(self.text, mention.start, mention.end)]
        if not main:
            names = list(dict.fromkeys(str(mention.value) for mention in affirmed))
            return Reading(None, f"The output only mentions in passing: {first_few(names)}", tuple(names))
        # Beside an assertion, an incidental label is part of the explanation: "It is spam, despite a ham header."
        counted = affirmed if set(main).isdisjoint(asserted) else sorted({*main, *asserted})
        reading = self._read_unique(mention.value for mention in counted)
        if reading.value is None or len(indexes) < len(self.mentions) or not context.has_refusal(self.text):
            return reading
        if asserted:
            return reading
        return Reading(None, f"The output gives no answer, and mentions {quoted(reading.value)}", (reading.value,))

    def read_unstated(self) -> Reading[str]:
        """In a very long output, a label that occurs between the scanned spans may be affirmed too."""
        reading = super().read_unstated()
        skipped_text = self.text[self.spans[0].stop : self.spans[-1].start].lower()
        names = [name for name in self._labels if name.lower() in skipped_text]
        return self._read_unique([reading.value, *names]) if reading.value is not None else reading

    def read_truncated(self) -> Reading[str]:
        """Accept only a complete first sentence such as "This is spam.", if nothing after it disagrees."""
        first_end = self.find_end(context.SENTENCE_END, 0)
        reading = self.read_mentions(range(len(self.mentions)))
        if reading.value is not None and first_end < len(self.text) and not self._has_only_letters:
            for start, end, _ in self._find_affirmed(self.find_indexes(0, first_end)):
                if context.is_asserted(self.text, start, end):
                    return reading
        return super().read_truncated()

    def _read_unique(self, labels: Iterable[str | None]) -> Reading[str]:
        names = list(dict.fromkeys(map(str, labels)))
        if len(names) > 1:
            return Reading(None, f"The answer names more than one label: {first_few(names)}", tuple(names))
        return _create_reading(names[0])

    def _is_prefix(self, label: str) -> bool:
        return any(other != label and other.startswith(label) for other in self._labels)

    def _find_affirmed(self, indexes: range) -> Iterator[Mention[str]]:
        """Yield the mentions that are not denied, hypothetical, quoted or part of an echoed list of options."""
        index = indexes.start
        while index < indexes.stop:
            group = self.mentions[index : min(self._find_list_end(index), indexes.stop)]
            index += len(group)
            if self._is_rejected_option(index - 1):
                continue
            start, end = group[0].start, group[-1].end
            if context.is_hypothetical(self.text, start, end) or self._is_in_quotation(start, end):
                continue
            if not context.is_denied(self.text, start, end):
                if len(group) == 1 or not context.match_before(_LIST_INTRODUCTION, self.text, start):
                    yield from group
            elif len(group) == 1 and context.is_denied_directly(self.text, start):
                opposites = {f"{prefix}{group[0].value}".lower() for prefix in ("not ", "not_", "not-", "non-")}
                yield from (Mention(start, end, label) for label in self._labels if label.lower() in opposites)

    def _is_rejected_option(self, index: int) -> bool:
        """Whether the mention is the letter in a sentence such as "A) Paris is wrong"."""
        end = self.mentions[index].end
        length = context.count_matched(_REJECTED_OPTION, self.text, end) if self._has_only_letters else 0
        return length > 0 and not self.find_indexes(end, end + length)

    def _is_in_quotation(self, start: int, end: int) -> bool:
        """Whether the mention is inside a longer quoted passage, which is usually the input."""
        line = self.text[max(0, start - context.WINDOW_CHARACTERS) : start].rpartition("\n")[2]
        if line.count('"') % 2 == 0:
            return False
        opening = start - len(line) + line.rindex('"')
        quotation = _QUOTATION.match(self.text, opening)
        return bool(quotation and quotation[0].count(" ") > self.text.count(" ", start, end) + 1)

    def _is_joined(self, index: int) -> bool:
        """Whether the mentions at `index` and `index + 1` are items of one list."""
        gap = self.get_gap(index)
        if HEDGE.fullmatch(gap):
            return True
        match = _LIST_GAP.fullmatch(gap)
        if not match:
            return False
        start, end, _ = self.mentions[index + 1]
        if context.is_denied_afterwards(self.text, start, end) or "\n\n" in gap:
            return False
        if not match["joiner"]:
            return gap in (" ", ") (", ")(")
        return bool(context.match_after(_ENDS_LINE if "\n" in gap else _ENDS_LIST_ITEM, self.text, end))

    def _find_list_end(self, index: int) -> int:
        limit = index + _MAX_LIST_LENGTH
        return next((each for each in range(index, limit) if not self._is_joined(each)), limit) + 1

    def _find_list(self, index: int) -> range:
        earlier = range(index, index - _MAX_LIST_LENGTH, -1)
        return range(
            next((each for each in earlier if not self._is_joined(each - 1)), index), self._find_list_end(index)
        )

    def _find_enumeration(self, index: int) -> Iterator[int]:
        """Yield the next entry's index if the mention starts a list of the options, such as "A. Paris", "B. Rome"."""
        start, end, label = self.mentions[index]
        if not (context.match_before(_LINE_START, self.text, start) and context.match_after(_ENTRY, self.text, end)):
            return
        later = self.find_indexes(end, end + _MAX_ENTRY_CHARACTERS)[:_MAX_LIST_LENGTH]
        other = next((each for each in later if context.match_after(_ENTRY, self.text, self.mentions[each].end)), None)
        if other is None:
            return
        between = self.text[end : self.mentions[other].start]
        is_next_line = _NEXT_LINE.fullmatch(between)
        is_next_letter = self._has_only_letters and [label, self.mentions[other].value] == self._labels[:2]
        if is_next_line or (is_next_letter and not _EXPLANATION.search(between)):
            yield other
