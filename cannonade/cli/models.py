import asyncio
import shlex
from dataclasses import asdict

from cyclopts import App
from pydantic.alias_generators import to_camel

from cannonade.cli.output import Exit, Json, Yes, confirmed, say, show, show_json, show_table, stderr
from cannonade.errors import CannonadeError
from cannonade.formats.figures import dollars, number, size
from cannonade.formats.provider import ModelInfo, ProviderSpec
from cannonade.formats.text import printable
from cannonade.planning.models import list_models, manage_model, pull_model
from cannonade.store.home import Home
from cannonade.store.settings import configured_providers, find_model, find_provider

app = App(name="models")

_EXAMPLES = {
    "hf": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "ollama": "gemma3:270m",
    "llamacpp": "ggml-org/gemma-3-270m-it-GGUF:Q8_0",
    "lmstudio": "google/gemma-3-1b",
}


@app.command(name="list")
def list_all(*providers: str, json: Json = False) -> Exit:
    """List models.

    Args:
        providers: Names or types. Default: hf, and the local providers that were added.
    """
    home = Home.default()
    specs = [find_provider(home, name) for name in providers]
    specs = specs or [find_provider(home, "hf"), *(each for each in configured_providers(home) if not each.hosted)]
    listings: list[tuple[ProviderSpec, list[ModelInfo]]] = []
    for spec in specs:
        try:
            listings.append((spec, asyncio.run(list_models(spec))))
        except CannonadeError as error:
            say(error, "red")
    if json:
        show_json(
            [
                {to_camel(name): value for name, value in asdict(model).items()} | {"provider": spec.name}
                for spec, models in listings
                for model in models
            ]
        )
    else:
        _show_listings(listings)
        if not providers:
            say("For another provider or type, name it, as in: cannonade models list ollama", "dim")
    return Exit.BAD_INPUT if providers and len(listings) < len(specs) else Exit.OK


def _show_listings(listings: list[tuple[ProviderSpec, list[ModelInfo]]]) -> None:
    def per_million(price: float | None) -> str:
        return dollars(None if price is None else price * 1e6)

    local, hosted = [], []
    for spec, models in listings:
        for model in models:
            label = f"{spec.name}:{model.id}"
            if spec.hosted:
                prices = per_million(model.input_price), per_million(model.output_price)
                hosted.append((label, number(model.context_length), *prices))
            else:
                local.append((label, size(model.size_bytes), model.quantization, "loaded" if model.loaded else ""))
    if local:
        show_table(["Model", ">Size", "Quantisation", "State"], local)
    if hosted:
        show_table(["Model", ">Context", ">Input per 1M", ">Output per 1M"], hosted)
    for spec, models in listings:
        if not models:
            say(_no_models(spec))


def _no_models(spec: ProviderSpec) -> str:
    if example := _EXAMPLES.get(spec.type):
        command = f"cannonade models pull {shlex.quote(f'{spec.name}:{example}')}"
        return f"{spec.name} has no models yet. A run downloads the one it names, and so does: {command}"
    return f"{spec.name} lists no models. It may still answer to a name that you know, as {spec.name}:NAME."


@app.command
def pull(model: str, /) -> None:
    """Download PROVIDER:NAME, unless it is there already."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    spec = find_model(Home.default(), model)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(printable(spec.label), total=None)
        download = asyncio.run(pull_model(spec, lambda done, total: bar.update(task, completed=done, total=total)))
    fetched = download.fresh or bar.tasks[0].completed  # Completing a partial copy is not fresh.
    show(f"{spec.provider.name}:{download.model} is {'downloaded' if fetched else 'there already'}.")


@app.command
def load(model: str, /) -> None:
    """Load PROVIDER:NAME into its server's memory."""
    home = Home.default()
    show(f"Loaded {asyncio.run(manage_model(home, find_model(home, model), 'load'))}.")


@app.command
def unload(model: str, /) -> None:
    """Free the memory that PROVIDER:NAME takes."""
    home = Home.default()
    show(f"Unloaded {asyncio.run(manage_model(home, find_model(home, model), 'unload'))}.")


@app.command
def delete(model: str, /, *, yes: Yes = False) -> None:
    """Remove PROVIDER:NAME from disk."""
    home = Home.default()
    spec = find_model(home, model)
    if confirmed(f"Delete {spec.label} from disk?", yes):
        show(f"Deleted {asyncio.run(manage_model(home, spec, 'delete'))}.")
