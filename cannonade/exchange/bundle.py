"""A suite together with the prompts that it links."""

from pathlib import Path

from cannonade.errors import ConflictError, InputError
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.prompt import Prompt
from cannonade.formats.suite import Suite
from cannonade.store import files
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.prompts import linked_prompts


def bundle(home: Home, suite: Stored[Suite]) -> dict[str, bytes]:
    """File contents by relative path, laid out like a home: `suites/` and `prompts/`."""
    prompts = linked_prompts(home, suite)
    for case in suite.value.test_cases:
        if case.prompt_ref and case.prompt_ref.prompt_id not in prompts:
            raise InputError(
                f'{suite.path}: case "{case.title}" links the prompt "{case.prompt_ref.prompt_id}", which is missing. '
                "Restore it, or remove the case's promptRef."
            )
    parts: list[tuple[str, Suite | Prompt]] = [("suites", suite.value)]
    parts += [("prompts", stored.value) for stored in prompts.values()]
    return {
        f"{folder}/{files.file_stem(part.id)}.json": json_bytes(part.as_written(), indent=True) + b"\n"
        for folder, part in parts
    }


def export_suite(home: Home, suite: Stored[Suite], folder: Path) -> list[Path]:
    """Writes over an earlier export, but never over a file that was changed later than the one exported."""
    contents = {folder / name: content for name, content in bundle(home, suite).items()}
    sources = [suite.path, *(stored.path for stored in linked_prompts(home, suite).values())]
    changed = {path: content for path, content in contents.items() if not path.exists() or path.read_bytes() != content}
    for path, source in zip(contents, sources, strict=True):
        if path in changed and path.exists() and source.exists() and path.stat().st_mtime > source.stat().st_mtime:
            raise ConflictError(f"{path} is newer than {source} and differs. Delete it, or choose another folder.")
    for path, content in changed.items():
        files.write_atomically(path, content)
    return list(contents)
