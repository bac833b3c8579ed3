"""One file, so that one worker builds the model and starts the servers."""

import json
import signal

import httpx
import pytest

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.suite import RunConfig
from cannonade.providers.completion import REASONING_FAILURE
from tests.providers import support
from tests.providers.support import opened
from tests.real.servers import MODEL
from tests.support import case, counts, results, wait_for

pytestmark = pytest.mark.real


@pytest.fixture(params=["ollama", "llama_single", "llama_router"])
def server(request):
    return request.getfixturevalue(request.param), "ollama" if request.param == "ollama" else "llamacpp"


@pytest.fixture(params=["ollama", "llama_router"])
def managed(request, runner):
    """A server that loads and unloads, added as the provider `box`."""
    server = request.getfixturevalue(request.param)
    runner.add_provider("box", server.url, "ollama" if request.param == "ollama" else "llamacpp")
    return server


@pytest.fixture(scope="session")
def other_weights(ollama):
    """Ollama shows two names for the same weights as one loaded model, so a copy would not do."""
    body = {"model": "other", "from": ollama.model, "quantize": "q8_0", "stream": False}
    httpx.post(f"{ollama.url}/api/create", json=body, trust_env=False, timeout=120).raise_for_status()


def states(cli):
    return {each["id"].removesuffix(":latest"): each["loaded"] for each in cli.json("models", "list", "box")}


async def test_a_model_answers_times_out_and_refuses_a_long_prompt(server):
    def ask(prompt, **options):
        return provider.chat(support.request(prompt, model=model, temperature=0, **options))

    model = server[0].model
    async with opened(*server) as provider:
        await provider.check()
        assert await provider.find("absent") is None
        await provider.load((await provider.find(model)).id, RunConfig())
        story = await ask("Write a very long story.", timeout_seconds=0.3, max_tokens=900)
        assert story.failure == "Timed out after 300ms"
        # The server would still be busy with the story, had it not been cancelled.
        answer = await ask("What is the capital of France?", max_tokens=10, timeout_seconds=30)
        assert "Paris" in answer.text
        assert answer.metrics.output_tokens > 1
        choice = await ask("Say yes.", max_tokens=10, json_schema={"enum": ["yes", "no"]})
        assert json.loads(choice.text) in ("yes", "no")
        with pytest.raises(ProviderError, match="context") as refusal:
            await ask("one two " * 3000)
        assert not isinstance(refusal.value, ProviderUnavailableError)


async def test_prompt_truncated_by_ollamas_openai_endpoint_is_an_error(ollama):
    body = {"model": "small-context", "from": ollama.model, "parameters": {"num_ctx": 256}, "stream": False}
    httpx.post(f"{ollama.url}/api/create", json=body, trust_env=False, timeout=120).raise_for_status()
    async with opened(ollama) as provider:
        with pytest.raises(ProviderError, match="truncated the prompt"):
            await provider.chat(support.request("one two " * 1000, model="small-context", max_tokens=1))
    async with opened(ollama, "ollama") as provider:
        await provider.delete("small-context")


async def test_compressible_and_cached_prompts_are_not_reported_as_truncated(server):
    prompt = " " * 2000 + "word " * 100 + "-" * 2000
    async with opened(*server) as provider:
        for _ in range(2):
            completion = await provider.chat(support.request(prompt, model=server[0].model, max_tokens=1))
            assert 100 < completion.metrics.input_tokens < len(prompt) / 8


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("A refund?</think>billing", ("billing", None)),
        ("[THINK]A refund?[/THINK]billing", ("billing", None)),
        ("<think>A refund?", ("", REASONING_FAILURE)),
    ],
)
async def test_reasoning_forced_by_a_grammar_is_separated(llama_single, output, expected):
    async with opened(llama_single, "llamacpp") as provider:
        completion = await provider.chat(support.request(extra_request_data={"grammar": f'root ::= "{output}"'}))
    assert (completion.reasoning, completion.text, completion.failure) == ("A refund?", *expected)


async def test_output_that_llama_server_cannot_parse_is_the_models_failure(llama_single):
    invalid_utf8 = {"logit_bias": [[130, 100]]}  # A lone continuation byte in this model's vocabulary.
    async with opened(llama_single, "llamacpp") as provider:
        completion = await provider.chat(support.request(max_tokens=6, extra_request_data=invalid_utf8))
    assert completion.failure.startswith("Server reported an error")


async def test_loading_and_unloading_can_be_repeated(ollama, llama_router):
    for server, kind in (ollama, "ollama"), (llama_router, "llamacpp"):
        async with opened(server, kind) as provider:
            for _ in range(2):
                await provider.load(server.model, RunConfig())
                assert await provider.loaded() == [server.model]
            for _ in range(2):
                await provider.unload(server.model)
                assert await provider.loaded() == []


@pytest.mark.usefixtures("other_weights")
def test_a_run_unloads_others_answers_and_is_judged(runner, managed):
    checks = [
        {"type": "contains", "expected": "Paris"},
        {"type": "llm_rubric", "llmRubric": {"rubric": "Names a city"}},
    ]
    question = case("capital", prompt="What is the capital of France?", evaluations=checks)
    runner.add_suite([question], defaultRunConfig={"temperature": 0, "maxTokens": 10})
    runner.write("settings.json", runner.read("settings.json") | {"judge": {"temperature": 0, "maxOutputTokens": 150}})
    runner("models", "load", "box:other")

    run = runner.json("run", "s", "-m", f"box:{MODEL}", "--judge", f"box:{MODEL}", "--delete-downloads")

    contains, judged = results(run)["capital"]["evalResults"]
    assert contains["passed"] and judged["details"] and not judged.get("error")
    assert results(run)["capital"]["metrics"]["judgeUsage"]["outputTokens"] > 5
    assert run["modelRuns"][0]["loadMs"] > 0 and states(runner) == {MODEL: True, "other": False}


def test_a_cancelled_run_frees_the_server(runner, managed):
    stories = [case(f"story{number}", prompt="Write a very long story.") for number in range(20)]
    runner.add_suite([case("short", runConfig={"maxTokens": 1}), *stories], defaultRunConfig={"maxTokens": 900})
    runner("models", "unload", f"box:{MODEL}")
    process = runner.start("run", "s", "-m", f"box:{MODEL}", "--unload-after", "--json")
    wait_for(lambda: any(b'"grade"' in path.read_bytes() for path in runner.home.glob("journals/*/*.jsonl")))

    process.send_signal(signal.SIGINT)

    run = json.loads(runner.finish(process, status=130).stdout)
    _, failed, errored, missing = counts(run)
    assert failed and missing and not errored and not any(states(runner).values())


def test_ollama_deletes_exactly_one_name(cli, ollama):
    cli.add_provider("box", ollama.url, "ollama")
    before, copy = set(states(cli)), {"source": ollama.model, "destination": "copy"}
    httpx.post(f"{ollama.url}/api/copy", json=copy, trust_env=False).raise_for_status()

    assert cli("models", "delete", "box:COPY").stdout == "Deleted copy:latest.\n"
    assert set(states(cli)) == before


def test_llama_server_keeps_a_file_of_the_users(cli, llama_router, gguf):
    cli.add_provider("box", llama_router.url, "llamacpp")

    cli("models", "delete", f"box:{MODEL}", status=2)

    assert gguf.exists() and MODEL in states(cli)
