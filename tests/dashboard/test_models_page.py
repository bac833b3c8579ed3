import pytest

from cannonade.store.home import Home
from cannonade.store.locks import try_lock
from cannonade.store.settings import find_provider, server_lock_path
from tests.dashboard.editing import User
from tests.fakes.ollama import FakeOllama
from tests.fakes.openai import FakeOpenAI
from tests.support import wait_for


@pytest.fixture
def ollama(cli):
    with FakeOllama(installed=["a:1", "![x](/x.png):1"], pullable=["new:1"]) as server:
        cli.add_provider("desk", server.url, "ollama")
        yield server


def test_a_provider_is_asked_only_once_it_is_chosen(ollama, open_page):
    user = User(open_page("models"))
    assert not ollama.calls
    user.fill("Provider", "id-desk").assert_odd_text_is_text()


def test_a_model_is_loaded_unloaded_and_deleted_after_asking(ollama, open_page):
    user = User(open_page("models", provider="id-desk")).fill("Find a model", "a:")
    user.click("Load").click("Unload").click("Delete")
    assert ollama.log == [("load", "a:1"), ("unload", "a:1")]
    user.confirm("Delete")
    assert ollama.installed == ["![x](/x.png):1"]
    assert "No models" in user.texts()


def test_a_download_ends_in_the_list_or_in_an_error(ollama, open_page):
    user = User(open_page("models", provider="id-desk")).submit("Download", {"Model to download": "new:1"})
    wait_for(lambda: "desk:new:1 is downloaded." in user.texts("success") or not user.run(), 10)
    assert "**new:1**" in user.texts("markdown")
    user.submit("Download", {"Model to download": "unknown:1"})
    wait_for(lambda: user.texts("error") or not user.run(), 10)
    assert "unknown:1" not in ollama.installed


def test_models_are_left_alone_while_a_run_uses_the_server(cli, ollama, open_page):
    home = Home(cli.home)
    lock = try_lock(server_lock_path(home, find_provider(home, "desk")))
    user = User(open_page("models", provider="id-desk")).click("Load")
    lock.release()
    assert "A run is using desk" in user.texts("error")
    assert not ollama.log


def test_a_hosted_catalogue_has_prices_and_a_dead_server_an_error(cli, open_page):
    model = {"id": "v/m", "context_length": 8192, "pricing": {"prompt": "0.000002", "completion": "0.000008"}}
    with FakeOpenAI(routes={"GET /api/v1/models": {"data": [model]}}) as server:
        cli.add_provider("router", f"{server.url}/api/v1", "openrouter")
        user = User(open_page("models", provider="id-router"))
    assert user.app.dataframe[0].value.values.tolist() == [["router:v/m", 8192, pytest.approx(2), pytest.approx(8)]]
    assert "router" in user.click("Refresh").texts("error")
