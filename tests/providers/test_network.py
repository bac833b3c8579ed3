"""Certificates, proxies and what servers say in their headers."""

import asyncio
import os
import ssl
import subprocess
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from cannonade.errors import InputError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.providers.address import proxy_for
from tests.fakes.openai import FakeOpenAI, Reply
from tests.fakes.server import FakeServer
from tests.providers.support import opened, request

# Loopback never uses a proxy. This reserved name exists nowhere, and only the test's own proxy is told of it.
HOST = "models.invalid"


class Tunnel(FakeServer):
    """A proxy that leads every CONNECT to one loopback port."""

    def __init__(self, port):
        super().__init__()
        self._target_port = port

    async def handle(self, call, reader, writer):
        async def copy(source, sink):
            while data := await source.read(65536):
                sink.write(data)
            sink.close()

        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate"
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:127.0.0.1,DNS:{HOST}"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate", folder / "key")
    return SimpleNamespace(context=context, certificate=str(folder / "certificate"))


async def answer(server, **fields):
    async with opened(server, **fields) as provider:
        return (await provider.chat(request("Hello"))).text


def behind(proxy, scheme):
    url = f"{scheme}://{HOST}"
    assert proxy_for(httpx.URL(url)).url == proxy.url
    return SimpleNamespace(url=url)


async def test_a_private_certificate_is_trusted_only_once_it_is_named(tls, monkeypatch, tmp_path):
    with FakeOpenAI(tls=tls.context) as server:
        with pytest.raises(ProviderStoppedError, match=r"No secure connection.*SSL_CERT_FILE"):
            await answer(server)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
        with pytest.raises(ProviderStoppedError, match="Cannot read the certificates"):
            await answer(server)
        assert not server.calls
        monkeypatch.setenv("SSL_CERT_FILE", tls.certificate)
        assert await answer(server) == "Hello"


async def test_a_plain_request_goes_to_the_proxy_with_its_password(monkeypatch):
    with FakeOpenAI() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:secret@"))
        assert await answer(behind(proxy, "http")) == "Hello"
    [call] = proxy.calls
    assert call.target == f"http://{HOST}/v1/chat/completions"
    assert call.headers["proxy-authorization"] == "Basic bWU6c2VjcmV0"
    with pytest.raises(ProviderUnavailableError, match=r"through the proxy.*HTTP_PROXY") as fault:
        await answer(behind(proxy, "http"))
    assert "secret" not in str(fault.value)


async def test_an_encrypted_request_is_tunnelled_so_the_proxy_sees_no_key(tls, monkeypatch):
    with FakeOpenAI(tls=tls.context, key="sk-0123456789") as server, Tunnel(server.port) as proxy:
        for name, value in ("HTTPS_PROXY", proxy.url), ("SSL_CERT_FILE", tls.certificate), ("KEY", server.key):
            monkeypatch.setenv(name, value)
        assert await answer(behind(proxy, "https"), auth="env", key_variable="KEY") == "Hello"
    [call] = proxy.calls
    assert (call.method, call.target) == ("CONNECT", f"{HOST}:443") and server.key not in str(call.headers)


def test_a_proxy_that_we_cannot_use_is_named_unless_it_is_skipped(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1")
    with pytest.raises(InputError, match="ALL_PROXY"):
        proxy_for(httpx.URL(f"https://{HOST}"))
    monkeypatch.setenv("NO_PROXY", ".invalid")
    assert proxy_for(httpx.URL(f"https://{HOST}:8443")) is None


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (lambda now: formatdate(now + 3600, usegmt=True), pytest.approx(3600, abs=60)),
        (lambda now: time.asctime(time.gmtime(now + 3600)), pytest.approx(3600, abs=60)),
        (lambda now: formatdate(now - 3600, usegmt=True), 0),
        (lambda now: "1.5", 1.5),
        (lambda now: "soon", None),
    ],
)
async def test_retry_after_is_a_date_or_seconds(header, seconds):
    reply = Reply(status=429, headers={"Retry-After": header(time.time())})
    with FakeOpenAI(reply) as server, pytest.raises(RateLimitedError) as refusal:
        await answer(server)
    assert refusal.value.retry_after_seconds == seconds
