from dataclasses import replace

import pytest

from cannonade.errors import InputError
from cannonade.formats.options import RunOptions
from cannonade.service.launch import launch_run
from cannonade.store.home import Home
from cannonade.store.runs import Runs
from tests.dashboard.editing import User
from tests.dashboard.reading import said
from tests.fakes.openai import FakeOpenAI
from tests.runs_factory import save_run
from tests.support import case, wait_for


def test_the_form_offers_the_linked_suite_and_asks_no_hosted_provider_unbidden(cli, open_page):
    cli.add_suite([case("a")], "first")
    cli.add_suite([case("a", tags=["easy"])], "second")
    with FakeOpenAI(models=["near"]) as local, FakeOpenAI(models=["far"]) as hosted:
        cli.add_provider("local", local.url)
        cli.add_provider("hosted", hosted.url)
        cli.write("preferences.json", {"hosted": {"id-hosted": True}})
        app = open_page("new_run", suite="second")
        models, tags, _ = app.multiselect
        assert app.selectbox[0].value == "second" and tags.options == ["easy"] and app.button("start").disabled
        assert "local:near" in models.options and not hosted.calls
        assert app.pills[0].set_value(["hosted"]).run().multiselect[0].options == ["hosted:far"]


def test_running_again_keeps_the_choices_but_no_file_to_write(cli, open_page):
    cli.add_suite([case("c0")])
    run_id = save_run(cli.home, {"nowhere:a": "ppp"}, options={"repeats": 3, "junit": "notes.txt"})
    app = open_page("new_run", again=run_id)
    values = {widget.label: widget.value for widget in [*app.multiselect, *app.text_input]}
    assert (values["Models"], values["Repeats"], values["JUnit report"]) == (["nowhere:a"], "3", "")
    assert said(app.button("start").click().run().error)[0].startswith('There is no provider "nowhere".')


@pytest.mark.parametrize(
    ("label", "text"),
    [("Lowest pass rate, from 0 to 1", "90"), ("Repeats", "1.5"), ("Sample", "0"), ("Seed", "9" * 400)],
)
def test_invalid_number_prevents_the_run(cli, open_page, label, text):
    cli.add_suite([case("a")])
    user = User(open_page("new_run")).fill("Models", ["nowhere:a"]).fill(label, text).click("Start run")
    (error,) = said(user.app.error)
    assert error.startswith(f"{label} takes ")
    assert "launches" not in user.app.session_state


def test_every_option_arrives_and_no_text_becomes_one(runner, monkeypatch, prefect_environment):
    for name, value in prefect_environment.items():
        monkeypatch.setenv(name, value)
    tags = ["--help", "-h", '["a"]', "a=b c"]
    runner.write("suites/s.json", {"id": "--version", "createdAt": "2026", "testCases": [case("a", tags=tags)]})
    options = RunOptions(timeout=1.5, concurrency="auto", parallel=False, repeats=2, sample=1, seed=-3, tag=tags)
    options = replace(options, unload_others=False, unload_after=True, delete_downloads=False, min_pass_rate=0.5)
    home = Home(runner.home)
    with FakeOpenAI() as server:
        runner.add_provider("-p", server.url)
        launch = launch_run(home, "--version", ["-p:--json"], options)
        started = launch.wait_until_started()
        wait_for(launch.ended.is_set)
    header = Runs(home).find(started)
    assert (header.complete, header.models[0].model, header.options) == (True, "-p:--json", options)


def test_a_run_that_fails_after_it_has_started_says_why(cli, open_page, monkeypatch, prefect_environment):
    for name, value in prefect_environment.items():
        monkeypatch.setenv(name, value)
    cli.add_suite([case("a")])
    launch = launch_run(Home(cli.home), "s", ["hf:a/b"], RunOptions(pool="a/b"))
    app = open_page("runs", run=launch.wait_until_started())
    wait_for(launch.ended.is_set)
    app.session_state["launches"] = {"": launch}
    assert "a/b" in said(app.run().error)[0]


def test_text_that_no_command_can_take_is_refused(cli):
    with pytest.raises(InputError, match="cannot be started"):
        launch_run(Home(cli.home), "a\0b", ["hf:x"], RunOptions())
