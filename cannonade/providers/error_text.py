"""Searches a server's error for known phrases, skipping those that it echoes from the prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_CONTEXT_CHARACTERS = 8
# An echo may be escaped as JSON or as a Python repr, so only ASCII letters and digits are compared.
_IGNORED = re.compile(r"\\+(?:u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt])|\\+|[^a-z0-9\\]+")
_QUOTATION_START = re.compile(r""":\s|(?<!\w)["'`“‘\[{]""")


@dataclass(frozen=True)
class ErrorText:
    message: str
    labels: str
    """The error's `code`, `type` and `param` fields, which never contain prompt text."""
    prompts: Sequence[str]

    def contains(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.labels)) or not all(map(self._is_echo, pattern.finditer(self.message)))

    def _is_echo(self, match: re.Match[str]) -> bool:
        """A phrase that the prompt contains is an echo if it is quoted, or has the same context in both."""
        phrase = _normalize_text(match[0])
        prompts = [prompt for prompt in self._normalized_prompts if phrase in prompt]
        if not prompts:
            return False
        before, after = self.message[: match.start()], self.message[match.end() :]
        if _QUOTATION_START.search(before) or phrase in prompts:
            return True
        with_prefix = _normalize_text(before)[-_CONTEXT_CHARACTERS:] + phrase
        with_suffix = phrase + _normalize_text(after)[:_CONTEXT_CHARACTERS]
        excerpts = {with_prefix, with_suffix} - {phrase}
        return any(excerpt in prompt or prompt in excerpt for excerpt in excerpts for prompt in prompts)

    @cached_property
    def _normalized_prompts(self) -> list[str]:
        return list(map(_normalize_text, self.prompts))


def _normalize_text(text: str) -> str:
    return _IGNORED.sub("", text.lower())
