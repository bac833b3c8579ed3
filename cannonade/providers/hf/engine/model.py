"""A model in memory, with its tokenizer and its own generation settings."""

import ctypes
import gc
import platform
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.modeling_utils import PreTrainedModel  # Slow to import, so not left to the first load.

from cannonade.errors import ProviderError
from cannonade.formats.text import well_formed
from cannonade.providers.reasoning import select_marker_tokens

LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
LARGEST_CPU_CACHE_BYTES = 2 << 30
UNSTATED_CONTEXT_TOKENS = 1 << 20  # Recurrent models have no limit.
LONGEST_TOKEN_CHARACTERS = 256


class Model:
    def __init__(self, name: str, folder: Path, size_bytes: int) -> None:
        self.name = name
        self.device = _best_device()
        config = AutoConfig.from_pretrained(folder, **LOCAL_ONLY)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)
        self.quantized = getattr(config, "quantization_config", None) is not None
        dtype = "auto" if self.quantized or not _has_room_for_float32(self.device, size_bytes) else torch.float32
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, weights_only=True, output_loading_info=True, **LOCAL_ONLY
        )
        network, report = loaded
        if missing := sorted(report["missing_keys"]):
            # transformers would fill them with random numbers.
            raise ProviderError(f"Its files lack some of its weights, such as {missing[0]}.")
        self.network: PreTrainedModel = network.to(self.device)
        self.config: Any = config.get_text_config(decoder=True)
        self.context_tokens: int = getattr(self.config, "max_position_embeddings", None) or UNSTATED_CONTEXT_TOKENS

        self.defaults: Any = network.generation_config
        self.network.generation_config = GenerationConfig()  # type: ignore[no-untyped-call]  # We do the sampling.
        ends = self.defaults.eos_token_id
        self.end_tokens = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None}
        special = {
            entry.content: token for token, entry in self.tokenizer.added_tokens_decoder.items() if entry.special
        }
        # Reasoning markers stay in the decoded text. Without them, reasoning would be graded as the answer.
        markers = select_marker_tokens(set(special))
        self._unwritten_tokens = {token for text, token in special.items() if text not in markers} | self.end_tokens

    def prompt(self, messages: list[dict[str, str]], variables: dict[str, Any]) -> tuple[str, list[int]]:
        try:
            text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **variables)
        except Exception as error:
            raise ProviderError(f"The chat template of {self.name} refuses this conversation: {error}") from error
        if len(text) > self.context_tokens * LONGEST_TOKEN_CHARACTERS:
            raise self._too_long(f"{len(text):,} characters")
        tokens = self.encode(text)
        if len(tokens) >= self.context_tokens:
            raise self._too_long(f"{len(tokens):,} tokens")
        return text, tokens

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(well_formed(text), add_special_tokens=False))

    def decode(self, tokens: list[int]) -> str:
        written = [token for token in tokens if token not in self._unwritten_tokens]
        return str(self.tokenizer.decode(written, clean_up_tokenization_spaces=False))

    def reference_logits(self, tokens: list[int]) -> torch.Tensor:
        """The next token's logits from one plain pass, whose rounding depends on nothing but `tokens`."""
        output = self.network(torch.tensor([tokens], device=self.device), use_cache=False, logits_to_keep=1)
        logits: torch.Tensor = output.logits[0, -1].float().cpu()
        return logits

    def warm_up(self) -> None:
        self.network(torch.tensor([[1, 2]], device=self.device))

    def cache_budget_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.mem_get_info()[0] // 3
        return min(LARGEST_CPU_CACHE_BYTES, psutil.virtual_memory().available // 4)

    def _too_long(self, size: str) -> ProviderError:
        return ProviderError(
            f"The prompt has {size}, which leaves no room for an answer in the context of {self.name} "
            f"({self.context_tokens:,} tokens). Shorten it, or choose a model with a longer context."
        )


def release_memory() -> None:
    """Hand freed memory back to the system, which neither torch nor glibc does unasked."""
    gc.collect()
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _has_room_for_float32(device: torch.device, size_bytes: int) -> bool:
    """Goes by a GPU's whole memory and not by what is free, so that one machine always gives the same answers."""
    if device.type == "cpu":
        return True  # Half precision is slower there.
    memory = torch.cuda.mem_get_info()[1] if device.type == "cuda" else torch.mps.recommended_max_memory()
    return 2 * size_bytes <= memory / 4
