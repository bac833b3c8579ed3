import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from cannonade.evaluators.measures import overlap, rouge_variants
from cannonade.formats.evaluation import Evaluation

PIECES = ["a", "b", "the", "cat", "can't", "gonna", " ", " ", "\n", ".", "...", '"', "(", "--", "猫", "é", "🎉"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=120).map("".join)


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts)
def test_rouge_l_equals_rouge_score_given_our_tokenizer(output, expected):
    theirs = RougeScorer(["rougeL"], tokenizer=rouge_variants.Tokenizer()).score(expected, output)["rougeL"]
    assert overlap.rouge(Evaluation(type="rouge", expected=expected), output).value == theirs.fmeasure


def test_tokens_follow_treebank_conventions():
    assert " ".join(overlap.rouge_tokens("we can't pay $5 (net).")) == "we ca n't pay $ 5 ( net ) ."


@pytest.mark.parametrize(
    ("options", "output", "expected", "score"),
    [
        ({"variant": "rouge1"}, "c b a", "a b c", 1),
        ({"variant": "ROUGE-2"}, "a b d", "a b c", 0.5),
        ({"variant": "rougeL"}, "c d\na b", "a b\nc d", 0.5),
        ({"variant": "rougeLsum"}, "c d\na b", "a b\nc d", 1),
        ({"variant": "rouge1"}, "猫 привет", "猫 привет", 1),
        ({"stemming": False}, "cats running", "cat runs", 0),
        ({"stemming": True}, "Cats running", "cat runs", 1),
    ],
)
def test_variants(options, output, expected, score):
    evaluation = Evaluation.model_validate({"type": "rouge", "expected": expected, "rouge": options})
    assert rouge_variants.rouge(evaluation, output).value == score
