"""Concurrent edits and uncommitted input, in Debian's Chromium."""

import pytest
from playwright.sync_api import expect

from cannonade.store.home import Home
from cannonade.store.schedules import all_schedules
from tests.dashboard.browser import Tab, serving
from tests.dashboard.conftest import browser, tab  # noqa: F401  Fixtures.
from tests.fakes.openai import FakeOpenAI
from tests.real.test_dashboard import click
from tests.support import case, wait_for

# ruff: noqa: F811  A fixture's name is an argument's too.
pytestmark = pytest.mark.real

APPLY = "Apply my edits to the changed file"
FILE_KEYRING = """
from pathlib import Path
from keyring.backend import KeyringBackend

class FileKeyring(KeyringBackend):
    priority = 1

    def set_password(self, service, name, password):
        Path("stored_key").write_text(password)

    def get_password(self, service, name):
        return Path("stored_key").read_text()
"""


def get_field(page, label):
    return page.locator(f':is(input, textarea)[aria-label="{label}"]')


def read_evaluations(cli):
    return cli.read("suites/s.json")["testCases"][0]["evaluations"]


def save_case(page, label="Save case"):
    """Return once the editor has been redrawn from the saved file."""
    expect(page.get_by_role("button", name="Discard edits")).to_be_visible()
    click(page, label)
    expect(page.get_by_role("button", name="Discard edits")).to_be_hidden()


def test_edits_in_two_tabs_are_merged_or_shown_as_a_conflict(cli, browser, tab):
    cli.add_suite([case("a", "Paris")])
    other_tab = Tab(browser, tab.address)
    other_tab.page.context.add_cookies(tab.page.context.cookies())
    page_a, page_b = tab.visit("suites", suite="s"), other_tab.visit("suites", suite="s")

    click(page_a, "Add evaluation")
    get_field(page_a, "Expected").nth(1).fill("France")
    save_case(page_a)
    get_field(page_b, "Expected").fill("Lyon")
    click(page_b, "Save case")
    save_case(page_b, APPLY)
    assert [each["expected"] for each in read_evaluations(cli)] == ["Lyon", "France"]

    # Tab A replaces the first evaluation, which leaves the length of the list unchanged.
    tab.visit("suites", suite="s")
    click(page_a, "Remove")
    expect(get_field(page_a, "Expected")).to_have_count(1)
    click(page_a, "Add evaluation")
    get_field(page_a, "Expected").nth(1).fill("Europe")
    save_case(page_a)
    get_field(page_b, "Expected").first.fill("Nice")
    click(page_b, "Save case")
    click(page_b, APPLY)
    expect(page_b.get_by_text("Nothing was saved")).to_be_visible()
    expect(page_b.locator(".cn-conflict .cn-text")).to_contain_text(["Nice", "(removed)"])
    assert [each["expected"] for each in read_evaluations(cli)] == ["France", "Europe"]
    page_b.get_by_text("Keep mine").click()
    save_case(page_b, APPLY)
    assert [each["expected"] for each in read_evaluations(cli)] == ["Nice", "France", "Europe"]
    page_b.close()


def test_focused_fields_are_saved_without_blur(cli, tab):
    cli.add_suite([case("a")])
    page = tab.visit("suites", suite="s")
    for label, text in (("Case name", "Renamed"), ("Expected", "Paris")):
        get_field(page, label).fill(text)
        # Touch screens and assistive software activate a button without moving the focus.
        page.get_by_role("button", name="Save case").dispatch_event("click")
        wait_for(lambda text=text: text in (cli.home / "suites/s.json").read_text(), seconds=20)
        tab.visit("suites", suite="s")

    click(page, "Add evaluation")
    get_field(page, "Expected").nth(1).wait_for()
    page.get_by_role("combobox", name="Evaluator").last.fill("f1")
    page.keyboard.press("Tab")
    get_field(page, "Threshold").fill("0.25")
    page.keyboard.press("Shift+Tab")  # Focuses the field's own help icon.
    save_case(page)
    assert read_evaluations(cli)[1] == {"type": "f1", "expected": "", "threshold": 0.25}


def test_playground_keeps_a_message_that_is_refused(cli, tab):
    with FakeOpenAI() as server:
        cli.add_provider("desk", server.url)
        page = tab.visit("playground", model="desk:model")
        message = page.get_by_test_id("stChatInputTextArea")
        message.fill("A long question")
        get_field(page, "Temperature").fill("warm")
        page.get_by_test_id("stChatInputSubmitButton").click()
        expect(page.get_by_test_id("stAlert")).to_contain_text('not "warm"')
        expect(message).to_have_value("A long question")
        get_field(page, "Temperature").fill("0.5")
        page.get_by_test_id("stChatInputSubmitButton").click()
        (request,) = wait_for(lambda: server.requests, seconds=45)
    assert (request["temperature"], request["messages"][-1]["content"]) == (0.5, "A long question")


def test_api_key_is_cleared_from_an_address_and_submitted_after_tab(cli, browser):
    (cli.cwd / "file_keyring.py").write_text(FILE_KEYRING)
    cli.env["PYTHON_KEYRING_BACKEND"] = "file_keyring.FileKeyring"
    with serving(cli) as address, FakeOpenAI() as server:
        page = Tab(browser, address).visit("settings")
        get_field(page, "Provider name").fill("desk")
        get_field(page, "Address").fill(f"{server.url}?key=gsk_abc123")
        click(page, "Add provider")
        expect(page.get_by_test_id("stAlert")).to_contain_text("contains an API key")
        expect(get_field(page, "Address")).to_have_value("")
        assert "gsk_abc123" not in page.content()
        get_field(page, "Address").fill(server.url)
        page.get_by_role("combobox", name="Key").click()
        click(page, "In the system keyring", "option")
        get_field(page, "API key").fill("sk-0123456789abcdef")
        page.keyboard.press("Tab")
        click(page, "Add provider")
        expect(page.get_by_text("Added desk.")).to_be_visible()
        page.close()
    assert (cli.cwd / "stored_key").read_text() == "sk-0123456789abcdef"


def test_schedule_form_saves_what_it_shows_or_refuses(runner, tab):
    runner.add_suite([case("a")])
    with FakeOpenAI(models=["model", "second"]) as server:
        runner.add_provider("desk", server.url)
        page = tab.visit("schedules", view="new")
        get_field(page, "Schedule name").fill("typed in the browser")
        models = page.get_by_role("combobox", name="Models")
        models.fill("desk:model")
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        get_field(page, "Webhook to alert").fill(f"{server.url}/hook")
        page.keyboard.press("Tab")
        click(page, "Gates and reports", "tab")
        pass_rate = get_field(page, "Lowest pass rate, from 0 to 1")
        pass_rate.fill("90")
        click(page, "Add schedule")
        expect(page.get_by_test_id("stAlert")).to_contain_text('from 0 to 1, not "90"')
        pass_rate.fill("0.9")

        zone = page.get_by_role("combobox", name="Time zone")
        zone.fill("Berl")
        expect(page.get_by_role("option", name="Europe/Berlin")).to_be_visible()
        add_button = page.locator("button", has_text="Add schedule")
        add_button.click()
        expect(zone).to_have_value("Berl")
        assert "Berl" in zone.evaluate("input => input.validationMessage")
        assert not all_schedules(Home(runner.home))
        zone.fill("Europe/Berlin")
        page.keyboard.press("Tab")
        models.fill("desk:second")
        expect(page.get_by_role("option", name="desk:second")).to_be_visible()
        add_button.click()
        expect(page.get_by_role("heading", name="typed in the browser")).to_be_visible()

    (schedule,) = all_schedules(Home(runner.home))
    assert (schedule.notify, schedule.options.min_pass_rate) == (f"{server.url}/hook", 0.9)
    assert (schedule.timezone, schedule.models) == ("Europe/Berlin", ["desk:model", "desk:second"])
