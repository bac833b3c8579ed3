import os

import httpx
import pytest
from filelock import FileLock
from hypothesis import settings

from tests.fakes.openai import FakeOpenAI
from tests.support import Cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Neither the developer's Prefect server nor their home may be touched.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "CANNONADE_"))]:
    del os.environ[name]


@pytest.fixture
def cli(tmp_path):
    """The command line on an empty home, for commands that start no run."""
    return Cli(tmp_path / "home", tmp_path)


@pytest.fixture(scope="session")
def server_owner(tmp_path_factory, worker_id):
    """The command line on the home whose Prefect server all tests share."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    return Cli(shared / "server-home", shared)


@pytest.fixture(scope="session")
def prefect_environment(server_owner, worker_id):
    """One real Prefect server for the whole test run, which is to each test home as a user's own."""
    owner, shared = server_owner, server_owner.cwd
    with FileLock(shared / "server.lock"):
        owner("server", "start")
        (shared / f"server-user-{worker_id}").touch()
    server = owner.read("prefect/server.json")
    yield {"PREFECT_API_URL": f"http://127.0.0.1:{server['port']}/api", "PREFECT_API_AUTH_STRING": server["password"]}
    with FileLock(shared / "server.lock"):
        (shared / f"server-user-{worker_id}").unlink()
        if not list(shared.glob("server-user-*")):
            owner("server", "stop")


@pytest.fixture
def runner(cli, prefect_environment):
    """The command line on an empty home, with a Prefect server to run on."""
    cli.env.update(prefect_environment)
    return cli


@pytest.fixture
def server(runner):
    """A fake OpenAI-compatible server that echoes, added as the provider `fake`. Tests replace its `reply`."""
    with FakeOpenAI() as fake:
        runner.add_provider("fake", fake.url)
        yield fake


@pytest.fixture
def prefect(prefect_environment):
    """The REST API of the server that `runner` uses."""
    auth = tuple(prefect_environment["PREFECT_API_AUTH_STRING"].split(":"))
    with httpx.Client(base_url=prefect_environment["PREFECT_API_URL"], auth=auth, timeout=60) as client:
        yield client
