"""What a request took. A figure that nobody reported is None, never 0."""

from collections.abc import Iterable

from cannonade.formats.base import FileModel, Number


def total[N: (int, float)](figures: Iterable[N | None]) -> N | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


class JudgeUsage(FileModel):
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None

    @staticmethod
    def summed(usages: Iterable[JudgeUsage | None]) -> JudgeUsage | None:
        known = [usage for usage in usages if usage]
        if not known:
            return None
        return JudgeUsage(
            model=known[0].model,
            input_tokens=total(usage.input_tokens for usage in known),
            output_tokens=total(usage.output_tokens for usage in known),
            total_tokens=total(usage.total_tokens for usage in known),
            cost=total(usage.cost for usage in known),
        )


class Metrics(FileModel):
    score: Number | None = None
    duration_ms: float | None = None
    tokens_per_second: float | None = None
    time_to_first_token_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_input_tokens: int | None = None
    cost: float | None = None
    judge_usage: JudgeUsage | None = None
    batched: bool | None = None
    """Answered together with other cases, so it has no speed of its own and its duration is its share of the batch."""
