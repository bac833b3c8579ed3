"""`cannonade dashboard` as a process, and Debian's Chromium to look at it."""

import shutil
import signal
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect, sync_playwright

WAIT_MS = 45_000


@contextmanager
def serving(cli, port=0):
    """Yields the printed address, with its token. At the end, Ctrl-C must stop it cleanly with nothing logged."""
    cli.env["BROWSER"] = "true"
    process = cli.start("dashboard", "--port", port)
    try:
        line = process.stdout.readline()
        assert "http://127.0.0.1:" in line, process.stderr.read()
        yield line.split()[-1]
    finally:
        process.send_signal(signal.SIGINT)
        complaints = cli.finish(process).stderr.splitlines()[1:]
        assert not complaints, complaints


@contextmanager
def chromium():
    expect.set_options(timeout=WAIT_MS)
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


class Tab:
    """`page` is Playwright's. `requests` holds every address that the tab has asked for.

    The tab is signed in if `address` has a token. The `address` attribute is the origin, without the token.
    """

    def __init__(self, browser, address, color_scheme="light", size=(1440, 1000)):
        parts = urlsplit(address)
        self.address = f"{parts.scheme}://{parts.netloc}"
        self.requests = []
        self.page = browser.new_page(color_scheme=color_scheme, viewport={"width": size[0], "height": size[1]})
        self.page.set_default_timeout(WAIT_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        if parts.query:
            self.page.request.get(address, max_redirects=0)  # Shares its cookies with the page.

    @property
    def foreign_requests(self):
        return [url for url in self.requests if not url.startswith((f"{self.address}/", "data:", "blob:"))]

    def visit(self, name="runs", **parameters):
        self.page.goto(f"{self.address}/{name}?{urlencode(parameters, doseq=True)}")
        self.page.locator("h1").first.wait_for()
        return self.settled()

    def settled(self):
        """Waits until the page has been drawn, and checks that it raised nothing."""
        self.page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()
        assert not self.page.get_by_test_id("stException").all_inner_texts()
        return self.page
