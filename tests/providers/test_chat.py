import json
import random
from itertools import repeat

import pytest

from cannonade.errors import InputError, ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.providers import reserved_request_keys, streams
from cannonade.providers.completion import TOKEN_LIMIT_FAILURE
from tests.fakes.openai import DONE, FakeOpenAI, Reply, delta, event, in_turn
from tests.fakes.server import WIRE
from tests.providers.support import answer, fake, opened, request

KEY = "sk-0123456789abcdefghijklmnop"


async def test_real_replies_are_read():
    llama = await answer(Reply(wire="llamacpp-chat-stream-with-usage.200.sse"))
    assert (llama.finish_reason, llama.metrics.total_tokens, llama.metrics.cached_input_tokens) == ("length", 39, 36)
    assert llama.metrics.tokens_per_second is None
    ollama = await answer(Reply(wire="ollama-chat-stream-stop.200.ndjson"), "ollama")
    assert (ollama.text, ollama.metrics.output_tokens) == ("The capital of France is Paris.", 8)
    repeated = await answer(Reply(wire="ollama-chat-stream-repeat-abort.200.ndjson"), "ollama")
    assert "repeating" in repeated.failure
    assert repeated.text.startswith(" cat cat")
    unstreamed = await answer(Reply(wire="llamacpp-chat-reasoning-cut-off.200.json"))
    assert (unstreamed.failure, unstreamed.reasoning) == (TOKEN_LIMIT_FAILURE, "Let me think")


async def test_thinking_and_cost_are_kept_apart():
    completion = await answer(Reply("<think>Hm</think>\nParis", cost=0.25))
    assert (completion.text, completion.reasoning, completion.metrics.cost) == ("Paris", "Hm", 0.25)


@pytest.mark.parametrize(
    ("usage", "metadata", "cost"),
    [
        ({"cost": 0.25, "gateway_cost": 0.5}, {"cost": "0.25"}, 0.5),
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 9}}, {}, 0.25),
        ({"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.25}}, {}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 9}}, {}, 9.25),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 9}}, {}, 9),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": None}}, {}, None),
        ({}, {"cost": "0.000125"}, 0.000125),
        ({}, {"cost": "0"}, 0),
        ({"cost": None}, {"generationId": "gen_1"}, None),
    ],
)
async def test_cost_is_read_from_each_gateway_field(usage, metadata, cost):
    choice = {"delta": {"provider_metadata": {"gateway": metadata}}, "finish_reason": "stop"}
    last = event({"choices": [choice], "usage": usage | {"completion_tokens": 1}})
    metrics = (await answer(Reply(body=[delta(content="Paris"), last, DONE]), "vercel")).metrics
    assert (metrics.cost, metrics.output_tokens) == (cost, 1)


@pytest.mark.parametrize(
    ("kind", "reply", "expected"),
    [
        ("custom", Reply(wire="llamacpp-chat-stream-error-midway.200.sse"), ProviderUnavailableError),
        ("custom", Reply(wire="llamacpp-router-chat-stream-cut-by-crash.200.sse"), ProviderUnavailableError),
        ("custom", Reply(wire="llamacpp-router-error-chat-unknown-model.400.json"), ProviderStoppedError),
        ("custom", Reply(wire="llamacpp-error-overlong.400.json"), ProviderError),
        ("custom", Reply("Par", cut=True), ProviderUnavailableError),
        ("custom", Reply(status=429), RateLimitedError),
        ("custom", Reply(status=429, body={"error": {"code": "insufficient_quota"}}), ProviderStoppedError),
        ("custom", Reply("flagged by moderation", status=403), ProviderError),
        ("custom", Reply(status=307, headers={"Location": "/elsewhere"}), ProviderStoppedError),
        ("custom", Reply(body=repeat(delta(content="x" * 50_000))), ProviderError),
        ("custom", Reply(body=repeat(b"x" * 500_000)), ProviderError),
        ("custom", Reply(body=repeat(b": wait\n\n" * 1000)), ProviderError),
        ("custom", Reply(status=400, body=repeat(b"x" * 5000)), ProviderError),
        ("ollama", Reply(wire="ollama-chat-stream-error-midway.200.ndjson"), ProviderUnavailableError),
        ("ollama", Reply(wire="ollama-error-option-type.500.json"), ProviderError),
    ],
)
async def test_a_fault_is_no_answer_and_says_how_far_it_reaches(kind, reply, expected):
    with pytest.raises(ProviderError) as fault:
        await answer(reply, kind)
    assert next(each for each in type(fault.value).__mro__ if each.__module__ == "cannonade.errors") is expected


async def test_a_timeout_keeps_the_text_and_silence_is_an_error(monkeypatch):
    completion = await answer(Reply("So far", hang=True), timeout_seconds=0.5)
    assert (completion.text, completion.failure) == ("So far", "Timed out after 500ms")
    monkeypatch.setattr(streams, "MAX_SILENCE_SECONDS", 0.2)
    with pytest.raises(ProviderError, match="no token"):
        await answer(Reply(body=repeat(b": wait\n\n"), gap=0.01))


async def test_an_echoed_key_is_hidden(monkeypatch):
    monkeypatch.setenv("CUSTOM_API_KEY", KEY)
    split = Reply(body=[delta(content=KEY[:9]), delta(content=f"{KEY[9:]} {KEY[:7]}"), delta("length"), DONE])
    with FakeOpenAI(in_turn(split, Reply(f"Wrong: {KEY[:20]}...", status=401))) as server:
        async with opened(server, auth="env") as provider:
            assert (await provider.chat(request())).text == "[key hidden] [key hidden]"
            with pytest.raises(ProviderStoppedError, match=r"Wrong: \[key hidden\].*CUSTOM_API_KEY"):
                await provider.chat(request())


@pytest.mark.parametrize("key", ["", "two\nlines", "clé"])
def test_an_unusable_key_names_its_variable(key, monkeypatch):
    monkeypatch.setenv("MY_KEY", key)
    with pytest.raises(InputError, match="MY_KEY"):
        opened(FakeOpenAI(), auth="env", key_variable="MY_KEY")


async def test_loopback_skips_the_proxy_and_needs_no_listing(monkeypatch):
    with FakeOpenAI() as proxy, FakeOpenAI(models=None) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        async with opened(server) as provider:
            await provider.check()
    assert (len(proxy.calls), len(server.calls)) == (0, 1)


async def test_extra_data_tunes_a_request_but_cannot_redirect_it():
    extra = {"MODEL": "other", "meſſages": [], "Truncate": True, "keep_alive": 0, "Options": {"num_ctx": 9}}
    with fake("ollama", "Hi") as server:
        async with opened(server, "ollama") as provider:
            await provider.chat(request(max_tokens=5, extra_request_data=extra))
    [body] = server.requests
    assert set(body) == {"model", "messages", "stream", "options", "truncate", "shift"}
    assert (body["model"], body["truncate"], body["options"]) == ("model", False, {"num_predict": 5, "num_ctx": 9})
    nested = {"providerOptions": {"gateway": {"models": [], "order": []}}}
    assert reserved_request_keys(nested) == ["providerOptions.gateway.models"]


async def test_a_refused_schema_and_token_limit_name_are_remembered():
    def reply(body):
        refused = {"response_format", "max_tokens"} & set(body)
        return Reply(f"Unsupported parameter: {max(refused)}", status=400) if refused else "{}"

    with FakeOpenAI(reply) as server:
        async with opened(server) as provider:
            for _ in range(2):
                await provider.chat(request(json_schema={"type": "object"}, max_tokens=5))
    assert [body.get("max_completion_tokens") for body in server.requests] == [None, None, 5, 5]


async def test_odd_text_survives_wherever_the_stream_is_split():
    rng = random.Random(1)
    for _ in range(25):
        parts = rng.choices(["\u2028", "\x00", "\ud800x", "שלום", "\x1b[0m", "😀", "\r\n", "data: [DONE]"], k=8)
        data = b"".join(delta(content=part) for part in parts) + event({"usage": None}) + DONE
        data, step = data.replace(b"\n", rng.choice([b"\n", b"\r\n"])), rng.randint(1, 40)
        pieces = [data[start : start + step] for start in range(0, len(data), step)]
        assert (await answer(Reply(body=pieces))).text == "".join(parts)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("custom", "llamacpp-chat-stream-with-usage.200.sse"), ("ollama", "ollama-chat-stream-stop.200.ndjson")],
)
async def test_a_damaged_stream_gives_an_answer_or_our_own_error(kind, name):
    rng, original, outcomes = random.Random(2), (WIRE / name).read_bytes(), set()

    def damaged(body):
        field = rng.choice([part for part in original.split(b'"') if part.replace(b"_", b"").isalpha()])
        value = json.dumps(rng.choice([None, [], [1], {}, "x", -1, 1e999, True])).encode()
        data, at = original.replace(b'"%b":' % field, b'"%b":%b,"x":' % (field, value)), rng.randrange(len(original))
        return Reply(body=data[:at] + rng.randbytes(rng.choice([0, 0, 3])) + data[at:])

    with fake(kind, damaged) as server:
        async with opened(server, kind) as provider:
            for _ in range(300):
                try:
                    outcomes.add(type((await provider.chat(request())).text))
                except ProviderError:
                    outcomes.add(ProviderError)
    assert outcomes == {str, ProviderError}
