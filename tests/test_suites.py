import json
import os

import jsonschema
import pytest

from cannonade.errors import ConflictError, InputError, NotFoundError
from cannonade.formats.limits import MAX_JSON_DEPTH, MAX_SUITE_BYTES
from cannonade.formats.prompt import Prompt
from cannonade.formats.suite import Case, CaseInput, PromptRef, Suite
from cannonade.planning.schema import suite_schema
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.suites import find_suite, save_suite, suite_library
from tests.support import DATA, Cli, case, prompt, suite

ODD = "[bold]x\x1b[2J\0\u2028\u202e\u05d0\ud800"


def renamed(stored):
    return stored.value.model_copy(update={"name": "Renamed"})


def test_the_bundled_suite_is_written_once(cli):
    assert [each["id"] for each in cli.json("suites", "list")] == ["default-tests"]
    assert cli.json("suites", "validate") == []
    (cli.home / "suites/default-tests.json").unlink()
    assert cli.json("suites", "list") == []


def test_the_desktop_apps_suites_open_whole_and_survive_a_save(cli):
    cli.use_desktop_home()
    originals = [json.loads(path.read_bytes()) for path in (DATA / "desktop-home/suites").glob("*.json")]
    originals.sort(key=lambda each: each["createdAt"])
    listed = [(each["id"], each["cases"]) for each in cli.json("suites", "list")]
    assert listed == [(each["id"], len(each["testCases"])) for each in originals]
    (dangling,) = cli.json("suites", "validate", status=2)
    assert (dangling["case"], dangling["field"]) == ("Price list markup", "promptRef")
    for original in originals:
        assert cli.json("suites", "show", original["name"].upper()) == original
        stored = find_suite(Home(cli.home), original["id"])
        save_suite(stored, renamed(stored))
        saved = json.loads(stored.path.read_bytes())
        assert saved == original | {"name": "Renamed", "updatedAt": saved["updatedAt"]}


def test_unreadable_files_are_named_skipped_and_left_untouched(cli):
    cli.add_suite([case("a")])
    bad = {"cut": b'{"id": "cut', "no-date": b'{"id": "x"}', "list": b"[]", "copy": json.dumps(suite([])).encode()}
    for name, content in bad.items():
        (cli.home / f"suites/{name}.json").write_bytes(content)
    result = cli("suites", "list", "--json")
    assert [(each["id"], each["cases"]) for each in json.loads(result.stdout)] == [("s", 1)]
    assert len(cli.json("suites", "validate", status=2)) == len(bad)
    suite_library(Home(cli.home)).create(Suite.new("Cut", "cut"))
    for name, content in bad.items():
        assert f"{name}.json" in result.stderr
        assert (cli.home / f"suites/{name}.json").read_bytes() == content


def test_validate_names_the_case_and_field_of_each_mistake(cli):
    cases = [
        case("typo", evaluatons=[]),
        case("type", evaluations=[{"type": "exact_mach", "expected": "x"}]),
        case("object", expected={"a": 1}),
        case("twice"),
        case("twice"),
        case("link", promptRef={"promptId": "gone", "version": 1}),
        case("model", runConfig={"extraRequestData": {"model": "other"}}),
        case("own", owner="me"),
    ]
    cli.write("suites/other-name.json", suite(cases))
    found = [(each["case"], each["field"], each["serious"]) for each in cli.json("suites", "validate", "s", status=2)]
    assert found == [
        ("typo", "evaluatons", True),
        ("type", "evaluations[0].type", True),
        ("object", "evaluations[0].expected", True),
        ("twice", "id", True),
        ("model", "runConfig.extraRequestData.model", True),
        ("own", "owner", False),
        (None, "id", True),
        ("link", "promptRef", True),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b'{"id": "s",\n}', "line 2, column 1: remove the comma"),
        (b"// mine\n{}", "JSON has no comments"),
        (b"```json\n{}\n```", "code fence"),
        (b"{'id': 's'}", "straight double quotes"),
        (b'{"id": "a\nb"}', "line break"),
        (b'{"id": NaN}', "holds NaN"),
        (b'{\n"id": "caf\xe9"}', r"not UTF-8 text \(line 2\)"),
        (json.dumps(suite([case("a", passingLogic="every")])).encode(), 'case "a": passingLogic'),
        (b'{"x": ' + b"[" * MAX_JSON_DEPTH + b"]" * MAX_JSON_DEPTH + b"}", "200 levels"),
        pytest.param(b"[" * 10**6, "200 levels", id="very deep"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "s.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        files.read(tmp_path / "s.json", Suite)


def test_the_deepest_nesting_allowed_can_be_shown(cli):
    nested = json.loads("[" * (MAX_JSON_DEPTH - 1) + "]" * (MAX_JSON_DEPTH - 1))
    cli.add_suite([case("a")], deep=nested)
    assert cli.json("suites", "show", "s")["deep"] == nested


def test_a_suite_over_the_size_limit_is_refused(cli):
    os.truncate(cli.add_suite([]), MAX_SUITE_BYTES + 1)
    assert "over the limit of 200 MB" in cli("suites", "show", "s", status=2).stderr


@pytest.mark.parametrize("suite_id", ["../x", "/tmp/x", "..", ".hidden", "a/b", "日本語", "x" * 300, ODD], ids=ascii)
def test_any_id_stays_inside_the_folder(cli, suite_id):
    stored = suite_library(Home(cli.home)).create(Suite.new("Odd", suite_id))
    assert stored.path.parent == cli.home / "suites"
    assert find_suite(Home(cli.home), suite_id) == stored
    assert suite_id in [each.id for each in suite_library(Home(cli.home)).overview()]


def test_odd_text_is_shown_as_text_and_exported_whole(cli):
    document = suite([case(ODD)], "../x", name=ODD, description=ODD)
    cli.write("suites/odd.json", document)
    for command in (["list"], ["show", "../x"]):
        shown = cli("suites", *command).stdout
        assert "[bold]x\\x1b[2J" in shown
        assert not set(shown) & set("\x1b\0\u202e")
    cli("suites", "export", "../x", "-o", "out")
    (exported,) = (cli.cwd / "out").rglob("*.json")
    assert (exported.parent.name, json.loads(exported.read_bytes())) == ("suites", document)


def test_saving_keeps_unknown_fields_and_the_files_name(cli):
    mine = case("a", note=None, runConfig={"mirostat": 2, "temperature": 0})
    mine["evaluations"][0]["why"] = {"deep": [1]}
    mine["input"]["messages"][0]["name"] = "Ann"
    cli.write("suites/other-name.json", suite([mine], owner="me"))
    stored = find_suite(Home(cli.home), "s")
    save_suite(stored, renamed(stored))
    saved = cli.read("suites/other-name.json")
    assert (saved["testCases"], saved["owner"], saved["name"]) == ([mine], "me", "Renamed")
    assert files.json_files(cli.home / "suites") == [stored.path]


def test_a_file_changed_underneath_is_not_overwritten_or_deleted(cli):
    cli.add_suite([case("a")])
    stored = find_suite(Home(cli.home), "s")
    cli.add_suite([case("b")])
    with pytest.raises(ConflictError):
        save_suite(stored, renamed(stored))
    with pytest.raises(ConflictError):
        files.delete(stored)
    assert cli.read("suites/s.json") == suite([case("b")])


def test_the_listing_of_a_large_suite_is_never_stale(cli):
    library = suite_library(Home(cli.home))
    cases = [case(str(number)) for number in range(2000)]
    for name in ("Aaa", "Bbb"):
        path = cli.add_suite(cases, name=name)
        os.utime(path, (0, 0))
        for _ in range(2):
            assert (name, 2000) in [(each.name, each.size) for each in library.overview()]
    (cli.home / "suites/.summaries/s").write_text("[damaged")
    assert library.find("bbb").path == path


def test_suites_are_listed_by_the_moment_of_creation_whatever_its_offset(cli):
    cli.add_suite([], "a", createdAt="2026-01-01T09:00:00.000Z")
    cli.add_suite([], "b", createdAt="2026-01-01 12:00:00+05:30")
    assert [each.id for each in suite_library(Home(cli.home)).overview()] == ["b", "a"]


def test_a_wrong_or_shared_name_is_explained(cli):
    cli.add_suite([], "one", name="Routing")
    cli.add_suite([], "two", name="Routing")
    with pytest.raises(NotFoundError, match='Did you mean "Routing"'):
        find_suite(Home(cli.home), "Ruting")
    with pytest.raises(InputError, match="one, two"):
        find_suite(Home(cli.home), "routing")


def test_an_export_brings_its_prompts_and_spares_later_edits(cli):
    cli.add_suite([case("a", promptRef={"promptId": "p", "version": 1})])
    assert "which is missing" in cli("suites", "export", "s", status=2).stderr
    cli.write("prompts/p.json", {"id": "p", "createdAt": "2026-01-01", "versions": [{"version": 1, "content": "Hi"}]})
    exported, prompt_path = (cli.cwd / line for line in cli("suites", "export", "s", "-o", "out").stdout.splitlines())
    elsewhere = Cli(cli.cwd / "other-home", cli.cwd)
    assert elsewhere.json("suites", "validate", exported) == []
    prompt_path.unlink()
    assert {each["field"] for each in elsewhere.json("suites", "validate", exported, status=2)} == {"promptRef"}
    exported.write_text("edited")
    assert "newer" in cli("suites", "export", "s", "-o", "out", status=2).stderr
    assert exported.read_text() == "edited"


def test_too_many_cases_are_refused_before_they_are_read(cli):
    cli.add_suite([{}] * 200_001)

    assert "testCases holds 200,001 cases, over the limit of 200,000" in cli("suites", "show", "s", status=2).stderr


def test_validate_compiles_patterns_and_validators(cli):
    broken = [{"type": "regex", "expected": "a{2,1}"}, {"type": "custom", "customValidator": {"code": "(x) => {"}}]
    cli.add_suite([case("a", evaluations=broken)])

    fields = [problem["field"] for problem in cli.json("suites", "validate", "s", status=2)]

    assert fields == ["evaluations[0].expected", "evaluations[1].customValidator.code"]


def test_null_in_any_optional_field_reads_as_absent(cli):
    def build_nulls(model):
        return {field.alias: None for field in model.model_fields.values() if not field.is_required()}

    prompt_ref = build_nulls(PromptRef) | {"promptId": "p"}
    case_input = build_nulls(CaseInput) | {"prompt": "Hi"}
    null_case = build_nulls(Case) | {"id": "a", "input": case_input, "promptRef": prompt_ref}
    document = suite([]) | build_nulls(Suite) | {"testCases": [null_case]}
    cli.write("suites/s.json", document)
    cli.write("suites/empty.json", suite([], "empty") | build_nulls(Suite))
    cli.write("prompts/p.json", prompt("p") | build_nulls(Prompt))

    loaded = find_suite(Home(cli.home), "s").value
    minimal_case = {"id": "a", "input": {"prompt": "Hi"}, "promptRef": {"promptId": "p"}}
    assert loaded.test_cases[0].as_json() == Case.model_validate(minimal_case).as_json()
    assert (loaded.title, loaded.test_cases[0].title) == ("s", "a")
    assert {each["id"]: each["cases"] for each in cli.json("suites", "list")} == {"s": 1, "empty": 0}
    assert [each["id"] for each in cli.json("prompts", "list")] == ["p"]
    jsonschema.validate(document, suite_schema())


def test_validate_reports_unknown_keys_at_every_level(cli):
    messages = [{"role": "user", "content": "Describe it.", "images": ["a.png"], "name": "Ann"}]
    evaluations = [{"type": "rouge", "expected": "x", "rouge": {"steming": True}}]
    case_input = {"messages": messages, "prompt": "Hi"}
    cli.add_suite([case("a", input=case_input, evaluations=evaluations, tools=[{}], promptRef={"promptId": "p"})])
    cli.write("prompts/p.json", prompt("p") | {"versions": [{"version": 1, "content": "Hi", "shots": 2}]})

    problems = cli.json("suites", "validate", "s", status=2)

    assert {each["field"]: each["serious"] for each in problems} == {
        "tools": True,
        "input.messages[0].images": True,
        "input.messages[0].name": False,
        "input.prompt": False,
        "evaluations[0].rouge.steming": True,
        'prompt "p": versions[0].shots': False,
    }
