"""What a listing needs of a suite or prompt file. For a large file it is kept, so that a listing need not parse it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from cannonade.errors import StorageError
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.prompt import Prompt
from cannonade.formats.suite import Suite
from cannonade.store import files
from cannonade.store.files import Stored

_LARGE_BYTES = 250_000


@dataclass(frozen=True)
class Summary:
    path: Path
    id: str
    name: str
    description: str | None
    created_at: str
    updated_at: str | None
    size: int
    """A suite's cases, or a prompt's versions."""


def summary_of[T: (Suite, Prompt)](stored: Stored[T]) -> Summary:
    value = stored.value
    size = len(value.test_cases if isinstance(value, Suite) else value.versions)
    return Summary(stored.path, value.id, value.name, value.description, value.created_at, value.updated_at, size)


def summarise[T: (Suite, Prompt)](path: Path, model: type[T]) -> Summary:
    content = files.read_bytes(path)
    if len(content) >= _LARGE_BYTES:
        # Keyed by the content's hash, it cannot be stale. One that is missing or damaged is made again.
        with suppress(OSError, ValueError, TypeError, LookupError):
            return Summary(path, **json.loads(_kept_at(path).read_bytes())[files.revision_of(content)])
    stored = files.parsed(path, content, model)
    remember(stored)
    return summary_of(stored)


def remember[T: (Suite, Prompt)](stored: Stored[T]) -> None:
    with suppress(OSError, StorageError):  # A read-only home is listed all the same.
        if stored.path.stat().st_size >= _LARGE_BYTES:
            fields = {name: field for name, field in asdict(summary_of(stored)).items() if name != "path"}
            files.write_atomically(_kept_at(stored.path), json_bytes({stored.revision: fields}))


def _kept_at(path: Path) -> Path:
    return path.parent / ".summaries" / path.stem
