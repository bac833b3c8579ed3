"""Serving the dashboard to its owner's browser on this machine, and to nobody else."""

import os
import socket
import threading
from collections.abc import Callable

import streamlit as st
import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config

from cannonade.dashboard import app, theme
from cannonade.dashboard.authentication import TokenAuthentication, reject_websocket
from cannonade.formats.limits import MAX_SPREADSHEET_BYTES, MEGABYTE

_OWN_NAMES = ("127.0.0.1", "localhost")

# Whatever finds its way into a page, the browser fetches nothing from elsewhere.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'none'; frame-ancestors 'self'"
)


def configure(port: int) -> None:
    """These outrank the user's own Streamlit settings, which are meant for other apps."""
    for name in [name for name in os.environ if name.startswith("STREAMLIT_")]:
        del os.environ[name]
    settings = {
        "browser.gatherUsageStats": False,
        "browser.serverPort": port,
        "client.showErrorLinks": False,
        "client.showSidebarNavigation": True,
        "client.toolbarMode": "viewer",
        "global.developmentMode": False,
        "logger.level": "warning",
        "runner.postScriptGC": False,  # A full collection after each click takes longer than the click.
        "secrets.files": [],  # Streamlit would copy them into the environment, which runs inherit.
        "server.address": "127.0.0.1",
        "server.baseUrlPath": "",
        "server.enableAgentApi": False,
        "server.enableStaticServing": False,
        "server.fileWatcherType": "none",
        "server.headless": True,
        "server.maxUploadSize": MAX_SPREADSHEET_BYTES // MEGABYTE,
        "server.port": port,
    }
    config.get_config_options(force_reparse=True, options_from_flags=settings | theme.settings())


def serve(listener: socket.socket, get_token: Callable[[], str]) -> None:
    """Until Ctrl-C."""
    threading.Thread(target=app.warm_up, daemon=True).start()
    options = uvicorn.Config(
        _own_pages_only(TokenAuthentication(st.App(app.main, routes=[Route("/runs", _to_runs)]), get_token)),
        log_level="error",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(options).run([listener])


def _to_runs(request: Request) -> RedirectResponse:
    """Streamlit knows its first page by no name."""
    return RedirectResponse(f"/?{request.url.query}")


def _own_pages_only(inner: ASGIApp) -> ASGIApp:
    """Streamlit checks Host on its WebSocket alone, and looks up our public address to judge a foreign Origin."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await inner(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await reject_websocket(scope, receive, send)
        else:
            await PlainTextResponse("Open the dashboard at 127.0.0.1 or localhost.", 403)(scope, receive, send)

    return guarded


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    name, _, port = host.partition(":")
    is_own_host = name.lower() in _OWN_NAMES and (port.isdecimal() or not port)
    return is_own_host and headers.get("origin", f"http://{host}") == f"http://{host}"
