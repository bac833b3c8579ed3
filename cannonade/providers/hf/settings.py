"""Which of a suite's settings reach the model. A suite may be a stranger's, so extras go by an allow-list."""

from typing import Any

from cannonade.formats.suite import RunConfig

# Named one by one, because transformers takes them in the same call as `chat_template` and `truncation`.
TEMPLATE_VARIABLES = ("enable_thinking", "thinking", "thinking_budget", "reasoning_effort", "date_string")


def sorted_out(sampling: RunConfig) -> tuple[dict[str, Any], list[str]]:
    """What the worker is told, and the names of what is ignored, as a suite spells them."""
    used = sampling.model_dump(by_alias=False, exclude_none=True, include=set(RunConfig.model_fields))
    ignored = [name for name, value in (sampling.model_extra or {}).items() if value is not None]
    for field, spelling in (("max_tokens", "maxTokens"), ("repeat_penalty", "repeatPenalty")):
        if used.get(field, 1) <= 0:
            del used[field]
            ignored.append(spelling)
    for name, value in used.pop("extra_request_data", {}).items():
        if name == "stop" and (stops := _stops(value)) is not None:
            used["stop"] = stops
        elif name == "chat_template_kwargs" and isinstance(value, dict):
            plain = {key for key in TEMPLATE_VARIABLES if isinstance(value.get(key), bool | int | float | str)}
            used["template_variables"] = {key: value[key] for key in plain}
            ignored += [f"extraRequestData.{name}.{key}" for key in value if key not in plain]
        else:
            ignored.append(f"extraRequestData.{name}")
    return used, ignored


def _stops(value: object) -> list[str] | None:
    stops: list[Any] = value if isinstance(value, list) else [value]
    return [stop for stop in stops if stop] if all(isinstance(stop, str) for stop in stops) else None
