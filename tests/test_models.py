"""The `models` and `providers` commands."""

import json
from pathlib import Path

import pytest

from tests.fakes.ollama import FakeOllama
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import FakeServer, Reply

KEY = "sk-0123456789abcdefghijklmnop"


def add_with_key(cli, server, status=0):
    typed = cli.cwd / "typed"
    typed.write_text(f"{KEY}\n")
    with typed.open() as stdin:
        arguments = ["work", "--type", "custom", "--url", server.url, "--keyring"]
        return cli("providers", "add", *arguments, stdin=stdin, status=status)


def test_a_model_is_pulled_loaded_listed_unloaded_and_deleted(cli):
    cli.env["HF_HUB_CACHE"] = str(cli.cwd / "empty")
    with FakeOllama(pullable=["new"]) as server:
        server.sizes["new:latest"] = 300_000_000
        cli("providers", "add", "box", "--type", "ollama", "--url", server.url)
        hints = cli("models", "list").stderr
        assert "cannonade models pull hf:" in hints and "cannonade models pull box:" in hints
        assert cli("models", "pull", "box:new").stdout == "box:new:latest is downloaded.\n"
        assert "there already" in cli("models", "pull", "box:NEW").stdout
        assert "no model absent" in cli("models", "pull", "box:absent", status=2).stderr
        cli("models", "load", "box:new")
        row = cli("models", "list", "box").stdout.splitlines()[-1].split()
        assert row == ["box:new:latest", "300", "MB", "F16", "loaded"]
        cli("models", "unload", "box:new")
        assert [(each["id"], each["loaded"]) for each in cli.json("models", "list")] == [("new:latest", False)]
        assert 'no model "ne"' in cli("models", "delete", "box:ne", status=2).stderr
        cli("models", "delete", "box:new")
    assert server.log == [(action, "new:latest") for action in ("pull", "load", "unload", "delete")]
    assert "Cannot reach box" in cli("models", "list", "box", status=2).stderr


def test_a_server_with_one_model_does_not_claim_to_let_go_of_it(cli):
    routes = {
        "GET /props": Reply(wire="llamacpp-props.200.json"),
        "GET /models": Reply(wire="llamacpp-models-single-mode.200.json"),
    }
    with FakeServer(routes) as server:
        cli.add_provider("one", server.url, "llamacpp")
        [model] = cli.json("models", "list", "one")
        assert "Stop the server" in cli("models", "unload", f"one:{model['id']}", status=2).stderr
        assert "--models-dir" in cli("models", "delete", f"one:{model['id']}", status=2).stderr


def test_a_hosted_listing_shows_prices_and_a_wrong_type_is_named(cli):
    entry = {"id": "a/b", "context_length": 8000, "pricing": {"prompt": "0.000002", "completion": "0.000004"}}
    with FakeServer({"GET /api/v1/models": {"data": [entry]}}) as server:
        cli.add_provider("gate", server.url, "openrouter")
        cli.add_provider("wrong", server.url, "ollama")
        done = cli("models", "list", "gate", "wrong", status=2)
    assert done.stdout.splitlines()[-1].split() == ["gate:a/b", "8,000", "$2.00", "$4.00"]
    assert "right address and type" in done.stderr


def test_a_custom_server_needs_no_listing_but_must_take_the_key(cli):
    odd = {"GET /v1/models": Reply(body=b"<html>")}
    with FakeOpenAI(models=None) as bare, FakeOpenAI(routes=odd) as paged, FakeOpenAI(key=KEY) as locked:
        for name, server in ("bare", bare), ("paged", paged), ("locked", locked):
            cli.add_provider(name, server.url)
        outcomes = cli.json("providers", "test", status=2)
        assert "bare:NAME" in cli("models", "list", "bare").stderr
    assert [each["ok"] for each in outcomes] == [True, True, False]
    assert "lists no models" in outcomes[0]["message"] and "--key-env" in outcomes[2]["message"]


def test_a_key_lives_in_the_keyring_and_nowhere_else(cli):
    keys = cli.cwd / "keys.json"
    keys.write_text("{}")
    cli.env |= {"PYTHON_KEYRING_BACKEND": "tests.fakes.keyring.FileKeyring", "KEYRING_FILE": str(keys)}
    cli.env["PYTHONPATH"] = str(Path(__file__).parents[1])
    with FakeOpenAI(key=KEY) as server:
        add_with_key(cli, server)
        assert list(json.loads(keys.read_text()).values()) == [KEY]
        assert "lists 1 model" in cli("providers", "test", "work").stdout
        server.key = "another"
        refusal = cli("providers", "test", "work", status=2).stdout
    assert "Check the key in the system keyring" in refusal and KEY not in refusal
    assert not any(KEY in path.read_text() for path in cli.home.rglob("*") if path.is_file())
    cli("providers", "remove", "work")
    assert json.loads(keys.read_text()) == {}


@pytest.mark.parametrize("backend", ["keyring.backends.fail.Keyring", "keyring.backends.null.Keyring", "not.there"])
def test_without_a_keyring_nothing_is_added(cli, backend):
    cli.env["PYTHON_KEYRING_BACKEND"] = backend
    with FakeOpenAI() as server:
        assert "--key-env" in add_with_key(cli, server, status=2).stderr
    assert cli.read("settings.json")["configuredProviders"] == []


def test_without_a_keyring_a_provider_with_a_stored_key_can_still_be_removed(cli):
    cli.env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    with FakeOpenAI() as server:
        cli.add_provider("work", server.url, authMethod="stored")
        assert "--key-env" in cli("providers", "test", status=2).stdout and not server.calls
    assert "may still hold the key" in cli("providers", "remove", "work").stderr
    assert "No provider has been added" in cli("providers", "list").stderr
