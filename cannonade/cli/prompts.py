import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cannonade.cli.output import Json, say, show, show_diff, show_json, show_table
from cannonade.errors import InputError
from cannonade.formats.figures import local_time
from cannonade.formats.prompt import text_diff
from cannonade.formats.text import one_line
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.prompts import find_version, prompt_library, save_prompt

app = App(name="prompts")


@app.command(name="list")
def list_prompts(*, json: Json = False) -> None:
    """List the prompts, oldest first."""
    prompts = [each.value for each in prompt_library(Home.default()).all()]
    if json:
        show_json([prompt.as_written() for prompt in prompts])
    elif prompts:
        rows = [
            (
                p.id,
                p.name,
                len(p.versions),
                local_time(p.updated_at),
                one_line(p.versions[-1].content, 60) if p.versions else "",
            )
            for p in prompts
        ]
        show_table(["Id", "Name", ">Versions", "Updated", "Latest"], rows)
    else:
        say("There are no prompts. Add one with `cannonade prompts save NAME --file FILE`.")


@app.command(name="show")
def show_prompt(prompt: str, /, *, json: Json = False) -> None:
    """Print a prompt's text.

    Args:
        prompt: A name or an id, with @VERSION for one that is not the latest.
    """
    found, version = find_version([prompt_library(Home.default())], prompt)
    if json:
        show_json(found.as_written() | {"version": version.version, "content": version.content})
    else:
        say(
            f"{found.title}, version {version.version} of {len(found.versions)}, {local_time(version.created_at)}",
            "dim",
        )
        show(version.content)


@app.command
def diff(prompt: str, before: str | None = None, after: str | None = None, /) -> None:
    """Show what changed: `diff NAME` for the last change, `diff NAME 1 3`, or `diff NAME@1 OTHER@2`.

    Args:
        prompt: A name or an id, with or without @VERSION.
        before: A version number, or another prompt.
        after: A version number. Default: the latest.
    """
    libraries = [prompt_library(Home.default())]
    old_prompt, old = find_version(libraries, prompt)
    if before is None and "@" not in prompt:
        new_prompt, new, old = old_prompt, old, old_prompt.versions[-2:][0]
    elif before is None or before.isdecimal():
        new_prompt, new = find_version(libraries, f"{old_prompt.id}@{after or 'latest'}")
        old = old_prompt.version(int(before)) if before else old
    else:
        new_prompt, new = find_version(libraries, before)
    names = f"{old_prompt.title}@{old.version}", f"{new_prompt.title}@{new.version}"
    if old.content == new.content:
        say(f"{names[0]} and {names[1]} are the same.")
    else:
        show_diff(text_diff(old.content, new.content, *names))


@app.command
def save(
    name: str,
    /,
    *,
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    text: str | None = None,
    description: str | None = None,
    json: Json = False,
) -> None:
    """Save a new version of a prompt, or a new prompt. Unchanged text adds no version.

    Args:
        name: Its name or id.
        file: A UTF-8 text file, or - for standard input.
        text: The text itself, in place of a file.
        description: What it is for.
    """
    if (file is None) == (text is None):
        raise InputError("Give the prompt with either --file or --text.")
    if file is not None:
        text = (
            files.typed_text(sys.stdin.buffer.read(), "Standard input") if str(file) == "-" else files.read_text(file)
        )
    prompt, added = save_prompt(Home.default(), name, text or "", description)
    version = prompt.versions[-1].version
    if json:
        show_json(prompt.as_written() | {"version": version})
    else:
        show(f"Saved {prompt.title}@{version} (id {prompt.id})." if added else f"Unchanged: {prompt.title}@{version}.")
