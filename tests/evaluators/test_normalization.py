import pytest

from cannonade.evaluators import terms_at_fault
from tests.evaluators.cases import case_with, check

in_module_loop = pytest.mark.asyncio(loop_scope="module")

PLAIN = 'the café isn\'t "built-in" for 30 days'
TYPOGRAPHIC = "\u200bthe cafe\u0301 isn’t “built\u2011in” for 30\u202fda\xadys"


@in_module_loop
@pytest.mark.parametrize("kind", ["exact_match", "contains", "rouge", "bleu", "f1", "levenshtein"])
@pytest.mark.parametrize(("output", "expected"), [(PLAIN, TYPOGRAPHIC), (TYPOGRAPHIC, PLAIN)])
async def test_equivalent_text_matches_unless_normalize_is_false(grader, kind, output, expected):
    assert (await check(grader, output, type=kind, expected=expected)).score == 1
    assert (await check(grader, output, type=kind, expected=expected, normalize=False)).score < 1


@in_module_loop
@pytest.mark.parametrize("kind", ["json_equals", "json_match"])
async def test_json_keys_and_strings_are_normalized(grader, kind):
    output, expected = '{"cafe\\u0301": ["it’s “x”"]}', '{"café": ["it\'s \\"x\\""]}'
    assert (await check(grader, output, type=kind, expected=expected)).passed
    assert not (await check(grader, output, type=kind, expected=expected, normalize=False)).passed


@in_module_loop
@pytest.mark.parametrize(
    ("output", "terms", "score"),
    [
        ("a - b", "—", 0),
        ("a — b", "—", 1),
        ("a — b", "-", 0),
        ("ab", "\u200b", 0),
        ("a\u200bb", "\u200b, ab", 1),
        ("a b", "\xa0", 0),
        ("a\xa0b", "\xa0", 1),
        ("cafe\u0301", "cafe", 0),
        ("x²", "x2", 0),
    ],
)
async def test_contains_keeps_differences_that_the_term_asks_about(grader, output, terms, score):
    result = await check(grader, output, type="contains", expected=terms)
    assert (result.score, result.error) == (score, None)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [
        ('**"Oslo"**, `Bergen`... (Bodø)!', "Oslo Bergen Bodø", 1),
        ("- ¿Qué?", "qué", 1),
        ("猫。", "猫", 1),
        ("दिल्ली।", "दिल्ली", 1),
        ("दिल्ल", "दिल्ली", 0),
        ("...5", "5", 1),
        ("-5", "5", 0),
        ("(.5)", "5", 0),
        ("5%", "5", 0),
        ("C#.", "C", 0),
        ("C#.", "C#", 1),
        (":)", ":)", 1),
        ("!", "?", 0),
        ("ร้านเปิด", "ร้านปิด", 0.5),
        ("คดี", "ดี", 0),
        ("ខ្ញុំស្រលាញ់អ្នក", "ខ្ញុំ ស្រលាញ់ អ្នក", 1),
    ],
)
async def test_f1_compares_words_without_surrounding_punctuation(grader, output, expected, score):
    assert (await check(grader, output, type="f1", expected=expected)).score == score


def test_terms_at_fault_uses_normalized_text():
    assert terms_at_fault("can't, won't", "I can’t", "1/2 terms found", negated=False) == 'missing: "won\'t"'


def test_case_key_is_independent_of_unset_fields():
    assert case_with({"type": "label", "expected": "a", "labels": ["a", "b"]}).key() == "54a15d3ba02aa425"
