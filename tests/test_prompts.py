import json

import pytest

from cannonade.errors import InputError
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.prompts import find_version, prompt_library, save_prompt


def test_versions_are_appended_shown_and_compared(cli):
    assert "Saved tone@1" in cli("prompts", "save", "tone", "--text", "Be brief.\nBe kind.").stdout
    assert "Unchanged: tone@1" in cli("prompts", "save", "Tone", "--text", "Be brief.\nBe kind.").stdout
    (cli.cwd / "p.txt").write_bytes("\ufeffBe brief.\r\nBe blunt.\r\n".encode())
    with (cli.cwd / "p.txt").open() as typed:
        assert "Saved tone@2" in cli("prompts", "save", "tone", "--file", "-", stdin=typed).stdout
    assert cli("prompts", "show", "tone@1").stdout == "Be brief.\nBe kind.\n"
    assert cli("prompts", "diff", "tone").stdout.splitlines()[-3:] == [" Be brief.", "-Be kind.", "+Be blunt."]
    assert cli("prompts", "diff", "tone", "2", "1").stdout.splitlines()[-1] == "+Be kind."
    assert "Its versions: 1, 2" in cli("prompts", "show", "tone@3", status=2).stderr


def test_the_desktop_apps_prompt_opens_whole_and_survives_a_save(cli):
    cli.use_desktop_home()
    (path,) = (cli.home / "prompts").glob("*.json")
    original = json.loads(path.read_bytes()) | {"owner": "me"}
    path.write_text(json.dumps(original))
    assert cli.json("prompts", "list") == [original]
    cli("prompts", "save", original["name"], "--text", original["versions"][0]["content"])
    saved = json.loads(path.read_bytes())
    restored = saved["versions"].pop()
    assert (restored["version"], restored["content"]) == (3, original["versions"][0]["content"])
    assert saved == original | {"updatedAt": saved["updatedAt"]}


def test_an_unreadable_prompt_is_named_and_hides_no_other(cli):
    broken = cli.write("prompts/broken.json", {"id": "broken"})
    assert "broken.json" in cli("prompts", "save", "good", "--text", "x").stderr
    assert [each["name"] for each in cli.json("prompts", "list")] == ["good"]
    assert json.loads(broken.read_bytes()) == {"id": "broken"}


@pytest.mark.parametrize("content", [b"a\n b\n", b"\xef\xbb\xbfa\r\n b\r\n\r\n", b"a\r b\r  "])
def test_a_text_file_reads_the_same_from_any_editor(tmp_path, content):
    (tmp_path / "p.txt").write_bytes(content)
    assert files.read_text(tmp_path / "p.txt") == "a\n b"


@pytest.mark.parametrize("name", ["../x", "me@home", "[red]\x1b\0\ud800"], ids=ascii)
def test_any_name_and_text_survive(cli, name):
    home = Home(cli.home)
    save_prompt(home, name, f"{name}\u2028{{{{input}}}}")
    for wanted in (name, f"{name}@1", f"{name}@latest"):
        assert find_version([prompt_library(home)], wanted)[1].content == f"{name}\u2028{{{{input}}}}"
    assert [path.parent for path in cli.cwd.rglob("*.json")] == [home.prompts]


@pytest.mark.parametrize(("name", "text"), [("", "x"), ("p", " \n"), ("p@2", "x")])
def test_a_prompt_that_could_not_be_used_is_not_saved(cli, name, text):
    with pytest.raises(InputError):
        save_prompt(Home(cli.home), name, text)
    assert prompt_library(Home(cli.home)).all() == []
