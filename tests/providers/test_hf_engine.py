"""Batching and sampling, on tiny random models of several architectures with the real tokenizer."""

import json
import random
import threading

import jsonschema
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from cannonade.errors import ProviderError
from cannonade.providers.hf import files
from cannonade.providers.hf.engine.batch import Batch
from cannonade.providers.hf.engine.model import Model
from cannonade.providers.hf.engine.row import Row
from cannonade.providers.hf.engine.sampling import Sampler
from cannonade.providers.hf.engine.scheduler import Scheduler
from cannonade.providers.hf.engine.slots import slot_bytes_per_token
from cannonade.providers.reasoning import split_reasoning

SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
GROUPED = SIZE | {"intermediate_size": 48, "num_key_value_heads": 2, "max_position_embeddings": 2048}
ARCHITECTURES = {
    "llama": GROUPED,
    "qwen3": GROUPED | {"head_dim": 8},
    "gpt2": SIZE,
    "mistral": GROUPED | {"sliding_window": 16},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2},
    "bloom": SIZE,
}
BATCHED = {"llama", "qwen3", "gpt2"}
WORDS = ["red", "fox", "river", "seven", "jumps", "naïve", "猫", "under", "quietly"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    vocabulary = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns="tokenizer*")
    tokenizer = transformers.AutoTokenizer.from_pretrained(vocabulary)

    def build(kind="llama", dtype=torch.float32, **changes):
        torch.manual_seed(0)
        options = ARCHITECTURES[kind] | {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2} | changes
        folder = tmp_path_factory.mktemp(kind)
        config = transformers.AutoConfig.for_model(kind, **options)
        transformers.AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return build


@pytest.fixture(scope="module")
def llama(tiny):
    return loaded(tiny())


@pytest.fixture(autouse=True)
def no_gradients():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # These models are too small to share out.
    with torch.inference_mode():
        yield
    torch.set_num_threads(threads)


def loaded(folder):
    return Model("tiny", folder, files.stored(str(folder)).size_bytes)


def call(prompt, json_schema=None, timeout_seconds=None, **settings):
    return {
        "messages": [{"role": "user", "content": prompt}],
        "settings": {"temperature": 0, "max_tokens": 6} | settings,
        "json_schema": json_schema,
        "timeout_seconds": timeout_seconds,
        "cancelled": threading.Event(),
    }


def answers(model, calls, outstanding=32):
    """Asks as the runner does, topping up as answers return."""
    scheduler, unasked, replies = Scheduler(model), list(enumerate(calls)), {}
    while unasked or scheduler.rows:
        while unasked and len(scheduler.rows) < outstanding:
            number, asked = unasked.pop(0)
            scheduler.add(asked | {"id": number})
        replies |= {row.id: row.reply() for row in scheduler.work()}
    return [replies[number] for number in range(len(calls))]


def texts(replies):
    return [reply["text"] for reply in replies]


def mixed_calls(seed, count):
    """Shared and unshared prefixes, equal prompts, and unequal lengths, limits and settings."""
    chance = random.Random(seed)

    def words(*lengths):
        return " ".join(chance.choices(WORDS, k=chance.choice(lengths)))

    prefixes = ["", words(40), words(60), words(400)]
    settings = [{}, {"temperature": 0.9, "seed": 4}, {"temperature": 1.2, "seed": 5, "top_p": 0.8, "repeat_penalty": 2}]
    return [
        call(chance.choice(prefixes) + words(0, 1, 5, 30), max_tokens=chance.randint(1, 12), **chance.choice(settings))
        for _ in range(count)
    ]


def generated(model, asked, **options):
    _, prompt = model.prompt(asked["messages"], {})
    tokens = torch.tensor([prompt])
    output = model.network.generate(tokens, max_new_tokens=asked["settings"]["max_tokens"], eos_token_id=2, **options)
    return model.decode(output[0, len(prompt) :].tolist())


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_every_architecture_answers_as_transformers_does_and_only_safe_ones_are_batched(tiny, kind):
    model = loaded(tiny(kind))
    calls = [call("fox " * 40 + "river " * length) for length in (0, 1, 3, 20)]
    replies = answers(model, calls)
    assert texts(replies) == [generated(model, asked) for asked in calls]
    assert [reply["batched"] for reply in replies] == [False] + [kind in BATCHED] * 3


def test_half_precision_and_length_scaled_positions_are_not_batched(tiny):
    half = loaded(tiny(dtype=torch.bfloat16))
    assert half.network.dtype == torch.float32
    assert slot_bytes_per_token(half) == 2 * 2 * 16 * 4
    half.network.to(torch.bfloat16)
    assert slot_bytes_per_token(half) is None
    scaled = tiny(rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10000.0})
    assert slot_bytes_per_token(loaded(scaled)) is None


@pytest.mark.parametrize(("seed", "outstanding"), [(1, 32), (2, 7), (3, 3)])
def test_an_answer_does_not_depend_on_its_batch(llama, seed, outstanding):
    calls = mixed_calls(seed, 30)
    together, alone = answers(llama, calls, outstanding), answers(llama, calls, 1)
    assert texts(together) == texts(alone)
    assert sum(reply["batched"] for reply in together) > 15
    assert not any(reply["batched"] for reply in alone)


def test_rounding_does_not_decide_a_near_tie(tiny):
    model = loaded(tiny())
    head = model.network.lm_head.weight
    head[1::2] = head[::2] * (1 + 1e-7 * torch.randn_like(head[::2]))  # Every token has a twin.
    calls = [call("fox " * 40 + word) for word in WORDS]
    assert texts(answers(model, calls)) == texts(answers(model, calls, 1))


def test_a_shared_prefix_is_read_once(llama):
    read = []
    embeddings = llama.network.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel())):
        replies = answers(llama, [call("fox " * 300 + word, max_tokens=1) for word in WORDS])
    assert sum(read) < 2.5 * replies[0]["input_tokens"]  # Once for the case run alone, and once for the rest.


def test_rows_that_outgrow_the_memory_wait_and_still_give_the_same_answers(llama, monkeypatch):
    calls = [call(word, max_tokens=90) for word in WORDS[:4]]
    expected = texts(answers(llama, calls, 1))
    monkeypatch.setattr(llama, "cache_budget_bytes", lambda: 256 * 510)
    rows = [Row(asked | {"id": 0}, llama, settles_ties=True) for asked in calls]
    batch = Batch(llama, 256)
    batch.admit(batch.choose(rows))
    assert len(batch.rows) == 3
    while not (leaving := batch.release()):
        batch.step()
    assert [row.ended for row in leaving] == [False]
    assert texts(answers(llama, calls)) == expected


def test_a_batch_that_fails_is_answered_row_by_row(llama):
    def refuse_batches(_module, inputs):
        if len(inputs[0]) > 2:
            raise torch.OutOfMemoryError

    calls = [call(word) for word in WORDS]
    with llama.network.get_input_embeddings().register_forward_pre_hook(refuse_batches):
        replies = answers(llama, calls)
    assert texts(replies) == texts(answers(llama, calls, 1))


def test_a_few_cases_run_alone_and_one_of_them_is_long_enough_for_a_speed(llama):
    calls = [call("fox", max_tokens=1)] * 40 + [call("fox", max_tokens=2)] * 260
    alone = [reply["output_tokens"] for reply in answers(llama, calls) if not reply["batched"]]
    assert 2 in alone
    assert 3 <= len(alone) <= 6


def test_a_timeout_ends_only_its_own_row(llama):
    calls = [call("a"), call("b"), call("c", max_tokens=1900, timeout_seconds=0.05), call("d", timeout_seconds=1e-9)]
    assert [reply["finish_reason"] for reply in answers(llama, calls)] == ["length", "length", "timeout", "timeout"]


def test_a_timeout_interrupts_the_reading_of_a_prompt(llama):
    [reply] = answers(llama, [call("fox " * 1000, timeout_seconds=1e-9)])
    assert (reply["finish_reason"], reply["output_tokens"]) == ("timeout", 0)


def test_the_answer_stops_where_the_context_ends_and_a_prompt_that_fills_it_is_refused(tiny):
    model = loaded(tiny(max_position_embeddings=40))
    [reply] = answers(model, [call("fox", max_tokens=100)])
    assert (reply["input_tokens"] + reply["output_tokens"], reply["finish_reason"]) == (40, "length")
    with pytest.raises(ProviderError, match=r"no room for an answer .* \(40 tokens\)"):
        answers(model, [call("fox " * 20)])


def test_missing_weights_are_not_made_up(tiny):
    folder = tiny()
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(ProviderError, match=r"lack some of its weights, such as model\.layers\.2"):
        loaded(folder)


@pytest.mark.parametrize(
    ("special_tokens", "output", "expected"),
    [
        (["<think>", "</think>", "<|end|>"], "<think>a</think>b<|end|>", ("a", "b")),
        (["[THINK]", "[/THINK]"], "[THINK]a[/THINK]b", ("a", "b")),
        (["<|channel>", "<channel|>"], "<|channel>thought\na<channel|>b", ("a", "b")),
        (["<seed:think>", "</seed:think>"], "<seed:think>a", ("a", "")),
        (
            ["<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"],
            "<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>b<|END_RESPONSE|>",
            ("a", "b"),
        ),
        (
            ["<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"],
            "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|return|>",
            ("a", "b"),
        ),
    ],
)
def test_decode_drops_special_tokens_except_reasoning_markers(tiny, special_tokens, output, expected):
    model_directory = tiny()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory)
    tokenizer.add_tokens(special_tokens, special_tokens=True)
    tokenizer.save_pretrained(model_directory)
    model = loaded(model_directory)
    split = split_reasoning(model.decode(model.encode(f"<|im_start|>{output}<|im_end|>")))
    assert (split.reasoning, split.answer) == expected


@pytest.mark.parametrize("opening", ["<think>\n", "[THINK]", "<|channel>thought\n", "<|channel|>analysis<|message|>"])
def test_block_opened_by_the_chat_template_makes_the_output_reasoning(llama, monkeypatch, opening):
    monkeypatch.setattr(llama.tokenizer, "chat_template", "{{ messages[0].content }}" + opening)
    split = split_reasoning(*texts(answers(llama, [call("fox")])))
    assert split.reasoning and split.answer == ""


def test_the_repeat_penalty_is_that_of_transformers(tiny):
    model = loaded(tiny(tie_word_embeddings=True, initializer_range=0.02))  # It repeats its last token.
    asked = call("fox", repeat_penalty=5, max_tokens=12)
    assert texts(answers(model, [asked])) == [generated(model, asked, repetition_penalty=5.0)]
    assert generated(model, asked, repetition_penalty=5.0) != generated(model, asked)


def shares(settings, said=(), **defaults):
    sampler = Sampler({"seed": 1} | settings, transformers.GenerationConfig(**defaults), prompt=[0])
    for token in said:
        sampler.count(token)
    logits = torch.tensor([0.4, 0.3, 0.2, 0.1]).log()
    picks = [sampler.choose(logits, sampler.noise(4), None)[0] for _ in range(1500)]
    return [picks.count(token) / len(picks) for token in range(4)]


@pytest.mark.parametrize(
    ("settings", "options", "weights"),
    [
        ({}, {}, [1, 0, 0, 0]),
        ({"temperature": 0}, {"do_sample": True}, [1, 0, 0, 0]),
        ({"temperature": 1}, {}, [4, 3, 2, 1]),
        ({"temperature": 0.5}, {}, [16, 9, 4, 1]),
        ({"top_k": 2}, {}, [4, 3, 0, 0]),
        ({"top_p": 0.75}, {}, [4, 3, 2, 0]),
        ({"top_p": 0}, {}, [1, 0, 0, 0]),
        ({"min_p": 0.6}, {}, [4, 3, 0, 0]),
        ({}, {"do_sample": True, "temperature": 0.5, "top_k": 3}, [16, 9, 4, 0]),
        ({"top_k": 0}, {"do_sample": True, "top_k": 1}, [4, 3, 2, 1]),
        ({"temperature": 1, "repeat_penalty": 2}, {"said": [1]}, [16, 9, 20, 10]),
        ({"temperature": 1, "presence_penalty": 0.693}, {"said": [1, 1]}, [4, 1.5, 2, 1]),
        ({"temperature": 1, "frequency_penalty": 0.693}, {"said": [1, 1]}, [4, 0.75, 2, 1]),
    ],
)
def test_each_setting_shapes_the_odds(settings, options, weights):
    assert shares(settings, **options) == pytest.approx([weight / sum(weights) for weight in weights], abs=0.035)


def test_only_a_seed_repeats_a_sampled_answer(llama):
    seeds = [{"seed": 7}, {"seed": 7}, {"seed": -(2**70) - 1}, {}, {}]
    found = texts(answers(llama, [call("fox", temperature=1, **seed) for seed in seeds]))
    assert found[0] == found[1]
    assert len(set(found)) == 4


def test_a_stop_text_ends_the_answer_and_is_left_out(llama):
    [whole] = texts(answers(llama, [call("fox", max_tokens=12)]))
    [reply] = answers(llama, [call("fox", max_tokens=12, stop=["never said", whole[15:27]])])
    assert (reply["text"], reply["finish_reason"]) == (whole[:15], "stop")
    assert reply["output_tokens"] < 12


def test_even_a_random_model_is_held_to_a_schema(llama):
    properties = {
        "reason": {"type": "string"},
        "steps": {"type": "array", "items": {"type": "string"}},
        "mood": {"enum": ["glad", "gloomy", 1, 10]},
        "pass": {"type": "boolean"},
        "score": {"type": "number", "minimum": 0, "maximum": 1},
        "offset": {"type": "integer"},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    calls = [call("fox", schema, temperature=3, top_k=200, seed=seed, max_tokens=100) for seed in range(10)]
    for text in texts(answers(llama, calls)):
        jsonschema.validate(json.loads(text), schema)
