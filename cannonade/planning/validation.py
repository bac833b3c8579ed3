"""What is wrong with a suite that loads."""

import difflib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic.alias_generators import to_camel

from cannonade import evaluators
from cannonade.errors import NotFoundError
from cannonade.formats.base import FileModel
from cannonade.formats.suite import Case, RunConfig, Suite
from cannonade.providers import reserved_request_keys
from cannonade.store.files import Stored, file_stem
from cannonade.store.home import Home
from cannonade.store.prompts import linked_prompts
from cannonade.store.suites import ORIGIN_KEY

_INPUT_TYPES = ("chat", "completion", "json", "code")
# Keys that carry model input in chat APIs. Without that input, a case does not test what its author intended.
_MODEL_INPUT_KEY = re.compile(
    r"(input)?(image|audio|video|attachment)(url|path)?s?|files|documents|parts|(tool|function)(s|calls?|callid|choice)"
)


@dataclass(frozen=True)
class Problem:
    field: str
    message: str
    case: str | None = None
    serious: bool = True
    """False where it may be meant, like a field of the user's own."""

    def __str__(self) -> str:
        place = "" if self.case is None else f'case "{self.case}": '
        return f"{place}{self.field}: {self.message}"


def suite_problems(home: Home, stored: Stored[Suite]) -> list[Problem]:
    suite = stored.value
    problems = [*content_problems(suite), *_syntax_problems(suite)]
    if stored.path.stem not in (suite.id, file_stem(suite.id)):
        message = f'the file name differs from the id "{suite.id}". Rename the file to {file_stem(suite.id)}.json.'
        problems.append(Problem("id", message))
    if not suite.test_cases:
        problems.append(Problem("testCases", "there are none, so the suite cannot be run.", serious=False))
    prompts = linked_prompts(home, stored)
    for case in suite.test_cases:
        if case.prompt_ref is None:
            continue
        try:
            if case.prompt_ref.prompt_id not in prompts:
                raise NotFoundError(f'The prompt "{case.prompt_ref.prompt_id}" is missing. Restore it, or unlink it.')
            prompts[case.prompt_ref.prompt_id].value.version(case.prompt_ref.version)
        except NotFoundError as error:
            problems.append(Problem("promptRef", str(error), case.title))
    for prompt in prompts.values():
        prefix = f'prompt "{prompt.value.title}": '
        problems += _unknown_keys(prompt.value, prefix, None)
        for index, version in enumerate(prompt.value.versions):
            problems += _unknown_keys(version, f"{prefix}versions[{index}].", None)
    return problems


def content_problems(suite: Suite) -> Iterator[Problem]:
    yield from (problem for problem in _unknown_keys(suite, "", None) if problem.field != ORIGIN_KEY)
    yield from _sampling_problems(suite.default_run_config, "defaultRunConfig.", None)
    seen: set[str] = set()
    for case in suite.test_cases:
        if case.id in seen:
            yield Problem("id", f'duplicate case id "{case.id}". Give each case its own.', case.title)
        seen.add(case.id)
        yield from case_problems(case)


def case_problems(case: Case) -> Iterator[Problem]:
    title, given = case.title, case.input
    yield from _unknown_keys(case, "", title)
    yield from _unknown_keys(given, "input.", title)
    for index, chat_message in enumerate(given.messages or ()):
        if chat_message.model_extra:
            yield from _unknown_keys(chat_message, f"input.messages[{index}].", title)
    yield from _unknown_keys(case.prompt_ref, "promptRef.", title)
    yield from _sampling_problems(case.run_config, "runConfig.", title)
    if given.kind not in _INPUT_TYPES:
        types = ", ".join(_INPUT_TYPES)
        yield Problem("input.type", f'"{given.type}" is not one of {types}. Only "chat" sends the messages.', title)
    elif given.kind != "chat" and given.messages and not given.prompt:
        yield Problem("input.type", f'"{given.type}" sends prompt and ignores messages. Use "chat".', title)
    elif not given.messages and not given.prompt:
        yield Problem("input", "there is nothing to send. Add messages or a prompt.", title)
    elif given.messages and given.prompt:
        unsent = "prompt" if given.kind == "chat" else "messages"
        yield Problem(f"input.{unsent}", f'not sent, because the type is "{given.type}".', title, serious=False)
    if not case.evaluations:
        yield Problem("evaluations", "there are none, so the case always fails.", title)
    for index, evaluation in enumerate(case.evaluations):
        prefix = f"evaluations[{index}]."
        yield from _unknown_keys(evaluation, prefix, title)
        for name in sorted(evaluation.model_fields_set):
            if isinstance(part := getattr(evaluation, name, None), FileModel):
                yield from _unknown_keys(part, f"{prefix}{to_camel(name)}.", title)
        for field, message in evaluators.problems(evaluation):
            yield Problem(prefix + field, message, title)


def _syntax_problems(suite: Suite) -> Iterator[Problem]:
    """Separate from `case_problems`, so that V8 starts once for the whole suite."""
    places = [(case, index) for case in suite.test_cases for index in range(len(case.evaluations))]
    for at, field, message in evaluators.syntax_problems([case.evaluations[index] for case, index in places]):
        case, index = places[at]
        yield Problem(f"evaluations[{index}].{field}", message, case.title)


def _sampling_problems(sampling: RunConfig | None, prefix: str, case: str | None) -> Iterator[Problem]:
    if sampling:
        yield from _unknown_keys(sampling, prefix, case)
        for key in reserved_request_keys(sampling.extra_request_data or {}):
            yield Problem(f"{prefix}extraRequestData.{key}", "a suite may not set this, so it is not sent.", case)


def _unknown_keys(part: FileModel | None, prefix: str, case: str | None) -> Iterator[Problem]:
    if part is None:
        return
    for key, value in (part.model_extra or {}).items():
        if value and _MODEL_INPUT_KEY.fullmatch(key.lower().replace("_", "")):
            yield Problem(prefix + key, "unknown key, so the model never receives its value. Remove it.", case)
        elif meant := _meant_key(type(part), key):
            yield Problem(prefix + key, f'unknown key, which has no effect. Did you mean "{meant}"?', case)
        else:
            yield Problem(prefix + key, "unknown key; it is kept in the file and has no effect.", case, serious=False)


@functools.lru_cache(maxsize=1024)
def _meant_key(model: type[FileModel], key: str) -> str | None:
    known = {name.replace("_", ""): field.alias or to_camel(name) for name, field in model.model_fields.items()}
    close = difflib.get_close_matches(key.lower().replace("_", ""), known, n=1, cutoff=0.75)
    return known[close[0]] if close else None
