"""Finding, starting and stopping the Prefect server."""

import base64
import logging
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import certifi
import httpx
from filelock import FileLock

from cannonade.child import python_command
from cannonade.errors import InputError, ServiceError
from cannonade.formats.base import FileModel, new_id
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.locks import is_held, try_lock

log = logging.getLogger(__name__)

_PEM_END = b"-----END CERTIFICATE-----\n"
_START_SECONDS = 180  # The first start builds the database, perhaps beside a model that is loading.


class ServerFile(FileModel):
    port: int
    password: str
    pid: int | None = None


@dataclass(frozen=True)
class ServerPaths:
    folder: Path

    @property
    def settings(self) -> Path:
        return self.folder / "server.json"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    @property
    def certificate(self) -> Path:
        """Any one. Our server speaks plain HTTP, yet each of Prefect's clients would load the whole bundle for it."""
        return self.folder / "unused.pem"

    @property
    def alive_lock(self) -> Path:
        """Held by the server for as long as it lives."""
        return self.folder / "alive.lock"

    @property
    def change_lock(self) -> Path:
        """Held by whoever is deciding to start or stop it."""
        return self.folder / "change.lock"

    @property
    def leases(self) -> Path:
        """A held lock for each process that needs the server."""
        return self.folder / "leases"


@dataclass(frozen=True)
class Server:
    home: Home
    api_url: str
    password: str | None = field(repr=False)
    managed: bool
    """Ours, and not the one that PREFECT_API_URL names."""

    @property
    def ui_url(self) -> str:
        return self.api_url.removesuffix("/").removesuffix("/api")

    @property
    def sign_in_url(self) -> str:
        """The password is in the fragment, which a browser never sends."""
        if not self.managed:
            return self.ui_url
        return f"{self.ui_url}/sign-in#{base64.b64encode((self.password or '').encode()).decode()}"

    def settings(self) -> dict[str, str]:
        """What a Prefect client needs, as variables. The user's own profile may point at Prefect Cloud."""
        common = {"PREFECT_API_URL": self.api_url, "PREFECT_SERVER_EPHEMERAL_ENABLED": "false"}
        if not self.managed:
            return common
        return common | {
            "PREFECT_HOME": str(self.home.server),
            "PREFECT_API_AUTH_STRING": self.password or "",
            "PREFECT_API_SSL_CERT_FILE": str(ServerPaths(self.home.server).certificate),
            "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
            "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
        }

    def adopt(self) -> None:
        """Point this process and its children at the server. Call it before Prefect is imported."""
        os.environ.update(self.settings())
        if self.managed:
            os.chdir(self.home.server)  # Prefect would read .env, prefect.toml and pyproject.toml where the user is.
            os.environ.pop("PREFECT_API_KEY", None)
            os.environ.pop("PREFECT_PROFILE", None)
            for name in ("NO_PROXY", "no_proxy"):
                os.environ[name] = ",".join(filter(None, (os.environ.get(name), "127.0.0.1")))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while problem := self._problem(timeout_seconds=_START_SECONDS if self.managed else 10):
            if not self.managed:
                address = httpx.URL(self.api_url).copy_with(userinfo=b"")
                raise ServiceError(
                    f"The Prefect server at {address} (PREFECT_API_URL) {problem}. "
                    "Start it, or unset PREFECT_API_URL and Cannonade will run its own."
                )
            if time.monotonic() > deadline or not _is_alive(ServerPaths(self.home.server)):
                raise ServiceError(
                    f"Our Prefect server did not start. The reason is in {ServerPaths(self.home.server).log}."
                )
            time.sleep(0.1)

    def revive(self) -> None:
        """For processes that live for weeks."""
        if self.managed:
            _ensure_started(self.home)

    def client(self, timeout_seconds: float) -> httpx.Client:
        headers = {}
        if self.password:
            headers["Authorization"] = f"Basic {base64.b64encode(self.password.encode()).decode()}"
        elif key := os.environ.get("PREFECT_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        unchecked = os.environ.get("PREFECT_API_TLS_INSECURE_SKIP_VERIFY", "").lower() in ("1", "true")
        return httpx.Client(
            base_url=self.api_url,
            headers=headers,
            timeout=timeout_seconds,
            trust_env=not self.managed,
            # Loading certificates is slow, and plain HTTP needs none. Redirects are not followed.
            verify=self.api_url.lower().startswith("https") and not unchecked,
        )

    def _problem(self, timeout_seconds: float) -> str | None:
        try:
            with self.client(timeout_seconds) as client:
                response = client.get("/hello")
        except httpx.HTTPError as error:
            return f"does not answer ({type(error).__name__})"
        if response.status_code in (401, 403):
            return "refuses us; check PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
        if not response.is_success or "html" in response.headers.get("content-type", ""):
            return f"is not a Prefect API (status {response.status_code}); the address usually ends in /api"
        return None


def users_server(home: Home) -> Server | None:
    url = os.environ.get("PREFECT_API_URL")
    if not url:
        return None
    try:
        httpx.URL(url)
    except httpx.InvalidURL:
        raise ServiceError("PREFECT_API_URL is not an address. Correct it, or unset it.") from None
    return Server(home, url, os.environ.get("PREFECT_API_AUTH_STRING"), managed=False)


def running_server(home: Home) -> Server | None:
    """Ours, if it is up."""
    paths = ServerPaths(home.server)
    return _ours(home, files.read(paths.settings, ServerFile).value) if _is_alive(paths) else None


@contextmanager
def leased(home: Home) -> Iterator[None]:
    """Keep our server, if it runs or is started meanwhile, from stopping for idleness."""
    path = _private_paths(home).leases / f"{new_id()}.lock"
    with files.writing(path):
        lease = FileLock(path, thread_local=False)
        lease.acquire()
    try:
        yield
    finally:
        lease.release()
        with suppress(OSError):
            path.unlink(missing_ok=True)
            path.parent.touch()  # Idleness counts from here.


@contextmanager
def using_server(home: Home) -> Iterator[Server]:
    """The user's server, or ours, which may still be starting: import meanwhile, then `wait_until_ready`."""
    if server := users_server(home):
        server.wait_until_ready()
        yield server
        return
    with leased(home):
        yield _ensure_started(home)


def stop_server(home: Home) -> bool:
    """False if it was not running."""
    import psutil

    paths = ServerPaths(home.server)
    if not _is_alive(paths):
        return False
    with FileLock(paths.change_lock), suppress(psutil.NoSuchProcess):
        process = psutil.Process(files.read(paths.settings, ServerFile).value.pid or -1)
        if str(paths.folder) not in process.cmdline():
            raise ServiceError(f"The Prefect server of {home.root} runs on another machine. Stop it there.")
        process.terminate()
        if released := try_lock(paths.alive_lock, wait_seconds=20):
            released.release()
        else:
            process.kill()
    return True


def _ours(home: Home, saved: ServerFile) -> Server:
    return Server(home, f"http://127.0.0.1:{saved.port}/api", saved.password, managed=True)


def _private_paths(home: Home) -> ServerPaths:
    files.create_private_directory(home.server)  # The password and webhook addresses are kept here.
    return ServerPaths(home.server)


def _is_alive(paths: ServerPaths) -> bool:
    return is_held(paths.alive_lock)


def _ensure_started(home: Home) -> Server:
    paths = _private_paths(home)
    with files.writing(paths.settings), FileLock(paths.change_lock):
        try:
            saved = files.read(paths.settings, ServerFile).value
        except InputError:
            saved = ServerFile(port=0, password=f"cannonade:{secrets.token_urlsafe(24)}")
        if _is_alive(paths):
            return _ours(home, saved)
        files.write_atomically(paths.certificate, b"".join(Path(certifi.where()).read_bytes().partition(_PEM_END)[:2]))
        # The server inherits a socket that is already listening, so nobody can take the port, and callers queue.
        with _listen(saved.port) as listener, paths.log.open("wb") as output:
            saved.port = listener.getsockname()[1]
            files.write_atomically(paths.settings, saved.as_bytes(indent=True), private=True)
            process = subprocess.Popen(
                python_command("cannonade.service.keeper", str(paths.folder), str(listener.fileno())),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=paths.folder,  # Prefect reads settings from its working directory.
                env={name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")},
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        saved.pid = process.pid
        files.write_atomically(paths.settings, saved.as_bytes(indent=True), private=True)
        server = _ours(home, saved)
        log.info(
            "Starting a Prefect server at %s. It stops when idle.",
            server.ui_url,
        )
        while process.poll() is None and not _is_alive(paths):
            time.sleep(0.01)
        return server


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))
