"""One row through transformers' own loop, which knows the cache of every architecture."""

import contextlib
from typing import Any

import torch
from transformers import LogitsProcessorList

from cannonade.providers.hf.engine.model import Model
from cannonade.providers.hf.engine.row import Row
from cannonade.suspension import get_active_seconds


class _RowEnded(Exception):
    """Leaves `generate` from within a forward pass or between two."""


def run_alone(model: Model, row: Row) -> None:
    charged_until = get_active_seconds()
    sampling = False

    def charge() -> None:
        nonlocal charged_until
        now = get_active_seconds()
        row.charge(now - charged_until)
        charged_until = now
        if row.ended:
            raise _RowEnded

    def before_layer(*_: object) -> None:
        # Reading a long prompt is one pass that can take minutes, and a timeout must not wait for it.
        if not sampling:
            charge()

    def choose(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        nonlocal charged_until, sampling
        logits = scores[0].float().cpu()  # Waits for a GPU, so it comes before the clock is read.
        charge()
        sampling = True
        charged_until += row.advance(logits)
        sampling = False
        charge()
        only = torch.zeros_like(scores)
        only[0, row.tokens[-1]] = 1
        return only

    network: Any = model.network
    layers = [layer for module in network.modules() if isinstance(module, torch.nn.ModuleList) for layer in module]
    tokens = torch.tensor([row.tokens], device=model.device)
    with contextlib.ExitStack() as hooks, contextlib.suppress(_RowEnded):
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(before_layer))
        network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            logits_processor=LogitsProcessorList([choose]),
            max_new_tokens=row.max_tokens - row.output_length,
            do_sample=False,
        )
