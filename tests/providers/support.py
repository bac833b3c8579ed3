import signal
import time
from contextlib import aclosing

from cannonade.formats.chat import ChatRequest
from cannonade.formats.provider import ProviderSpec
from cannonade.formats.suite import Message, RunConfig
from cannonade.providers import open_provider
from tests.fakes.ollama import FakeOllama
from tests.fakes.openai import FakeOpenAI


def opened(server, kind="custom", path="", **fields):
    return aclosing(open_provider(ProviderSpec(id="id", name="Server", type=kind, url=server.url + path, **fields)))


def request(prompt="Hello", *, model="model", timeout_seconds=None, json_schema=None, **sampling):
    messages = [Message(role="user", content=prompt)]
    return ChatRequest(model, messages, RunConfig(**sampling), timeout_seconds, json_schema)


def fake(kind, reply):
    return FakeOllama(reply, installed=["model"]) if kind == "ollama" else FakeOpenAI(reply)


async def answer(reply, kind="custom", **options):
    with fake(kind, reply) as server:
        async with opened(server, kind) as provider:
            return await provider.chat(request(**options))


def stop_process(process, seconds):
    process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        process.send_signal(signal.SIGCONT)
