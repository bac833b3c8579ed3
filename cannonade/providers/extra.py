"""A suite's `extraRequestData`, which may tune a request but never redirect it."""

from collections.abc import Mapping
from typing import Any


def _folded(key: str) -> str:
    # Ollama's decoder ignores letter case, and gateways take both snake_case and camelCase.
    return key.casefold().replace("_", "").replace("-", "")


_RESERVED_BY_REASON = {
    "picks the model": "model models route preset lora fallbacks context_window_fallbacks content_policy_fallbacks "
    "providerOptions.gateway.models providerOptions.gateway.byok",
    "steers a proxy": "api_base base_url api_key custom_llm_provider deployment_id model_list user_config "
    "router_settings_override litellm_params extra_body extra_headers headers mock_response",
    "replaces the prompt": "messages prompt input system system_prompt template chat_template raw "
    "chat_template_kwargs.messages chat_template_kwargs.chat_template _debug_render_only",
    "changes the stream": "stream stream_options n n_cmpl",
    "unloads the model": "keep_alive ttl",
    "cuts the prompt": "truncate truncation truncate_prompt_tokens shift transforms",
    "calls other services": "plugins integrations",
}
_RESERVED = frozenset(_folded(path) for paths in _RESERVED_BY_REASON.values() for path in paths.split())
_HOLDS_RESERVED = frozenset(path.rsplit(".", cut)[0] for path in _RESERVED for cut in range(1, path.count(".") + 1))


def reserved_request_keys(extra: Mapping[str, Any] | None) -> list[str]:
    """The keys that are never sent, as the suite spells them. A nested one is a dotted path."""
    dropped: list[str] = []
    _allowed(extra or {}, "", dropped)
    return dropped


def with_extra(body: dict[str, Any], extra: Mapping[str, Any] | None) -> dict[str, Any]:
    return _merged(body, _allowed(extra, "", [])) if extra else body


def _allowed(extra: Mapping[str, Any], prefix: str, dropped: list[str]) -> dict[str, Any]:
    allowed = {}
    for key, value in extra.items():
        path = prefix + key
        if _folded(path) in _RESERVED:
            dropped.append(path)
        elif _folded(path) in _HOLDS_RESERVED and isinstance(value, dict):
            allowed[key] = _allowed(value, f"{path}.", dropped)
        else:
            allowed[key] = value
    return allowed


def _merged(base: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for spelling, value in extra.items():
        key = spelling.casefold() if spelling.casefold() in base else spelling
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if nested else value
    return merged
