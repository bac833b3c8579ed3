import asyncio

import pytest

from cannonade.errors import ProviderError
from cannonade.formats.chat import ChatRequest
from cannonade.formats.provider import Download
from cannonade.formats.suite import Message, RunConfig
from cannonade.providers.completion import TOKEN_LIMIT_FAILURE
from tests.fakes.openai import FakeOpenAI, event, in_turn
from tests.fakes.server import FakeServer, Reply
from tests.providers.support import opened

FILES = {"a": {"done": 1, "total": 2}, "b": {"done": 2, "total": 4}}


def router(models, steps=(), data=FILES):
    """A recent build. `models` maps ids to states, and a download of Org/Repo:Q4 takes these steps."""
    events = [event({"model": "Org/Repo:Q4", "event": f"download_{step}", "data": data}) for step in steps]
    return FakeServer(
        {
            "GET /props": Reply(wire="llamacpp-router-props.200.json"),
            "GET /models": lambda call: {"data": [{"id": id, "status": {"value": models[id]}} for id in models]},
            "GET /models/sse": Reply(body=events, hang=True),
            "POST /models": lambda call: models.update({"Org/Repo:Q4": "unloaded"}) or {"success": True},
            "POST /models/unload": lambda call: models.update({call.body["model"]: "unloaded"}) or {"success": True},
            "DELETE /models": lambda call: {"success": models.pop(call.query["model"]) == "unloaded"},
        }
    )


def changes(server):
    return [(call.method, call.path, call.body or call.query) for call in server.calls if call.method != "GET"]


async def test_an_older_router_reports_a_failed_load_and_what_it_cannot_do():
    routes = {
        "GET /props": Reply(wire="llamacpp-router-props.200.json"),
        "GET /models": Reply(wire="llamacpp-router-models-load-failed.200.json"),
        "POST /models/load": Reply(wire="llamacpp-router-load.200.json"),
    }
    with FakeServer(routes) as server:
        async with opened(server, "llamacpp") as provider:
            with pytest.raises(ProviderError, match="could not load broken"):
                await provider.load("broken", RunConfig())
            with pytest.raises(ProviderError, match="newer llama"):
                await provider.download("Org/Repo", print)
            with pytest.raises(ProviderError, match="newer llama"):
                await provider.delete("broken")


@pytest.mark.parametrize(
    ("had", "wanted", "steps", "fresh"),
    [
        ([], "Org/Repo", ["progress", "finished"], True),
        (["Org/Repo:Q8", "Other/Repo:Q4"], "Org/Repo:Q4", ["progress", "finished"], True),
        (["Org/Repo:Q4"], "org/repo", [], False),
        (["Org/Repo"], "Org/Repo:Q4", ["progress", "finished"], False),
        ([], "Org/Repo:Q4", ["finished"], False),
    ],
)
async def test_a_download_is_fresh_only_if_the_user_cannot_have_had_it(had, wanted, steps, fresh):
    progress = {}
    with router(dict.fromkeys(had, "unloaded"), steps, {"progress": FILES} if had else FILES) as server:
        async with opened(server, "llamacpp") as provider:
            assert await provider.download(wanted, progress.setdefault) == Download("Org/Repo:Q4", fresh)
    assert progress == ({3: 6} if "progress" in steps else {})


async def test_a_name_that_fits_two_models_is_refused():
    with router({"Org/Repo:Q4": "unloaded", "Org/Repo:Q8": "unloaded"}) as server:
        async with opened(server, "llamacpp") as provider:
            with pytest.raises(ProviderError, match="Org/Repo:Q4 and Org/Repo:Q8"):
                await provider.download("Org/Repo", print)
    assert not changes(server)


async def test_a_failed_download_gives_its_reason():
    with router({}, ["failed"], "disk full") as server:
        async with opened(server, "llamacpp") as provider:
            with pytest.raises(ProviderError, match="could not download Org/Repo:Q4: disk full"):
                await provider.download("Org/Repo:Q4", print)


async def test_cancelling_stops_the_download_on_the_server():
    wanted = {"model": "Org/Repo:Q4"}
    with router({}, ["progress"]) as server:
        async with opened(server, "llamacpp") as provider, asyncio.timeout(30):
            download = asyncio.create_task(provider.download("Org/Repo:Q4", print))
            while not changes(server):
                await asyncio.sleep(0.01)
            download.cancel()
            with pytest.raises(asyncio.CancelledError):
                await download
    assert changes(server) == [("POST", "/models", wanted), ("POST", "/models/unload", wanted)]


async def test_delete_unloads_and_removes_exactly_one_id():
    models, wanted = {"Org/R&d+:Q4": "loaded", "Org/R&d+:Q8": "loaded"}, {"model": "Org/R&d+:Q4"}
    with router(models) as server:
        async with opened(server, "llamacpp") as provider:
            with pytest.raises(ProviderError, match="has no model"):
                await provider.delete("Org/R&d+")
            await provider.delete("Org/R&d+:Q4")
    assert changes(server) == [("POST", "/models/unload", wanted), ("DELETE", "/models", wanted)]
    assert models == {"Org/R&d+:Q8": "loaded"}


async def test_an_assistant_message_that_is_continued_is_no_part_of_the_answer():
    question, start = Message(role="user", content="It is"), Message(role="assistant", content="It is")
    with FakeOpenAI(in_turn("It is Paris", Reply("It is ", finish_reason="length"), "It is Paris")) as server:
        async with opened(server, "llamacpp") as provider:
            continued, cut, plain = [
                await provider.chat(ChatRequest("model", messages, RunConfig(), None, None))
                for messages in ([question, start], [question, start], [question])
            ]
    assert (continued.text, cut.failure, plain.text) == (" Paris", TOKEN_LIMIT_FAILURE, "It is Paris")
