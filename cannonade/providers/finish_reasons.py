"""Classifies the finish reasons of vendors and gateways. Gateways often forward the upstream value unchanged."""

import re
from functools import lru_cache
from typing import Literal

type FinishKind = Literal[
    "stop", "length", "filtered", "refused", "invalid_tool_call", "tool_call", "repetition", "aborted", "unknown"
]

# The first match wins: Cohere's ERROR_TOXIC is "filtered", and its ERROR_LIMIT is "length".
_PATTERNS: dict[FinishKind, str] = {
    "stop": "^(stop|stop_sequence|end_turn|eos|eos_token|complete)$",
    "filtered": "filter|safety|recitation|block|prohibited|spii|guardrail|moderat|sensitive|toxic|armor|^language$",
    "refused": "refus",
    "length": "length|max_(output_)?tokens|token_limit|context_window|error_limit",
    "invalid_tool_call": "malformed|unexpected_tool|too_many_tool",
    "tool_call": "tool_call|tool_use|function_call",
    "repetition": "repeat|repetition",
    "aborted": "abort|cancel|error|fail|interrupt|incomplete|time_?out|time_limit|insufficient|pause_turn|other$",
}


@lru_cache(maxsize=64)
def classify_finish_reason(finish_reason: str | None) -> FinishKind:
    if not finish_reason:
        return "stop"
    name = finish_reason[:100].lower().replace("-", "_")
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, name)), "unknown")
