"""Managing models outside a run, for the command line and the dashboard alike."""

from typing import Literal

from cannonade.errors import ConflictError, InputError
from cannonade.formats.provider import Download, ModelInfo, ModelSpec, ProviderSpec
from cannonade.formats.suite import RunConfig
from cannonade.planning.accounts import connected
from cannonade.providers.base import Batches, Deletes, Downloads, Loads, OnProgress
from cannonade.store.home import Home
from cannonade.store.locks import is_held
from cannonade.store.settings import server_lock_path


async def list_models(spec: ProviderSpec) -> list[ModelInfo]:
    async with connected(spec) as provider:
        return await provider.models()


async def pull_model(model: ModelSpec, on_progress: OnProgress) -> Download:
    async with connected(model.provider) as provider:
        if not isinstance(provider, Downloads):
            raise InputError(f"{model.provider.name} does not download models.")
        return await provider.download(model.name, on_progress)


async def manage_model(home: Home, model: ModelSpec, action: Literal["load", "unload", "delete"]) -> str:
    """Returns the model's exact id."""
    name = model.provider.name
    if is_held(server_lock_path(home, model.provider)):
        raise ConflictError(f"A run is using {name}. Wait for it to end, or cancel it.")
    async with connected(model.provider) as provider:
        if not isinstance(provider, Deletes if action == "delete" else Loads):
            raise InputError(f"{name} has no way to {action} a model. Do it on the server itself.")
        if action != "delete" and isinstance(provider, Batches):
            raise InputError(
                f"{name} models are in memory only while a run uses them, so there is nothing to {action}."
            )
        found = await provider.find(model.name)
        if found is None:
            raise InputError(f'{name} has no model "{model.name}". `cannonade models list {name}` shows what it has.')
        if action == "delete" and isinstance(provider, Deletes):
            await provider.delete(found.id)
        elif action == "load" and isinstance(provider, Loads):
            await provider.load(found.id, RunConfig())
        elif isinstance(provider, Loads):
            await provider.unload(found.id)
            if found.id in await provider.loaded():
                raise InputError(f"{name} holds {found.id} for as long as it runs. Stop the server to free the memory.")
        return found.id
