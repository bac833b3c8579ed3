"""A key-value cache in which each sequence has a slot of its own, filled from position 0 with no padding.

So sequences join and leave at any step, a shared prefix is copied and not computed again, and a step writes in place.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from cannonade.providers.hf.engine.model import Model

GROWTH_TOKENS = 64


class Slots(Cache):
    def __init__(self, model: Model) -> None:
        super().__init__(layer_class_to_replicate=DynamicLayer)
        self._model = model
        self._buffers: dict[tuple[int, int], torch.Tensor] = {}
        """Keys (0) and values (1) by layer, as [slot, head, position, feature]."""
        self._count = self._capacity = self._width = 0
        self._active = slice(0)
        self._positions = torch.empty(0)

    @property
    def bytes_per_token(self) -> int:
        return sum(buffer[0, :, 0].nbytes for buffer in self._buffers.values())

    def reserve(self, count: int, length: int) -> None:
        """Make room for `count` sequences of `length`. What lies beyond both may be dropped."""
        if count <= self._count and length <= self._capacity:
            return
        capacity = length + GROWTH_TOKENS
        kept_count, kept_length = min(count, self._count), min(capacity, self._capacity)
        self._count, self._capacity = count, capacity
        for key, old in self._buffers.items():
            self._buffers[key] = self._new_buffer(old)
            self._buffers[key][:kept_count, :, :kept_length] = old[:kept_count, :, :kept_length]

    def copy(self, source: int, target: int, length: int) -> None:
        for buffer in self._buffers.values():
            buffer[target, :, :length] = buffer[source, :, :length]

    def read(self, first_slot: int, sequences: Sequence[list[int]], ends: Sequence[int], span: int) -> torch.Tensor:
        """Run the `span` tokens before each sequence's end, and return the logits that follow each.

        In place of padding, a sequence with fewer new tokens reads some old ones again, or its first one repeatedly.
        """
        device = self._model.device
        positions = [[max(position, 0) for position in range(end - span, end)] for end in ends]
        tokens = [[sequence[at] for at in places] for sequence, places in zip(sequences, positions, strict=True)]
        self._active = slice(first_slot, first_slot + len(sequences))
        self._positions = torch.tensor(positions, device=device)
        self._width = max(ends)
        hidden = torch.arange(self._width, device=device) > self._positions[:, None, :, None]
        output = self._model.network(
            input_ids=torch.tensor(tokens, device=device),
            position_ids=self._positions,
            attention_mask=torch.where(hidden, torch.finfo(torch.float32).min, 0.0),
            cache=self,
            use_cache=True,
            logits_to_keep=1,
        )
        logits: torch.Tensor = output.logits[:, -1].cpu()
        return logits

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Called by each attention layer."""
        return self._store((layer_idx, 0), key_states), self._store((layer_idx, 1), value_states)

    def _store(self, key: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        if key not in self._buffers:
            self._buffers[key] = self._new_buffer(states)
        active = self._buffers[key][self._active]
        active.scatter_(2, self._positions[:, None, :, None].expand_as(states), states)
        return active[:, :, : self._width]

    def _new_buffer(self, like: torch.Tensor) -> torch.Tensor:
        # Zeros, because a stray NaN would get through the mask.
        return like.new_zeros(self._count, like.shape[1], self._capacity, like.shape[3])


def slot_bytes_per_token(model: Model) -> int | None:
    """What a token takes in the cache, or None if this model cannot be batched without changing its answers."""
    if not _has_plain_attention(model):
        return None
    short, long = [5, 3], [7, 9, 4, 8]
    slots = Slots(model)
    slots.reserve(2, len(long))
    try:
        slots.read(0, [short, long], [1, 3], 3)
        logits = slots.read(0, [short, long], [2, 4], 1)
    except Exception:  # The architecture wants more of a cache than keys and values.
        return None
    agrees = torch.allclose(logits[0], model.reference_logits(short), atol=1e-3, rtol=0)
    return slots.bytes_per_token if agrees and slots.bytes_per_token else None


def _has_plain_attention(model: Model) -> bool:
    """Rules out what the short trial above would miss."""
    network = model.network
    rope = str(getattr(model.config, "rope_parameters", ""))
    return (
        # Half precision rounds so coarsely that the shape of a batch changes answers.
        network.dtype == torch.float32
        and not model.quantized
        and network.is_backend_compatible()  # type: ignore[no-untyped-call]
        and {"cache", "position_ids", "logits_to_keep"} <= inspect.signature(network.forward).parameters.keys()
        # No sliding window, and no recurrent state.
        and all(type(layer) is DynamicLayer for layer in DynamicCache(config=network.config).layers)
        # These scale positions by the longest sequence in the batch, or by the length of the cache.
        and not any(kind in rope for kind in ("dynamic", "longrope", "llama_4_scaling"))
    )
