"""Settings, and the providers that they configure."""

import os
import platform
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from cannonade.errors import InputError, NotFoundError
from cannonade.formats.base import new_id
from cannonade.formats.credentials import HIDDEN_KEY, contains_key, find_url_secrets, is_variable_name
from cannonade.formats.provider import PROVIDER_TYPES, ModelSpec, ProviderSpec
from cannonade.formats.settings import ConfiguredProvider, Preferences, Settings
from cannonade.store import files
from cannonade.store.files import Stored
from cannonade.store.home import Home

# In place of a url that was mistyped by hand. The provider can still be listed and removed.
_NO_ADDRESS = "invalid://"
_KEY_ADVICE = "Nothing was saved. Keep the key in an environment variable or in the system keyring."


def read_settings(home: Home) -> Stored[Settings]:
    return files.read_or_default(home.root / "settings.json", Settings)


def read_preferences(home: Home) -> Stored[Preferences]:
    return files.read_or_default(home.root / "preferences.json", Preferences)


def configured_providers(home: Home) -> list[ProviderSpec]:
    hosted = read_preferences(home).value.hosted
    return [_spec(each, hosted.get(each.instance_id)) for each in read_settings(home).value.configured_providers]


def find_provider(home: Home, wanted: str) -> ProviderSpec:
    """By id or name, or a type, which works unconfigured at its usual address."""
    configured = configured_providers(home)
    kind = wanted.lower()
    matches = (
        [each for each in configured if each.id == wanted]
        or [each for each in configured if each.name == wanted]
        or [each for each in configured if each.name.casefold() == wanted.casefold()]
    )
    if len(matches) > 1:
        ids = ", ".join(each.id for each in matches)
        raise InputError(f'Several providers are named "{wanted}". Use one of their ids: {ids}.')
    if matches:
        return matches[0]
    if kind not in PROVIDER_TYPES:
        known = ", ".join([each.name for each in configured] + list(PROVIDER_TYPES))
        raise NotFoundError(
            f'There is no provider "{_redact_input(wanted)}". Use one of {known}, or `cannonade providers add`.'
        )
    gateway = PROVIDER_TYPES[kind].gateway
    url = PROVIDER_TYPES[kind].url
    return ProviderSpec(id=kind, name=kind, type=kind, url=url, hosted=gateway, auth="env" if gateway else "optional")


def find_model(home: Home, wanted: str) -> ModelSpec:
    """PROVIDER:NAME, split at the first colon."""
    provider, _, name = (part.strip() for part in wanted.partition(":"))
    if not provider or not name:
        raise InputError(
            f'"{_redact_input(wanted)}" is not a model. Write PROVIDER:NAME, '
            "such as ollama:gemma3:270m or hf:HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    spec = find_provider(home, provider)
    if spec.url == _NO_ADDRESS:
        raise InputError(f'The url of the provider "{spec.name}" is not a server address. Correct it in settings.json.')
    if spec.type == "hf" and os.path.isdir(folder := os.path.expanduser(name)):
        name = str(Path(folder).resolve())
    return ModelSpec(provider=spec, name=name)


def add_provider(
    home: Home,
    name: str,
    kind: str,
    *,
    url: str | None = None,
    key_variable: str | None = None,
    stored_key: bool = False,
    hosted: bool | None = None,
) -> ProviderSpec:
    """With `stored_key`, the caller puts the key into the keyring under the new provider's id."""
    if contains_key(name) or contains_key(kind):
        raise InputError(f"The provider's name or type looks like an API key. {_KEY_ADVICE}")
    name, kind = name.strip(), kind.lower()
    if kind not in PROVIDER_TYPES or kind == "hf":
        kinds = ", ".join(each for each in PROVIDER_TYPES if each != "hf")
        raise InputError(
            f'"{_redact_input(kind)}" is not a provider type to add. Use one of {kinds}. hf needs no set-up.'
        )
    if not name or ":" in name or name.lower() == "hf":
        raise InputError('A provider needs a name other than "hf" and without a colon, to be used as PROVIDER:MODEL.')
    if key_variable is not None and not _is_key_variable(key_variable):
        raise InputError(
            "Give the name of the variable that holds the key, such as MY_API_KEY, and not the key. Nothing was saved. "
            "If this is a variable's name, set that variable first."
        )
    url = _checked_address(url or PROVIDER_TYPES[kind].url)
    settings = read_settings(home)
    existing = settings.value.configured_providers
    if any(each.display_name.casefold() == name.casefold() for each in existing):
        raise InputError(f'There is already a provider "{name}". Remove it first, or choose another name.')
    auth = "stored" if stored_key else "env" if key_variable or PROVIDER_TYPES[kind].gateway else "none"
    added = ConfiguredProvider(
        instance_id=new_id(), type=kind, display_name=name, url=url, is_default=not existing, auth_method=auth
    )
    if key_variable:
        added.env_var_name = key_variable
    if not _is_loopback(url) and not PROVIDER_TYPES[kind].gateway:
        added.is_remote = True
    if hosted is not None:
        preferences = read_preferences(home)
        overruled = preferences.value.hosted | {added.instance_id: hosted}
        files.save(preferences, preferences.value.model_copy(update={"hosted": overruled}))
    files.save(settings, settings.value.model_copy(update={"configured_providers": [*existing, added]}))
    return _spec(added, hosted)


def remove_provider(home: Home, wanted: str) -> ProviderSpec:
    spec = find_provider(home, wanted)
    settings = read_settings(home)
    kept = [each for each in settings.value.configured_providers if each.instance_id != spec.id]
    if len(kept) == len(settings.value.configured_providers):
        raise NotFoundError(f'"{wanted}" is a provider type, not one that was added, so there is nothing to remove.')
    files.save(settings, settings.value.model_copy(update={"configured_providers": kept}))
    return spec


def save_judge(home: Home, judge: ModelSpec | None) -> None:
    settings = read_settings(home)
    chosen = {"provider_instance_id": judge.provider.id if judge else "", "model_id": judge.name if judge else ""}
    files.save(settings, settings.value.model_copy(update={"judge": settings.value.judge.model_copy(update=chosen)}))


def server_key(provider: ProviderSpec) -> str:
    """The same for every spelling of one server's address."""
    if provider.type == "hf":
        return f"{server_host(provider)}-hf"
    parts = urlsplit(provider.url)
    return f"{server_host(provider)}-{parts.port or parts.scheme}"


def server_host(provider: ProviderSpec) -> str:
    """By name, since workers on several machines may share a home."""
    is_here = provider.type == "hf" or _is_loopback(provider.url)
    return platform.node() if is_here else urlsplit(provider.url).hostname or ""


def server_lock_path(home: Home, provider: ProviderSpec) -> Path:
    """Whoever holds this lock has the local server to itself."""
    return home.locks / f"server-{files.file_stem(server_key(provider))}.lock"


def _is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def _with_scheme(url: str) -> str:
    return url if "://" in url or not url else f"http://{url}"


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _checked_address(url: str) -> str:
    url = _with_scheme(url.strip())
    if not _is_address(url):
        raise InputError("That is not a server address. Write one such as http://localhost:8080.")
    if "@" in urlsplit(url).netloc:
        raise InputError(
            "The address holds a password or user name, which would be saved in settings.json. Use a key variable."
        )
    if find_url_secrets(url):
        raise InputError(f"The address contains an API key or token: remove it from the address. {_KEY_ADVICE}")
    return url


def _is_key_variable(text: str) -> bool:
    """A variable that is set is accepted whatever its name looks like."""
    if text.isascii() and text in os.environ:
        return True
    # `--key-env $MY_KEY` passes the key itself, in any format.
    is_expanded = any(value == text for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET")))
    return is_variable_name(text) and not is_expanded


def _redact_input(text: str) -> str:
    """For an error message that quotes a name: a key or an address with parameters may have been pasted instead."""
    return HIDDEN_KEY if contains_key(text) or "=" in text or "@" in text else text


def _spec(provider: ConfiguredProvider, hosted: bool | None) -> ProviderSpec:
    kind, method = provider.type.strip().lower(), (provider.auth_method or "").strip().lower()
    kind = kind if kind in PROVIDER_TYPES else "custom"
    url = _with_scheme(provider.url.strip()) or PROVIDER_TYPES[kind].url
    if url and not _is_address(url):
        url = _NO_ADDRESS
    if hosted is None:
        hosted = kind == "custom" and url.lower().startswith("https:")
    auth: Literal["none", "env", "stored"] = "env" if method == "env" else "stored" if method == "stored" else "none"
    key_variable = (provider.env_var_name or "").strip() or None
    return ProviderSpec(
        id=provider.instance_id,
        name=provider.display_name.strip() or provider.instance_id,
        type=kind,
        url=url,
        hosted=hosted or PROVIDER_TYPES[kind].gateway,
        auth=auth,
        key_variable=HIDDEN_KEY if key_variable and not _is_key_variable(key_variable) else key_variable,
    )
