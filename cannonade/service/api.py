"""Prefect's REST API, for commands and pages that cannot afford to import Prefect."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from cannonade.errors import ConflictError, InputError, ServiceError
from cannonade.service.server import Server

DEFAULT_QUEUE = "default"


class PrefectApi:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._client = server.client(timeout_seconds=30)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str) -> Any:
        """None if there is no such thing."""
        return self._call("GET", path)

    def post(self, path: str, body: object = None) -> Any:
        return self._call("POST", path, body)

    def delete(self, path: str) -> None:
        self._call("DELETE", path)

    def _request(self, method: str, path: str, body: object) -> httpx.Response:
        for pause in (0.2, 1):
            # A server whose database is busy answers 503, and then drops the connection.
            with suppress(httpx.ReadError, httpx.RemoteProtocolError):
                if (response := self._client.request(method, path, json=body)).status_code != 503:
                    return response
            time.sleep(pause)
        return self._client.request(method, path, json=body)

    def _call(self, method: str, path: str, body: object = None) -> Any:
        try:
            response = self._request(method, path, body)
        except httpx.HTTPError as error:
            raise ServiceError(f"The Prefect server does not answer ({type(error).__name__}).") from None
        if response.status_code == 404 and method != "POST":
            return None
        if not response.is_success:
            # A block's address is a secret, and the reply may quote it.
            detail = "" if path.startswith("/block") else f": {response.text[:300]}"
            raise ServiceError(f"The Prefect server refused {method} {path} with status {response.status_code}{detail}")
        return response.json() if response.content else None

    def ensure_pool(self, name: str, queues: Iterable[str] = ()) -> None:
        # `prefect work-pool create` would make the server fetch a catalogue from GitHub.
        if (kind := self._ensure("/work_pools/", name, type="process")["type"]) != "process":
            raise ConflictError(f'The work pool "{name}" is of the type {kind}, not process. Choose another name.')
        for queue in queues:  # A worker that names a missing queue gets nothing from its others either.
            self._ensure(f"/work_pools/{quote(name)}/queues", queue)

    def _ensure(self, collection: str, name: str, **fields: Any) -> Any:
        if not name.strip(". ") or set(name) & set("/%&><"):
            raise InputError(f'"{name}" cannot name a pool or queue. Use letters, digits, dots and hyphens.')
        path = f"{collection.removesuffix('/')}/{quote(name)}"
        try:
            return self.get(path) or self.post(collection, {"name": name, **fields})
        except ServiceError:
            if made_meanwhile := self.get(path):
                return made_meanwhile
            raise

    def deploy(self, flow: str, name: str, **fields: Any) -> str:
        """Creates or updates, and returns the id. The code is the installed package, so there is nothing to pull."""
        flow_id = self.post("/flows/", {"name": flow})["id"]
        return str(self.post("/deployments/", {"flow_id": flow_id, "name": name, "pull_steps": [], **fields})["id"])
