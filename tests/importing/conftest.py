import pytest

from cannonade.exchange.importing import ImportOptions, plan_import
from cannonade.store.home import Home


@pytest.fixture
def plan(cli):
    def plan(content, file="s.csv", **options):
        content = content.encode() if isinstance(content, str) else content
        return plan_import(Home(cli.home), file, content, ImportOptions(**options))

    return plan
