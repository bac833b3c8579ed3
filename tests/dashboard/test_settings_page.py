import json

import keyring
import pytest
from keyring.backend import KeyringBackend

from cannonade.dashboard.catalogue import catalogue
from tests.dashboard.editing import User
from tests.fakes.openai import FakeOpenAI

KEY = "sk-0123456789abcdef"


@pytest.fixture
def keys():
    held = {}

    class InMemory(KeyringBackend):
        priority = 0

        def get_password(self, service, name):
            return held.get(name)

        def set_password(self, service, name, password):
            held[name] = password

        def delete_password(self, service, name):
            del held[name]

    before = keyring.get_keyring()
    keyring.set_keyring(InMemory())
    yield held
    keyring.set_keyring(before)


def test_a_provider_is_added_tested_and_removed_and_its_key_is_never_shown(cli, keys, open_page):
    with FakeOpenAI(key=KEY) as server:
        user = User(open_page("settings")).fill("Type", "custom").fill("Provider name", "![x](/x.png)")
        user.fill("Address", server.url).fill("Key", "In the system keyring").fill("API key", KEY).click("Add provider")
        assert list(keys.values()) == [KEY]
        assert KEY not in user.everything_sent + json.dumps(cli.read("settings.json"))
        assert not server.calls
        assert "lists 1 model" in user.click("Test").texts("success")
        server.key = "another"
        assert "Incorrect API key" in user.click("Test").texts("error")
    assert KEY not in user.everything_sent
    user.click("Remove").assert_odd_text_is_text()
    assert keys
    user.confirm("Remove")
    assert (keys, cli.read("settings.json")["configuredProviders"]) == ({}, [])


@pytest.mark.parametrize(
    ("label", "template"),
    [
        ("Variable", "{}"),
        ("Provider name", "{}"),
        ("Address", "{}"),
        ("Address", "http://127.0.0.1:1/v1?key={}"),
        ("Address", "http://user:{}@127.0.0.1:1"),
        ("Address", "http://[{}"),
    ],
)
def test_refused_key_is_removed_from_its_field(cli, open_page, label, template):
    user = User(open_page("settings")).fill("Provider name", "desk").fill("Address", "http://127.0.0.1:1")
    user.fill("Key", "In an environment variable").fill(label, template.format("gsk_abc123")).click("Add provider")
    assert user.texts("error") and not (cli.home / "settings.json").exists()
    assert "gsk_abc123" not in user.everything_sent
    expected = {"Provider name": "desk", "Address": "http://127.0.0.1:1", label: ""}
    assert {each: user.field(each).value for each in expected} == expected


def test_run_defaults_change_only_what_was_edited(cli, open_page):
    cli.use_desktop_home()
    before = cli.read("settings.json")
    user = User(open_page("settings"), settings_tab="Run defaults")
    user.fill("Timeout per case, in seconds", "30").fill("Run hosted models side by side", True)
    user.click("Save run defaults")
    after = before | {"defaultTestCaseTimeout": 30_000, "parallelRuns": True}
    assert json.dumps(cli.read("settings.json")) == json.dumps(after)


def test_the_judge_is_saved_whole_and_a_hosted_one_is_not_asked_unbidden(cli, open_page):
    with FakeOpenAI() as server:
        cli.add_provider("desk", server.url)
        cli.write("preferences.json", {"hosted": {"id-desk": True}})
        user = User(open_page("settings"), settings_tab="Grading").fill("Judge provider", "id-desk")
        assert "Choose the judge's model" in user.click("Save judge").texts("error")
        user.fill("Judge model", "model").fill("Temperature", "0").click("Save judge")
        judge = {"providerInstanceId": "id-desk", "modelId": "model", "temperature": 0}
        assert cli.read("settings.json")["judge"] == judge | {"maxOutputTokens": 1000, "timeoutMs": 120_000}
        catalogue.clear()
        server.calls.clear()
        assert user.run().field("Judge model").value == "model"
        assert not server.calls
    user.fill("Embedding model", "owner/other").click("Save embedding model")
    assert cli.read("preferences.json") == {"hosted": {"id-desk": True}, "embeddingModel": "owner/other"}


def test_settings_written_meanwhile_are_not_overwritten(cli, open_page):
    user = User(open_page("settings"), settings_tab="Run defaults").fill("Timeout per case, in seconds", "1")
    cli.write("settings.json", {"isDark": False})
    user.click("Save run defaults")
    assert cli.read("settings.json") == {"isDark": False}
    user.click("Apply my edits to the changed file")
    assert cli.read("settings.json") == {"isDark": False, "defaultTestCaseTimeout": 1000}


def test_a_broken_file_is_named_and_the_places_are_still_shown(cli, open_page):
    cli.write("settings.json", [])
    user = User(open_page("settings"))
    assert "settings.json must hold one JSON object" in user.texts("error")
    assert str(cli.home / "suites") in User(user.app, settings_tab="Files").html
