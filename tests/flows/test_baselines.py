"""A schedule's accepted baseline. Runs are planned and finished as a schedule does it, without Prefect."""

from dataclasses import asdict

import pytest

from cannonade.flows.finish import apply_gates, save_outcome
from cannonade.formats.options import RunOptions
from cannonade.formats.schedule import RunRequest
from cannonade.planning.schedules import plan_request
from cannonade.store.baselines import write_accepted_run_ids
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.runs import build_record
from tests.runs_factory import draft, save_run
from tests.support import cases, prompt


@pytest.fixture
def home(cli):
    cli.add_suite(cases(20))
    cli.add_provider("fake", "http://127.0.0.1:9")
    schedule = {"name": "n", "suite": "s", "models": ["fake:a"], "cron": "0 3 * * *", "timezone": "UTC"}
    cli.write("schedules/n.json", schedule)
    return Home(cli.home)


def plan_run(home, model="fake:a", **options):
    return plan_request(home, RunRequest(suite="s", models=[model], schedule="n", options=RunOptions(**options)))


def finish_run(home, outcomes, model="fake:a", **options):
    planned = plan_run(home, model, **options)
    journal = Journal(home, planned.run_id)
    plan, entries = draft({model: outcomes}, run_id=planned.run_id, schedule="n", options=asdict(planned.options))
    journal.plan = plan
    for entry in entries:
        journal.ledger.add(entry)
    finished = apply_gates(home, *build_record(journal))
    save_outcome(journal, finished)
    return finished


def test_one_more_broken_case_a_night_misses_the_gate_from_the_second_on(home):
    nights = [finish_run(home, "f" * count + "p" * (20 - count)) for count in range(5)]

    assert [bool(night.gates.missed) for night in nights] == [False, False, True, True, True]
    assert plan_run(home).options.baseline == nights[0].run.id


def test_better_run_becomes_the_baseline_unless_it_misses_a_baseline_gate(home):
    first = finish_run(home, "p" + "f" * 19)
    assert finish_run(home, "f" + "p" * 19, max_broken=0).gates.verdict == "better"
    assert plan_run(home).options.baseline == first.run.id

    better = finish_run(home, "p" * 20)
    assert plan_run(home).options.baseline == better.run.id


def test_incomplete_runs_and_trials_do_not_hold_the_baseline(home):
    finish_run(home, "e" * 20)
    finish_run(home, "p", sample=1)
    regular = finish_run(home, "p" * 20)
    finish_run(home, "p" * 20, model="fake:b")
    finish_run(home, "p" * 20)

    assert plan_run(home).options.baseline == regular.run.id


@pytest.mark.parametrize("trial_options", [{"prompt": ["p@1"]}, {"seed": 7}])
def test_better_trial_with_another_prompt_or_seed_does_not_displace_the_baseline(cli, home, trial_options):
    cli.write("prompts/p.json", prompt("p", "Be brief."))
    regular = finish_run(home, "f" * 10, sample=10)

    assert finish_run(home, "p" * 10, sample=10, **trial_options).gates.verdict == "better"
    assert plan_run(home, sample=10).options.baseline == regular.run.id


def test_accept_moves_the_baseline_to_the_last_run_or_a_named_one(cli, home):
    first, worse = finish_run(home, "p" * 20), finish_run(home, "f" * 20)

    cli("schedules", "accept", "n")
    assert plan_run(home).options.baseline == cli.json("schedules", "list")[0]["acceptedRunId"] == worse.run.id
    cli("schedules", "accept", "n", first.run.id[:8])
    assert plan_run(home).options.baseline == first.run.id

    for models, fields in (({"fake:a": "e"}, {}), ({"fake:b": "p"}, {}), ({"fake:a": "p"}, {"suite_id": "other"})):
        cli("schedules", "accept", "n", save_run(home, models, **fields), status=2)


def test_schedule_without_a_baseline_file_keeps_its_last_complete_run(home):
    save_run(home, {"fake:a": "p" * 20}, schedule="n", created_at="2026-01-01T00:00:00.000Z")
    last = save_run(home, {"fake:a": "f" + "p" * 19}, schedule="n", created_at="2026-01-02T00:00:00.000Z")

    finish_run(home, "ff" + "p" * 18)

    assert plan_run(home).options.baseline == last


def test_new_schedule_ignores_the_runs_of_a_removed_namesake(home):
    save_run(home, {"fake:a": "p" * 20}, schedule="n")
    write_accepted_run_ids(home, "n", [])

    assert plan_run(home).options.baseline is None


def test_deleted_baseline_is_replaced_with_a_note(cli, home):
    first, second = finish_run(home, "p" * 20), finish_run(home, "p" * 20)
    cli("runs", "delete", first.run.id, "--yes")

    plan = plan_run(home)

    assert plan.options.baseline == second.run.id and "was deleted" in plan.notes[0]
