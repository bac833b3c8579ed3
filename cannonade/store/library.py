"""A folder of suites or of prompts. The id inside a file counts, not the file's name."""

import difflib
import logging
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cannonade.errors import ConflictError, InputError, NotFoundError
from cannonade.formats.base import new_id, timestamp
from cannonade.formats.prompt import Prompt
from cannonade.formats.suite import Suite
from cannonade.store import files, summaries
from cannonade.store.files import Stored
from cannonade.store.summaries import Summary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str
    """It names the file."""


@dataclass(frozen=True)
class Listing[T: (Suite, Prompt)]:
    items: list[Stored[T]]
    """Oldest first."""
    skipped: list[Skipped]


class Library[T: (Suite, Prompt)]:
    def __init__(self, folder: Path, model: type[T]) -> None:
        self.folder = folder
        self._model: type[T] = model
        self._noun = model.__name__.lower()

    def scan(self) -> Listing[T]:
        loaded = {}

        def load(path: Path) -> Summary:
            loaded[path] = files.read(path, self._model)
            return summaries.summary_of(loaded[path])

        found, skipped = self._survey(load)
        return Listing([loaded[each.path] for each in found], skipped)

    def all(self) -> list[Stored[T]]:
        listing = self.scan()
        _warn(listing.skipped)
        return listing.items

    def overview(self) -> list[Summary]:
        """Oldest first, like `all`, but quick however large the files are."""
        found, skipped = self.survey()
        _warn(skipped)
        return found

    def survey(self) -> tuple[list[Summary], list[Skipped]]:
        """`overview`, and the files that it leaves out."""
        return self._survey(self._summarise)

    def get(self, item_id: str) -> Stored[T] | None:
        """By id alone."""
        if found := self._under_own_name(item_id):
            return found
        paths = [each.path for each in self._survey(self._summarise)[0] if each.id == item_id]
        return files.read(paths[0], self._model) if paths else None

    def find(self, wanted: str) -> Stored[T]:
        """By id, or else by name in any letter case."""
        if found := self._under_own_name(wanted):
            return found
        items, unread = self._survey(self._summarise)
        matches = (
            [each for each in items if each.id == wanted]
            or [each for each in items if each.name == wanted]
            or [each for each in items if _as_read(each.name) == _as_read(wanted)]
        )
        if len(matches) == 1:
            return files.read(matches[0].path, self._model)
        if matches:
            ids = ", ".join(each.id for each in matches)
            raise InputError(f'Several {self._noun}s are named "{wanted}". Use one of their ids: {ids}.')
        for skipped in unread:
            if skipped.path.stem == wanted:
                raise InputError(skipped.reason)
        known = [name for each in items for name in (each.id, each.name)]
        close = difflib.get_close_matches(wanted, known, n=1)
        hint = f'Did you mean "{close[0]}"?' if close else f"`cannonade {self._noun}s list` shows them."
        reasons = "".join(f"\nSkipped: {skipped.reason}" for skipped in unread)
        raise NotFoundError(f'There is no {self._noun} "{wanted}" in {self.folder}. {hint}{reasons}')

    def create(self, value: T) -> Stored[T]:
        if self.get(value.id):
            raise ConflictError(f'There is already a {self._noun} with the id "{value.id}".')
        path = self.path_for(value.id)
        if path.exists():  # It holds something else, which is not ours to overwrite.
            path = path.with_stem(f"{path.stem}-{new_id()[:8]}")
        return files.save(Stored(value, path, None), value)

    def path_for(self, item_id: str) -> Path:
        return self.folder / f"{files.file_stem(item_id)}.json"

    def _under_own_name(self, item_id: str) -> Stored[T] | None:
        with suppress(InputError):
            stored = files.read(self.path_for(item_id), self._model)
            if stored.value.id == item_id:
                return stored
        return None

    def _summarise(self, path: Path) -> Summary:
        return summaries.summarise(path, self._model)

    def _survey(self, summarise: Callable[[Path], Summary]) -> tuple[list[Summary], list[Skipped]]:
        found = []
        skipped = []
        for path in files.json_files(self.folder):
            try:
                found.append(summarise(path))
            except InputError as error:
                skipped.append(Skipped(path, str(error)))
        by_id: dict[str, Summary] = {}
        for summary in sorted(found, key=lambda each: each.path != self.path_for(each.id)):
            first = by_id.setdefault(summary.id, summary)
            if first is not summary:
                reason = f'{summary.path} has the same id as {first.path.name}, "{first.id}". Give it its own.'
                skipped.append(Skipped(summary.path, reason))
        return sorted(by_id.values(), key=_age), skipped


def _age(summary: Summary) -> str:
    """In UTC, since a time typed by hand may have an offset."""
    with suppress(ValueError, OverflowError):
        return timestamp(datetime.fromisoformat(summary.created_at))
    return summary.created_at


def _as_read(name: str) -> str:
    """The same for names that a person reads as one."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _warn(unread: list[Skipped]) -> None:
    for skipped in unread:
        log.warning("Skipped: %s", skipped.reason)
