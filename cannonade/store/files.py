"""Reading and writing JSON files that people, and the desktop app, also edit."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from cannonade.errors import ConflictError, InputError, StorageError
from cannonade.formats.base import FileModel
from cannonade.formats.jsontext import fingerprint, json_bytes
from cannonade.formats.limits import MAX_JSON_DEPTH, MAX_SUITE_BYTES, MEGABYTE
from cannonade.store.home import Home

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


@dataclass(frozen=True)
class Stored[M: FileModel]:
    value: M
    path: Path
    revision: str | None
    """Of the file as it was read; None if there was no file."""


def file_stem(any_id: str) -> str:
    """An id is any string. Only a plain one becomes a file name as it is."""
    if _PLAIN_NAME.fullmatch(any_id):
        return any_id
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', any_id).strip('-')[:40]}_{fingerprint(any_id)}"


def json_files(folder: Path) -> list[Path]:
    # Names with a leading dot are editors' and macOS's side files.
    return sorted(path for path in folder.glob("*.[jJ][sS][oO][nN]") if not path.name.startswith("."))


def read_bytes(path: Path, max_bytes: int = MAX_SUITE_BYTES) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file.")
        if path.stat().st_size > max_bytes:
            raise too_large(path, max_bytes)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def too_large(file: Path | str, max_bytes: int) -> InputError:
    return InputError(f"{file} is over the limit of {max_bytes // MEGABYTE:,} MB. Split it into smaller files.")


def read_text(path: Path) -> str:
    return typed_text(read_bytes(path), path)


def typed_text(content: bytes, source: Path | str) -> str:
    """As typed, less the line breaks and spaces that editors leave at the end."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").rstrip()
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it again as UTF-8.") from None


def read[M: FileModel](path: Path, model: type[M], max_bytes: int = MAX_SUITE_BYTES) -> Stored[M]:
    return parsed(path, read_bytes(path, max_bytes), model)


def parsed[M: FileModel](path: Path, content: bytes, model: type[M]) -> Stored[M]:
    data = _parse(path, content)
    try:
        return Stored(model.model_validate(data, by_name=False), path, revision_of(content))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, data)}") from None


def read_or_default[M: FileModel](path: Path, model: type[M]) -> Stored[M]:
    return read(path, model) if path.exists() else Stored(model(), path, None)


def save[M: FileModel](stored: Stored[M], value: M, document: dict[str, Any] | None = None) -> Stored[M]:
    """Replace the file that `stored` was read from, unless it has changed since. `document` is `value` as spelt."""
    content = json_bytes(document or value.as_written(), indent=True) + b"\n"
    if len(content) > MAX_SUITE_BYTES:  # It could not be read again.
        raise too_large(f"The new {stored.path}", MAX_SUITE_BYTES)
    with _unchanged(stored):
        write_atomically(stored.path, content)
    return Stored(value, stored.path, revision_of(content))


def delete[M: FileModel](stored: Stored[M]) -> None:
    with _unchanged(stored):
        stored.path.unlink(missing_ok=True)


@contextmanager
def _unchanged[M: FileModel](stored: Stored[M]) -> Iterator[None]:
    from filelock import FileLock

    path = stored.path
    with writing(path), FileLock(path.parent / ".save.lock"):
        if (revision_of(path.read_bytes()) if path.exists() else None) != stored.revision:
            raise ConflictError(f"{path} has changed since it was read, and was left as it is. Load it and try again.")
        yield


def write_atomically(path: Path, content: bytes | Iterable[bytes], *, private: bool = False) -> None:
    target = path.resolve()  # A linked file stays linked.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing(path):
        try:
            mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
            draft.touch(mode)
            with draft.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder, and turn a full disk or a read-only folder into a clear error."""
    try:
        if not path.parent.is_dir():
            _create_directory(path.parent)
        yield
    except OSError as error:
        raise unwritable(path, error) from None


def create_private_directory(path: Path) -> None:
    """For secrets, which must stay private in a home that other accounts can read."""
    with writing(path):
        path.mkdir(mode=0o700, exist_ok=True)


def _create_directory(path: Path) -> None:
    """A new home gets mode 0700. Other directories, such as a report's, follow the umask."""
    home_root = Home.default().root
    if path.resolve().is_relative_to(home_root.resolve()):
        home_root.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.mkdir(parents=True, exist_ok=True)


def unwritable(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot write {path}: {error.strerror or error}. Check the free space and permissions there.")


def revision_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse(path: Path, content: bytes) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise InputError(f"{path} is not valid JSON: it holds {constant}. Write a number or null instead.")

    too_deep = InputError(f"{path} is nested more than {MAX_JSON_DEPTH} levels deep, which is over the limit.")
    try:
        data = json.loads(content, parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {syntax_problem(error)}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). Save it again as UTF-8.") from None
    except ValueError:
        raise InputError(f"{path} holds a number with thousands of digits. Write it as a string.") from None
    except RecursionError:
        raise too_deep from None
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold one JSON object, in braces.")
    level: list[Any] = [data]
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    if level:
        raise too_deep
    return data


def syntax_problem(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty."
    found = error.doc[error.pos : error.pos + 1]
    if error.msg.startswith("Illegal trailing comma"):
        bracket = "}" if error.msg.endswith("object") else "]"
        error = json.JSONDecodeError(error.msg, error.doc, error.doc.index(bracket, error.pos))
        cause = f"remove the comma before {bracket}"
    elif found in ("/", "#"):
        cause = "JSON has no comments"
    elif found and found in "'‘’“”":
        cause = 'JSON needs straight double quotes (")'
    elif found == "`":
        cause = "remove the code fence (```)"
    elif found == "," and error.msg == "Extra data":
        cause = "remove the comma after the closing brace"
    elif found == "\xa0":
        cause = "replace the no-break space with a plain one"
    elif error.msg.startswith("Invalid control"):
        cause = "a string is not closed, or holds a line break or tab that should be written as \\n or \\t"
    else:
        cause = error.msg.removesuffix(" at")
    return f"line {error.lineno}, column {error.colno}: {cause}."


def explain(error: ValidationError, data: Any) -> str:
    """Name each faulty field, and the case that it is in."""
    problems: dict[str, str] = {}
    for problem in error.errors(include_url=False)[:20]:
        place, node = "", data
        for step in problem["loc"]:
            if isinstance(step, int) and isinstance(node, list):
                node = node[step]
                title = (node.get("name") or node.get("id")) if isinstance(node, dict) else None
                place = f'case "{title}": ' if place == "testCases" and title else f"{place}[{step}]"
            elif isinstance(node, dict) and (step in node or problem["type"] == "missing"):
                node = node.get(step)
                place += str(step) if not place or place.endswith(" ") else f".{step}"
        if place == "formatVersion":
            problems[place] = "was written by a newer Cannonade. Upgrade to open it"
        elif problem["type"] == "missing":
            problems[place] = "is missing"
        elif problem["type"] == "value_error":
            problems[place] = str(problem["ctx"]["error"])
        else:
            wanted = "should be an object" if problem["type"] == "model_type" else problem["msg"].removeprefix("Input ")
            problems[place] = f"{wanted.partition(', unable')[0]}, not {json.dumps(node)[:60]}"
    return "; ".join(f"{place} {message}" for place, message in list(problems.items())[:5]) + "."
