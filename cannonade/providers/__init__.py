"""Providers translate one server's dialect. Each is imported when it is first opened."""

import pkgutil

from cannonade.formats.provider import ProviderSpec
from cannonade.providers.base import Provider
from cannonade.providers.extra import reserved_request_keys
from cannonade.providers.pace import Asker

__all__ = ["PROVIDERS", "Asker", "Provider", "open_provider", "reserved_request_keys"]

PROVIDERS = {
    "hf": "cannonade.providers.hf:HuggingFace",
    "ollama": "cannonade.providers.ollama:Ollama",
    "llamacpp": "cannonade.providers.llamacpp:LlamaCpp",
    "lmstudio": "cannonade.providers.lmstudio:LMStudio",
    "custom": "cannonade.providers.openai:OpenAICompatible",
    "openrouter": "cannonade.providers.gateways:OpenRouter",
    "vercel": "cannonade.providers.gateways:Vercel",
}


def open_provider(spec: ProviderSpec) -> Provider:
    """Find the key and check the address, without any request. An unknown type is `custom`, as in the desktop app."""
    provider_class = pkgutil.resolve_name(PROVIDERS.get(spec.type, PROVIDERS["custom"]))
    provider: Provider = provider_class() if spec.type == "hf" else provider_class(spec)
    return provider
