"""Choosing a provider and one of its models. A provider is asked for its list only once it is chosen."""

import asyncio
from dataclasses import dataclass, field

import streamlit as st

from cannonade.errors import CannonadeError
from cannonade.formats.provider import PROVIDER_TYPES, ModelInfo, ProviderSpec
from cannonade.planning.accounts import connected
from cannonade.providers.base import Batches, Deletes, Downloads, Loads
from cannonade.store.home import Home
from cannonade.store.settings import configured_providers

_LISTING_SECONDS = 15


@dataclass(frozen=True)
class Catalogue:
    models: list[ModelInfo] = field(default_factory=list)
    problem: str | None = None
    downloads: bool = False
    loads: bool = False
    deletes: bool = False


def provider_names(home: Home) -> dict[str, str]:
    """By id: hf, those that were added, and the types that also work without being added."""
    configured = configured_providers(home)
    taken = {"hf", "custom"}.union(*((each.type, each.name.lower()) for each in configured))
    return {
        "hf": "Hugging Face, on this machine",
        **{each.id: each.name for each in configured},
        **{kind: f"{each.title}, at its usual address" for kind, each in PROVIDER_TYPES.items() if kind not in taken},
    }


@st.cache_resource(ttl=20, show_spinner="Asking for the list of models…", hash_funcs={ProviderSpec: ascii})
def catalogue(spec: ProviderSpec) -> Catalogue:
    try:
        return asyncio.run(asyncio.wait_for(_ask(spec), _LISTING_SECONDS))
    except CannonadeError as error:
        return Catalogue(problem=str(error))
    except TimeoutError:
        return Catalogue(problem=f"{spec.name} sent no list of models within {_LISTING_SECONDS} seconds.")


async def _ask(spec: ProviderSpec) -> Catalogue:
    async with connected(spec) as provider:
        return Catalogue(
            await provider.models(),
            downloads=isinstance(provider, Downloads),
            loads=isinstance(provider, Loads) and not isinstance(provider, Batches),
            deletes=isinstance(provider, Deletes),
        )
