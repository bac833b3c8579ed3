import getpass
import re
import shlex
import sys
from typing import Annotated

from cyclopts import App, CycloptsError, CycloptsPanel, Parameter
from rich.panel import Panel

from cannonade.cli.output import Exit, Json, say, show, show_json, show_table
from cannonade.errors import CannonadeError
from cannonade.formats.provider import PROVIDER_TYPES, ProviderSpec
from cannonade.formats.text import printable
from cannonade.store import settings
from cannonade.store.home import Home


def format_parse_error(error: CycloptsError) -> Panel:
    """Cyclopts quotes the arguments that it cannot parse. Hide all but short words, since one may be a key."""
    message = str(error)
    values = {value for token in error.root_input_tokens or [] for value in (token, token.partition("=")[2])}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= 6 and not re.fullmatch(r"[a-z]{1,11}|--[a-z-]{1,20}(=.*)?", value, re.DOTALL):
            message = message.replace(value, "[hidden]").replace(repr(value)[1:-1], "[hidden]")
    return CycloptsPanel(printable(message))


app = App(name="providers", error_formatter=format_parse_error)


@app.command(name="list")
def list_providers(*, json: Json = False) -> None:
    """List the providers that were added."""
    providers = settings.configured_providers(Home.default())
    if json:
        show_json([provider.as_json() for provider in providers])
        return
    if providers:
        rows = [
            (p.name, p.type, p.as_json()["url"], "hosted" if p.hosted else "local", p.key_source) for p in providers
        ]
        show_table(["Name", "Type", "Address", "Pace", "Key"], rows)
    else:
        say("No provider has been added. Add one with: cannonade providers add NAME --type TYPE --url URL")
    say(f"These types work without being added, at their usual address: {', '.join(PROVIDER_TYPES)}.", "dim")


@app.command
def add(
    name: str,
    /,
    *,
    type: str,
    url: str | None = None,
    key_env: str | None = None,
    keyring: Annotated[bool, Parameter(negative=())] = False,
    hosted: bool | None = None,
    json: Json = False,
) -> None:
    """Add a model server. Its models are then NAME:MODEL.

    Args:
        name: What to call it.
        type: ollama, llamacpp, lmstudio, openrouter, vercel, or custom for any OpenAI-compatible server.
        url: Its address. Default: the type's usual one.
        key_env: The name of the variable that holds its key.
        keyring: Read the key from the terminal or standard input, and keep it in the system keyring.
        hosted: It takes many requests at once. Default: yes for a custom server with an https address.
    """
    from cannonade.planning.accounts import add_provider

    key = (getpass.getpass("Key: ") if sys.stdin.isatty() else sys.stdin.read()) if keyring else None
    provider = add_provider(Home.default(), name, type, url=url, key_variable=key_env, key=key, hosted=hosted)
    if json:
        show_json(provider.as_json())
    else:
        show(f"Added {provider.name} at {provider.url}. Try it: cannonade providers test {shlex.quote(provider.name)}")


@app.command
def remove(name: str, /) -> None:
    """Remove a provider, and its key from the keyring."""
    from cannonade.planning.accounts import remove_provider

    home = Home.default()
    removed = remove_provider(home, name)
    show(f"Removed {removed.name}.")
    if settings.read_settings(home).value.judge.provider_instance_id == removed.id:
        say("It was the judge's provider. Choose another judge with `cannonade providers judge`.", "yellow")


@app.command
def test(*names: str, json: Json = False) -> Exit:
    """Check that providers answer and take their key. No model is asked.

    Args:
        names: Names or types. Default: all that were added.
    """
    import asyncio

    from cannonade.planning.accounts import check_provider

    home = Home.default()
    providers = [settings.find_provider(home, name) for name in names] or settings.configured_providers(home)

    def check(spec: ProviderSpec) -> tuple[bool, str]:
        try:
            return True, asyncio.run(check_provider(spec))
        except CannonadeError as error:
            return False, str(error)

    outcomes = [(spec, *check(spec)) for spec in providers]
    if json:
        show_json([{"id": spec.id, "name": spec.name, "ok": ok, "message": message} for spec, ok, message in outcomes])
    for spec, ok, message in [] if json else outcomes:
        show(f"{'✓' if ok else '✗'} {spec.name}: {message}", "green" if ok else "red")
    if not providers:
        say("No provider has been added. Name a type to test it at its usual address, such as: ollama")
    return Exit.OK if all(ok for _, ok, _ in outcomes) else Exit.BAD_INPUT


@app.command
def judge(model: str, /) -> None:
    """Set the model that grades llm_rubric and g_eval.

    Args:
        model: PROVIDER:NAME, or none.
    """
    home = Home.default()
    chosen = None if model.lower() == "none" else settings.find_model(home, model)
    settings.save_judge(home, chosen)
    show(f"The judge is {chosen.label}." if chosen else "There is no judge now.")
