"""Finding whole labels in text, and discarding words that are only spelled like one."""

import functools
from collections.abc import Iterator
from itertools import accumulate

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.markup import DECORATION
from cannonade.evaluators.reading.reader import Mention
from cannonade.evaluators.segmentation import SOUTHEAST_ASIAN, segment_words
from cannonade.evaluators.text import UNSPACED

_SEGMENTATION_RADIUS = 20
_UNSPACED = regex.compile(f"[{UNSPACED}{SOUTHEAST_ASIAN}]")
_LETTER = rf"(?:(?![{UNSPACED}{SOUTHEAST_ASIAN}\p{{Hangul}}])[\p{{L}}\p{{N}}\p{{M}}])"
_WORD_CHARACTER = regex.compile(_LETTER)
_SEPARATOR = regex.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")
_FINAL_PUNCTUATION = regex.compile(r"\w\w[.?!]\Z")
_OPTION_LETTER = regex.compile(r"\(?(\p{LC})[).]?")

# A label that is joined to another word, as in "non-toxic" or "exchange_rate_provider", is not that label.
_JOINED_BEFORE = context.compile_prefix(rf"{_LETTER} (?: [_-]? | (?-i:(?<=\p{{Ll}}{{2}}|\d)\.(?!\p{{Lu}})) )")
_JOINED_AFTER = context.compile_suffix(rf"(?: _ | -(?!related\b) | (?-i:\.(?=[\p{{Ll}}\d])) )? {_LETTER}")
_HANGUL = regex.compile(r"\p{Hangul}")
_KOREAN_PARTICLE = regex.compile(r"[입이임인적합한하해함은는을를으로가에의예요라였과와]|\P{Hangul}|\Z")
_NUMBER_BEFORE = context.compile_prefix(r"\d[.,/:] | (?<!\w)- | \bout\sof\s | \b(?:step|scale\sof)\s")
_NUMBER_AFTER = context.compile_suffix(r"[.,:]\d | \s?%")
_RATING_UNIT = context.compile_suffix(r"-(?:stars?|points?)\b")

_FUNCTION_WORD = r"""(?: is | was | and | or | nor | but | because | since | as | for | in | if | so | with | vs | would
    | could | should | must | might | may | can | cannot | will | has | does | seems | here | too )\b"""
_NOUN_PHRASE = context.compile_suffix(rf"""[ ][*"']*+ (?!{_FUNCTION_WORD}) (?-i:[\p{{Ll}}\d])""")
_VERB = context.compile_suffix(r"\ (?:\w+ly\ )?\w*[^\Wsuia]s\b(?<!series|species)(?!\ (?:is|was|has)\b)")
_MID_SENTENCE = context.compile_prefix(r"(?-i:[\p{Ll},])\ ")
_PRONOUN_I = context.compile_suffix(r"' | ,\s(?:for|too|as) | [ ](?!(?:is|or|because)\b)\w")
_DETERMINER_NO = context.compile_suffix(
    r"""[*]*+ [ ][*"']*+ (?! (?: it | this | that | they | he | she | we | you | i | there | the | an? | not | is | was
        | and | or | but | because | since | as | for | to | in | so | if | here )\b ) \w | \.\s?\d"""
)
_NAMED_LETTER = context.compile_prefix(
    r"""°\s? | \w['&+] | (?<!\w)\w\. | \b(?: vitamin | hepatitis | plan | type | grade | point | degrees? | figure
        | table | appendix | section | part | group | class | series | model | variable | angle | triangle | side
        | train | person | company | block | box )\s
    | (?-i:\p{Ll},?\ \p{Lu}\p{Ll}+\ ) (?<!(?:option|choice|answer|letter)\s)"""
)
_LETTER_SUFFIX = context.compile_suffix(r"\+\+ | [\#&] | '[a-z] | \.[a-z]\. | \s?[=+^] | \s(?:major|minor)\b")
_STANDS_ALONE = context.compile_suffix(
    rf"{context.TERMINATOR} | \) | {DECORATION}*+ (?:or|because|is\s(?:the|correct))\b"
)
_LETTER_AFTER_COLON = context.compile_suffix(rf":\ \(?(?-i:[A-Z]) {context.TERMINATOR}")
_SENTENCE_AFTER_COLON = context.compile_suffix(
    r": (?: (?:\ \S++){0,3}?\ (?:is|are|was|were|let's|it's|i|we)\b | (?:\ \S++){6} ) (?! (?s:.*) \bB: )"
)
_LINE_START = context.compile_prefix(r"\A | \n")
_QUANTITY_BEFORE = context.compile_prefix(r"\d\ ")
_OPTION_TEXT = context.compile_suffix(r"[.):]\ \S | \ is\b")
_OPTION_PREFIX = context.compile_prefix(r"\b(?:option|choice|letter)\s")
_LABEL_NOUN = context.compile_suffix(
    rf"{context.TERMINATOR} | {DECORATION}*+ (?: label | category | class | intent | or | and | because | since )\b"
    r""" | [*"'`)\]}] | \s\( | \sis\sthe\s(?:answer|best|correct|right)"""
)
_ENDS_CHINESE_YES = context.compile_suffix(rf"[的啊]? {context.TERMINATOR} | \ ?[或还/]")
_IDIOM = context.compile_suffix(r"\sto\s(?:say|assume)\b | \sanswer\sis\b")


class LabelMatcher:
    """Matches the longest label at each position, so that "not spam" is not also "spam"."""

    def __init__(self, spellings: tuple[str, ...], case_sensitive: bool) -> None:
        """Each mention's value is an index into `spellings`."""
        self.spellings = [match[1] if (match := _OPTION_LETTER.fullmatch(name)) else name for name in spellings]
        self.has_only_letters = all(_OPTION_LETTER.fullmatch(name) for name in spellings)
        bodies = [self._create_pattern(name) for name in self.spellings]
        flags = 0 if case_sensitive else regex.IGNORECASE
        self._patterns = [regex.compile(body, flags) for body in bodies]
        self._any_pattern = regex.compile(rf"(?:(?<![a-zA-Z])|(?![a-zA-Z]))(?:{'|'.join(bodies)})", flags)
        self._order = sorted(range(len(spellings)), key=lambda index: -len(spellings[index]))

    def _create_pattern(self, spelling: str) -> str:
        words = _SEPARATOR.split(spelling)
        separator = r"[\s_*-]{0,9}" if words[0].lower() == "non" else r"[\s_*-]{1,9}"
        pattern = separator.join(map(regex.escape, words))
        # Models drop the punctuation at the end of a label such as "reverted_payment?".
        is_optional = _FINAL_PUNCTUATION.search(spelling) and spelling[:-1] not in self.spellings
        return pattern + "?" if is_optional else pattern

    def match_whole(self, text: str) -> int | None:
        return next((index for index in self._order if self._patterns[index].fullmatch(text)), None)

    def find_mentions(self, text: str, span: range) -> Iterator[Mention[int]]:
        position = span.start
        while candidate := self._any_pattern.search(text, position, span.stop):
            start = candidate.start()
            position = start + 1
            if not _starts_word(text, start):
                continue
            matches = ((index, match) for index in self._order if (match := self._patterns[index].match(text, start)))
            whole = [(index, match[0]) for index, match in matches if _ends_word(text, start, match.end())]
            if whole:
                # Labels may differ only in case or separators.
                index, written = next(
                    (pair for pair in whole if self.spellings[pair[0]] == pair[1] == whole[0][1]), whole[0]
                )
                position = start + len(written)
                if not _is_homograph(self.spellings[index], text, start, position):
                    yield Mention(start, position, index)


create_matcher = functools.lru_cache(maxsize=256)(LabelMatcher)


def _starts_word(text: str, start: int) -> bool:
    first = text[start]
    if _UNSPACED.match(first):
        return _is_segment_boundary(text, start)
    if _HANGUL.match(first):
        return not (start and _HANGUL.match(text, start - 1))
    if first.isdigit() and context.match_before(_NUMBER_BEFORE, text, start):
        return False
    if not first.isalnum() or (first.isupper() and text[start - 1 : start] == "."):
        return True
    return not context.match_before(_JOINED_BEFORE, text, start)


def _ends_word(text: str, start: int, end: int) -> bool:
    last = text[end - 1]
    if _UNSPACED.match(last):
        return text.startswith(("的", "了"), end) or _is_segment_boundary(text, end)
    if _HANGUL.match(last):
        return bool(_KOREAN_PARTICLE.match(text, end))
    if last.isdigit() and context.match_after(_NUMBER_AFTER, text, end):
        return False
    if not _WORD_CHARACTER.match(last) or (last.isdigit() and context.match_after(_RATING_UNIT, text, end)):
        return True
    return not context.match_after(_JOINED_AFTER, text, end)


def _is_segment_boundary(text: str, index: int) -> bool:
    if not (index and _UNSPACED.match(text, index - 1) and _UNSPACED.match(text, index)):
        return True
    start = max(0, index - _SEGMENTATION_RADIUS)
    return index - start in accumulate(map(len, segment_words(text[start : index + _SEGMENTATION_RADIUS])))


def _is_homograph(label: str, text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is an ordinary word or symbol here, such as the article "A" or "no" in "no idea"."""
    written = text[start:end]
    if len(written) == 1 and written.lower() != written.upper():
        return _is_letter_homograph(label, text, start, end)
    if written.lower() == "no":
        return bool(context.match_after(_DETERMINER_NO, text, end))
    if written == "是":  # "Yes" only on its own: otherwise it is the verb "to be".
        return not context.match_after(_ENDS_CHINESE_YES, text, end)
    if "_" in label and " " in written:
        # Written with spaces, an identifier may be part of a longer noun phrase.
        return not context.match_after(_LABEL_NOUN, text, end)
    return bool(context.match_after(_IDIOM, text, end))


def _is_answer_abbreviation(text: str, start: int, end: int) -> bool:
    """Whether the "A" is the counterpart of "Q:", as in "A: B" or "A: The capital is Paris"."""
    if context.match_after(_LETTER_AFTER_COLON, text, end):
        return True
    return bool(
        context.match_before(_LINE_START, text, start) and context.match_after(_SENTENCE_AFTER_COLON, text, end)
    )


def _is_letter_homograph(label: str, text: str, start: int, end: int) -> bool:
    letter = text[start]
    if context.match_before(_NAMED_LETTER, text, start) or context.match_after(_LETTER_SUFFIX, text, end):
        return True
    if context.match_before(_OPTION_PREFIX, text, start):
        return False
    if context.match_before(_QUANTITY_BEFORE, text, start) and not context.match_after(_OPTION_TEXT, text, end):
        return True  # A unit, as in "4.5 J".
    if letter == "I":
        return bool(context.match_after(_PRONOUN_I, text, end))
    if letter == "A" and _is_answer_abbreviation(text, start, end):
        return True
    if letter == "A":
        is_mid_sentence = context.match_before(_MID_SENTENCE, text, start)
        is_article = context.match_after(_NOUN_PHRASE, text, end) and not context.match_after(_VERB, text, end)
        return bool(is_article) and not is_mid_sentence
    if letter.islower() and (letter != label or letter in "ai"):
        is_plural_suffix = text[start - 1 : start] == "(" and text[start - 2 : start - 1].isalpha()
        return is_plural_suffix or not context.match_after(_STANDS_ALONE, text, end)
    return False
