import asyncio

import pytest
from huggingface_hub import snapshot_download

from cannonade.evaluators import Grader
from cannonade.formats.settings import Preferences
from tests.evaluators.cases import case_with, check


async def test_minilm_scores_meaning_without_calling_the_hub(monkeypatch):
    snapshot_download(Preferences().embedding_model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    calls = []
    hub = await asyncio.start_server(lambda _, writer: calls.append(writer.close()), "127.0.0.1", 0)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.sockets[0].getsockname()[1]}")
    cats, taxes = "The cat sat on the mat and purred. " * 40, "Income tax returns are due in April. " * 120
    pairs = [
        ("A man is playing a guitar.", "A man is playing a guitar."),
        ("A man plays the guitar.", "A man is playing a guitar."),
        ("Interest rates rose in March.", "A man is playing a guitar."),
        (cats + taxes, cats),
        (cats + taxes, taxes),
        ("\ud800 \0", " "),
    ]
    async with hub, Grader() as grader:
        same, close, far, start, end, odd = await asyncio.gather(
            *(check(grader, output, type="cosine_similarity", expected=expected) for output, expected in pairs)
        )
        alone = await check(grader, pairs[1][0], type="cosine_similarity", expected=pairs[1][1], negate=True)

    assert calls == []
    assert same.score == 1
    assert close.passed
    assert 0 <= far.score < 0.2
    assert start.score < 0.8 < end.score, "what lies past the model's window must count"
    assert odd.error is None
    assert alone.score == pytest.approx(1 - close.score)


async def test_a_model_that_cannot_be_loaded_errors_the_case(tmp_path):
    case = case_with({"type": "cosine_similarity", "expected": "a", "negate": True})
    async with Grader(embedding_model=str(tmp_path)) as grader:
        grade = await grader.grade(case, "b")

    assert (grade.errored, grade.passed) == (True, False)
    assert grade.error.startswith(f'Cosine similarity error: the embedding model "{tmp_path}" cannot be loaded')
