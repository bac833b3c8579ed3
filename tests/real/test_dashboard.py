"""The dashboard in Debian's Chromium."""

import asyncio
import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import Tab, serving
from tests.dashboard.conftest import browser, tab  # noqa: F401  Fixtures.
from tests.fakes.openai import FakeOpenAI, echo
from tests.fakes.server import FakeServer
from tests.runs_factory import Reply, save_run
from tests.support import case, wait_for

# ruff: noqa: F811  A fixture's name is an argument's too.
pytestmark = pytest.mark.real


def held(gate, reply):
    async def once_open(body):
        while not gate.is_set():
            await asyncio.sleep(0.02)
        return reply(body)

    return once_open


def click(page, name, role="button"):
    page.get_by_role(role, name=re.compile(rf"(^|\s){name}$")).filter(visible=True).first.click()


def fill(page, label, text):
    field = page.get_by_role("textbox", name=label, exact=True)
    field.fill(text)
    field.blur()


def await_status(page, status):
    expect(page.locator(".cn-badge").first).to_have_text(status)


def test_write_run_watch_read_edit_run_again_and_compare(runner, tab):
    gate = threading.Event()
    with FakeServer() as beacon, FakeOpenAI() as model:
        chatty = f"Lyon ![map]({beacon.url}/map.png) <script>fetch('{beacon.url}')</script><img src={beacon.url}/a>"
        model.reply = held(gate, lambda body: "Paris" if "one word" in body["messages"][0]["content"] else chatty)
        runner.add_provider("fake", model.url)

        page = tab.visit("suites")
        click(page, "New suite")
        fill(page, "Suite name", "Capitals")
        click(page, "Create suite")
        click(page, "Add case")
        fill(page, "Case name", "France")
        fill(page, "System prompt", "Be chatty.")
        fill(page, "User input", "What is the capital of France?")
        fill(page, "Expected", "Paris")
        click(page, "Save case")
        expect(page.get_by_text("1 case ·")).to_be_visible()

        click(page, "Run")
        page.get_by_role("combobox", name="Models").click()
        click(page, "fake:model", "option")
        page.keyboard.press("Escape")
        click(page, "Start run")
        expect(page.get_by_role("row", name=re.compile("fake:model 0 of 1 Answering"))).to_be_visible()
        gate.set()
        await_status(page, "completed")
        expect(page.locator(".cn-text").last).to_have_text(chatty)
        expect(page.locator(".cn-check ins").first).to_have_text("Paris")

        click(page, "Edit case", "link")
        fill(page, "System prompt", "Answer in one word.")
        click(page, "Save case")
        wait_for(lambda: any("one word" in path.read_text() for path in runner.home.glob("suites/*.json")))
        click(page, "Runs", "link")
        page.get_by_role("row", name="Capitals").click()
        click(page, "Run again", "link")
        click(page, "Start run")
        await_status(page, "completed")

        click(page.get_by_test_id("stMain"), "Compare", "link")
        expect(page.get_by_role("heading", name="Fixed (1)")).to_be_visible()
        expect(page.locator(".cn-diff del, .cn-diff ins")).to_have_text(["-Be chatty.", "+Answer in one word."])
        expect(page.locator(".cn-answer")).to_have_text([chatty, "Paris"])
        tab.settled()
        assert beacon.connections == 0 and len(model.requests) == 2


def test_a_run_is_cancelled_resumed_beyond_the_dashboards_end_and_rescored(runner, browser):
    gate = threading.Event()
    runner.add_suite([case("a"), case("b", expected="other")])
    with FakeOpenAI(held(gate, echo)) as model:
        runner.add_provider("fake", model.url)
        elsewhere = runner.start("run", "s", "-m", "fake:model")
        with serving(runner) as address:
            page = Tab(browser, address).visit()
            page.get_by_role("row", name="running").click()
            wait_for(lambda: model.requests)
            click(page, "Cancel")
            runner.finish(elsewhere, status=130)
            click(page, "Resume")
            await_status(page, "running")
            page.close()
        gate.set()
        wait_for(lambda: not list(runner.home.glob("journals/*")))
    runner.add_suite([case("a"), case("b")])
    with serving(runner) as address:
        page = Tab(browser, address).visit(run="latest")
        expect(page.locator(".cn-rate")).to_have_text(["50%"])
        click(page, "More")
        click(page, "Rescore")
        expect(page.locator(".cn-rate")).to_have_text(["100%"])
        page.close()


def test_hostile_text_stays_text_from_the_history_to_preview_export_and_deletion(cli, browser, tab):
    with FakeServer() as beacon:
        url = beacon.url
        name = f"![a]({url}) :smile: www.a.com a@b.com -> $a$ :material/add:"
        answer = f"""<meta http-equiv=refresh content="0;url={url}/refresh"><link rel=preconnect href={url}>
            <style>@import "{url}/css"; h1 {{ background: url({url}/back) }}</style><h1>Still</h1><img src={url}/img>
            <a href={url}/link>link</a><form action={url}/form><button>send</button></form><iframe src={url}></iframe>
            <script>document.querySelector("h1").textContent = "Ran"</script>"""
        cases = [case("plain"), case("odd", name=name)]
        save_run(cli.home, {"x:m": ["f", Reply("f", answer)]}, cases=cases, suite_name=name, notes=[name])

        page = tab.visit()
        page.locator("tr[data-query]").click()
        page.locator(".cn-grid tbody tr").last.click()
        for shown in (page.locator("h1"), page.locator("h3"), page.get_by_test_id("stAlert").locator("p")):
            expect(shown).to_have_text(name)
            expect(shown.locator("img, a[href*='a.com'], a[href^=mailto]")).to_have_count(0)
        page.get_by_text("Preview as HTML").click()
        preview = page.frame_locator("iframe").frame_locator("iframe")
        for control in ("link", "send"):
            preview.get_by_text(control).click()
        page.wait_for_timeout(1000)
        expect(preview.locator("h1")).to_have_text("Still")
        assert beacon.connections == 0
        tab.requests[:] = [each for each in tab.requests if not each.startswith(url)]  # Refused ones are listed too.

        click(page, "Export")
        with page.expect_download() as download:
            click(page, "JSON lines")
        assert len(Path(download.value.path()).read_text().splitlines()) == 2
        page.go_back()
        expect(page.locator("h3")).to_have_text("plain")

        click(page, "More")
        click(page, "Delete")
        page.get_by_role("dialog").filter(has_text=name).get_by_role("button", name="Delete").click()
        expect(page.get_by_role("button", name="Start the first run")).to_be_visible()

        with browser.new_page() as unguarded:  # The same answer does reach the beacon from here.
            unguarded.set_content(answer, wait_until="commit")
            wait_for(lambda: beacon.connections)
