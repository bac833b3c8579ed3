"""Which server, and which model on it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import field_serializer

from cannonade.formats.base import FileModel
from cannonade.formats.credentials import HIDDEN_KEY, redact_url


@dataclass(frozen=True)
class ProviderType:
    title: str
    url: str
    key_variables: tuple[str, ...]
    gateway: bool = False
    """Always hosted, needs a key, and reports what each request cost."""


PROVIDER_TYPES = {
    "hf": ProviderType("Hugging Face", "", ()),
    "ollama": ProviderType("Ollama", "http://localhost:11434", ("OLLAMA_API_KEY",)),
    "llamacpp": ProviderType("llama.cpp", "http://localhost:8080", ("LLAMACPP_API_KEY",)),
    "lmstudio": ProviderType("LM Studio", "http://localhost:1234", ("LMSTUDIO_API_KEY",)),
    "custom": ProviderType("OpenAI-compatible", "http://localhost:8080", ("CUSTOM_API_KEY",)),
    "openrouter": ProviderType("OpenRouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), gateway=True),
    "vercel": ProviderType(
        "Vercel AI Gateway", "https://ai-gateway.vercel.sh", ("VERCEL_API_KEY", "AI_GATEWAY_API_KEY"), gateway=True
    ),
}


class ProviderSpec(FileModel):
    """A provider with its defaults filled in. It says where the key is, and never holds it."""

    id: str
    name: str
    type: str
    url: str = ""
    hosted: bool = False
    auth: Literal["none", "env", "stored", "optional"] = "none"
    """`env` needs `key_variable` or one of the type's variables; `optional` uses the type's if it is set."""
    key_variable: str | None = None
    """`HIDDEN_KEY` if settings.json holds a key instead of a variable name."""

    @property
    def key_source(self) -> str:
        if self.auth == "env" and self.key_variable == HIDDEN_KEY:
            return HIDDEN_KEY
        if self.auth == "env":
            return f"${self.key_variable or PROVIDER_TYPES[self.type].key_variables[0]}"
        return "keyring" if self.auth == "stored" else "none"

    @field_serializer("url")
    def _without_credentials(self, url: str) -> str:
        return redact_url(url)


class ModelSpec(FileModel):
    provider: ProviderSpec
    name: str

    @property
    def label(self) -> str:
        return f"{self.provider.name}:{self.name}"


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """A line of a provider's listing."""

    id: str
    digest: str | None = None
    size_bytes: int | None = None
    parameters: int | None = None
    quantization: str | None = None
    loaded: bool | None = None
    context_length: int | None = None
    input_price: float | None = None
    """US dollars per token."""
    output_price: float | None = None


@dataclass(frozen=True, slots=True)
class Download:
    model: str
    """The exact id under which the provider now lists it."""
    fresh: bool
    """The user had no part of it before. Nothing else may be deleted after a run."""
