"""Reading a journal that is damaged, or still being written."""

import json
import random

import pytest

from cannonade.analysis.progress import progress
from cannonade.formats.journal import ModelChanged
from cannonade.formats.plan import Slot
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.record import build_run
from cannonade.store.rows import results_of
from tests.runs_factory import Reply, save_run

# None of them turns a slot into another valid one, which no reader could notice.
ODD_VALUES = [None, -1, 7, 10**30, 1e308, float("nan"), "", "x", "\ud800", "0001-01-01", [], [9, 9, 9], {"x": 1}]


@pytest.fixture
def journal(tmp_path):
    models = {"x:a": ["p", Reply("f", "a\ud800\n\u2028b"), "e"], "x:b": "pfm"}
    return Journal(Home(tmp_path), save_run(tmp_path, models, status="interrupted"))


def outcomes(journal):
    return [journal.ledger.outcome(slot) for job in range(2) for slot in journal.plan.slots(job)]


def with_odd_bytes(line, draw):
    start = draw.randrange(len(line))
    return line[:start] + draw.choice([b"", b"\0" * 9, b"[" * 5000, draw.randbytes(3)]) + line[start + 9 :]


def with_odd_value(line, draw):
    parent = entry = json.loads(line)
    while True:
        key = draw.choice(range(len(parent)) if isinstance(parent, list) else [*parent, "unknown"])
        child = parent[key] if key != "unknown" else None
        if not (child and isinstance(child, dict | list)) or draw.random() < 0.2:
            parent[key] = draw.choice(ODD_VALUES)
            return json.dumps(entry).encode()
        parent = child


def test_a_damaged_line_costs_at_most_its_own_answer_and_the_run_can_still_be_saved(journal):
    [path] = journal.folder.glob("*.jsonl")
    lines = [line for line in path.read_bytes().split(b"\n") if line]
    sound = outcomes(journal.refresh())
    for seed in range(600):
        draw, damaged = random.Random(seed), list(lines)
        position = draw.randrange(len(lines))
        damaged[position] = (with_odd_value if seed % 4 else with_odd_bytes)(lines[position], draw)
        path.write_bytes(b"\n".join([*damaged, b""]))

        read = Journal(journal.home, journal.run_id).refresh()

        assert sum(now != before for now, before in zip(outcomes(read), sound, strict=True)) <= 1, seed
        assert len(progress(read.plan, read.ledger)) >= 2
        assert results_of(build_run(read.plan, read.ledger)).rows.collect().height == 6


def test_a_reader_that_meets_half_written_lines_ends_with_the_same_state(journal):
    [path] = journal.folder.glob("*.jsonl")
    whole, follower = path.read_bytes(), Journal(journal.home, journal.run_id)
    journal.refresh()
    for end in [*sorted(random.Random(0).sample(range(len(whole)), 200)), len(whole)]:
        path.write_bytes(whole[:end])
        follower.refresh()

    assert (follower.ledger.answers, follower.ledger.grades) == (journal.ledger.answers, journal.ledger.grades)
    assert follower.ledger.answers[Slot(0, 1, 1)].output == "a\ud800\n\u2028b"


def test_a_clock_that_is_set_back_does_not_reorder_a_file(journal):
    journal.append(ModelChanged("x:a", {"loaded": True}, at="2030-01-01T00:00:09.000Z"))
    journal.append(ModelChanged("x:a", {"loaded": False}, at="2030-01-01T00:00:00.000Z"))
    journal.close()

    assert Journal(journal.home, journal.run_id).refresh().ledger.model("x:a").loaded is False
