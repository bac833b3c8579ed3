import pytest

from cannonade.errors import InputError
from cannonade.store.home import Home
from cannonade.store.settings import add_provider, configured_providers, find_model, remove_provider


def test_a_provider_is_added_made_the_judge_and_removed(cli):
    added = cli.json("providers", "add", "Lab", "--type", "custom", "--url", "localhost:9", "--key-env", "LAB_KEY")
    assert cli.read("settings.json")["configuredProviders"] == [
        {
            "instanceId": added["id"],
            "type": "custom",
            "displayName": "Lab",
            "url": "http://localhost:9",
            "isDefault": True,
            "authMethod": "env",
            "envVarName": "LAB_KEY",
        }
    ]
    assert "$LAB_KEY" in cli("providers", "list").stdout
    cli("providers", "judge", "lab:big:7b")
    assert cli.read("settings.json")["judge"] == {"providerInstanceId": added["id"], "modelId": "big:7b"}
    assert "was the judge" in cli("providers", "remove", "lab").stderr
    assert cli.json("providers", "list") == []
    cli("providers", "judge", "none")
    assert cli.read("settings.json")["judge"] == {"providerInstanceId": "", "modelId": ""}


def test_the_desktop_apps_settings_open_whole_and_survive_a_save(cli):
    cli.use_desktop_home()
    original = cli.read("settings.json")
    listed = [(each["name"], each["hosted"], each["auth"]) for each in cli.json("providers", "list")]
    assert listed == [("Workstation", False, "none"), ("OpenRouter", True, "env")]
    add_provider(Home(cli.home), "Extra", "ollama", hosted=True)
    assert configured_providers(Home(cli.home))[-1].hosted
    remove_provider(Home(cli.home), "Extra")
    assert cli.read("settings.json") == original


def test_damaged_settings_are_reported_and_never_overwritten(cli):
    path = cli.write("settings.json", {})
    path.write_text('{"isDark": true,}')
    assert "remove the comma" in cli("providers", "add", "x", "--type", "ollama", status=2).stderr
    assert path.read_text() == '{"isDark": true,}'


def test_a_type_works_unconfigured_and_an_unknown_one_is_custom(cli):
    model = find_model(Home(cli.home), "Ollama:gemma3:270m")
    assert (model.provider.url, model.name) == ("http://localhost:11434", "gemma3:270m")
    cli.add_provider("New", "https://models.example", type="from-the-future")
    provider = find_model(Home(cli.home), "new:m").provider
    assert (provider.type, provider.hosted) == ("custom", True)


def test_an_address_edited_by_hand_is_read_or_named(cli):
    cli.add_provider("Bare", " localhost:9 ", type=" Ollama ", authMethod="ENV")
    (provider,) = configured_providers(Home(cli.home))
    assert (provider.url, provider.type, provider.auth) == ("http://localhost:9", "ollama", "env")
    cli.add_provider("Broken", "http://[::1:port")
    assert "Broken" in cli("providers", "list").stdout
    with pytest.raises(InputError, match=r'"Broken".*not a server address'):
        find_model(Home(cli.home), "Broken:m")
    assert remove_provider(Home(cli.home), "Broken").name == "Broken"


@pytest.mark.parametrize(
    ("name", "kind", "options", "message"),
    [
        ("TAKEN", "ollama", {}, "already a provider"),
        ("a:b", "ollama", {}, "without a colon"),
        ("x", "olama", {}, "not a provider type"),
        ("x", "custom", {"url": "ftp://localhost"}, "not a server address"),
        ("x", "custom", {"url": "localhost:99999"}, "not a server address"),
        ("x", "custom", {"url": "http://me:sk-secret@localhost"}, "holds a password"),
        ("x", "custom", {"key_variable": "sk-secret"}, "not the key"),
    ],
)
def test_a_bad_provider_is_refused_without_repeating_a_secret(cli, name, kind, options, message):
    cli.add_provider("taken", "http://localhost:9")
    with pytest.raises(InputError, match=message) as refusal:
        add_provider(Home(cli.home), name, kind, **options)
    assert "sk-secret" not in str(refusal.value)
    assert len(configured_providers(Home(cli.home))) == 1
