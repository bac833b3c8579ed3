import httpx
import pytest

from cannonade.formats.schedule import Firing, Schedule
from cannonade.planning.baselines import accept_run, get_accepted_run_id
from cannonade.store.home import Home
from cannonade.store.schedules import add_firing, all_schedules, save_schedule
from tests.dashboard.editing import ODD, User
from tests.fakes.openai import FakeOpenAI
from tests.runs_factory import save_run
from tests.support import case


@pytest.fixture
def form(cli, open_page):
    cli.add_suite([case("a")])
    with FakeOpenAI() as server:
        cli.add_provider("desk", server.url)
        user = User(open_page("schedules")).click("New schedule").fill("Schedule name", "from the page")
        yield user.fill("Models", ["desk:model"]).fill("Webhook to alert", f"{server.url}/secret-hook")


def test_a_schedule_is_added_paused_queued_and_removed(cli, form, prefect_environment, monkeypatch):
    for name, value in prefect_environment.items():
        monkeypatch.setenv(name, value)
    home = Home(cli.home)
    form.fill("Largest drop from the baseline, from 0 to 1", "0.1").fill("Most cases broken since the baseline", "0")
    user = form.fill("Time zone", "Europe/Berlin").click("Add schedule")
    (schedule,) = all_schedules(home)
    assert (schedule.options.max_drop, schedule.options.max_broken) == (0.1, 0)
    assert (schedule.cron, schedule.timezone, schedule.models) == ("0 3 * * *", "Europe/Berlin", ["desk:model"])
    assert schedule.notify.endswith("/secret-hook")
    assert "secret-hook" not in user.everything_sent

    user.click("Pause").click("Run now")
    assert all_schedules(home)[0].paused
    queued = httpx.post(
        f"{prefect_environment['PREFECT_API_URL']}/flow_runs/count",
        json={"deployments": {"name": {"any_": ["from the page"]}}},
        auth=tuple(prefect_environment["PREFECT_API_AUTH_STRING"].split(":", 1)),
    )
    assert queued.json() == 1

    user.click("Remove")
    assert all_schedules(home)
    user.confirm("Remove")
    assert not all_schedules(home)


def test_a_bad_cron_is_refused_and_the_form_keeps_its_values(cli, form):
    user = form.fill("When", "A cron expression of my own").fill("Cron expression", "61 * * * *").click("Add schedule")
    assert "not a usable cron expression" in user.texts("error")
    assert user.field("Schedule name").value == "from the page"
    assert not all_schedules(Home(cli.home))


def test_complete_run_in_the_history_is_accepted_as_baseline(cli, open_page):
    home = Home(cli.home)
    cli.add_suite([case("c0")])
    schedule = Schedule(name="n", suite="s", models=["a:b"], cron="0 3 * * *", timezone="UTC")
    save_schedule(home, schedule)
    first_id, worse_id, incomplete_id = (save_run(home, {"a:b": outcome}, schedule="n") for outcome in "pfe")
    for run_id in (first_id, worse_id, incomplete_id, "deleted"):
        add_firing(home, "n", Firing(run_id=run_id, verdict="undecided"))
    accept_run(home, "n", first_id)
    user = User(open_page("schedules"))
    assert f"run {first_id[:8]}" in user.everything_sent
    assert [button.label for button in user.app.button].count("Accept as baseline") == 1
    user.click("Accept as baseline")
    assert get_accepted_run_id(home, schedule) == worse_id
    assert f"run {first_id[:8]}" not in user.everything_sent


def test_history_and_broken_files_are_shown_without_starting_a_server(cli, open_page):
    home = Home(cli.home)
    save_schedule(home, Schedule(name="n", suite="s", models=["a:b"], cron="0 3 * * *", timezone="UTC"))
    add_firing(home, "n", Firing(run_id="r", verdict="worse", message=ODD))
    cli.write("schedules/bad.json", {"name": "bad"})
    user = User(open_page("schedules"))
    assert ":red-badge[worse]" in user.texts("markdown")
    assert "bad.json: suite is missing" in user.texts("warning")
    assert "it is not running" in user.texts("warning")
    user.assert_odd_text_is_text()
    assert not (home.server / "server.json").exists()
