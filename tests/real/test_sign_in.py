"""Signing in to the dashboard, in Chromium."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import WAIT_MS, chromium, serving
from tests.support import Cli, case, wait_for

pytestmark = pytest.mark.real


@pytest.fixture
def page():
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(WAIT_MS)
        yield page


def get_origin(url):
    return url.partition("/?")[0]


def test_sign_in_page_continues_to_the_link_and_the_cookie_survives_a_restart(cli, page):
    cli.add_suite([case("first"), case("second")])
    with serving(cli) as url:
        link = f"{get_origin(url)}/suites?suite=s&case=second"
        assert page.goto(link).status == 403
        page.get_by_label("Address or token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong")).to_be_visible()
        page.get_by_label("Address or token").fill(url)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Case name")).to_have_value("second")
        assert page.url.startswith(f"{get_origin(url)}/suites?suite=s") and "token" not in page.url
        page.goto("about:blank")
    with serving(cli, urlsplit(url).port):
        page.set_content(f'<a href="{link}">A link from another site</a>')
        page.get_by_role("link").click()
        expect(page.get_by_label("Case name")).to_have_value("second")
        page.close()


def test_two_homes_stay_signed_in_for_uploads_and_downloads(cli, page):
    other = Cli(cli.cwd / "other", cli.cwd)
    cli.add_suite([case("first")])
    with serving(cli) as url, serving(other) as other_url:
        for home in (cli.home, other.home):
            wait_for((home / "dashboard/open.html").exists)
            page.goto((home / "dashboard/open.html").as_uri(), wait_until="commit")
            expect(page.get_by_test_id("stSidebarNav")).to_be_visible()
            assert "token" not in page.url

        page.goto(f"{get_origin(url)}/suites?suite=s")
        page.get_by_role("button", name="Export").first.click()
        with page.expect_download() as download:
            page.get_by_test_id("stDownloadButton").get_by_role("button").filter(visible=True).first.click()
        assert "first" in Path(download.value.path()).read_text()
        assert page.request.get(download.value.url).status == 200

        page.goto(f"{get_origin(other_url)}/suites")
        page.get_by_role("button", name="Import").first.click()
        upload = {"name": "cases.csv", "mimeType": "text/csv", "buffer": b"input,expected\nquestion,answer\n"}
        with page.expect_response("**/upload_file/**") as response:
            page.locator("input[type=file]").first.set_input_files(upload)
        assert response.value.status == 204

        page.context.clear_cookies()
        assert page.request.get(download.value.url).status == 403
        page.close()
