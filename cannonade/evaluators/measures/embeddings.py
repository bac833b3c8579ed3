"""Sentence embeddings. The model is loaded once, and each distinct text is embedded once."""

import functools
import hashlib
from typing import Any

import torch
from sentence_transformers import SentenceTransformer

from cannonade.errors import GradingUnavailableError
from cannonade.formats.text import one_line, well_formed

# The requests being timed need cores too, and torch's threads spin when one of them has to wait for a core.
torch.set_num_threads(max(1, torch.get_num_threads() // 2))


class Embedder:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._vectors: dict[bytes, torch.Tensor] = {}
        self._window_tokens = (model.max_seq_length or 512) - model.tokenizer.num_special_tokens_to_add()

    def embed(self, texts: list[str]) -> torch.Tensor:
        """A unit vector for each text. A long text gets the mean of its windows, weighted by their length."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors}
        windows = [(key, *window) for key, text in new.items() for window in self._windows(text)]
        if windows:
            vectors = self._model.encode(
                [text for _, text, _ in windows], normalize_embeddings=True, convert_to_tensor=True
            )
            for (key, _, weight), vector in zip(windows, vectors.float().cpu(), strict=True):
                self._vectors[key] = self._vectors.get(key, 0) + weight * vector
        return torch.nn.functional.normalize(torch.stack([self._vectors[key] for key in keys]).double())

    def _windows(self, text: str) -> list[tuple[str, int]]:
        """Pieces that fit the model, each with its number of tokens. A word cut in two would tokenize differently."""
        encoded = self._model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets, word_ids = encoded["offset_mapping"], encoded.word_ids()
        windows, first, position = [], 0, 0
        while len(offsets) - first > self._window_tokens:
            limit = first + self._window_tokens
            end = next((cut for cut in range(limit, first, -1) if word_ids[cut] != word_ids[cut - 1]), limit)
            windows.append((text[position : offsets[end][0]], end - first))
            first, position = end, offsets[end][0]
        return [*windows, (text[position:], max(1, len(offsets) - first))]


@functools.cache
def _load(name: str) -> Embedder | str:
    """The model, or why it cannot be loaded. A failure is kept too, or every batch would wait for the hub again."""
    reason = ""
    for local_files_only in (True, False):  # Asked for a model that it has cached, the library still calls the hub.
        try:
            # On the CPU, to leave the GPU to the model whose speed is being measured.
            return Embedder(
                SentenceTransformer(name, device="cpu", local_files_only=local_files_only, trust_remote_code=False)
            )
        except Exception as error:  # The hub, the tokenizers and torch share no base class.
            reason = one_line(str(error), 300)
    return reason


def cosines(model: str, pairs: list[list[str]]) -> list[float]:
    embedder = _load(model)
    if isinstance(embedder, str):
        raise GradingUnavailableError(f'the embedding model "{model}" cannot be loaded: {embedder}')
    vectors = embedder.embed([well_formed(text) for pair in pairs for text in pair])
    products = (vectors[0::2] * vectors[1::2]).sum(dim=1)
    if not products.isfinite().all():
        raise GradingUnavailableError(f'the embedding model "{model}" returned values that are not numbers')
    return products.tolist()
