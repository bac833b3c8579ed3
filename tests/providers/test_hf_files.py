"""Downloads and the cache, through the real huggingface_hub and a loopback hub."""

import asyncio
import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError
from cannonade.formats.provider import Download
from cannonade.formats.suite import RunConfig
from cannonade.providers.hf import HuggingFace

COMMIT = "c0ffee" + "0" * 34
SMALL = {"config.json": b"{}", "tokenizer.json": b"{ }", "tokenizer_config.json": b'{"chat_template": "x"}'}
CHAT = SMALL | {"model.safetensors": b"w" * 1000}
INDEX = json.dumps({"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}}).encode()
SHARDED = SMALL | {"model.safetensors.index.json": INDEX, "model-1.safetensors": b"1", "model-2.safetensors": b"22"}
UNWANTED = dict.fromkeys(["pytorch_model.bin", "consolidated.safetensors", "onnx/model.onnx", "own.py"], b"no")
REPOSITORIES = {
    "org/chat": CHAT,
    "org/fork": CHAT,
    "org/gated": CHAT,
    "org/sharded": SHARDED | UNWANTED,
    "org/base": CHAT | {"tokenizer_config.json": b"{  }"},
    "org/gguf": {"model.gguf": b"g"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        repository, name = re.search(r"(org/\w+)(?:/resolve/\w+/([^?]+))?", self.path).groups()
        if repository not in REPOSITORIES:
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        contents = REPOSITORIES[repository]
        if name is None:
            listing = [{"type": "file", "path": path, "size": len(body), "oid": "0"} for path, body in contents.items()]
            return self.reply(200, json.dumps(listing if "/tree/" in self.path else {"id": repository}).encode(), {})
        if repository == "org/gated":
            return self.reply(401, b"{}", {"X-Error-Code": "GatedRepo"})
        if name == self.server.stalls and self.command == "GET":
            self.server.stalled.set()
            return self.server.closing.wait()
        body = contents[name]
        return self.reply(200, body, {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'})

    do_HEAD = do_GET

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))  # The variable is read at import.
    return tmp_path / "hub"


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.stalls = [], None
        server.stalled, server.closing = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.closing.set()
        server.shutdown()


def download(model):
    return HuggingFace().download(model, lambda done, total: None)


def write(folder, contents):
    folder.mkdir(parents=True)
    for name, body in contents.items():
        (folder / name).write_bytes(body)
    return folder


def put_in_cache(cache, model, contents):
    repository = cache / f"models--{model.replace('/', '--')}"
    write(repository / "refs", {"main": COMMIT.encode()})
    return write(repository / "snapshots" / COMMIT, contents)


async def test_only_the_needed_files_are_fetched_and_only_once(cache, hub):
    hf, progress = HuggingFace(), []
    assert await hf.find("org/sharded") is None
    assert await hf.download("org/sharded", lambda *step: progress.append(step)) == Download("org/sharded", fresh=True)
    assert {path.name for path in cache.glob("*/snapshots/*/*")} == set(SHARDED)
    assert progress[-1] == (sum(map(len, SHARDED.values())),) * 2

    hub.requests.clear()
    assert await download("org/sharded") == Download("org/sharded", fresh=False)
    [listed] = await hf.models()
    assert listed == await hf.find("org/sharded")
    assert (listed.id, listed.digest, listed.loaded) == ("org/sharded", COMMIT, False)
    assert hub.requests == []

    await hf.delete("org/sharded")
    assert list(cache.glob("models--*")) == []


async def test_a_model_that_the_user_had_in_part_is_completed_and_not_fresh(cache):
    put_in_cache(cache, "org/sharded", {name: body for name, body in SHARDED.items() if "-2" not in name})
    assert await HuggingFace().find("org/sharded") is None
    assert not (await download("org/sharded")).fresh
    assert await HuggingFace().find("org/sharded")


async def test_of_two_downloads_at_once_only_one_is_fresh():
    downloads = await asyncio.gather(download("org/chat"), download("org/chat"))
    assert sorted(each.fresh for each in downloads) == [False, True]


@pytest.mark.parametrize("had", [{}, {"config.json": b"{}"}])
async def test_a_cancelled_download_clears_away_only_its_own(cache, hub, had):
    if had:
        put_in_cache(cache, "org/chat", had)
    hub.stalls = "model.safetensors"
    downloading = asyncio.create_task(download("org/chat"))
    assert await asyncio.to_thread(hub.stalled.wait, 60)
    assert list(cache.rglob("*.incomplete"))
    downloading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await downloading
    assert not list(cache.rglob("*.incomplete"))
    assert len(list(cache.glob("models--*"))) == len(list(cache.rglob("config.json"))) == len(had)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("org/unknown", "has no model org/unknown"),
        ("org/gated", "is gated. Accept its terms"),
        ("org/base", "not a chat model"),
        ("org/gguf", "use Ollama or llama.cpp"),
        ("org/../../chat", "neither a folder nor a Hugging Face id"),
        ("org--chat", "neither a folder nor a Hugging Face id"),
        ("./absent", "There is no folder"),
    ],
)
async def test_what_cannot_be_used_is_refused_before_its_weights_are_fetched(cache, hub, model, message):
    with pytest.raises(ProviderError, match=message) as caught:
        await download(model)
    assert not isinstance(caught.value, ProviderUnavailableError)
    assert not [path for path in hub.requests if "safetensors" in path]
    assert list(cache.glob("models--*")) == []


async def test_an_unreachable_hub_is_a_passing_fault(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ProviderUnavailableError, match="Check the network"):
        await download("org/chat")


async def test_listing_shows_only_complete_chat_models_and_deleting_spares_a_fork(cache):
    for model in ("org/chat", "org/fork", "org/base", "org/gguf"):
        put_in_cache(cache, model, REPOSITORIES[model])
    put_in_cache(cache, "org/damaged", CHAT | {"tokenizer_config.json": b"{"})
    hf = HuggingFace()
    assert [model.id for model in await hf.models()] == ["org/chat", "org/fork"]
    await hf.delete("org/fork")
    assert [model.id for model in await hf.models()] == ["org/chat"]
    assert len(list(cache.glob("models--*"))) == 4


async def test_a_folder_goes_by_its_absolute_path_and_is_never_deleted(tmp_path, monkeypatch):
    folder, hf = write(tmp_path / "mine", CHAT), HuggingFace()
    monkeypatch.chdir(tmp_path)
    found = await hf.find("mine")
    assert (found.id, found.size_bytes) == (str(folder), sum(map(len, CHAT.values())))
    assert await download("./mine") == Download(str(folder), fresh=False)
    os.utime(folder / "model.safetensors", (1, 1))
    assert (await hf.find("mine")).digest != found.digest
    with pytest.raises(ProviderError, match="does not delete it"):
        await hf.delete("mine")
    assert {path.name for path in folder.iterdir()} == set(CHAT)


async def test_loading_never_downloads(hub):
    hf = HuggingFace()
    with pytest.raises(ProviderStoppedError, match="cannonade models pull hf:org/chat"):
        await hf.load("org/chat", RunConfig())
    await hf.aclose()
    assert hub.requests == []
