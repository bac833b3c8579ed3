"""The process that is our Prefect server. It stops by itself when nobody has needed it for a while."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cannonade.service.server import ServerFile, ServerPaths
from cannonade.store import files
from cannonade.store.locks import is_held, try_lock

IDLE_SECONDS = 30 * 60

# Prefect's UI keeps the password under this key, and asks for it when it is not there.
_SIGN_IN_PAGE = """<!doctype html><title>Prefect</title><script>
if (location.hash.length > 1) localStorage.setItem("prefect-password", location.hash.slice(1));
const next = new URL(new URLSearchParams(location.search).get("next") || "/runs", location.origin);
location.replace(next.origin === location.origin ? next.href : "/runs");
</script>"""


def main(folder: Path, socket_number: int) -> None:
    paths = ServerPaths(folder)
    alive = try_lock(paths.alive_lock, wait_seconds=5)
    if alive is None:
        sys.exit("Another server is using this folder.")
    os.umask(0o077)
    saved = files.read(paths.settings, ServerFile).value
    address = f"http://127.0.0.1:{saved.port}"
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_API_AUTH_STRING=saved.password,
        PREFECT_API_AUTH_STRING=saved.password,
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=address,
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_UI_URL=address,
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_EPHEMERAL_ENABLED="false",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="100",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL="1",  # Prefect rounds it down, and spins at 0.
        # Leases in memory would not outlive a restart, which crashes a healthy scheduled run.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
    )
    threading.Thread(target=_stop_when_idle, args=[paths], daemon=True).start()
    _serve(socket.socket(fileno=socket_number))


def _serve(listener: socket.socket) -> None:
    gc.disable()  # Start-up makes millions of objects and next to no garbage.
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.responses import HTMLResponse
    from starlette.routing import Route

    from cannonade.service.replay import ReplayWhenBusy

    app = create_app(final=True)
    app.router.routes.insert(0, Route("/sign-in", HTMLResponse(_SIGN_IN_PAGE)))
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    uvicorn.Server(uvicorn.Config(ReplayWhenBusy(app), log_level="warning", timeout_graceful_shutdown=3)).run(
        [listener]
    )


def idle_seconds(paths: ServerPaths) -> float:
    for lease in paths.leases.glob("*.lock"):
        if is_held(lease):
            return 0
        if time.time() - lease.stat().st_mtime > 60:  # Its process was killed, as opposed to just starting.
            lease.unlink(missing_ok=True)
    return time.time() - paths.leases.stat().st_mtime


def _stop_when_idle(paths: ServerPaths) -> None:
    deciding = FileLock(paths.change_lock)
    while paths.settings.exists():  # The home may be deleted.
        deciding.acquire()
        with suppress(FileNotFoundError):
            if idle_seconds(paths) > IDLE_SECONDS:
                break  # The lock goes with the process, so that nobody takes up a server that is stopping.
        deciding.release()
        time.sleep(10)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
