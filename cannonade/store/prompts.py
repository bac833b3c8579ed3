from pathlib import Path
from typing import Literal

from cannonade.errors import InputError, NotFoundError
from cannonade.formats.prompt import Prompt, PromptVersion
from cannonade.formats.suite import Suite
from cannonade.store import files
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.library import Library


def prompt_library(home: Home) -> Library[Prompt]:
    return Library(home.prompts, Prompt)


def prompt_libraries(home: Home, suite_path: Path) -> list[Library[Prompt]]:
    """Where a suite's prompts may be, nearest first: a suite that travels with its prompts means those."""
    nearby = [] if suite_path.parent == home.suites else [suite_path.parent, suite_path.parent.parent]
    return [Library(folder / "prompts", Prompt) for folder in (*nearby, home.root)]


def linked_prompts(home: Home, suite: Stored[Suite]) -> dict[str, Stored[Prompt]]:
    """By id. One that is missing is left out."""
    libraries = prompt_libraries(home, suite.path)
    ids = dict.fromkeys(case.prompt_ref.prompt_id for case in suite.value.test_cases if case.prompt_ref)
    found = {wanted: next(filter(None, (library.get(wanted) for library in libraries)), None) for wanted in ids}
    return {wanted: stored for wanted, stored in found.items() if stored}


def split_version(wanted: str) -> tuple[str, int | Literal["latest"]]:
    """PROMPT or PROMPT@VERSION, where the version is a number or `latest`."""
    name, at, version = wanted.rpartition("@")
    version = version.lower().removeprefix("v")
    if at and version.isdecimal():
        return name, int(version)
    return name if at and version == "latest" else wanted, "latest"


def find_version(libraries: list[Library[Prompt]], wanted: str) -> tuple[Prompt, PromptVersion]:
    name, version = split_version(wanted)
    for library in libraries:
        try:
            prompt = library.find(name).value
            break
        except NotFoundError:
            if library is libraries[-1]:
                raise
    return prompt, prompt.version(version)


def save_prompt(home: Home, name: str, content: str, description: str | None = None) -> tuple[Prompt, bool]:
    """Add a version to the prompt of that name or id, or start a new prompt. Also says whether one was added."""
    if not name.strip() or not content.strip():
        raise InputError("A prompt needs a name and some text.")
    if split_version(name)[0] != name:
        raise InputError(f'Versions are numbered as they are saved. Use the name alone: "{split_version(name)[0]}".')
    library = prompt_library(home)
    try:
        stored = library.find(name)
    except NotFoundError:
        stored = None
        library.overview()  # Warns of unreadable files, one of which may be this prompt.
    before = stored.value if stored else Prompt.new(name)
    after = before.with_content(content)
    if description is not None:
        after = after.model_copy(update={"description": description})
    if stored is None:
        library.create(after)
    elif after != before:
        files.save(stored, after)
    return after, len(after.versions) > len(before.versions)
