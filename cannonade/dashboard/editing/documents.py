"""Files as plain JSON. A model would put keys in its own order and tidy values, in parts that nobody edited too."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cannonade.errors import InputError
from cannonade.formats.base import FileModel
from cannonade.store import files
from cannonade.store.files import Stored

type Document = dict[str, Any]

_FILES_KEPT = 6


@dataclass(frozen=True)
class Opened[M: FileModel]:
    """Shared by all browser tabs, so it is never changed in place."""

    stored: Stored[M]
    document: Document

    @property
    def value(self) -> M:
        return self.stored.value


_recent: dict[Path, Opened[Any]] = {}
_recent_lock = threading.Lock()


def open_file[M: FileModel](path: Path, model: type[M]) -> Opened[M]:
    """As it is now. It is parsed again only if its bytes have changed."""
    content = files.read_bytes(path)
    known = _recent.get(path)
    if known is None or known.stored.revision != files.revision_of(content):
        known = Opened(files.parsed(path, content, model), json.loads(content))
    return _keep(known)


def open_or_default[M: FileModel](stored: Stored[M]) -> Opened[M]:
    return open_file(stored.path, type(stored.value)) if stored.revision else Opened(stored, {})


def save_file[M: FileModel](opened: Opened[M], document: Document, value: M | None = None) -> Opened[M]:
    """`value` spares validating a large document of which one part is new."""
    value = value or validated(type(opened.value), document)
    return _keep(Opened(files.save(opened.stored, value, document), document))


def validated[M: FileModel](model: type[M], document: Document) -> M:
    try:
        return model.model_validate(document, by_name=False)
    except ValidationError as error:
        raise InputError(files.explain(error, document)) from None


def _keep[M: FileModel](opened: Opened[M]) -> Opened[M]:
    with _recent_lock:
        _recent.pop(opened.stored.path, None)
        _recent[opened.stored.path] = opened
        if len(_recent) > _FILES_KEPT:
            del _recent[next(iter(_recent))]
    return opened
