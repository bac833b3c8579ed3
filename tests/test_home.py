"""A new home is private, whichever code path creates it."""

import os
import stat

import pytest

from cannonade.service.server import leased
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.locks import try_lock


@pytest.fixture(autouse=True)
def permissive_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CANNONADE_HOME", str(tmp_path / "parent/home"))
    return Home.default()


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_home_created_by_a_command_is_private(cli):
    cli("providers", "add", "x", "--type", "ollama")
    assert get_mode(cli.home) == 0o700


def test_home_created_by_a_lock_is_private(home):
    try_lock(home.locks / "a.lock").release()
    assert get_mode(home.root) == 0o700


def test_home_created_by_a_server_lease_is_private(home):
    with leased(home):
        assert get_mode(home.root) == 0o700


def test_home_created_through_a_symlinked_parent_is_private(home, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    files.write_atomically(tmp_path / "link/parent/home/report.md", b"")
    assert get_mode(home.root) == 0o700


def test_existing_home_keeps_its_mode(home):
    home.root.mkdir(mode=0o750, parents=True)
    files.write_atomically(home.runs / "a.json", b"{}")
    assert (get_mode(home.root), get_mode(home.runs)) == (0o750, 0o755)


def test_report_directory_follows_the_umask(home, tmp_path):
    files.write_atomically(tmp_path / "reports/junit.xml", b"")
    assert get_mode(tmp_path / "reports") == 0o755
    assert not home.root.exists()
