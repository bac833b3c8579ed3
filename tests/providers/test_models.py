import pytest

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig
from cannonade.providers.base import Deletes
from tests.fakes.ollama import FakeOllama
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import FakeServer, Reply
from tests.providers.support import opened, request


async def test_ollama_pulls_only_what_it_lacks():
    progress = {}
    with FakeOllama(installed=["Mine", "hf.co/Org/Repo:Q4"], pullable=["new"]) as server:
        async with opened(server, "ollama") as provider:
            assert await provider.download("library/MINE", progress.setdefault) == Download("Mine:latest", False)
            assert not (await provider.download("https://huggingface.co/org/repo:q4", progress.setdefault)).fresh
            assert await provider.find("hf.co/Org/Repo") is None
            assert await provider.download("new", progress.setdefault) == Download("new:latest", True)
            with pytest.raises(ProviderError, match="no model absent"):
                await provider.download("absent", progress.setdefault)
            await provider.load("new:latest", RunConfig())
            await provider.delete("new:latest")
    assert progress == {0: 200, 200: 200, 300: 300}
    assert server.log == [(action, "new:latest") for action in ("pull", "load", "unload", "delete")]


async def test_lm_studio_downloads_loads_once_and_unloads_by_instance():
    models, instances = [], []
    model = {"key": "repo", "type": "llm", "publisher": "Org", "loaded_instances": instances}
    routes = {
        "GET /api/v1/models": {"models": models},
        "POST /api/v1/models/download": lambda call: models.append(model) or {"job_id": "j", "status": "downloading"},
        "GET /api/v1/models/download/status/j": {"status": "completed"},
        "POST /api/v1/models/load": lambda call: instances.append({"id": "repo:2"}) or {},
        "POST /api/v1/models/unload": lambda call: instances.remove({"id": call.body["instance_id"]}) or {},
    }
    with FakeServer(routes) as server:
        async with opened(server, "lmstudio") as provider:
            assert await provider.download("hf.co/Org/Repo-GGUF", print) == Download("repo", True)
            assert await provider.find("hf.co/Other/Repo-GGUF") is None
            for _ in range(2):
                await provider.load("repo", RunConfig())
            assert len(instances) == 1
            await provider.unload("repo")
            assert not instances
            assert not isinstance(provider, Deletes)
            server.routes["GET /api/v1/models/download/status/j"] = {"status": "paused"}
            with pytest.raises(ProviderError, match="paused"):
                await provider.download("other", print)


@pytest.mark.parametrize(
    ("kind", "key_route", "entry", "sent", "ignored"),
    [
        ("openrouter", "key", {"context_length": 8, "pricing": {"prompt": "0.5", "completion": "-1"}}, 2, []),
        ("vercel", "credits", {"context_window": 8, "pricing": {"input": "0.5"}}, None, ["repeatPenalty"]),
    ],
)
async def test_a_gateway_checks_its_key_and_lists_prices(kind, key_route, entry, sent, ignored):
    routes = {"GET /v1/models": {"data": [{"id": "a/b"} | entry]}, f"GET /v1/{key_route}": Reply(status=401)}
    asked = request(repeat_penalty=2)
    with FakeOpenAI(routes=routes) as server:
        async with opened(server, kind, path="/v1") as provider:
            with pytest.raises(ProviderStoppedError, match="401"):
                await provider.check()
            assert await provider.find("a/b") == ModelInfo("a/b", context_length=8, input_price=0.5)
            assert provider.ignored_settings(asked.sampling) == ignored
            await provider.chat(asked)
    assert server.requests[0].get("repetition_penalty") == sent
