import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import Tab, chromium
from tests.support import cases, flow_runs

pytestmark = pytest.mark.real


def test_server_open_signs_in_and_the_run_is_there(runner, server, prefect, server_owner):
    runner.add_suite(cases(3))
    run = runner.json("run", "s", "-m", "fake:model")
    parent, child = flow_runs(prefect, run["id"])
    server_owner.env["BROWSER"] = "true"
    link = server_owner("server", "open").stdout.strip()

    with chromium() as browser:
        tab = Tab(browser, link.partition("/sign-in")[0])
        page = tab.page
        page.goto(link)
        expect(page.get_by_text(parent["name"]).first).to_be_visible()
        page.goto(run["flowRunUrl"])
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("Cases graded").first).to_be_visible()
        expect(page.get_by_text("results", exact=True).first).to_be_visible()
        page.goto(run["flowRunUrl"].replace(parent["id"], child["id"]))
        expect(page.get_by_text("3 passed, 0 failed, 0 errored.")).to_be_visible()
        page.get_by_role("tab", name="Task Runs").click()
        for task in ("download-model", "unload-others", "generate", "evaluate", "cleanup"):
            expect(page.get_by_text(f"{task} fake:model").first).to_be_visible()

    assert not tab.foreign_requests
