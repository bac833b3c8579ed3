"""Models on disk: folders, and repositories in the Hugging Face cache. Nothing here uses the network."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cannonade.errors import ProviderError
from cannonade.formats.jsontext import fingerprint

# In the order in which transformers looks for them.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
VOCABULARIES = ("tokenizer.json", "tokenizer.model", "spiece.model", "tekken.json", "vocab.json", "vocab.txt")
SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json", "chat_template.jinja")

NO_WEIGHTS = "it has no weights that transformers can read (for GGUF files, use Ollama or llama.cpp)"
NO_TEMPLATE = "it has no chat template, so it is not a chat model (look for a version named Instruct or Chat)"

# "--" stands for the slash in the cache's folder names.
_REPOSITORY_ID = re.compile(r"(?!.*(--|\.\.))(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class StoredModel:
    id: str
    folder: Path
    digest: str
    size_bytes: int


def exact_id(name: str) -> str:
    """A folder's absolute path, or else the name as it is."""
    try:
        path = Path(name).expanduser()
        is_path = path.is_absolute() or name.startswith(".") or (path / "config.json").is_file()
        return str(path.resolve()) if is_path else name
    except OSError, RuntimeError, ValueError:
        return name


def is_folder(model: str) -> bool:
    return Path(model).is_absolute()


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def repository_folder(model: str) -> Path:
    if len(model) > 200 or not _REPOSITORY_ID.fullmatch(model):
        raise ProviderError(
            f'"{model}" is neither a folder nor a Hugging Face id such as HuggingFaceTB/SmolLM2-135M-Instruct.'
        )
    return cache_folder() / f"models--{model.replace('/', '--')}"


def stored(model: str) -> StoredModel:
    """The complete chat model with this exact id. The error says what is missing."""
    try:
        folder = Path(model) if is_folder(model) else _snapshot(model)
        if not folder.is_dir():
            raise ProviderError(f"There is no folder {folder}.")
        files = {path.name: path.stat() for path in folder.iterdir() if path.is_file()}
        weights = weight_files(folder, files)
        if fault := fault_of(folder, files):
            raise ProviderError(f"{model} cannot be used: {fault}.")
    except (OSError, ValueError) as error:
        raise ProviderError(f"The files of {model} cannot be read: {error}") from error
    used = {name: files[name] for name in (*weights, *VOCABULARIES, *SETTINGS) if name in files}
    stamps = {name: (stat.st_size, stat.st_mtime_ns) for name, stat in used.items()}
    digest = fingerprint(stamps) if is_folder(model) else folder.name
    return StoredModel(model, folder, digest, sum(stat.st_size for stat in used.values()))


def stored_if_complete(model: str) -> StoredModel | None:
    try:
        return stored(model)
    except ProviderError:
        return None


def cached_models() -> list[StoredModel]:
    names = sorted(path.name.removeprefix("models--").replace("--", "/") for path in cache_folder().glob("models--*"))
    return [found for name in names if (found := stored_if_complete(name))]


def weight_files(folder: Path, available: Collection[str]) -> list[str]:
    """One set of weights. If it is sharded, its index must be in `folder`."""
    first = next((name for name in WEIGHTS if name in available), None)
    if first is None or not first.endswith(".json"):
        return [first] if first else []
    shards = _read(folder / first).get("weight_map")
    return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []


def fault_of(folder: Path, available: Collection[str]) -> str | None:
    """Why these files make no chat model. The small ones must be in `folder`."""
    weights = weight_files(folder, available)
    if not weights:
        return NO_WEIGHTS
    if missing := [name for name in ("config.json", *weights) if name not in available]:
        return f"it lacks {missing[0]}"
    if not any(name in available for name in VOCABULARIES):
        return "it lacks tokenizer.json"
    tokenizer = _read(folder / "tokenizer_config.json") if "tokenizer_config.json" in available else {}
    if "chat_template.jinja" not in available and not tokenizer.get("chat_template"):
        return NO_TEMPLATE
    return None


def remove_repository(model: str) -> None:
    from huggingface_hub import scan_cache_dir

    repository = repository_folder(model)
    if not repository.exists():
        return
    try:
        # The library also frees what the repository keeps in the cache's shared store. Its choice of repository
        # is replaced: it goes by commit, which a fork shares, and passes over a half-downloaded one.
        strategy = scan_cache_dir(cache_folder()).delete_revisions()
        replace(strategy, repos=frozenset({cache_folder().resolve() / repository.name})).execute()
    except OSError as error:
        raise ProviderError(f"{repository} cannot be deleted: {error}") from error
    if repository.exists():
        raise ProviderError(f"{repository} cannot be deleted. Check its permissions.")


def _snapshot(model: str) -> Path:
    repository = repository_folder(model)
    main = repository / "refs" / "main"
    if not main.is_file():
        raise ProviderError(f"{model} is not downloaded. Get it with: cannonade models pull hf:{model}")
    return repository / "snapshots" / main.read_text().strip()


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not valid JSON ({error}).") from error
    return content if isinstance(content, dict) else {}
