from cyclopts import App

from cannonade.cli.browser import open_private_url
from cannonade.cli.output import Json, say, show, show_json
from cannonade.service.server import running_server, stop_server, users_server, using_server
from cannonade.store.home import Home

app = App(name="server")


@app.command
def start() -> None:
    """Start the Prefect server now, so that the next run does not wait for it."""
    with using_server(Home.default()) as server:
        server.wait_until_ready()
    show(f"The Prefect server is running at {server.ui_url}.")


@app.command
def status(*, json: Json = False) -> None:
    """Say which Prefect server runs will use, and whether it is up."""
    home = Home.default()
    server = users_server(home) or running_server(home)
    if server:
        server.wait_until_ready()
    if json:
        show_json({"running": bool(server), "url": server and server.api_url, "managed": not server or server.managed})
    elif server:
        show(f"{'Our' if server.managed else 'Your'} Prefect server is running at {server.ui_url}.")
    else:
        show("The Prefect server is not running. The next run starts it.")


@app.command(name="open")
def open_ui() -> None:
    """Open the Prefect UI in the browser, signed in."""
    with using_server(Home.default()) as server:
        server.wait_until_ready()
    show(server.sign_in_url)
    if not open_private_url(server.sign_in_url, server.home.server / "open.html"):
        say("Open that address in a browser.", "dim")


@app.command
def stop() -> None:
    """Stop our Prefect server. Its history is kept."""
    show("Stopped the Prefect server." if stop_server(Home.default()) else "The Prefect server was not running.")
