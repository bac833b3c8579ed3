"""Downloads, from our side: one at a time for each repository, and nothing left behind by one that fails."""

import asyncio
import os
from pathlib import Path

from cannonade.child import Child
from cannonade.errors import ChildDiedError, ProviderError, ProviderUnavailableError
from cannonade.formats.provider import Download
from cannonade.providers.base import OnProgress
from cannonade.providers.hf import files

PRIVATE = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}


async def download(model: str, on_progress: OnProgress) -> Download:
    if files.is_folder(model):
        await asyncio.to_thread(files.stored, model)
        return Download(model, fresh=False)
    if await asyncio.to_thread(files.stored_if_complete, model):
        return Download(model, fresh=False)

    from filelock import AsyncFileLock

    repository = files.repository_folder(model)
    try:
        # Else two runs could both take the model for their own, or one clear away the other's download.
        async with AsyncFileLock(files.cache_folder() / ".locks" / repository.name / "cannonade.lock"):
            fresh = not repository.exists()
            if not await asyncio.to_thread(files.stored_if_complete, model):
                await _fetch_or_clear_away(model, on_progress, fresh=fresh)
    except OSError as error:
        raise ProviderError(f"{model} cannot be saved in {files.cache_folder()}: {error}") from error
    return Download(model, fresh)


async def _fetch_or_clear_away(model: str, on_progress: OnProgress, *, fresh: bool) -> None:
    parts_before = _partial_files(model)
    child = await Child.start("cannonade.providers.hf.fetcher", model, env=os.environ | PRIVATE)
    try:
        await _follow(child, model, on_progress)
    except BaseException:
        # Shielded, since a cancel scope would cut the clearing off at its first await.
        await asyncio.shield(_clear_away(child, model, parts_before, fresh=fresh))
        raise
    await child.kill()


async def _follow(child: Child, model: str, on_progress: OnProgress) -> None:
    try:
        while "progress" in (message := await child.receive()):
            on_progress(*message["progress"])
    except ChildDiedError as error:
        raise ProviderUnavailableError(f"The download of {model} broke off: {error}") from error
    if "error" in message:
        raise (ProviderUnavailableError if message["passing"] else ProviderError)(message["error"])
    if not await asyncio.to_thread(files.stored_if_complete, model):
        raise ProviderUnavailableError(f"{model} changed on Hugging Face while it was downloading. Try again.")


async def _clear_away(child: Child, model: str, parts_before: set[Path], *, fresh: bool) -> None:
    await child.kill()
    if fresh:
        # What stayed would pass for the user's own next time, and never be deleted.
        await asyncio.to_thread(files.remove_repository, model)
    for part in _partial_files(model) - parts_before:
        part.unlink(missing_ok=True)


def _partial_files(model: str) -> set[Path]:
    """huggingface_hub never resumes these."""
    return set(files.repository_folder(model).glob("blobs/*.incomplete"))
