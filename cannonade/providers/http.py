"""Requests to one server. Every way in which they can fail becomes one of our errors."""

import asyncio
import errno
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache
from typing import cast

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from httpx_aiohttp import AiohttpTransport

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.limits import MAX_ANSWER_CHARACTERS, MEGABYTE
from cannonade.formats.provider import ProviderSpec
from cannonade.providers.address import address_of, proxy_for
from cannonade.providers.faults import BrokenConnectionError, Faults, MissingError, UnreachableError
from cannonade.providers.keys import find_key
from cannonade.providers.wire import Json, objects, parsed

MAX_REPLY_BYTES = 12 * MAX_ANSWER_CHARACTERS + MEGABYTE
"""Of one JSON value. The longest answer fits even when every character is escaped as a surrogate pair."""

_MAX_ERROR_BYTES = 64_000
_ERROR_SECONDS = 2
_EXTENSIONS = {"timeout": {"connect": 8}}
_TRANSPORT_ERRORS = (httpx.TransportError, aiohttp.ClientError, HttpProcessingError, UnicodeError)

type Chunks = AsyncGenerator[bytes]


class Http:
    """Uses httpx's transport without its client, so no redirect is followed, no cookie kept and no address logged."""

    def __init__(self, spec: ProviderSpec, api_path: Callable[[str], str], *, keep_alive: bool) -> None:
        """`api_path` turns the path that the user gave into the one that routes are added to."""
        url = address_of(spec)
        self.key = find_key(spec)
        self.name = spec.name
        self.faults = Faults(spec.name, self.key)
        self._origin = f"{url.scheme}://{url.netloc.decode()}"
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = cache(lambda route: url.copy_with(path=api_path(path) + route, fragment=None))
        self._headers = httpx.Headers(
            {"Content-Type": "application/json", "Accept": "*/*", "Accept-Encoding": "identity"}
            | {"User-Agent": "cannonade", "Connection": "keep-alive" if keep_alive else "close"}
            | self.key.headers
        )
        proxy = proxy_for(url)
        encrypted = url.scheme == "https" or (proxy and proxy.url.scheme == "https")
        try:
            self._transport = AiohttpTransport(
                # An empty context trusts nobody, and saves reading the certificates.
                verify=True if encrypted else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                proxy=proxy,
                # Servers commonly close an idle connection after 5 seconds.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            )
        except OSError as error:
            raise ProviderStoppedError(f"Cannot read the certificates that SSL_CERT_FILE names: {error}") from None

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def get(self, route: str) -> Json:
        return await self.call("GET", route)

    async def listing(self, route: str, field: str) -> list[Json]:
        """A reply without the list is an error, for an empty one would make the user's models look like new ones."""
        try:
            reply = await self.get(route)
        except MissingError:
            raise ProviderStoppedError(
                f"{self.name} has no {route}. Is {self._origin} the right address and type of server?"
            ) from None
        if field not in reply or not isinstance(reply[field], list | None):
            raise self.unreadable(json_bytes(reply))
        return objects(reply[field])

    async def call(
        self, method: str, route: str, body: Json | None = None, *, query: Json | None = None, seconds: float = 20
    ) -> Json:
        """The reply's JSON object, which is empty if the body is."""
        data = bytearray()
        async with self.within(seconds, f"answer {route}"), self._open(method, route, body, query) as chunks:
            async for chunk in chunks:
                data += chunk
                self.limit_size(len(data))
        reply = parsed(bytes(data)) if data.strip() else {}
        if reply is None:
            raise self.unreadable(bytes(data))
        if reply.get("error"):
            raise self.faults.of_report(reply["error"], body)
        return reply

    async def stream(self, method: str, route: str, body: Json | None, take: Callable[[list[bytes]], None]) -> None:
        """Hand over the lines as they arrive, and none as the reply begins. Cancelling closes the connection."""
        unfinished = bytearray()
        async with self._open(method, route, body, None) as chunks:
            take([])
            async for chunk in chunks:
                # Only a line feed ends a line: U+2028 and the like may stand unescaped inside JSON.
                *lines, rest = chunk.split(b"\n")
                if lines:
                    lines[0] = bytes(unfinished) + lines[0]
                    unfinished.clear()
                    take(lines)
                unfinished += rest
                self.limit_size(len(unfinished))
        if unfinished:
            take([bytes(unfinished)])

    @asynccontextmanager
    async def within(self, seconds: float, goal: str) -> AsyncIterator[asyncio.Timeout]:
        try:
            async with asyncio.timeout(seconds) as deadline:
                yield deadline
        except TimeoutError:
            raise ProviderUnavailableError(f"{self.name} did not {goal} within {seconds:g} seconds.") from None

    def limit_size(self, size_bytes: int) -> None:
        if size_bytes > MAX_REPLY_BYTES:
            raise ProviderError(f"{self.name} sent over {MAX_REPLY_BYTES // MEGABYTE} MB in one piece, so we hung up.")

    def unreadable(self, data: bytes) -> ProviderError:
        return ProviderUnavailableError(
            f"{self.name} sent a reply that cannot be read. Is {self._origin} the right address and type of server? "
            f"It sent: {self.faults.quoted(data) or 'nothing'}"
        )

    @asynccontextmanager
    async def _open(self, method: str, route: str, body: Json | None, query: Json | None) -> AsyncIterator[Chunks]:
        url = self._url(route).copy_merge_params(query) if query else self._url(route)
        content = None if body is None else json_bytes(body)
        request = httpx.Request(method, url, headers=self._headers, content=content, extensions=_EXTENSIONS)
        try:
            response = await self._transport.handle_async_request(request)
            stream = cast(httpx.AsyncByteStream, response.stream)
            async with aclosing(stream), aclosing(cast(Chunks, aiter(stream))) as chunks:
                if not response.is_success:
                    raise await self._refusal(response, chunks, body)
                yield chunks
        except _TRANSPORT_ERRORS as error:
            # The library's error holds the request, and so the key.
            raise self._failure(error) from None

    async def _refusal(self, response: httpx.Response, chunks: Chunks, request_body: Json | None) -> ProviderError:
        if response.is_redirect:
            target = self.faults.quoted(response.headers.get("location", "another address"))
            return ProviderStoppedError(
                f"{self.name} redirects to {target}, and redirects are not followed. Correct the provider's address."
            )
        body = b""
        with suppress(TimeoutError, *_TRANSPORT_ERRORS):
            async with asyncio.timeout(_ERROR_SECONDS):
                async for chunk in chunks:
                    body += chunk
                    if len(body) > _MAX_ERROR_BYTES:
                        break
        return self.faults.of_status(response.status_code, body, response.headers.get("retry-after"), request_body)

    def _failure(self, error: Exception) -> ProviderError:
        cause = error.__cause__
        where = f"{self.name} at {self._origin}"
        if isinstance(cause, aiohttp.ClientSSLError):
            return ProviderStoppedError(
                f"No secure connection to {where}: {self.faults.quoted(str(cause))}. "
                "Check the address, or name your certificate authority in SSL_CERT_FILE."
            )
        if isinstance(cause, aiohttp.ClientConnectorError) and cause.errno == errno.EMFILE:
            return RateLimitedError(f"This process may open no more connections to {where}. Raise `ulimit -n`.")
        unconnected = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
        if isinstance(error, httpx.ProxyError) or (unconnected and self._transport.proxy):
            variable = f"{self._origin.partition(':')[0].upper()}_PROXY"
            return UnreachableError(f"Cannot reach {where} through the proxy. Check {variable} and NO_PROXY.")
        if unconnected:
            return UnreachableError(f"Cannot reach {where}. Check that it is running, and its address.")
        return BrokenConnectionError(f"The connection to {where} broke before the reply was complete.")
