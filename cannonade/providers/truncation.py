"""Detects a prompt that the server truncated without reporting an error."""

import re
from collections.abc import Sequence

from cannonade.providers.reasoning import split_reasoning
from cannonade.providers.wire import Json

_MAX_CHARACTERS_PER_TOKEN = 8
_MAX_WORDS_PER_TOKEN = 2
_MIN_CONTEXT_TOKENS = 64
_LONG_PROMPT_WORDS = 1_000

# Scripts without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Tokenizers merge runs of whitespace, punctuation or one character into few tokens, so such runs add no words.
_WORD = re.compile(rf"(?:([{_UNSPACED}])\1*+){{1,4}}+|[^\W_][^\s,:{_UNSPACED}]*+")


def is_prompt_truncated(messages: Sequence[Json], input_tokens: int) -> bool:
    """Return whether `input_tokens` is below what any tokenizer could produce for `messages`."""
    # 0 is a placeholder, and 1 is what a server evaluates of a fully cached prompt.
    if input_tokens <= 1:
        return False
    # This bound is cheap, and spares ordinary prompts the word count.
    if input_tokens * _MAX_CHARACTERS_PER_TOKEN >= sum(len(message["content"]) for message in messages):
        return False
    word_count = sum(map(_count_words, messages))
    if input_tokens < _MIN_CONTEXT_TOKENS:  # No context is this small, so the count may be a stub server's constant.
        return word_count >= _LONG_PROMPT_WORDS
    return input_tokens * _MAX_WORDS_PER_TOKEN < word_count


def _count_words(message: Json) -> int:
    # Chat templates remove the reasoning from earlier assistant messages.
    text = split_reasoning(message["content"]).answer if message["role"] == "assistant" else message["content"]
    return sum(1 for _ in _WORD.finditer(text))
