"""Locating JSON objects and arrays in surrounding prose."""

import re

# A single-quoted string may contain apostrophes: it ends at a quote that is followed by a delimiter.
STRING = r"""(?:"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.|'(?!\s*+[,:}\]]))*+'?)"""
_BRACKET = re.compile(r"[{}\[\]]")
_BRACKET_OR_STRING = re.compile(rf"[{{}}\[\]]|{STRING}", re.DOTALL)
_JSON_START = re.compile(
    r"""\{\s*+(?:"(?:[^"\\\n]|\\.){0,500}+"|'[^'\n]{0,500}+'|\w++)\s*+:"""
    r"""|\[\s*+(?:["{\[]|(?:-?[\d.]++|true|false|null)\s*+,)"""
)
_CLOSERS = {"{": "}", "[": "]"}


def find_json_spans(text: str) -> list[str]:
    """Return the outermost bracketed spans, which need not be valid JSON.

    A stray bracket in prose is ignored. One that starts JSON and is never closed spans the rest of `text`, so that a
    value nested in an incomplete document is not returned.
    """
    spans: list[tuple[int, int]] = []
    stack: list[tuple[int, bool]] = []  # The index of each open bracket, and whether it is in JSON.
    position = 0
    while token := (_BRACKET_OR_STRING if stack and stack[-1][1] else _BRACKET).search(text, position):
        position = token.end()
        if token[0] in _CLOSERS:
            is_json = bool(stack and stack[-1][1]) or bool(_JSON_START.match(text, token.start()))
            stack.append((token.start(), is_json))
        elif stack and token[0] == _CLOSERS[text[stack[-1][0]]]:
            _add_outer_span(spans, stack.pop()[0], position)
    if (start := next((index for index, is_json in stack if is_json), None)) is not None:
        _add_outer_span(spans, start, len(text))
    return [text[start:end] for start, end in spans]


def _add_outer_span(spans: list[tuple[int, int]], start: int, end: int) -> None:
    while spans and spans[-1][0] > start:
        spans.pop()
    spans.append((start, end))
