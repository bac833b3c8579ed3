"""Changes to a suite file. Each leaves the rest of the file as it is."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cannonade.dashboard.editing.documents import Document, Opened, open_file, save_file, validated
from cannonade.dashboard.editing.evaluations import NEW_EVALUATION
from cannonade.errors import InputError
from cannonade.formats.base import new_id, timestamp
from cannonade.formats.suite import Case, Suite
from cannonade.store import files, summaries
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.suites import suite_library
from cannonade.store.summaries import Summary

_DETAILS = ("name", "description", "version", "defaultRunConfig")


class CaseKey(NamedTuple):
    """Finds a case again after others have come and gone, even in a file where ids repeat."""

    id: str
    earlier_with_that_id: int = 0


def case_key(suite: Suite, index: int) -> CaseKey:
    case_id = suite.test_cases[index].id
    return CaseKey(case_id, sum(case.id == case_id for case in suite.test_cases[:index]))


def case_index(suite: Suite, key: CaseKey) -> int | None:
    found = [index for index, case in enumerate(suite.test_cases) if case.id == key.id]
    return found[key.earlier_with_that_id] if key.earlier_with_that_id < len(found) else None


def new_case(messages: Sequence[Document] = ({"role": "user", "content": ""},)) -> Document:
    return {
        "id": new_id(),
        "name": "",
        "input": {"type": "chat", "messages": list(messages)},
        "evaluations": [NEW_EVALUATION],
        "passingLogic": "all",
    }


def details_of(opened: Opened[Suite]) -> Document:
    return {name: opened.document[name] for name in _DETAILS if name in opened.document}


def save_details(opened: Opened[Suite], details: Document) -> Opened[Suite]:
    document = {key: value for key, value in opened.document.items() if key in details or key not in _DETAILS}
    document |= details
    suite = validated(Suite, document | {"testCases": []})
    return _save(opened, document, suite.model_copy(update={"test_cases": opened.value.test_cases}))


def save_cases(opened: Opened[Suite], start: int, stop: int, documents: list[Document]) -> Opened[Suite]:
    """Put `documents` in place of the cases from `start` up to `stop`."""
    written, cases = list(opened.document.get("testCases") or []), list(opened.value.test_cases)
    written[start:stop] = documents
    cases[start:stop] = [validated(Case, document) for document in documents]
    return _save(
        opened, opened.document | {"testCases": written}, opened.value.model_copy(update={"test_cases": cases})
    )


def append_case(opened: Opened[Suite], document: Document) -> Opened[Suite]:
    end = len(opened.value.test_cases)
    return save_cases(opened, end, end, [document])


def create_suite(home: Home, name: str, description: str = "") -> Stored[Suite]:
    if not name.strip():
        raise InputError("A suite needs a name.")
    suite = Suite.new(name.strip())
    if description:
        suite.description = description
    return suite_library(home).create(suite)


def duplicate_suite(home: Home, opened: Opened[Suite]) -> Stored[Suite]:
    """Its cases keep their ids, so that runs of the two can be compared."""
    now = timestamp()
    own = {"id": new_id(), "name": f"{opened.value.title} (copy)", "createdAt": now, "updatedAt": now}
    copy = validated(Suite, opened.document | own)
    return files.save(Stored(copy, suite_library(home).path_for(copy.id), None), copy, opened.document | own)


def suites_linking(home: Home, prompt_id: str) -> list[tuple[Summary, Counter[int | str]]]:
    """Each with how many of its cases link which version."""
    linking = []
    for summary in suite_library(home).survey()[0]:
        with suppress(InputError):  # It broke after it was listed.
            is_plain = files.file_stem(prompt_id) == prompt_id  # Then JSON spells it as it is.
            if is_plain and prompt_id.encode() not in files.read_bytes(summary.path):
                continue
            links = (case.prompt_ref for case in open_file(summary.path, Suite).value.test_cases)
            if uses := Counter[int | str](link.version for link in links if link and link.prompt_id == prompt_id):
                linking.append((summary, uses))
    return linking


def _save(opened: Opened[Suite], document: Document, suite: Suite) -> Opened[Suite]:
    now = timestamp()
    saved = save_file(opened, document | {"updatedAt": now}, suite.model_copy(update={"updated_at": now}))
    summaries.remember(saved.stored)
    return saved
