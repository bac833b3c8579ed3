"""Opening an address that contains a secret in the user's browser."""

import html
import os
import sys
import webbrowser
from pathlib import Path

from cannonade.errors import StorageError
from cannonade.store import files


def open_private_url(url: str, redirect_path: Path) -> bool:
    """Open `url` through an owner-only HTML file, since every account can read a browser's command line.

    Returns False if no browser was started.
    """
    # Without a display, `webbrowser` would start a text browser in this terminal, and our pages need scripts.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        return False
    target = html.escape(url)
    page = f'<!doctype html><meta http-equiv="refresh" content="0;url={target}"><a href="{target}">Open Cannonade</a>'
    try:
        files.create_private_directory(redirect_path.parent)
        files.write_atomically(redirect_path, page.encode(), private=True)
    except StorageError:
        return False
    return webbrowser.open(redirect_path.as_uri())
