"""What a provider can do. Its abilities are the protocols that it satisfies."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig

type OnProgress = Callable[[int, int | None], None]
"""Bytes done, and bytes in all if known."""


class Provider(Protocol):
    """Every method raises a `ProviderError` whose message is fit to show and holds no key."""

    async def check(self) -> None:
        """Make sure that the server answers and takes our key, without asking any model."""

    async def models(self) -> list[ModelInfo]: ...

    async def find(self, model: str) -> ModelInfo | None:
        """The model that this name means, under its exact id; None if it is not there to be asked.

        A server whose listing proves nothing (any OpenAI-compatible one) finds every name.
        """

    async def chat(self, request: ChatRequest) -> Completion:
        """One attempt. A timeout is no error: it gives a completion with `failure` set and the text so far."""

    def ignored_settings(self, sampling: RunConfig) -> list[str]:
        """The fields of `sampling`, as a suite spells them, that are set and will have no effect."""

    async def aclose(self) -> None: ...


@runtime_checkable
class Downloads(Protocol):
    async def download(self, model: str, on_progress: OnProgress) -> Download:
        """Fetch a model unless it is there already. Cancelling stops the download."""


@runtime_checkable
class Loads(Protocol):
    async def loaded(self) -> list[str]:
        """The exact ids of the models in memory."""

    async def load(self, model: str, sampling: RunConfig) -> None:
        """Return once the model is ready for requests like these. It may be loaded already."""

    async def unload(self, model: str) -> None:
        """Return once the memory is free. It may be unloaded already."""


@runtime_checkable
class Deletes(Protocol):
    async def delete(self, model: str) -> None:
        """Unload and remove exactly this id."""


@runtime_checkable
class Batches(Protocol):
    """Runs on this machine with no server, and answers faster when it is given many requests at once."""

    batch_size: int

    async def warm_up(self) -> None:
        """Begin the slow imports in the background and return at once."""
