"""A plan's providers, opened once and checked before any model is asked."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from cannonade.errors import InputError, NotFoundError
from cannonade.formats.plan import Job
from cannonade.formats.provider import ModelInfo, ModelSpec, ProviderSpec
from cannonade.providers import open_provider
from cannonade.providers.base import Downloads, Provider
from cannonade.store.home import Home
from cannonade.store.settings import find_provider, server_key


class Connections:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._open: dict[str, Provider] = {}
        self._specs: dict[str, ProviderSpec] = {}

    def __getitem__(self, spec: ProviderSpec) -> Provider:
        if spec.id not in self._open:
            self._open[spec.id] = open_provider(self._as_of_today(spec))
        return self._open[spec.id]

    def server_of(self, spec: ProviderSpec) -> str:
        return server_key(self._as_of_today(spec))

    def _as_of_today(self, spec: ProviderSpec) -> ProviderSpec:
        """So that mending an address or a key is enough for a resume to work."""
        if spec.id not in self._specs:
            with suppress(NotFoundError):
                self._specs[spec.id] = find_provider(self._home, spec.id)
        return self._specs.setdefault(spec.id, spec)

    async def check(self, models: Iterable[ModelSpec]) -> dict[str, ModelInfo | None]:
        """What each provider knows of each model, by label. None: it has to be downloaded."""
        models = list(models)
        providers = {model.provider.id: self[model.provider] for model in models}
        await asyncio.gather(*(provider.check() for provider in providers.values()))
        found = {}
        for model in models:
            provider = self[model.provider]
            found[model.label] = await provider.find(model.name)
            if found[model.label] is None and not isinstance(provider, Downloads):
                raise InputError(
                    f'{model.provider.name} has no model "{model.name}". '
                    f"`cannonade models list {model.provider.name}` shows what it has."
                )
        return found

    async def aclose(self) -> None:
        providers, self._open = self._open.values(), {}
        await asyncio.gather(*(provider.aclose() for provider in providers))


def smallest_first(jobs: list[Job], found: dict[str, ModelInfo | None]) -> list[Job]:
    """By a measure that is known for all of them, or else as given."""
    infos = [found[job.model.label] or ModelInfo("") for job in jobs]
    prices = [None if info.input_price is None else info.input_price + (info.output_price or 0) for info in infos]
    for measures in (prices, [info.size_bytes for info in infos], [info.parameters for info in infos]):
        if None not in measures:
            return [job for _, job in sorted(zip(measures, jobs, strict=True), key=lambda pair: pair[0] or 0)]
    return jobs
