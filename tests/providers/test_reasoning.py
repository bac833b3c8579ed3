import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.formats.usage import Metrics
from cannonade.providers.completion import REASONING_FAILURE, TOKEN_LIMIT_FAILURE, TOOL_CALL_FAILURE, completed
from cannonade.providers.reasoning import BLOCK_MARKERS, split_reasoning

ANALYSIS = "<|channel|>analysis<|message|>"
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
MARKER_PAIRS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("◁think▷", "◁/think▷"),
    (ANALYSIS, FINAL),
]


@pytest.mark.parametrize(("opening", "closing"), MARKER_PAIRS)
@pytest.mark.parametrize(
    "layout", ["{}A refund?{}billing", "\n{}\nA refund?\n{}\n\nbilling", "{} A refund? {} billing"]
)
@pytest.mark.parametrize("opened_by_template", [False, True])
def test_reasoning_block_is_separated(opening, closing, layout, opened_by_template):
    completion = completed(layout.format("" if opened_by_template else opening, closing), Metrics())
    assert (completion.text, completion.reasoning, completion.failure) == ("billing", "A refund?", None)


@pytest.mark.parametrize(
    ("output", "reasoning", "answer"),
    [
        ("Could be a refund, but no.</think>billing", "Could be a refund, but no.", "billing"),
        ("<think>One.</think>\n<think>Two.</think>\nbilling", "One.\nTwo.", "billing"),
        ("<think>One.</think>Two.\n</think>\nbilling", "One.\nTwo.", "billing"),
        ("<think>\n\n</think>\n\nbilling", None, "billing"),
        ("<think>Spam.</think> block it", "Spam.", "block it"),
        ("Spam.\n</think> block", "Spam.", "block"),
        ("<think>Use the </think> tag.</think>billing", "Use the </think> tag.", "billing"),
        ("</think>billing", None, "billing"),
        ("<think> maybe a refund </think> billing", "maybe a refund", "billing"),
        ("so not a refund </think>\n\nbilling", "so not a refund", "billing"),
        ("<think>End with `</think>` now.</think>billing", "End with `</think>` now.", "billing"),
        ("They ask about <think> tags.\n</think>\nbilling", "They ask about <think> tags.", "billing"),
        ("<think>Hm.</think>Use <think> and </think> tags.", "Hm.", "Use <think> and </think> tags."),
        ("Use ```json.</think>```json\n{}\n```", "Use ```json.", "```json\n{}\n```"),
        ('Say "billing"</think>"billing"', 'Say "billing"', '"billing"'),
        ('<think>Say "billing"</think>"billing"', 'Say "billing"', '"billing"'),
        ("Say 'billing'</think>billing", "Say 'billing'", "billing"),
        ("<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>billing<|END_RESPONSE|>", "Hm.", "billing"),
        (f"<|start|>assistant{ANALYSIS}Hm.{FINAL}billing<|return|>", "Hm.", "billing"),
        ("<|channel|>final <|constrain|>json<|message|>{}", None, "{}"),
        ("analysisA refund?assistantfinalbilling", "A refund?", "billing"),
    ],
)
def test_irregular_reasoning_is_separated(output, reasoning, answer):
    completion = completed(output, Metrics())
    assert (completion.text, completion.reasoning, completion.failure) == (answer, reasoning, None)


@pytest.mark.parametrize(
    "output",
    [
        "Wrap the notes in <think> and </think> tags.",
        "Write <think>your notes</think> first.",
        "Close the block with </think> and then answer.",
        "The block ends with </think>.",
        "The closing tag is: </think>",
        "Use `</think>`, '</think>' or (</think>).",
        "Reasoning is hidden. </think> tags end it.",
        "<think> and </think> enclose the reasoning.",
        "<think> tags hold the reasoning.",
        "<think> is a marker.",
        "For example:\n<think>\nnotes\n</think>\nanswer",
        "Split on it:\n```\nnotes\n</think>\nanswer\n```",
        '{"reason": "It wrote \\"no.</think>billing\\"", "pass": false}',
        "Mistral uses [THINK] and [/THINK].",
        "gpt-oss writes <|channel|>analysis<|message|> first.",
        "  analysis of the refund\n",
    ],
)
def test_mentioned_marker_stays_in_the_answer(output):
    completion = completed(output, Metrics())
    assert (completion.text, completion.reasoning, completion.failure) == (output, None, None)


@pytest.mark.parametrize(
    "output",
    [
        *(f"{opening}I should not mention a" for opening, _ in MARKER_PAIRS),
        "<think>",
        "<think>One.</think><think>Two",
        "<think>Done.</think>\n",
        "Done.\n</think>",
        "<think>I will write `</think>` and then",
        f"{ANALYSIS}Done.<|end|><|start|>assistant",
        f"{ANALYSIS}Done.<|end|><|start|>assistant<|channel|>fin",
    ],
)
@pytest.mark.parametrize("finish_reason", [None, "stop", "length"])
def test_reasoning_without_an_answer_is_a_failure(output, finish_reason):
    completion = completed(output, Metrics(), finish_reason=finish_reason)
    assert completion.text == ""
    assert completion.failure == (TOKEN_LIMIT_FAILURE if finish_reason == "length" else REASONING_FAILURE)


def test_reasoning_field_without_an_answer_is_a_failure():
    assert completed("", Metrics(), reasoning="Hm", finish_reason="stop").failure == REASONING_FAILURE


@pytest.mark.parametrize("header", ["<|channel|>commentary to=functions.f", " to=functions.f<|channel|>commentary"])
def test_harmony_tool_call_is_not_an_answer(header):
    output = f"{ANALYSIS}Hm.<|end|><|start|>assistant{header} <|constrain|>json<|message|>{{}}<|call|>"
    assert completed(output, Metrics()).failure == TOOL_CALL_FAILURE


FRAGMENTS = [*BLOCK_MARKERS, *BLOCK_MARKERS.values(), ANALYSIS, FINAL, "<|START_RESPONSE|>", *'"`\n .', "a", "```"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_completed_is_idempotent(output):
    first = completed(output, Metrics())
    assert completed(first.text, Metrics(), reasoning=first.reasoning, failure=first.failure) == first


@pytest.mark.parametrize(
    "unit",
    ["<think>a</think>", "a</think>", "a </think> ", "a<think>", "\n<think>", '\\"', '"', "`", "\n```", " ", ANALYSIS],
)
def test_long_output_is_split_without_quadratic_scanning(unit):
    output = "Hm.</think>." + unit * (400_000 // len(unit)) + " billing"
    assert split_reasoning(output).answer.endswith("billing")
