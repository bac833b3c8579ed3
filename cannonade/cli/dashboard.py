import contextlib
import os
import platform
import socket
import threading
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cannonade.cli.browser import open_private_url
from cannonade.cli.output import say, show
from cannonade.dashboard.token_file import ensure_token, generate_token, read_token
from cannonade.errors import InputError, StorageError
from cannonade.service.server import leased
from cannonade.store.files import file_stem
from cannonade.store.home import Home
from cannonade.store.locks import is_held, try_lock


def dashboard(*, port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8501) -> None:
    """Open the dashboard. It listens on this machine only, and the printed address contains its token.

    If it is already running on this port, print and open its address again.

    Args:
        port: 0 takes any free one.
    """
    home = Home.default()
    # The lock proves that the port is ours. Any other listener must not be sent the token.
    if is_held(_get_lock_path(home, port)):
        url = _format_url(port, ensure_token(home))
        show(f"The dashboard is already running at {url}")
        _open_browser(home, url)
        return
    with _listen(port) as listener, contextlib.ExitStack() as stack:
        port = listener.getsockname()[1]
        token = _load_token(home)
        with contextlib.suppress(StorageError):  # A read-only home can still be looked at.
            if lock := try_lock(_get_lock_path(home, port), wait_seconds=1):
                stack.callback(lock.release)
            stack.enter_context(leased(home))
        # Streamlit takes settings from the working directory, which may be a stranger's checkout.
        with contextlib.chdir(Path(__file__).parent):
            from cannonade.dashboard import server

            server.configure(port)
        url = _format_url(port, token)
        show(f"The dashboard is at {url}")
        say("Ctrl-C stops it. Runs that it started carry on.", "dim")
        threading.Thread(target=_open_browser, args=[home, url], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            # Read for each request, because a second `cannonade dashboard` replaces a deleted token.
            server.serve(listener, lambda: read_token(home) or token)


def _load_token(home: Home) -> str:
    try:
        return ensure_token(home)
    except StorageError as error:
        say(f"{error} The token is valid only until this dashboard stops.", "yellow")
        return generate_token()


def _get_lock_path(home: Home, port: int) -> Path:
    """Includes the host name, since several machines may share a home."""
    return home.dashboard / f"{file_stem(platform.node())}-{port}.lock"


def _format_url(port: int, token: str) -> str:
    return f"http://127.0.0.1:{port}/?token={token}"


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or any free one with --port 0."
        ) from None


def _open_browser(home: Home, url: str) -> None:
    open_private_url(url, home.dashboard / "open.html")
