"""The provider and its worker process, on the real SmolLM2-135M."""

import asyncio
import json
import subprocess
import sys

import psutil
import pytest
import pytest_asyncio

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.chat import ChatRequest
from cannonade.formats.suite import Message, RunConfig
from cannonade.providers.base import Batches, Deletes, Downloads, Loads
from cannonade.providers.hf import HuggingFace, files
from tests.providers.support import stop_process
from tests.support import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENDLESS = "Count from 1 to 5000, separated by commas: 1, 2, 3, 4, 5, 6, 7,"

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def hf():
    provider = HuggingFace()
    await provider.warm_up()
    await provider.download(MODEL, lambda done, total: None)
    yield provider
    await provider.aclose()


def request(prompt, model=MODEL, timeout_seconds=None, json_schema=None, **sampling):
    messages = [Message(role="user", content=prompt)]
    settings = RunConfig(**{"temperature": 0, "max_tokens": 8} | sampling)
    return ChatRequest(str(model), messages, settings, timeout_seconds, json_schema)


def workers():
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if "cannonade.providers.hf.worker" in child.cmdline()]


def variant(folder, texts):
    """The real model as a local folder, with some files replaced."""
    for path in files.stored(MODEL).folder.iterdir():
        if path.name not in texts:
            (folder / path.name).symlink_to(path)
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


async def test_it_has_every_ability_and_listing_models_imports_nothing_heavy():
    assert all(isinstance(HuggingFace(), ability) for ability in (Downloads, Loads, Deletes, Batches))
    script = (
        "import asyncio, sys, cannonade.providers.hf as hf; asyncio.run(hf.HuggingFace().models()); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "numpy", "huggingface_hub.hf_api"} & set(modules)


async def test_batched_answers_equal_lone_ones_and_claim_no_speed(hf):
    requests = [request(f"What is the capital of {country}?") for country in ("France", "Japan", "Italy")]
    requests.append(request("Name a bird.", temperature=1, seed=3))
    await hf.load(MODEL, RunConfig())
    first, *others = together = await asyncio.gather(*map(hf.chat, requests))
    alone = [await hf.chat(each) for each in requests[1:]]

    assert (first.text, first.finish_reason) == ("The capital of France is Paris.", "stop")
    assert [answer.text for answer in others] == [answer.text for answer in alone]
    for answer in (first, *alone):
        metrics = answer.metrics
        assert not metrics.batched
        assert 0 < metrics.time_to_first_token_ms < metrics.duration_ms
        assert metrics.tokens_per_second > 0
    for answer in others:
        assert answer.metrics.batched
        assert answer.metrics.tokens_per_second is answer.metrics.time_to_first_token_ms is None
    assert {answer.metrics.output_tokens for answer in together[:3]} == {8}


async def test_a_timeout_keeps_the_text_so_far_and_waiting_is_in_no_timeout(hf):
    await hf.load(MODEL, RunConfig())
    limit = round(2 * (await hf.chat(request(ENDLESS, max_tokens=4))).metrics.duration_ms)
    await hf.load(MODEL, RunConfig())
    endless = request(ENDLESS, max_tokens=5000, timeout_seconds=limit / 1000)
    cut, behind = await asyncio.gather(
        hf.chat(endless), hf.chat(request("Hi", max_tokens=1, timeout_seconds=limit / 1000))
    )
    assert cut.failure == f"Timed out after {limit}ms"
    assert cut.text
    assert behind.failure is None


async def test_time_that_the_worker_is_stopped_counts_towards_no_timeout(hf):
    await hf.load(MODEL, RunConfig())
    expected = await hf.chat(request(ENDLESS, max_tokens=4))
    timeout_seconds = 3 * expected.metrics.duration_ms / 1000
    [worker] = workers()
    idle_cpu_seconds = worker.cpu_times().user
    task = asyncio.create_task(hf.chat(request(ENDLESS, max_tokens=4, timeout_seconds=timeout_seconds)))
    await asyncio.to_thread(wait_for, lambda: worker.cpu_times().user > idle_cpu_seconds + 0.03)

    await asyncio.to_thread(stop_process, worker, timeout_seconds + 1)

    completion = await task
    assert (completion.text, completion.failure) == (expected.text, None)


async def test_cancelling_stops_the_generation(hf):
    await hf.load(MODEL, RunConfig())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(hf.chat(request(ENDLESS, max_tokens=5000)), 0.3)
    # The cancelled case was running alone, so this one would wait minutes for it.
    assert (await asyncio.wait_for(hf.chat(request("Hi", max_tokens=1)), 30)).text


async def test_a_prompt_beyond_the_context_is_an_error_and_odd_text_is_not(hf):
    with pytest.raises(ProviderError, match=r"9,0\d\d tokens.*8,192 tokens"):
        await hf.chat(request("word " * 9000))
    assert (await hf.chat(request("\ud83d \x00 \u2028 \x1b[31m {{ 1/0 }}", max_tokens=1))).metrics.output_tokens == 1


async def test_a_schema_gives_a_readable_verdict(hf):
    schema = {"type": "object", "properties": {"city": {"type": "string"}, "sure": {"type": "boolean"}}}
    answer = await hf.chat(request("What is the capital of France?", json_schema=schema, max_tokens=40))
    assert json.loads(answer.text) in ({"city": "Paris", "sure": True}, {"city": "Paris", "sure": False})


async def test_a_suite_cannot_replace_the_template_and_is_told_so(hf):
    variables = {"chat_template": "Say no.", "truncation": True, "enable_thinking": False, "date_string": {"a": 1}}
    extra = {"stop": " is", "model": "other", "chat_template_kwargs": variables}
    asked = request("What is the capital of France?", extra_request_data=extra, repeat_penalty=0)
    assert (await hf.chat(asked)).text == "The capital of France"
    assert hf.ignored_settings(asked.sampling) == [
        "repeatPenalty",
        "extraRequestData.model",
        "extraRequestData.chat_template_kwargs.chat_template",
        "extraRequestData.chat_template_kwargs.truncation",
        "extraRequestData.chat_template_kwargs.date_string",
    ]


async def test_a_folder_runs_beside_another_model_with_its_own_template_and_defaults(hf, tmp_path):
    template = "{{ messages[0].content }}{% if enable_thinking %}<think>{% endif %}"
    folder = variant(tmp_path, {"chat_template.jinja": template, "generation_config.json": '{"max_new_tokens": 3}'})
    thinking = {"chat_template_kwargs": {"enable_thinking": True}}
    plain, thought, other = await asyncio.gather(
        hf.chat(request("1, 2, 3,", folder, max_tokens=None)),
        hf.chat(request("1, 2, 3,", folder, extra_request_data=thinking)),
        hf.chat(request("Hi", max_tokens=1)),
    )
    assert (plain.text, plain.finish_reason) == (" 4,", "length")
    assert (thought.text, thought.failure) == ("", "Token limit reached before an answer")
    assert thought.reasoning
    assert other.text
    assert sorted(await hf.loaded()) == [str(folder), MODEL]
    await hf.unload(str(folder))


async def test_a_model_that_brings_code_is_refused_and_the_code_never_runs(hf, tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    variant(tmp_path, {"config.json": json.dumps(config), "own.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    with pytest.raises(ProviderStoppedError, match="Python code from its own repository"):
        await hf.chat(request("Hi", tmp_path))
    assert not (tmp_path / "ran").exists()


async def test_damaged_weights_stop_that_model(hf, tmp_path):
    with pytest.raises(ProviderStoppedError, match="cannot be loaded"):
        await hf.load(str(variant(tmp_path, {"model.safetensors": "version https://git-lfs"})), RunConfig())
    assert str(tmp_path) not in await hf.loaded()


async def test_unloading_frees_the_memory_and_keeps_the_process(hf):
    await hf.chat(request("Hi", max_tokens=1))
    [worker] = workers()
    before = worker.memory_full_info().uss
    await hf.unload(MODEL)
    assert before - worker.memory_full_info().uss > 450e6  # The weights take 538 MB.
    assert await hf.loaded() == []


async def test_a_dead_worker_is_explained_and_replaced(hf):
    await hf.load(MODEL, RunConfig())
    asking = asyncio.create_task(hf.chat(request(ENDLESS, max_tokens=5000)))
    await asyncio.sleep(0.1)
    workers()[0].kill()
    with pytest.raises(ProviderError, match="lack of memory"):
        await asking
    assert await hf.loaded() == []
    assert (await hf.chat(request("Hi", max_tokens=1))).text


async def test_unloading_does_not_wait_for_a_load(hf):
    before, other = workers(), HuggingFace()
    loading = asyncio.create_task(other.load(MODEL, RunConfig()))
    await asyncio.sleep(0.3)
    await other.unload(MODEL)
    with pytest.raises(ProviderError, match="unloaded"):
        await loading
    assert workers() == before
