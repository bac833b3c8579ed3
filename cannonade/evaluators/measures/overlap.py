"""rouge, bleu, f1 and levenshtein: how much of its wording an answer shares with a reference."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import regex
from rapidfuzz.distance import LCSseq, Levenshtein

from cannonade.errors import EvaluatorError
from cannonade.evaluators import fields
from cannonade.evaluators.normalization import select_normalizer
from cannonade.evaluators.score import EMPTY_OUTPUT, Score
from cannonade.evaluators.segmentation import SOUTHEAST_ASIAN, segment_words
from cannonade.evaluators.text import UNSPACED, WHITESPACE, first_few, quoted, utf16_units
from cannonade.formats.evaluation import Evaluation
from cannonade.formats.text import counted

_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^{WHITESPACE}{UNSPACED}]+")
# Bounded, because the segmenter slows down on long input.
_DICTIONARY_RUN = regex.compile(rf"[{SOUTHEAST_ASIAN}]{{1,2000}}\p{{M}}*")
# From the first character that is not punctuation to the last. "C#", "15%", "-5" and ".5" keep theirs.
_WORD_CORE = regex.compile(r"(?:-?\.?(?=\p{Sc}?\d)(?<!\.\.))?[^\p{P}`](?:.*[^\p{P}`])?[#%]?", regex.DOTALL)
# Penn Treebank conventions, applied in order: "We can't pay $5." becomes "We ca n't pay $ 5 ."
_TREEBANK = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r'(^|[ (\[{<])"', r"\1 `` "),
        (r"\.{2,}", " ... "),
        (r"""\.(?<!\.\.)(?=[\])}>"']*+(?: |$))""", " . "),
        (r"[;@#$%&,?!()\[\]{}<>]", r" \g<0> "),
        (r"--+", " -- "),
        (r'"', " '' "),
        (r"'(?<!'')(?= |$)", " '"),
        (r"('[sSmMdD]|'ll|'LL|'re|'RE|'ve|'VE|n't|N'T)(?= |$)", r" \1"),
        (r"(?ai)\b(can(?=not\b)|gim(?=me\b)|lem(?=me\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b))", r"\1 "),
    )
]


def words(text: str) -> list[str]:
    return _WORD.findall(_DICTIONARY_RUN.sub(lambda run: f" {' '.join(segment_words(run[0]))} ", text))


def rouge_tokens(text: str) -> list[str]:
    text = " ".join(words(text))
    for pattern, replacement in _TREEBANK:
        text = pattern.sub(replacement, text)
    return words(text)


def texts(evaluation: Evaluation, output: str) -> tuple[str, str]:
    """Return the output and the reference, with `normalize` and `caseSensitive` applied."""
    expected = fields.reference(evaluation)
    if not output:
        raise EvaluatorError(EMPTY_OUTPUT)
    output, expected = map(select_normalizer(evaluation, expected), (output, expected))
    return (output, expected) if evaluation.case_sensitive else (output.lower(), expected.lower())


def rouge(evaluation: Evaluation, output: str) -> Score:
    return rouge_l(*map(rouge_tokens, texts(evaluation, output)))


def rouge_l(given: list[str], wanted: list[str]) -> Score:
    shared = LCSseq.similarity(given, wanted)
    details = f"{shared} of the {len(wanted)} expected tokens appear in order, in an answer of {len(given)}"
    return Score(_f_measure(shared, len(given), len(wanted)), details)


def bleu(evaluation: Evaluation, output: str) -> Score:
    given, wanted = map(words, texts(evaluation, output))
    if given and given == wanted:
        return Score(1, "The words are the same")
    if len(given) < 2 or not wanted:
        return Score(0, "There are too few words to compare pairs. For one word, use exact_match or levenshtein.")
    singles = (Counter(given) & Counter(wanted)).total()
    pairs = (Counter(pairwise(given)) & Counter(pairwise(wanted))).total()
    brevity = 1 if len(given) > len(wanted) else math.exp(1 - len(wanted) / len(given))
    details = f"{singles}/{len(given)} words and {pairs}/{len(given) - 1} word pairs are in the expected text"
    if brevity < 1:
        details += f", which is longer ({len(wanted)} words)"
    return Score(brevity * math.sqrt((singles / len(given)) * (pairs / (len(given) - 1))), details)


def f1(evaluation: Evaluation, output: str) -> Score:
    output_words, expected_words = (dict.fromkeys(words(text)) for text in texts(evaluation, output))
    # A reference that is only punctuation, such as ":)", is compared as written.
    if stripped_words := _strip_punctuation(expected_words):
        output_words, expected_words = _strip_punctuation(output_words), stripped_words
    missing = [quoted(word) for word in expected_words if word not in output_words]
    shared_count = len(expected_words) - len(missing)
    details = f"{shared_count}/{len(expected_words)} expected words found, and {len(output_words) - shared_count} more"
    if missing:
        details += f" · missing: {first_few(missing)}"
    return Score(_f_measure(shared_count, len(output_words), len(expected_words)), details)


def _strip_punctuation(tokens: Iterable[str]) -> dict[str, None]:
    """Return the distinct words in order, without the punctuation around them."""
    return dict.fromkeys(core[0] for token in tokens if (core := _WORD_CORE.search(token)))


def levenshtein(evaluation: Evaluation, output: str) -> Score:
    distance = Levenshtein.distance(*map(utf16_units, texts(evaluation, output)))
    normalize = select_normalizer(evaluation, evaluation.expected_text)
    longer = max(len(utf16_units(normalize(text))) for text in (output, evaluation.expected_text))
    return Score(max(0, 1 - distance / longer), f"{counted(distance, 'edit')} in {counted(longer, 'character')}")


def _f_measure(shared: int, given: int, wanted: int) -> float:
    if not shared:
        return 0
    precision, recall = shared / given, shared / wanted
    return 2 * precision * recall / (precision + recall)
