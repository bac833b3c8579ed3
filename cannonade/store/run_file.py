"""A run file's bytes, a case at a time: a large run in one piece would double the memory that it takes."""

import re
from collections.abc import Iterator, Sequence

from cannonade.formats.base import FileModel
from cannonade.formats.run import Run

# A line break cannot be part of a JSON string, so these match our own keys and nobody's text.
_LONG_LIST = re.compile(rb'(\n  "testCases": |\n      "caseRuns": )\[\]')


def pieces(run: Run) -> Iterator[bytes]:
    """Together they are `run.as_bytes(indent=True)`."""
    model_runs = [each.model_copy(update={"case_runs": []}) for each in run.model_runs]
    outline = run.model_copy(update={"test_cases": [], "model_runs": model_runs}).as_bytes(indent=True)
    lists: list[Sequence[FileModel]] = [run.test_cases or [], *(each.case_runs for each in run.model_runs)]
    start, *rest = _LONG_LIST.split(outline)
    yield start
    for items, key, following in zip(lists, rest[::2], rest[1::2], strict=True):
        new_line = key.partition(b'"')[0]
        yield key + b"["
        for position, item in enumerate(items):
            yield b"," * bool(position) + (b"\n" + item.as_bytes(indent=True)).replace(b"\n", new_line + b"  ")
        yield new_line * bool(items) + b"]" + following
