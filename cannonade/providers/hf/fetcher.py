"""The child process that downloads one model. Its last message is `done` or `error`."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, OfflineModeIsEnabled, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils.tqdm import tqdm

from cannonade.child import Parent
from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.providers.hf import files

TOKENIZER_PARTS = ("merges.txt", "special_tokens_map.json", "added_tokens.json")
FILES_AT_ONCE = 4
FIRST_REPLY_SECONDS = 20


class Fetcher:
    def __init__(self, model: str, parent: Parent) -> None:
        self._model = model
        self._parent = parent
        self._sizes: dict[str, int] = {}
        self._received: dict[str, int] = {}
        self._total: int | None = None
        self._lock = threading.Lock()

    def fetch(self) -> None:
        """The weights come last: only a chat model's are fetched, and their presence marks a finished download."""
        # Unlike the calls after it, this one does not retry for half a minute when there is no network.
        HfApi().model_info(self._model, timeout=FIRST_REPLY_SECONDS)
        listing = HfApi().list_repo_tree(self._model)
        self._sizes = {entry.path: entry.size for entry in listing if isinstance(entry, RepoFile)}
        weights = next((name for name in files.WEIGHTS if name in self._sizes), None)
        if weights is None:
            raise ProviderError(f"{self._model} cannot be used: {files.NO_WEIGHTS}.")
        index = [weights] if weights.endswith(".json") else []
        small = [name for name in (*files.SETTINGS, *files.VOCABULARIES, *TOKENIZER_PARTS) if name in self._sizes]
        paths = self._fetch_all(small + index)
        folder = paths[0].parent if paths else Path()
        if fault := files.fault_of(folder, self._sizes):
            raise ProviderError(f"{self._model} cannot be used: {fault}.")
        large = files.weight_files(folder, self._sizes)
        self._total = sum(self._sizes[name] for name in small + index + large)
        self._fetch_all(large)

    def _fetch_all(self, names: list[str]) -> list[Path]:
        # No `with`: the first failure is reported without waiting for the other files.
        pool = ThreadPoolExecutor(FILES_AT_ONCE)
        return [done.result() for done in as_completed(pool.submit(self._fetch_one, name) for name in names)]

    def _fetch_one(self, name: str) -> Path:
        report = partial(self._report, name)

        class Progress(tqdm):
            received = 0

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                self.received += int(n or 0)
                report(self.received)

            def update_transfer(self, n: float | None = 1) -> None:
                """Without this method, Xet opens a second bar, which counts compressed bytes."""

        path = hf_hub_download(self._model, name, tqdm_class=Progress)
        report(self._sizes[name])
        return Path(path)

    def _report(self, name: str, received: int) -> None:
        with self._lock:
            self._received[name] = min(received, self._sizes[name])
            self._parent.send({"progress": [sum(self._received.values()), self._total]})


def explained(model: str, error: Exception) -> ProviderError:
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    match error:
        case ProviderError():
            return error
        case GatedRepoError():
            return ProviderError(f"{model} is gated. Accept its terms at https://huggingface.co/{model}, and {log_in}.")
        case HfHubHTTPError() if isinstance(error, RepositoryNotFoundError) or _status(error) in (401, 403, 404):
            return ProviderError(
                f"Hugging Face has no model {model} that you may read (status {_status(error)}). "
                f"Check the spelling. If it is private, {log_in}."
            )
        case OfflineModeIsEnabled():
            return ProviderError(f"{model} is not downloaded, and HF_HUB_OFFLINE is set. Unset it to download.")
        case OSError(errno=int()) if not isinstance(error, ConnectionError | TimeoutError):
            return ProviderError(f"{model} cannot be saved in {files.cache_folder()}: {error.strerror}.")
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return ProviderUnavailableError(f"{model} could not be downloaded from Hugging Face. Check the network. ({reason})")


def _status(error: HfHubHTTPError) -> int:
    return error.response.status_code


def main() -> None:
    parent, model = Parent(), sys.argv[1]
    try:
        Fetcher(model, parent).fetch()
    except Exception as error:
        failure = explained(model, error)
        parent.send({"error": str(failure), "passing": isinstance(failure, ProviderUnavailableError)})
    else:
        parent.send({"done": True})


if __name__ == "__main__":
    main()
