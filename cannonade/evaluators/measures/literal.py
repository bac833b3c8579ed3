"""exact_match and contains, which are quick enough on short texts to need no helper process."""

from itertools import product
from os.path import commonprefix

from cannonade.evaluators import fields
from cannonade.evaluators.normalization import select_normalizer
from cannonade.evaluators.score import Score
from cannonade.evaluators.text import first_few, quoted, trim
from cannonade.formats.evaluation import Evaluation


def exact_match(evaluation: Evaluation, output: str) -> Score:
    answer = trim(output)
    # As in the desktop app, a blank answer passes whenever there is no expected text, even beside an object.
    if not answer and not evaluation.expected_text:
        return Score(1)
    expected = fields.exact_text(evaluation)
    if not (answer.isascii() and expected.isascii()):
        normalize = select_normalizer(evaluation, expected)
        answer, expected = trim(normalize(answer)), trim(normalize(expected))
    if answer == expected:
        return Score(1)
    if not isinstance(evaluation.expected, str | None):
        return Score(0, fields.TEXT_ONLY, misconfigured=True)
    folded = [answer.lower(), expected.lower()]
    if folded[0] == folded[1]:
        if evaluation.case_sensitive is False:
            return Score(1)
        return Score(0, 'Differs only in letter case. Set "caseSensitive" to false to allow that.')
    same = len(commonprefix(folded))  # noqa: RUF071  These are not paths.
    if same < 40:
        return Score(0, f"Expected {quoted(expected)}, got {quoted(answer)}")
    return Score(0, f"From character {same + 1}: expected {quoted(expected[same:])}, got {quoted(answer[same:])}")


def contains(evaluation: Evaluation, output: str) -> Score:
    searched = _searched(evaluation, output)
    found = [is_found for _, is_found in searched]
    details = _tally(found)
    # `terms_at_fault` cannot repeat the search from a stored result if either field applied.
    if evaluation.extract is not None or evaluation.alternatives is not None:
        details = " · ".join(filter(None, (details, _format_terms(searched, bool(evaluation.negate)))))
    return Score(sum(found) / len(found), details)


def terms_at_fault(expected: str, output: str, details: str, *, negated: bool) -> str | None:
    """For a stored result of `contains`, whose details hold only a count, as in the desktop app."""
    if not trim(expected.replace(",", "")):
        return None
    # A result does not say which options applied. Its count does.
    for normalize, case_sensitive in product((True, False), (False, True)):
        searched = _searched(Evaluation(expected=expected, case_sensitive=case_sensitive, normalize=normalize), output)
        if details == _tally([is_found for _, is_found in searched]):
            return _format_terms(searched, negated)
    return None


def _format_terms(searched: list[tuple[str, bool]], negated: bool) -> str | None:
    terms = [quoted(term) for term, is_found in searched if is_found == negated]
    return f"{'found' if negated else 'missing'}: {first_few(terms)}" if terms else None


def _searched(evaluation: Evaluation, output: str) -> list[tuple[str, bool]]:
    fold = str if evaluation.case_sensitive else str.lower
    text = fold(output)
    if text.isascii() and evaluation.expected_text.isascii():
        return [(term, fold(term) in text) for term in fields.terms(evaluation)]
    normalizers = [(term, select_normalizer(evaluation, term)) for term in fields.terms(evaluation)]
    texts = {normalize: normalize(text) for normalize in {normalize for _, normalize in normalizers}}
    return [(term, normalize(fold(term)) in texts[normalize]) for term, normalize in normalizers]


def _tally(found: list[bool]) -> str:
    return f"{sum(found)}/{len(found)} terms found"
