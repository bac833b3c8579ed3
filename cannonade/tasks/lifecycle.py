"""Getting a model ready, and clearing up after it."""

import asyncio
import time

from cannonade.errors import ProviderError
from cannonade.formats.base import timestamp
from cannonade.formats.journal import ModelState, Noted
from cannonade.formats.provider import ModelInfo, ModelSpec
from cannonade.formats.suite import RunConfig
from cannonade.providers.base import Deletes, Downloads, Loads
from cannonade.tasks.session import Session

_SECONDS_BETWEEN_PROGRESS_LINES = 0.25


def download_ahead(session: Session, model: ModelSpec) -> None:
    if model.label not in session.downloads:
        session.downloads[model.label] = asyncio.create_task(_fetch(session, model, ahead=True))


async def download(session: Session, model: ModelSpec) -> None:
    """Make sure that the model is there, and learn its exact id and digest."""
    session.change(model, started_at=session.state(model).started_at or timestamp())
    if ahead := session.downloads.pop(model.label, None):
        await ahead
    # Look again: the model before may have been this one under another spelling, and is deleted by now.
    await _fetch(session, model, ahead=False)


async def abandon_downloads(session: Session) -> None:
    for task in session.downloads.values():
        task.cancel()
    await asyncio.gather(*session.downloads.values(), return_exceptions=True)
    session.downloads.clear()


async def _fetch(session: Session, model: ModelSpec, *, ahead: bool) -> None:
    provider, state = session.connections[model.provider], session.state(model)
    last_report = 0.0

    def report(done: int, total: int | None) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _SECONDS_BETWEEN_PROGRESS_LINES:
            last_report = time.monotonic()
            session.change(model, downloaded_bytes=done, total_bytes=total)

    found, fetched = await provider.find(model.name), None
    if found is None and isinstance(provider, Downloads):
        session.change(model, stage="downloading")
        fetched = await provider.download(model.name, report)
        if fetched.fresh:
            server = session.connections.server_of(model.provider)
            session.change(model, model_id=fetched.model, downloaded=True, downloaded_on=server, deleted=False)
        session.change(model, stage="pending" if ahead else "loading")
        found = await provider.find(fetched.model)
    if found is None:
        raise ProviderError(f'{model.provider.name} has no model "{model.name}".')
    if state.digest and found.digest != state.digest:
        session.journal.append(Noted(note=f"{model.label} changed before the run was resumed: its answers are mixed."))
    ours = state.model_id == found.id if fetched and fetched.fresh else _is_as_recorded(state, found)
    session.change(model, model_id=found.id, digest=found.digest, downloaded=state.downloaded and ours)


def _is_as_recorded(state: ModelState, found: ModelInfo) -> bool:
    """If not, the user has put a model of their own in the place of the one that this run downloaded."""
    return found.id == state.model_id and state.digest in (None, found.digest)


async def unload_others(session: Session, model: ModelSpec) -> int:
    """Returns how many were unloaded."""
    provider = session.connections[model.provider]
    if not session.options.unload_others or not isinstance(provider, Loads):
        return 0
    keep = {session.model_id(model)}
    if session.judge and not session.judges_last:
        keep.add(session.model_id(session.judge))
    unloaded = 0
    for other in [each for each in await provider.loaded() if each not in keep]:
        try:
            await provider.unload(other)
            unloaded += 1
        except ProviderError as error:
            session.journal.append(Noted(note=f"{other} stayed loaded, which may slow {model.label}. {error}"))
    return unloaded


async def load(session: Session, model: ModelSpec, sampling: RunConfig) -> None:
    provider, model_id = session.connections[model.provider], session.model_id(model)
    ours = await _claim_unless_loaded(session, model)
    if session.judge and not session.judges_last:  # Its first request will load it.
        await _claim_unless_loaded(session, session.judge)
    if isinstance(provider, Loads):
        session.change(model, stage="loading")
        started = time.perf_counter()
        await provider.load(model_id, sampling)
        if ours:
            session.change(model, load_ms=(time.perf_counter() - started) * 1000)
    session.change(model, stage="running")


async def _claim_unless_loaded(session: Session, model: ModelSpec) -> bool:
    """Recorded before the load begins, so that a crash during it leaves nothing behind."""
    provider, model_id = session.connections[model.provider], session.model_id(model)
    if not isinstance(provider, Loads) or model_id in await provider.loaded():
        return False
    if (found := await provider.find(model_id)) and found.loaded:  # LM Studio lists a variant under its model's key.
        return False
    session.change(model, loaded=True)
    return True


async def clean_up(session: Session, model: ModelSpec) -> None:
    """Undo only what this run did: a model that the user had, or had loaded, stays."""
    state = session.state(model)
    if not state.owes_cleanup(session.options):
        return
    provider = session.connections[model.provider]
    if state.owes_unload(session.options) and isinstance(provider, Loads):
        await provider.unload(session.model_id(model))
        session.change(model, loaded=False)
    if state.owes_deletion(session.options):
        await _delete(session, model)


async def _delete(session: Session, model: ModelSpec) -> None:
    provider, state, model_id = session.connections[model.provider], session.state(model), session.model_id(model)
    name = model.provider.name
    kept = Noted(note=f"{model_id} on {name} is not the copy that this run downloaded, so it was not deleted.")
    # The provider's address may have been changed before a resume, and a pool's workers each have their own server.
    if state.downloaded_on != session.connections.server_of(model.provider):
        session.journal.append(kept)
        return
    if not isinstance(provider, Deletes):
        note = f"{name} has no way to delete models. This run downloaded {model_id}; remove it there."
        session.journal.append(Noted(note=note))
    elif found := await provider.find(model_id):
        if _is_as_recorded(state, found):
            await provider.delete(model_id)
        else:
            session.journal.append(kept)
    session.change(model, deleted=True, loaded=False)
