"""A key in a field that is saved and displayed is rejected, and never echoed."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.errors import InputError
from cannonade.formats.credentials import find_url_secrets, is_variable_name, redact_url
from cannonade.planning.accounts import add_provider
from cannonade.store.home import Home
from cannonade.store.settings import configured_providers
from tests.fakes.openai import FakeOpenAI
from tests.support import case, results

BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
KEY_FORMATS = [
    ("gsk_", BASE62, 52),
    ("hf_", string.ascii_letters, 34),
    ("AIzaSy", BASE62 + "_-", 33),
    ("sk-proj-", BASE62 + "_-", 120),
    ("sk-or-v1-", HEX, 64),
    ("sk_", HEX, 48),
    ("r8_", BASE62, 37),
    ("fw_", BASE62, 24),
    ("vck_", BASE62, 56),
    ("tgp_v1_", BASE62 + "_-", 43),
    ("github_pat_", BASE62 + "_", 82),
    ("AKIA", string.ascii_uppercase + "234567", 16),
    ("dapi", HEX, 32),
    ("", BASE62, 32),
    ("", HEX, 32),
    ("", HEX.upper(), 32),
]
SECRET = "gsk_abc123"


@pytest.mark.parametrize(("prefix", "alphabet", "length"), KEY_FORMATS)
def test_generated_keys_are_detected(prefix, alphabet, length):
    generator = random.Random(0)
    for _ in range(300):
        key = prefix + "".join(generator.choices(alphabet, k=length))
        assert not is_variable_name(key), key
        assert find_url_secrets(f"https://llm.example/v1?k={key}"), key


@pytest.mark.parametrize(
    "name",
    [
        *("GROQ_API_KEY", "HF_TOKEN", "GSK_KEY", "KEY", "K", "_KEY2", "LLAMA_405B", "AZURE_GPT4O_20240806_KEY"),
        *("hf_token", "hf_token_2", "sk_api_key", "groq", "my_key_2024", "llama405b_key", "azure_openai_production"),
        *("myOpenRouterProductionApiKey", "OPENROUTERPRODUCTIONAPIKEY", "ASIA_KEY", "Qwen3Key"),
    ],
)
def test_variable_name_is_accepted(cli, name):
    assert add_provider(Home(cli.home), "x", "custom", key_variable=name).key_source == f"${name}"


@pytest.mark.parametrize("key", [SECRET, "hf_abcDEF", "sk-abc", "AIzaSyAbc", "abc123def", "key_abc123", "a b", "é"])
def test_key_as_variable_name_is_rejected(cli, key):
    with pytest.raises(InputError, match="not the key") as error:
        add_provider(Home(cli.home), "x", "custom", key_variable=key)
    assert key not in str(error.value)
    assert not cli.home.exists()


def test_key_like_name_is_accepted_if_the_variable_is_set(cli, monkeypatch):
    monkeypatch.setenv("lab123", "value")
    assert add_provider(Home(cli.home), "x", "custom", key_variable="lab123").key_source == "$lab123"


def test_key_expanded_by_the_shell_is_rejected(cli, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "swordfish")
    with pytest.raises(InputError, match="not the key"):
        add_provider(Home(cli.home), "x", "custom", key_variable="swordfish")


@pytest.mark.parametrize(
    "suffix",
    [
        *(f"?{name}=s3cr3t" for name in ("key", "KEY", "api_key", "api-key", "apiKey", "APIKEY", "x-goog-api-key")),
        *(f"?{name}=s3cr3t" for name in ("token", "access_token", "client_secret", "password", "sig", "code", "auth")),
        *("?api-version=1&subscription-key=s3cr3t", "?a=1;key=s3cr3t", "?%6Bey=s3cr3t", "#key=s3cr3t", ";key=s3cr3t"),
        *("&key=s3cr3t", "?x=sk-s3cr3t", "?sk-s3cr3t", "/gsk_s3cr3t123/chat", "/gsk%5Fs3cr3t123"),
    ],
)
def test_key_in_address_is_rejected(cli, suffix):
    url = f"https://llm.example/v1{suffix}"
    with pytest.raises(InputError, match="contains an API key") as error:
        add_provider(Home(cli.home), "x", "custom", url=url)
    assert "s3cr3t" not in str(error.value) + redact_url(url)
    assert not cli.home.exists()


@pytest.mark.parametrize(
    "url",
    [
        "https://lab.example/openai/deployments/gpt-4o?api-version=2024-02-15-preview",
        "https://gateway.example/v1/0123456789abcdef0123456789abcdef/main/openai",
        "https://llm.example/v1?project_id=0123456789abcdef0123456789abcdef&region=eu-west-1",
        "https://llm.example/key/token?max_tokens=5&keyspace=a&monkey=b&country_code=de&key=",
        "http://sk-gpu001:8080/hf_llama405b",
        "http://3f2a9c1b7d4e:8080",
    ],
)
def test_address_without_a_key_is_accepted(cli, url):
    add_provider(Home(cli.home), "x", "custom", url=url)
    assert configured_providers(Home(cli.home))[0].url == url


@given(st.text("ab1/?&;=#%:@_-.", max_size=30))
def test_key_parameter_is_redacted_after_any_path(path):
    url = f"https://llm.example/{path}?key=s3cr3t"
    assert "s3cr3t" not in redact_url(url)


@pytest.mark.parametrize(
    "arguments",
    [
        f"add x --type custom --key-env {SECRET}",
        f"add x --type custom --url localhost:9/v1?key={SECRET}",
        f"add x --type custom --url {SECRET}",
        f"add x --type custom --keyring {SECRET}",
        f"add x --type custom --keyring={SECRET}",
        f"add x --type custom --key-env{SECRET}",
        f"add x --type custom localhost:9/v1?key={SECRET}",
        f"add x --type {SECRET}",
        f"add {SECRET} --type custom",
        f"--key-env={SECRET} add",
        f"test {SECRET}",
    ],
)
def test_command_line_does_not_echo_a_key(cli, arguments):
    result = cli("providers", *arguments.split(), status=2)
    assert "Error" in result.stderr
    assert "abc123" not in result.stdout + result.stderr
    assert not cli.home.exists()


def test_stored_key_is_hidden_and_its_provider_can_be_removed(cli):
    cli.add_provider("named", "http://localhost:9", authMethod="env", envVarName=SECRET)
    cli.add_provider("addressed", f"http://localhost:9/{SECRET}?key={SECRET}#{SECRET}")
    outputs = [cli("providers", "list").stdout, cli("providers", "list", "--json").stdout]
    assert all("named" in output and "addressed" in output for output in outputs)
    outputs.append(cli("providers", "test", "named", status=2).stdout)
    assert "envVarName of named" in outputs[-1]
    assert SECRET not in "".join(outputs)
    cli("providers", "remove", "named")
    assert [each["displayName"] for each in cli.read("settings.json")["configuredProviders"]] == ["addressed"]


def test_stored_address_key_is_hidden_when_the_server_echoes_it(runner):
    with FakeOpenAI(lambda body: f"Your key is {SECRET}.") as server:
        runner.add_provider("old", f"{server.url}?key={SECRET}")
        runner.add_suite([case("a")])
        run = runner.json("run", "s", "-m", "old:model")
    assert results(run)["a"]["output"] == "Your key is [key hidden]."
    stored = [path for path in runner.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert stored == [runner.home / "settings.json"]
