"""The dashboard's token, stored in the home so that a sign-in survives a restart."""

import os
import re
import secrets
from pathlib import Path

from filelock import FileLock

from cannonade.store import files
from cannonade.store.home import Home

_TOKEN_BYTES = 24
_TOKEN_PATTERN = re.compile(rf"[0-9a-f]{{{2 * _TOKEN_BYTES}}}")


def generate_token() -> str:
    return secrets.token_hex(_TOKEN_BYTES)


def read_token(home: Home) -> str | None:
    """Return None if the file is missing or damaged, or if another account could have read or written it."""
    try:
        with _get_token_path(home).open(encoding="ascii") as file:
            status, token = os.fstat(file.fileno()), file.read().strip()
    except OSError, UnicodeDecodeError:
        return None
    is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return token if is_private and _TOKEN_PATTERN.fullmatch(token) else None


def ensure_token(home: Home) -> str:
    """Return the stored token, or store a new one. Raises `StorageError` if that needs a write that fails."""
    if token := read_token(home):
        return token
    path = _get_token_path(home)
    files.create_private_directory(home.dashboard)
    with files.writing(path), FileLock(path.with_suffix(".lock")):
        token = read_token(home) or generate_token()  # Another dashboard may have stored one in the meantime.
        files.write_atomically(path, f"{token}\n".encode(), private=True)
    return token


def _get_token_path(home: Home) -> Path:
    return home.dashboard / "token"
