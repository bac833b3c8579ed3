"""Where keys come from, and how they are kept out of whatever a server sends back."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote_plus

from cannonade.errors import InputError
from cannonade.formats.credentials import HIDDEN_KEY, find_url_secrets
from cannonade.formats.provider import PROVIDER_TYPES, ProviderSpec

_SERVICE = "cannonade"
_SENDABLE = re.compile("[ -~]+")
_NO_KEY = "No key was sent. Add the provider with --key-env VARIABLE or --keyring."


class Key:
    """A key, or the lack of one. Its repr shows neither."""

    def __init__(self, secret: str = "", source: str = "") -> None:
        self._secret = _sendable(secret, source) if secret else ""
        self.advice = f"Check the key in {source}." if secret else _NO_KEY
        # People give keyless servers a word such as "ollama" or "none". Hiding that would change honest answers.
        self._placeholder = len(self._secret) < (12 if self._secret.isalpha() else 8)
        self._url_keys: list[Key] = []

    def hide_url_secrets(self, url: str) -> None:
        """Also hide the keys in `url`, which settings.json may hold and a server's error may quote."""
        spellings = {spelling for secret in find_url_secrets(url) for spelling in (secret, unquote_plus(secret))}
        self._url_keys = [Key(each) for each in sorted(spellings) if _SENDABLE.fullmatch(each.strip())]

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._secret}"} if self._secret else {}

    def hidden_in_message(self, text: str) -> str:
        for key in self._url_keys:
            text = key.hidden_in_message(text)
        return self._hidden(text, 8, cut=True) if len(self._secret) >= 4 else text

    def hidden_in_answer(self, text: str, *, cut: bool) -> str:
        for key in self._url_keys:
            text = key.hidden_in_answer(text, cut=cut)
        return text if self._placeholder else self._hidden(text, 12, cut=cut)

    def _hidden(self, text: str, run: int, *, cut: bool) -> str:
        """Hide every `run` characters of the key, since servers echo it shortened or escaped too."""
        secret = self._secret
        run = min(run, len(secret))
        pieces = {piece for start in range(len(secret) - run + 1) if (piece := secret[start : start + run]) in text}
        if pieces:
            kept: list[str] = []
            position = 0
            for match in re.finditer(f"(?={'|'.join(map(re.escape, pieces))})", text):
                if not kept or match.start() > position:
                    kept += [text[position : match.start()], HIDDEN_KEY]
                position = match.start() + run
            text = "".join(kept) + text[position:]
        for length in range(run - 1, 3, -1) if cut else ():
            if text.endswith(secret[:length]):
                return text[:-length] + HIDDEN_KEY
        return text


def find_key(spec: ProviderSpec) -> Key:
    key = _load_key(spec)
    key.hide_url_secrets(spec.url)
    return key


def _load_key(spec: ProviderSpec) -> Key:
    if spec.auth == "none":
        return Key()
    if spec.auth == "stored":
        return _stored_key(spec)
    if spec.key_variable == HIDDEN_KEY:
        raise InputError(
            f"In settings.json, envVarName of {spec.name} looks like a key and is not the name of a variable that is "
            "set. Remove the provider, and add it again with --key-env VARIABLE or --keyring."
        )
    usual = PROVIDER_TYPES.get(spec.type, PROVIDER_TYPES["custom"]).key_variables
    variables = (spec.key_variable,) if spec.key_variable else usual
    for variable in variables:
        if secret := os.environ.get(variable, "").strip():
            return Key(secret, variable)
    if spec.auth == "env":
        raise InputError(f"{spec.name} needs a key. Set the environment variable {' or '.join(variables)}.")
    return Key()


def store_key(provider_id: str, key: str) -> None:
    import keyring

    secret = _sendable(key, "what you entered")
    with _keyring_errors():
        keyring.set_password(_SERVICE, provider_id, secret)
        if keyring.get_password(_SERVICE, provider_id) != secret:  # A disabled keyring takes any key, and drops it.
            raise keyring.errors.PasswordSetError


def forget_key(provider_id: str) -> None:
    """There may be none to forget."""
    import keyring

    with _keyring_errors():
        if keyring.get_password(_SERVICE, provider_id) is not None:
            keyring.delete_password(_SERVICE, provider_id)


def _stored_key(spec: ProviderSpec) -> Key:
    import keyring

    with _keyring_errors():
        secret = keyring.get_password(_SERVICE, spec.id)
    if not secret:
        raise InputError(
            f"The system keyring has no key for {spec.name}, and a key saved in the desktop app cannot be read here. "
            "Add the provider again with its key, or with --key-env VARIABLE."
        )
    return Key(secret, "the system keyring")


def _sendable(key: str, source: str) -> str:
    key = key.strip()
    if not _SENDABLE.fullmatch(key):
        raise InputError(
            f"The key in {source} cannot be sent: it is empty, or holds a line break or a character outside ASCII. "
            "Copy it again."
        )
    return key


@contextmanager
def _keyring_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Backends are plug-ins, and raise errors of their own.
        raise InputError(
            f"The system keyring is missing or locked ({type(error).__name__}). "
            "Put the key in an environment variable, and add the provider with --key-env VARIABLE."
        ) from None
