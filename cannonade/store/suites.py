import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cannonade.errors import NotFoundError, StorageError
from cannonade.formats.base import timestamp
from cannonade.formats.suite import Suite
from cannonade.store import files
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.library import Library

BUNDLED_SUITE = Path(__file__).with_name("default-tests.json")
ORIGIN_KEY = "spreadsheet"
"""The field in which an imported suite says how it was made."""


def suite_library(home: Home) -> Library[Suite]:
    """A new home gets the bundled suite, once."""
    marker = home.suites / ".initialized"
    if not os.path.exists(marker) and not files.json_files(home.suites):
        with suppress(StorageError):
            files.write_atomically(home.suites / BUNDLED_SUITE.name, BUNDLED_SUITE.read_bytes())
            files.write_atomically(marker, b"")
    return Library(home.suites, Suite)


def find_suite(home: Home, wanted: str) -> Stored[Suite]:
    """By id, name or file path."""
    path = Path(os.path.expanduser(wanted)).absolute()
    is_file = os.path.isfile(path)
    is_json = wanted.lower().endswith(".json")
    if is_file and is_json:
        return files.read(path, Suite)
    library = suite_library(home)
    try:
        return library.find(wanted)
    except NotFoundError:
        if is_file:
            return files.read(path, Suite)
        if is_json:
            raise NotFoundError(f"There is no suite file {path}.") from None
        if wanted == BUNDLED_SUITE.stem:
            return replace(files.read(BUNDLED_SUITE, Suite), path=library.path_for(wanted), revision=None)
        raise


def save_suite(stored: Stored[Suite], suite: Suite) -> Stored[Suite]:
    """Save to the file that it came from. An unchanged suite is not written."""
    if stored.revision and (suite is stored.value or suite == stored.value):
        return stored
    return files.save(stored, suite.model_copy(update={"updated_at": timestamp()}))
