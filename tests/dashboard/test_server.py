import socket

import httpx
import psutil

from tests.dashboard.browser import serving

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def test_a_busy_port_is_a_clear_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in cli("dashboard", "--port", port, status=2).stderr


def test_it_serves_its_own_pages_only_whatever_the_working_directory_says(cli):
    (cli.cwd / ".streamlit").mkdir()
    # Either would be fatal to read.
    (cli.cwd / ".streamlit/config.toml").write_text('[theme]\nbase = "missing.toml"\n[server]\naddress = "0.0.0.0"')
    (cli.cwd / ".streamlit/secrets.toml").write_text("PREFECT_API_URL = ")
    with serving(cli) as url, httpx.Client(base_url=url.partition("/?")[0], trust_env=False, timeout=60) as client:
        client.get(url)
        address = url.partition("/?")[0]
        assert client.get("/").headers["Content-Security-Policy"].startswith("default-src 'self'")
        for foreign in (
            {"Host": "rebound.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1"},
        ):
            assert client.get("/", headers=foreign).status_code == 403
            assert client.get("/_stcore/stream", headers=UPGRADE | foreign).status_code == 403
        assert client.get("/_stcore/stream", headers=UPGRADE | {"Origin": address}).status_code == 101
        server = next(each for each in psutil.Process().children() if "dashboard" in each.cmdline())
        assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
        assert list(cli.home.glob("prefect/leases/*.lock"))
