import json

from tests.dashboard.editing import ODD, User
from tests.runs_factory import Tried, save_run
from tests.support import case


def add_prompt(cli, *contents, id="p", **fields):
    versions = [{"content": content, "version": index + 1} for index, content in enumerate(contents)]
    prompt = {"id": id, "name": "P", "createdAt": "2026-01-01T00:00:00.000Z", "versions": versions}
    return cli.write(f"prompts/{id}.json", prompt | fields)


def versions(cli):
    return [(each["version"], each["content"]) for each in cli.read("prompts/p.json")["versions"]]


def test_a_prompt_is_created_but_not_under_a_name_that_is_taken(cli, open_page):
    user = User(open_page("prompts")).click("New prompt")
    user.submit("Create prompt", {"Prompt name": "Tone", "Prompt text": "Be kind."})
    assert user.field("Prompt text").value == "Be kind."
    user.click("New prompt").submit("Create prompt", {"Prompt name": "tone", "Prompt text": "Be rude."})
    assert "already a prompt" in user.texts("error")
    (path,) = (cli.home / "prompts").glob("*.json")
    assert [each["content"] for each in json.loads(path.read_bytes())["versions"]] == ["Be kind."]


def test_only_changed_text_adds_a_version(cli, open_page):
    path = add_prompt(cli, "a\r\nb", own=1)
    before = path.read_bytes()
    user = User(open_page("prompts")).click("Save prompt")
    assert path.read_bytes() == before
    user.fill("Prompt name", "Q").click("Save prompt").fill("Prompt text", "a\nb\nc").click("Save prompt")
    assert versions(cli) == [(1, "a\r\nb"), (2, "a\r\nb\r\nc")]
    assert (cli.read("prompts/p.json")["name"], cli.read("prompts/p.json")["own"]) == ("Q", 1)


def test_a_version_added_meanwhile_is_kept_and_so_is_the_typing(cli, open_page):
    add_prompt(cli, "one")
    user = User(open_page("prompts")).fill("Prompt text", "mine")
    add_prompt(cli, "one", "theirs")
    user.click("Save prompt")
    assert versions(cli) == [(1, "one"), (2, "theirs")]
    assert "theirs" in user.html
    user.fill("**Conflict in content**", "Keep mine").click("Apply my edits to the changed file")
    assert versions(cli) == [(1, "one"), (2, "theirs"), (3, "mine")]


def test_history_shows_the_last_change_and_restoring_appends_a_copy(cli, open_page):
    add_prompt(cli, "old", "new")
    user = User(open_page("prompts"), prompt_tab="History")
    assert "<del>-old</del><ins>+new</ins>" in user.html
    user.fill("Version", 0).click("Restore")
    assert versions(cli) == [(1, "old"), (2, "new"), (3, "old")]


def test_deleting_asks_first_and_says_what_links_the_prompt(cli, open_page):
    path = add_prompt(cli, ODD, name=ODD)
    links = [{"promptId": "p"}, {"promptId": "p", "version": 1}, {"promptId": "other"}]
    cli.add_suite([case(f"c{index}", promptRef=link) for index, link in enumerate(links)])
    cli.add_suite([case("a")], "unlinked")
    user = User(open_page("prompts"), prompt_tab="Used by").click("Delete")
    assert "Suite s: 1 case on the latest, 1 case on version 1" in user.texts("markdown")
    assert "Suite unlinked" not in user.everything_sent
    user.assert_odd_text_is_text()
    assert path.exists()
    user.confirm("Delete")
    assert not path.exists()


def test_results_are_shown_by_version(cli, open_page):
    add_prompt(cli, "one", "two", id="id-P")
    save_run(cli.home, {Tried("ollama:a", 1): "pfff", Tried("ollama:a", 2): "pppf"})
    table = User(open_page("prompts"), prompt_tab="Results").app.dataframe[0].value
    assert dict(zip(table["Version"], table["Pass rate"], strict=True)) == {2: 0.75, 1: 0.25}


def test_a_broken_file_is_listed_beside_the_good_ones(cli, open_page):
    add_prompt(cli, "good")
    cli.write("prompts/bad.json", {"id": "bad"})
    user = User(open_page("prompts"))
    assert "bad.json: createdAt is missing" in user.texts("warning")
    assert user.field("Prompt text").value == "good"
