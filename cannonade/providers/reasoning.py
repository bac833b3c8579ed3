"""Separates inline reasoning from the answer, for servers and tokenizers that leave the markers in the text."""

import re
from dataclasses import dataclass

BLOCK_MARKERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<seed:think>": "</seed:think>",  # Seed-OSS
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere Command
    "◁think▷": "◁/think▷",  # Kimi-VL
}
"""Maps each opening marker to its closing marker."""

_HARMONY_TOKENS = frozenset({"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"})
_HARMONY_ANALYSIS = "<|channel|>analysis<|message|>"
_HARMONY_HEADER = re.compile(
    r"(?:<\|start\|>assistant)?(?P<recipient> to=[\w.-]++)?<\|channel\|>(?P<channel>[^\n]{1,200}?)(?:<\|message\|>|\Z)"
)
_HARMONY_END = re.compile(r"<\|(?:end|return|call)\|>(?:\s*+<\|start\|>(?:assistant)?(?:<\|channel\|>)?\Z)?|\Z")
_ANSWER_START = re.compile(r"<\|START_RESPONSE\|>|(?:<\|start\|>assistant)?<\|channel\|>final[^\n]{0,40}?<\|message\|>")
_ANSWER_END = re.compile(r"<\|(?:END_RESPONSE|return|end)\|>\s*+\Z")

_OPENING = "|".join(map(re.escape, BLOCK_MARKERS))
_CLOSING = "|".join(map(re.escape, BLOCK_MARKERS.values()))
_MARKER_NOUN = r"[ ](?:tags?|tokens?|markers?|blocks?|delimiters?)\b"
_ANY_MARKER = re.compile(rf"{_OPENING}|{_CLOSING}|<\|channel\|>|<\|START_RESPONSE\|>|assistantfinal")
_WHITESPACE = re.compile(r"\s*")
# The lookahead excludes prose whose subject is the marker: "<think> and </think> are ...", "<think> tags hold ...".
_BLOCK_START = re.compile(rf"(?:{_OPENING})(?! (?:and|or) (?:{_CLOSING})|{_MARKER_NOUN}| is (?:an?|the|used)\b)")
_QUOTED_END = rf"""(?<![^\s(])[`"'‘“(](?:{_CLOSING})[`"'’”)]"""
_DESCRIBED_END = rf"(?<!\S)(?:{_CLOSING}){_MARKER_NOUN}[ .,]"
_BLOCK_END = {
    opening: re.compile(rf"{_QUOTED_END}|(?P<marker>(?!{_DESCRIBED_END}){re.escape(closing)})")
    for opening, closing in BLOCK_MARKERS.items()
}
# The alternatives before `marker` consume text in which a closing marker is only mentioned.
_UNPAIRED_END = re.compile(
    rf"""
    ^```.*\n(?s:.*?)^```                                      # fenced code
    | (?<!`)`[^`\n]++`(?!`) | \\["\\] | "(?:[^"\\\n]|\\.)*+"  # inline code, or a string
    | ^(?:{_OPENING})(?s:(?!{_OPENING}).)*?(?:{_CLOSING})     # an example block
    | (?:{_OPENING})(?:(?!{_OPENING}).)*?(?:{_CLOSING})       # a pair on one line
    | {_QUOTED_END}
    | (?<=[\w,:][ ])(?:{_CLOSING})(?![ ]*+\n\s*+\S)           # a word of a sentence
    | (?P<marker>(?!{_DESCRIBED_END})(?:{_CLOSING})
        | <\|end\|>(?=<\|start\|>assistant<\|channel\|>))
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class SplitOutput:
    answer: str
    reasoning: str | None = None
    """None if the output has no markers. Empty if it has markers but no reasoning text."""
    has_tool_calls: bool = False
    lacks_opening_marker: bool = False


def split_reasoning(text: str) -> SplitOutput:
    """Remove the reasoning that precedes the answer. A block that is never closed leaves an empty answer."""
    if not _ANY_MARKER.search(text):
        return SplitOutput(text)
    blocks: list[str] = []
    has_tool_calls = lacks_opening_marker = False
    index = 0
    if text.startswith("analysis") and "assistantfinal" in text:  # Harmony, decoded without its special tokens.
        analysis, _, final = text.partition("assistantfinal")
        blocks, index = [analysis.removeprefix("analysis")], len(text) - len(final)
    while True:
        start = _skip_whitespace(text, index)
        if opening := _BLOCK_START.match(text, start):
            closing = _find_marker(_BLOCK_END[opening[0]], text, opening.end())
            end, index = closing.span() if closing else (len(text), len(text))
            blocks.append(text[opening.end() : end])
        elif header := _ANSWER_START.match(text, start):
            index = header.end()
        elif header := _HARMONY_HEADER.match(text, start):
            closing = _HARMONY_END.search(text, header.end())
            assert closing  # The pattern matches at the end of any text.
            has_tool_calls |= bool(header["recipient"]) or "to=" in header["channel"]
            blocks.append(text[header.end() : closing.start()])
            index = closing.end()
        elif closing := _find_marker(_UNPAIRED_END, text, start):  # The chat template opened the block.
            lacks_opening_marker |= index == 0
            blocks.append(text[start : closing.start()])
            index = closing.end()
        else:
            break
    if index == 0:
        return SplitOutput(text)
    reasoning = "\n".join(filter(None, map(str.strip, blocks)))
    return SplitOutput(_ANSWER_END.sub("", text[start:]), reasoning, has_tool_calls, lacks_opening_marker)


def find_open_block(prompt: str) -> str:
    """Return the opening marker that the rendered chat template ends with, or ""."""
    ending = prompt.rstrip()
    return next((marker for marker in (*BLOCK_MARKERS, _HARMONY_ANALYSIS) if ending.endswith(marker)), "")


def select_marker_tokens(special_tokens: set[str]) -> set[str]:
    """Return the `special_tokens` that `split_reasoning` needs in the decoded text."""
    markers = {*BLOCK_MARKERS, *BLOCK_MARKERS.values(), "<|channel>"}
    if "<|channel|>" in special_tokens:  # Other tokenizers use <|end|> to end a turn.
        markers |= _HARMONY_TOKENS
    return special_tokens & markers


def _find_marker(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str] | None:
    return next((match for match in pattern.finditer(text, start) if match["marker"]), None)


def _skip_whitespace(text: str, index: int) -> int:
    whitespace = _WHITESPACE.match(text, index)
    assert whitespace
    return whitespace.end()
