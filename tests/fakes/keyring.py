"""A keyring in one JSON file, for PYTHON_KEYRING_BACKEND."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return self._read().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        self._write(self._read() | {f"{service}/{username}": password})

    def delete_password(self, service, username):
        self._write({name: key for name, key in self._read().items() if name != f"{service}/{username}"})

    def _read(self):
        return json.loads(Path(os.environ["KEYRING_FILE"]).read_text())

    def _write(self, keys):
        Path(os.environ["KEYRING_FILE"]).write_text(json.dumps(keys))
