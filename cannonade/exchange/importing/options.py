"""The options of an import, and their validation."""

import math
from dataclasses import dataclass, field

from cannonade.errors import InputError
from cannonade.exchange.importing.cases import SystemPrompt
from cannonade.exchange.importing.columns import Columns
from cannonade.store.home import Home
from cannonade.store.prompts import find_version, prompt_library, split_version


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """What is None stays as an earlier import left it, or else takes its default."""

    suite_id: str | None = None
    name: str | None = None
    columns: Columns = field(default_factory=Columns)
    evaluator: str | None = None
    system: str | None = None
    """The system prompt's text. "" removes it."""
    prompt: str | None = None
    """PROMPT or PROMPT@VERSION, to link in place of `system`."""
    sheet: str | None = None
    encoding: str | None = None
    header: bool | None = None
    """False imports the first row as a case, and names the columns "1", "2" and so on."""
    quoting: bool | None = None
    """For CSV and TSV: True if double quotes enclose cells, and False if they are text."""
    answer_format: str | None = None
    """For multiple choice: how the expected column identifies an option. One of ANSWER_FORMATS."""
    decimal_separator: str | None = None
    """For the evaluator number: the point or the comma."""
    temperature: float | None = None
    max_tokens: int | None = None
    replace: bool = False
    """Go on even though the suite of that id did not come from this spreadsheet. Its cases are dropped."""


def resolve_system_prompt(home: Home, options: ImportOptions) -> SystemPrompt | None:
    if options.prompt is None:
        return None if options.system is None else SystemPrompt(options.system)
    if options.system is not None:
        raise InputError("Give the system prompt either as text or as a link to a prompt, not both.")
    prompt, version = find_version([prompt_library(home)], options.prompt)
    return SystemPrompt(version.content, (prompt.id, split_version(options.prompt)[1]))


def build_sampling(options: ImportOptions) -> dict[str, float]:
    sampling: dict[str, float] = {}
    if (temperature := options.temperature) is not None:
        if not 0 <= temperature < math.inf:
            raise InputError(f"The temperature must be 0 or more, not {temperature:g}.")
        sampling["temperature"] = int(temperature) if temperature == int(temperature) else temperature
    if options.max_tokens is not None:
        if options.max_tokens < 1:
            raise InputError(f"The most tokens in an answer must be 1 or more, not {options.max_tokens}.")
        sampling["maxTokens"] = options.max_tokens
    return sampling
