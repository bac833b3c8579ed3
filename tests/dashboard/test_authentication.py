"""The dashboard's token, over HTTP against the real command."""

import signal
import socket
import stat
import time

import httpx
import pytest

from cannonade.dashboard.authentication import create_cookie
from cannonade.dashboard.token_file import ensure_token
from cannonade.store.home import Home
from tests.dashboard.browser import serving
from tests.dashboard.test_server import UPGRADE
from tests.support import Cli

ENDPOINTS = [
    ("GET", "/"),
    ("GET", "/suites?suite=s"),
    ("GET", "/runs"),
    ("GET", "/media/abc.csv"),
    ("GET", "/_stcore/health"),
    ("GET", "/_stcore/metrics"),
    ("PUT", "/_stcore/upload_file/session/file"),
    ("DELETE", "/_stcore/upload_file/session/file"),
]


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    directory = tmp_path_factory.mktemp("authentication")
    return Cli(directory / "home", directory)


@pytest.fixture(scope="module")
def url(owner):
    with serving(owner) as address:
        yield httpx.URL(address)


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url.copy_with(query=None), trust_env=False, timeout=60) as client:
        yield client


@pytest.mark.parametrize(("method", "path"), ENDPOINTS)
def test_request_without_cookie_gets_the_sign_in_page(client, url, method, path):
    response = client.request(method, path)
    assert response.status_code == 403
    assert f"cannonade dashboard --port {url.port}" in response.text
    assert url.params["token"] not in response.text


def test_websocket_requires_the_cookie(client, url):
    assert client.get("/_stcore/stream", headers=UPGRADE).status_code == 403
    client.get(url)
    assert client.get("/_stcore/stream", headers=UPGRADE).status_code == 101


@pytest.mark.parametrize("token", ["", "wrong", "é", "%ff", "0" * 48])
def test_wrong_token_is_rejected(client, token):
    assert client.get(f"/?token={token}").status_code == 403
    assert not client.cookies


def test_token_is_exchanged_for_a_cookie_that_does_not_contain_it(client, url):
    response = client.get(f"/suites?suite=a%26b&token={url.params['token']}&case=1&case=2")
    assert (response.status_code, response.headers["Location"]) == (303, "/suites?suite=a%26b&case=1&case=2")
    cookie = response.headers["Set-Cookie"]
    assert all(attribute in cookie for attribute in ("HttpOnly", "Max-Age=2592000", "SameSite=lax"))
    assert url.params["token"] not in cookie
    assert client.get(response.headers["Location"]).status_code == 200


def test_outdated_token_is_dropped_when_signed_in(client, url):
    client.get(url)
    assert client.get("/trends?token=outdated").headers["Location"] == "/trends"


@pytest.mark.parametrize("path", ["//other.example/", "/%2Fother.example", "/%5Cother.example", "/%09/other.example"])
def test_redirect_stays_on_the_dashboard(client, url, path):
    location = client.get(f"http://127.0.0.1:{url.port}{path}?{url.query.decode()}").headers["Location"]
    assert location[0] == "/" and location[1] not in "/\\\t"


def test_only_an_unexpired_cookie_with_its_own_signature_is_accepted(client, url):
    token, now = url.params["token"], int(time.time())
    name, valid = create_cookie(token, now + 600)
    expired = create_cookie(token, now - 1)[1]
    extended = f"{now + 600}.{expired.partition('.')[2]}"
    values = [valid, expired, extended, create_cookie("another token", now + 600)[1], "", "é.é"]
    statuses = [client.get("/", headers={b"Cookie": f"{name}={value}".encode()}).status_code for value in values]
    assert statuses == [200, 403, 403, 403, 403, 403]


def test_second_command_opens_the_running_dashboard_through_a_private_file(owner, url):
    second = Cli(owner.home, owner.cwd)
    second.env["BROWSER"] = "echo"
    message, browser_argument = second("dashboard", "--port", url.port).stdout.splitlines()
    redirect_path = owner.home / "dashboard/open.html"
    assert (message.split()[-1], browser_argument) == (str(url), redirect_path.as_uri())
    assert str(url) in redirect_path.read_text()
    paths = [owner.home, redirect_path.parent, redirect_path, owner.home / "dashboard/token"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600, 0o600]


def test_token_is_not_offered_to_another_listener(owner, url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = owner("dashboard", "--port", listener.getsockname()[1], status=2)
    assert url.params["token"] not in result.stdout + result.stderr


def test_deleting_the_token_signs_browsers_out(cli):
    with serving(cli) as old_url, httpx.Client(trust_env=False, timeout=60, follow_redirects=True) as client:
        assert client.get(old_url).status_code == 200
        (cli.home / "dashboard/token").unlink()
        new_url = cli("dashboard", "--port", httpx.URL(old_url).port).stdout.split()[-1]
        assert [client.get(each).status_code for each in (old_url, new_url)] == [403, 200]


def test_unwritable_home_gets_a_temporary_token(cli):
    cli.home.mkdir()
    (cli.home / "dashboard").touch()  # Unlike a read-only mode, this blocks root too.
    process = cli.start("dashboard", "--port", 0)
    try:
        url = httpx.URL(process.stdout.readline().split()[-1])
        with httpx.Client(trust_env=False, timeout=60, follow_redirects=True) as client:
            assert [client.get(each).status_code for each in (url.copy_with(query=None), url)] == [403, 200]
    finally:
        process.send_signal(signal.SIGINT)
    assert "valid only until this dashboard stops" in cli.finish(process).stderr


@pytest.mark.parametrize(("content", "mode"), [(b"", 0o600), (b"short", 0o600), (b"\xff", 0o600), (b"a" * 48, 0o644)])
def test_damaged_or_exposed_token_is_replaced(cli, content, mode):
    path = cli.home / "dashboard/token"
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    path.chmod(mode)
    token = ensure_token(Home(cli.home))
    assert len(token) == 48 and token.encode() != content
    assert ensure_token(Home(cli.home)) == token
