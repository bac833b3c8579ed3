"""From logits to one token, by one request's settings and its own random numbers."""

import math
from collections import Counter
from typing import Any

import torch

DEFAULT_TOP_K = 50  # What transformers uses for a model that names none.
COLDEST = 1e-6  # Dividing by a lower temperature overflows, and gives the greedy answer anyway.


class Sampler:
    def __init__(self, settings: dict[str, Any], defaults: Any, prompt: list[int]) -> None:
        def setting(name: str, default: float | None, otherwise: float) -> float:
            return float(settings.get(name, otherwise if default is None else default))

        samples = defaults.do_sample or settings.keys() & {"temperature", "top_p", "top_k", "min_p"}
        temperature = setting("temperature", defaults.temperature, 1) if samples else 0
        self._temperature = temperature if temperature >= COLDEST else 0
        self._top_k = int(setting("top_k", defaults.top_k, DEFAULT_TOP_K))
        self._top_p = setting("top_p", defaults.top_p, 1)
        self._min_p = min(setting("min_p", defaults.min_p, 0), 1)
        self._repeat_penalty = setting("repeat_penalty", defaults.repetition_penalty, 1)
        self._presence_penalty = setting("presence_penalty", None, 0)
        self._frequency_penalty = setting("frequency_penalty", None, 0)
        self._prompt_tokens = set(prompt)
        self._answer_tokens: Counter[int] = Counter()
        self._random = torch.Generator()
        self._random.manual_seed(settings["seed"] % 2**64 if "seed" in settings else self._random.seed())

    def noise(self, vocabulary_size: int) -> torch.Tensor | None:
        """Gumbel noise for one step: the largest of the logits plus this is a fair sample."""
        if not self._temperature:
            return None
        return torch.empty(vocabulary_size).exponential_(generator=self._random).clamp_(min=1e-30).log_().neg_()

    def choose(self, logits: torch.Tensor, noise: torch.Tensor | None, allowed: list[int] | None) -> tuple[int, float]:
        """The token, and its lead over the runner-up in logits."""
        scores = self._penalised(logits)
        tokens = torch.arange(len(scores)) if allowed is None else torch.tensor(allowed)
        if allowed is not None:
            scores = scores[tokens]
        if noise is not None:
            scores, kept = self._likely(scores)
            tokens = tokens[kept]
            scores = scores + self._temperature * noise[tokens]
        best, places = scores.topk(min(2, len(scores)))
        return int(tokens[places[0]]), float(best[0] - best[1]) if len(best) > 1 else math.inf

    def count(self, token: int) -> None:
        self._answer_tokens[token] += 1

    def _penalised(self, logits: torch.Tensor) -> torch.Tensor:
        """The repeat penalty is transformers', and covers the prompt. The others are OpenAI's, and do not."""
        if self._repeat_penalty != 1:
            seen = torch.tensor(list(self._prompt_tokens.union(self._answer_tokens)))
            scores = logits[seen]
            scores = torch.where(scores < 0, scores * self._repeat_penalty, scores / self._repeat_penalty)
            logits = logits.index_put((seen,), scores)
        if self._answer_tokens and (self._presence_penalty or self._frequency_penalty):
            seen, counts = torch.tensor(list(self._answer_tokens.items())).T
            logits = logits.index_put((seen,), logits[seen] - self._presence_penalty - self._frequency_penalty * counts)
        return logits

    def _likely(self, scores: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores that pass top-k, top-p and min-p, in transformers' order, and their places."""
        scores, places = scores.topk(self._top_k if 0 < self._top_k < len(scores) else len(scores))
        chances = (scores / self._temperature).softmax(0)
        keep = chances >= self._min_p * chances[0]
        if self._top_p < 1:
            keep &= chances.cumsum(0) - chances < self._top_p
        keep[0] = True
        return scores[keep], places[keep]
