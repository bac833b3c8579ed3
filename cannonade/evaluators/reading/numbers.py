"""Reading which number an output gives."""

from decimal import Decimal

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading import number_patterns as patterns
from cannonade.evaluators.reading.markers import NUMBER_HINTS
from cannonade.evaluators.reading.markup import simplify_markup
from cannonade.evaluators.reading.number_mentions import find_numbers, parse_number
from cannonade.evaluators.reading.passages import read_output
from cannonade.evaluators.reading.reader import HEDGE, TRUNCATED, AnswerReader, Mention, Passage, Reading
from cannonade.evaluators.text import quoted, shortened, trim

_MAX_EQUATION_LENGTH = 50


def read_number(output: str, *, strict: bool, truncated: bool) -> Reading[Decimal]:
    text = trim(simplify_markup(output))
    if (value := parse_number(text)) is not None:
        return Reading(value, f"The answer is {shortened(text)}")
    if strict:
        return Reading(None, f"The whole output must be a number, but it is {quoted(trim(output))}", (None,))
    return read_output(text, truncated, _create_reader)


def _create_reader(passage: Passage) -> _NumberReader:
    return _NumberReader(passage, _remove_list_markers(passage.text, list(find_numbers(passage.text, passage.spans))))


def _remove_list_markers(text: str, mentions: list[Mention[Decimal]]) -> list[Mention[Decimal]]:
    """Remove the numbering of "1. Add", "2. Divide" and "Step 3"."""
    kept, next_marker = [], 1
    for mention in mentions:
        line_start = context.match_before(patterns.LINE_START, text, mention.start)
        if line_start and line_start["step"]:
            continue
        if (
            line_start
            and mention.value in (1, next_marker)
            and context.match_after(patterns.LIST_MARKER_END, text, mention.end)
        ):
            next_marker = int(mention.value or 0) + 1
        else:
            kept.append(mention)
    return kept or (mentions if "\n" not in text else [])


class _NumberReader(AnswerReader[Decimal]):
    hints = NUMBER_HINTS
    filler = patterns.VALUE_FILLER
    noun = "a number in digits"

    def is_invented(self, phrase: str) -> bool:
        return bool(patterns.NUMBER_WORD.fullmatch(phrase))

    def is_premise(self, index: int) -> bool:
        """As in "Answer: 3 apples cost $6, so one costs $2"."""
        return bool(context.match_after(patterns.PREMISE, self.text, self.mentions[index].end))

    def read_mention(self, index: int) -> Reading[Decimal]:
        index = self._find_equation_result(index)
        for gap_index in (index - 1, index):
            if self._is_joined(gap_index):
                return self._reject_pair(gap_index)
        return self._read_value(index, "The answer is")

    def read_leading(self) -> Reading[Decimal] | None:
        if not self.find_indexes(0, context.count_matched(patterns.LEADING_PREFIX, self.text, 0) + 1):
            return None
        first, last = self.mentions[0], self.mentions[-1]
        suffix = context.match_after(patterns.LEADING_SUFFIX, self.text, first.end)
        if not suffix or self._is_operand(0) or self._is_joined(0) or not self.get_gap(0).strip():
            return None
        # "16 eggs. She eats 3, so 13 are left" starts with a premise.
        if any(map(str.isalpha, suffix["unit"])) and not suffix[0].endswith(("(", "because", "since")):
            is_repeated = any(mention.value == first.value for mention in self.mentions[1:])
            if self.truncated or (context.match_before(patterns.CONCLUSION, self.text, last.start) and not is_repeated):
                return None
        return self._read_value(0, "The leading number is")

    def read_mentions(self, indexes: range) -> Reading[Decimal]:
        """The last number counts, because a worked answer ends with its result."""
        index = next((each for each in reversed(indexes) if not self._is_aside(each)), None)
        if index is None:
            problem = "denies or questions the numbers that it mentions" if indexes else "holds no number in digits"
            return Reading(None, f"The answer {problem}")
        index = self._find_highlighted(index, indexes.start)
        start, end, value = self.mentions[index]
        is_in_statement = len(indexes) < len(self.mentions)
        gap = self.get_gap(index - 1)
        if self._is_joined(index - 1) and (
            is_in_statement
            or HEDGE.fullmatch(gap)
            or patterns.COMPOUND_UNIT_GAP.fullmatch(gap)
            or self._is_range(index - 1)
        ):
            return self._reject_pair(index - 1)
        if context.match_before(patterns.BOUND, self.text, start):
            return Reading(None, f"The answer only compares with {self._get_text(index)}", (None,))
        is_result = context.is_asserted(self.text, start, end) or context.match_before(
            patterns.RESULT, self.text, start
        )
        if not is_result and context.has_refusal(self._get_sentence(index)):
            return Reading(None, f"The output gives no answer, and mentions {self._get_text(index)}", (value,))
        return self._read_value(index, "The last number is" if index == indexes[-1] else "The answer is")

    def _read_value(self, index: int, introduction: str) -> Reading[Decimal]:
        start, end, value = self.mentions[index]
        if self.truncated and context.match_after(patterns.UNFINISHED, self.text, end):
            return Reading(None, TRUNCATED, (None,))
        if value is None or self._is_operand(index):
            excerpt = quoted(self.text[max(0, start - 15) : end + 15].strip())
            return Reading(None, f"The number in {excerpt} is ambiguous or is part of an expression", (None,))
        return Reading(value, f"{introduction} {self._get_text(index)}")

    def _get_text(self, index: int) -> str:
        return shortened(self.text[self.mentions[index].start : self.mentions[index].end])

    def _find_sentence_start(self, index: int) -> int:
        start = self.mentions[index].start
        window_start = max(0, start - context.WINDOW_CHARACTERS)
        ends = (match.end() for match in context.SENTENCE_END.finditer(self.text, window_start, start + 1))
        return max(ends, default=window_start)

    def _get_sentence(self, index: int) -> str:
        end = self.find_end(context.SENTENCE_END, self.mentions[index].end)
        return self.text[self._find_sentence_start(index) : end]

    def _reject_pair(self, index: int) -> Reading[Decimal]:
        description = f"The answer gives more than one number: {self._get_text(index)}, {self._get_text(index + 1)}"
        return Reading(None, description, (None,))

    def _has_operator_after(self, index: int) -> bool:
        gap = self.get_gap(index)
        return bool(patterns.OPERATOR_GAP.fullmatch(gap)) and not gap.endswith(" (")

    def _is_operand(self, index: int) -> bool:
        start, end, _ = self.mentions[index]
        return (
            self._has_operator_after(index - 1)
            or self._has_operator_after(index)
            or bool(context.match_before(patterns.OPERATOR_BEFORE, self.text, start))
            or bool(context.match_after(patterns.OPERATOR_AFTER, self.text, end))
        )

    def _find_equation_result(self, index: int) -> int:
        """Return the index of the last side that is a single number in the equation that starts at `index`."""
        result = index
        for each in range(index, index + _MAX_EQUATION_LENGTH):
            gap = self.get_gap(each)
            if patterns.EQUALS_GAP.fullmatch(gap):
                result = result if self._is_operand(each + 1) else each + 1
            elif gap != "-" and not self._has_operator_after(each):
                break
        return result

    def _is_joined(self, index: int) -> bool:
        """Whether the mentions at `index` and `index + 1` are different values of one hedge, range or list."""
        gap = self.get_gap(index)
        match = (
            HEDGE.fullmatch(gap)
            or patterns.RANGE_OR_LIST_GAP.fullmatch(gap)
            or patterns.COMPOUND_UNIT_GAP.fullmatch(gap)
        )
        if not match:
            return False
        first, second = self.mentions[index : index + 2]
        if match.groupdict().get("comma") and not context.match_after(patterns.ENDS_LIST_ITEM, self.text, second.end):
            return False
        return self._get_ratio(first) != self._get_ratio(second) and not self._is_operand(index + 1)

    def _is_range(self, index: int) -> bool:
        """As in "10 to 15 minutes", but not in "it rose from 10 to 15"."""
        is_change = context.match_before(patterns.CHANGE, self.text, self.mentions[index].start)
        return bool(patterns.RANGE_GAP.fullmatch(self.get_gap(index))) and not is_change

    def _get_ratio(self, mention: Mention[Decimal]) -> Decimal | None:
        is_percentage = mention.value is not None and self.text.startswith("%", mention.end)
        return mention.value.scaleb(-2) if mention.value and is_percentage else mention.value

    def _is_aside(self, index: int) -> bool:
        """Whether the mention is denied ("42, not 43") or qualifies another number ("18 (9 * 2)", "8 out of 10")."""
        start, end, _ = self.mentions[index]
        if index and (
            context.match_after(patterns.PRECISION, self.text, end)
            or context.match_before(patterns.SCALE_MAXIMUM, self.text, start)
            or context.match_before(patterns.POSTSCRIPT, self.text, start)
            or patterns.REMARK_GAP.fullmatch(self.get_gap(index - 1))
        ):
            return True
        if context.is_denied_directly(self.text, start) or context.match_before(patterns.DOUBTED, self.text, start):
            return True
        if context.match_after(patterns.REJECTED_OR_QUESTIONED, self.text, end):
            return True
        return bool(context.match_before(patterns.OPEN_PARENTHESIS, self.text, start)) and self._is_operand(index)

    def _find_highlighted(self, index: int, first_index: int) -> int:
        """Prefer an earlier number in the last sentence that is bold, is followed by "because", or is the result."""
        last = self.mentions[index]
        sentence_start = self._find_sentence_start(index)
        start = max(sentence_start, self.mentions[first_index].start)
        bold_spans = patterns.BOLD.finditer(self.text, sentence_start, last.end + context.WINDOW_CHARACTERS)
        bold = [
            each for match in bold_spans for each in self.find_indexes(*match.span()) if first_index <= each <= index
        ]
        if len(bold) == 1 and not context.match_before(patterns.RESULT, self.text, last.start):
            return bold[0]
        for each in self.find_indexes(start, last.start):
            mention = self.mentions[each]
            if context.match_after(patterns.JUSTIFICATION, self.text, mention.end) and not self._is_aside(each):
                return each
        if not context.match_before(patterns.PREPOSITION, self.text, last.start):
            return index
        # "5 * 7 = 35 km in 7 hours" ends by repeating an input.
        earlier = self.mentions[max(first_index, index - _MAX_EQUATION_LENGTH) : index]
        results = [
            mention.value for mention in earlier if context.match_before(patterns.RESULT, self.text, mention.start)
        ]
        if not results or last.value in results or all(mention.value != last.value for mention in earlier):
            return index
        return next(
            (each for each in self.find_indexes(start, last.start) if self.mentions[each].value == results[-1]), index
        )
