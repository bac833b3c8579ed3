import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from tests.dashboard.browser import Tab, chromium, serving


@pytest.fixture
def open_page(cli, monkeypatch):
    """`open_page("new_run", suite="s")` is an AppTest of the whole app on `cli`'s home, run once on that page."""
    monkeypatch.setenv("CANNONADE_HOME", str(cli.home))
    st.cache_data.clear()
    st.cache_resource.clear()

    def open_page(name, /, **parameters):
        app = AppTest.from_string("from cannonade.dashboard.app import main\nmain()", default_timeout=60)
        app._page_hash = calc_hash(name)  # AppTest's own `switch_page` takes only pages that are files.
        app.query_params.update(parameters)
        app.run()
        assert not app.exception, app.exception[0].value
        return app

    return open_page


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: Playwright keeps an event loop running, which async tests cannot share.
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, cli):
    """A browser tab on a dashboard of `cli`'s home. To start runs from it, ask for `runner` before this."""
    with serving(cli) as address:
        tab = Tab(browser, address)
        yield tab
        tab.page.close()
    assert not tab.foreign_requests
