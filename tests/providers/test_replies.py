"""Replies that are not answers, and error responses."""

import json

import pytest

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.formats.chat import ChatRequest
from cannonade.formats.suite import Message, RunConfig
from cannonade.formats.usage import Metrics
from cannonade.providers import Asker
from cannonade.providers.completion import REFUSAL_FAILURE, TOKEN_LIMIT_FAILURE, TOOL_CALL_FAILURE, completed
from cannonade.providers.faults import MissingError, RefusedError
from tests.fakes.ollama import line
from tests.fakes.openai import DONE, FakeOpenAI, Reply, delta, echo, event, in_turn
from tests.providers.support import answer, opened, request

TOOL_CALLS = [{"index": 0, "function": {"name": "refund", "arguments": "{}"}}]
REPEAT_ERROR = "prediction aborted, token repeat limit reached"
FORMAT_ERROR = "The model produced output that does not match the expected peg-native format"
TOO_LARGE_ERROR = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 51234."
LONG_PROMPT = "Please read this sentence carefully. " * 1000


async def get_error(reply, kind="custom", **options):
    with pytest.raises(ProviderError) as raised:
        await answer(reply, kind, **options)
    return raised.value


@pytest.mark.parametrize(
    "finish_reason",
    [
        *("content_filter", "content-filter", "content_filtered", "content_filter: OTHER", "guardrail_intervened"),
        *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR", "sensitive"),
        *("ERROR_TOXIC", "refusal", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "repetition"),
    ],
)
def test_failing_finish_reason_is_reported_with_the_partial_text(finish_reason):
    completion = completed("So far", Metrics(), finish_reason=finish_reason)
    assert completion.text == "So far" and finish_reason in completion.failure


@pytest.mark.parametrize(
    "finish_reason",
    ["abort", "cancelled", "error", "ERROR", "network_error", "insufficient_system_resource", "pause_turn", "OTHER"],
)
def test_aborted_generation_raises_a_retryable_error(finish_reason):
    with pytest.raises(ProviderUnavailableError, match=finish_reason) as raised:
        completed("So far", Metrics(cost=0.5), finish_reason=finish_reason)
    assert raised.value.cost == 0.5


@pytest.mark.parametrize("finish_reason", ["length", "MAX_TOKENS", "model_length", "model_context_window_exceeded"])
def test_token_limit_is_normalized_to_length(finish_reason):
    completion = completed("So far", Metrics(), finish_reason=finish_reason)
    assert (completion.finish_reason, completion.failure) == ("length", None)


@pytest.mark.parametrize("finish_reason", [None, "stop", "STOP", "end_turn", "eos_token", "tool_calls", "new_reason"])
def test_text_with_an_ordinary_finish_reason_is_an_answer(finish_reason):
    assert completed("Paris", Metrics(), finish_reason=finish_reason).failure is None


@pytest.mark.parametrize(
    ("kind", "chunks", "expected_failure"),
    [
        ("custom", [delta(tool_calls=TOOL_CALLS), delta("tool_calls")], TOOL_CALL_FAILURE),
        ("custom", [delta(content="\n", tool_calls=TOOL_CALLS), delta("stop")], TOOL_CALL_FAILURE),
        ("custom", [delta("function_call")], TOOL_CALL_FAILURE),
        ("ollama", [line({"message": {"tool_calls": TOOL_CALLS}}), line({"done": True})], TOOL_CALL_FAILURE),
        ("custom", [delta(refusal="I cannot."), delta("stop")], REFUSAL_FAILURE),
        ("custom", [delta("stop", content=[{"type": "refusal", "refusal": "No."}])], REFUSAL_FAILURE),
        ("custom", [delta("new_reason")], "new_reason"),
        ("custom", [event({"choices": [{"finish_reason": "content_filter"}]}), DONE], "content_filter"),
        ("custom", [delta("stop", content="So"), delta("content_filter"), DONE], "content_filter"),
        ("custom", [delta("content_filter", content="So"), delta("stop"), DONE], "content_filter"),
        (
            "custom",
            [delta(content="So"), event({"choices": [{"finish_reason": "stop", "native_finish_reason": "SPII"}]})],
            "SPII",
        ),
        ("ollama", [line({"message": {"content": "So"}}), line({"error": REPEAT_ERROR})], REPEAT_ERROR),
        ("llamacpp", [delta(content="So"), event({"error": {"code": 500, "message": FORMAT_ERROR}})], FORMAT_ERROR),
    ],
)
async def test_stream_without_an_answer_is_the_models_failure(kind, chunks, expected_failure):
    assert expected_failure in (await answer(Reply(body=chunks), kind)).failure


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("ollama", REPEAT_ERROR),
        ("custom", REPEAT_ERROR),
        ("llamacpp", FORMAT_ERROR),
        ("llamacpp", "Failed to parse input at pos 0: your credit balance is too low"),
    ],
)
async def test_status_500_for_invalid_output_is_the_models_failure(kind, message):
    assert message in (await answer(Reply(message, status=500), kind)).failure


async def test_reasoning_content_parts_are_separated():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text", "text": "Paris"}]
    completion = await answer(Reply(body=[delta("stop", content=parts), DONE]))
    assert (completion.reasoning, completion.text) == ("Hm", "Paris")


async def test_cut_off_reasoning_is_detected_once_the_template_is_known_to_open_the_block():
    cut_off = Reply("I should not", finish_reason="length")
    without_reasoning = {"chat_template_kwargs": {"enable_thinking": False}}
    with FakeOpenAI(in_turn("Hm.</think>billing", cut_off)) as server:
        async with opened(server) as provider:
            await provider.chat(request())
            completion = await provider.chat(request())
            assert (completion.reasoning, completion.failure) == ("I should not", TOKEN_LIMIT_FAILURE)
            for other in request(model="other"), request(extra_request_data=without_reasoning):
                assert (await provider.chat(other)).text == "I should not"


@pytest.mark.parametrize(
    ("prompt", "status", "expected_type"),
    [
        ("insufficient_quota", 400, RefusedError),
        ("Why is my credit balance is too low?", 400, RefusedError),
        ('Classify:\n"invalid_api_key" — déjà vu', 422, RefusedError),
        ("The log says model gpt-5 not found", 400, RefusedError),
        ("max_tokens is not supported", 400, RefusedError),
        ("Fix my grammar", 500, ProviderUnavailableError),
        (REPEAT_ERROR, 500, ProviderUnavailableError),
        (f"Explain: {FORMAT_ERROR}", 503, ProviderUnavailableError),
        ("Why is the request too large?", 429, RateLimitedError),
        ("My card is blocked", 403, ProviderStoppedError),
    ],
)
@pytest.mark.parametrize("quote", [str, repr, json.dumps, lambda prompt: f"{prompt[:-3]}..."])
async def test_echoed_prompt_does_not_classify_an_error(prompt, status, expected_type, quote):
    error = await get_error(Reply(f"Cannot process {quote(prompt)}", status=status), prompt=prompt)
    assert type(error) is expected_type


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("custom", lambda body: Reply(status=500, body={"detail": [{"input": body["messages"]}]})),
        ("custom", lambda body: Reply(body=event({"error": {"message": f"Failed on {echo(body)}"}}))),
        ("custom", lambda body: Reply("Failed near 'insufficient_quota'", status=500)),
        ("ollama", lambda body: Reply(body=line({"error": f"Failed on {echo(body)}"}))),
    ],
)
async def test_echo_is_recognized_in_every_error_format(kind, reply):
    error = await get_error(reply, kind, prompt="What does insufficient_quota mean?")
    assert type(error) is ProviderUnavailableError


@pytest.mark.parametrize(
    ("reply", "prompt", "expected_type"),
    [
        (Reply(TOO_LARGE_ERROR, status=429), "Hello", ProviderError),
        (Reply(TOO_LARGE_ERROR, status=429), "Is this request too large?", ProviderError),
        (Reply("Your credit balance is too low", status=400), "My credit balance is too low.", ProviderStoppedError),
        (Reply(status=429, body={"error": {"code": "insufficient_quota"}}), "insufficient_quota", ProviderStoppedError),
        (Reply("m:free requires moderation", status=403), "You are a moderator", ProviderError),
        (Reply("model 'x' not found", status=400), "Hello", MissingError),
        (Reply("The seed does not match the expected format", status=400), "Hello", RefusedError),
    ],
)
async def test_servers_own_words_classify_an_error(reply, prompt, expected_type):
    assert type(await get_error(reply, prompt=prompt)) is expected_type


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        (LONG_PROMPT, {"prompt_tokens": 2048}),
        (LONG_PROMPT, {"prompt_tokens": 2048, "prompt_tokens_details": {"cached_tokens": 2047}}),
        (LONG_PROMPT, {"prompt_tokens": 20}),
        ("word " * 400, {"prompt_tokens": 128}),
        ("请仔细阅读这句话。" * 5000, {"prompt_tokens": 4096}),
        (json.dumps([{"id": 1, "name": "x"}] * 5000, separators=(",", ":")), {"prompt_tokens": 4096}),
    ],
    ids=range(6),
)
async def test_truncated_prompt_is_an_error_with_its_cost(prompt, usage):
    error = await get_error(Reply("Paris", usage=usage, cost=0.5), prompt=prompt)
    assert (type(error), error.cost) == (ProviderError, 0.5) and "truncated the prompt" in str(error)


async def test_prompt_truncated_by_ollama_is_an_error():
    reply = Reply(wire="ollama-chat-overlong-silently-truncated.200.json")
    assert "only 128 input tokens" in str(await get_error(reply, "ollama", prompt="one two " * 200))


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        *((unit * 50_000, {"prompt_tokens": 400}) for unit in (" ", "\n", "-", "a", "ab", "哈", "= ")),
        (("cell" + " " * 200) * 500, {"prompt_tokens": 1000}),
        ("word " * 500, {"prompt_tokens": 10}),
        *((LONG_PROMPT, {"prompt_tokens": token_count}) for token_count in (None, 0, 1, 5000)),
        (LONG_PROMPT, {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 6000}}),
        (LONG_PROMPT, {"prompt_tokens": 9, "cache_read_input_tokens": 6000}),
        (LONG_PROMPT, {"prompt_tokens": 9, "cache_creation_input_tokens": 6000}),
    ],
    ids=range(16),
)
async def test_plausible_or_absent_token_count_is_accepted(prompt, usage):
    assert (await answer(Reply("Paris", usage=usage), prompt=prompt)).text == "Paris"


async def test_reasoning_in_earlier_messages_is_not_expected_in_the_token_count():
    turns = ("user", "Hi"), ("assistant", f"<think>{LONG_PROMPT}</think>Hello"), ("user", "Bye")
    messages = [Message(role=role, content=content) for role, content in turns]
    with FakeOpenAI(Reply("Bye", usage={"prompt_tokens": 20})) as server:
        async with opened(server) as provider:
            assert (await provider.chat(ChatRequest("model", messages, RunConfig()))).text == "Bye"


@pytest.mark.parametrize("suspend", ["stop_process", "sleep_system"])
async def test_suspension_repeats_a_timeout_and_discards_the_timings_of_an_answer(clock, suspend):
    def reply(body):
        getattr(clock, suspend)(60)
        return Reply("Paris", hang=len(server.requests) == 1)

    with FakeOpenAI(reply) as server:
        async with opened(server) as provider:
            completion = await Asker(provider, concurrency=1).ask(request(timeout_seconds=0.5))
    assert (completion.text, completion.failure, completion.metrics.duration_ms) == ("Paris", None, None)
    assert completion.metrics.output_tokens == 1
