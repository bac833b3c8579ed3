"""ROUGE-1, ROUGE-2, ROUGE-Lsum and stemming, by rouge-score."""

import functools
from dataclasses import dataclass

from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from cannonade.evaluators import fields
from cannonade.evaluators.measures.overlap import rouge_l, rouge_tokens, texts
from cannonade.evaluators.score import Score
from cannonade.formats.evaluation import Evaluation

_STEMMER = DefaultTokenizer(use_stemmer=True)


@functools.lru_cache(maxsize=100_000)
def _stem(token: str) -> str:
    # The library's tokenizer would drop any other character, and it lowers the case.
    if not (token.isascii() and token.isalpha()):
        return token
    stem: str = _STEMMER.tokenize(token)[0]
    return "".join(new.upper() if old.isupper() else new for old, new in zip(token, stem, strict=False))


@dataclass(frozen=True)
class Tokenizer:
    """Ours, because rouge-score's own drops all text that is not ASCII."""

    stemming: bool = False

    def tokenize(self, text: str) -> list[str]:
        tokens = rouge_tokens(text)
        return [_stem(token) for token in tokens] if self.stemming else tokens


def rouge(evaluation: Evaluation, output: str) -> Score:
    given, wanted = texts(evaluation, output)
    variant = fields.rouge_variant(evaluation)
    tokenizer = Tokenizer(bool(evaluation.rouge and evaluation.rouge.stemming))
    if variant == "rougeL":
        return rouge_l(tokenizer.tokenize(given), tokenizer.tokenize(wanted))
    score = RougeScorer([variant], tokenizer=tokenizer).score(wanted, given)[variant]
    return Score(score.fmeasure, f"{variant}: precision {score.precision:.2f}, recall {score.recall:.2f}")
