"""Providers together with their keys, for the command line and the dashboard alike."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from cannonade.errors import CannonadeError, InputError, ProviderError
from cannonade.formats.provider import ProviderSpec
from cannonade.formats.text import counted
from cannonade.providers import open_provider
from cannonade.providers.base import Provider
from cannonade.providers.keys import forget_key, store_key
from cannonade.store import settings
from cannonade.store.home import Home

log = logging.getLogger(__name__)


@asynccontextmanager
async def connected(spec: ProviderSpec) -> AsyncIterator[Provider]:
    async with aclosing(open_provider(spec)) as provider:
        yield provider


async def check_provider(spec: ProviderSpec) -> str:
    """What a provider that works has to offer, as a sentence to follow its name."""
    async with connected(spec) as provider:
        await provider.check()
        try:
            models = await provider.models()
        except ProviderError as error:
            return f"answers, but cannot list its models. {error}"
    if not models and spec.type == "custom":
        return "answers, but lists no models, so only a run can show that its address and key are right."
    return f"answers, and lists {counted(len(models), 'model')}."


def add_provider(
    home: Home,
    name: str,
    kind: str,
    *,
    url: str | None = None,
    key_variable: str | None = None,
    key: str | None = None,
    hosted: bool | None = None,
) -> ProviderSpec:
    """`key` goes into the system keyring."""
    if key is not None and key_variable:
        raise InputError("Give either a key for the keyring, or the name of a variable that holds one.")
    if key is not None and not key.strip():
        raise InputError("The key is empty. Enter the key to keep in the keyring.")
    spec = settings.add_provider(
        home, name, kind, url=url, key_variable=key_variable, stored_key=bool(key), hosted=hosted
    )
    if key:
        try:
            store_key(spec.id, key.strip())
        except CannonadeError:
            settings.remove_provider(home, spec.id)
            raise
    return spec


def remove_provider(home: Home, wanted: str) -> ProviderSpec:
    spec = settings.remove_provider(home, wanted)
    if spec.auth == "stored":
        try:
            forget_key(spec.id)
        except InputError:
            log.warning("The system keyring is missing or locked, so it may still hold the key of %s.", spec.name)
    return spec
