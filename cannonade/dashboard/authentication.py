"""ASGI middleware that exchanges `?token=` for a cookie, and rejects every request that has neither."""

import hmac
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, unquote_plus

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

COOKIE_LIFETIME_SECONDS = 30 * 24 * 3600

_SIGN_IN_PAGE = (Path(__file__).parent / "assets/sign-in.html").read_text(encoding="utf-8")
_NO_STORE = {"Cache-Control": "no-store"}


class TokenAuthentication:
    def __init__(self, app: ASGIApp, get_token: Callable[[], str]) -> None:
        self._app = app
        self._get_token = get_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection, token = HTTPConnection(scope), self._get_token()
        has_cookie = _is_valid_cookie(connection.cookies.get(_get_cookie_name(token), ""), token)
        handler = self._app
        if scope["type"] == "websocket":
            handler = self._app if has_cookie else reject_websocket
        elif "token" in connection.query_params:
            handler = _exchange_token(connection, token, has_cookie)
        elif not has_cookie:
            handler = _render_sign_in_page(connection, "This browser is not signed in.")
        await handler(scope, receive, send)


async def reject_websocket(scope: Scope, receive: Receive, send: Send) -> None:
    """Closing before the handshake is accepted results in HTTP 403."""
    await send({"type": "websocket.close"})


def create_cookie(token: str, expires_at: int) -> tuple[str, str]:
    """Return the name and value. Browsers send cookies to every port of a host, so neither reveals `token`."""
    return _get_cookie_name(token), f"{expires_at}.{_sign_message(token, str(expires_at))}"


def _exchange_token(connection: HTTPConnection, token: str, has_cookie: bool) -> Response:
    is_correct = _compare_secrets(connection.query_params["token"].strip(), token)
    if not is_correct and not has_cookie:
        return _render_sign_in_page(connection, "That token is wrong or out of date.")
    response = RedirectResponse(_get_url_without_token(connection), 303, _NO_STORE)
    if is_correct:
        name, value = create_cookie(token, int(time.time()) + COOKIE_LIFETIME_SECONDS)
        # SameSite=Strict would withhold the cookie from links on other sites, and from the redirect file.
        response.set_cookie(name, value, COOKIE_LIFETIME_SECONDS, httponly=True, samesite="lax")
    return response


def _get_url_without_token(connection: HTTPConnection) -> str:
    # Exactly one leading slash: browsers read `//name` as another host.
    path = "/" + quote(connection.scope["path"].lstrip("/"))
    pairs = connection.scope["query_string"].decode("latin-1").split("&")
    query = "&".join(pair for pair in pairs if unquote_plus(pair.partition("=")[0]) != "token")
    return f"{path}?{query}" if query else path


def _render_sign_in_page(connection: HTTPConnection, reason: str) -> Response:
    port = connection.scope["server"][1]
    return HTMLResponse(_SIGN_IN_PAGE.replace("{reason}", reason).replace("{port}", str(port)), 403, _NO_STORE)


def _is_valid_cookie(value: str, token: str) -> bool:
    expires_at, _, signature = value.partition(".")
    return _compare_secrets(signature, _sign_message(token, expires_at)) and time.time() < int(expires_at)


def _get_cookie_name(token: str) -> str:
    """Distinct for each home, so that dashboards on different ports do not overwrite each other's cookie."""
    return f"cannonade-{_sign_message(token, 'cookie name')[:12]}"


def _sign_message(token: str, message: str) -> str:
    return hmac.new(token.encode(), message.encode(), "sha256").hexdigest()


def _compare_secrets(actual: str, expected: str) -> bool:
    """Compare in constant time, as bytes because `compare_digest` rejects non-ASCII strings."""
    return hmac.compare_digest(actual.encode(), expected.encode())
