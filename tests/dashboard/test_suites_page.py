import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.dashboard.editing.typed import in_field, retyped
from cannonade.evaluators import EVALUATORS
from tests.dashboard.editing import ODD, User
from tests.fakes.openai import FakeOpenAI
from tests.support import case

PROMPT = {
    "id": "p",
    "name": "Tone",
    "createdAt": "2026-01-01T00:00:00.000Z",
    "versions": [{"version": 1, "content": "Be kind."}, {"version": 2, "content": "Be brief."}],
}
AWKWARD = [
    {
        "own": {"kept": [1, None]},
        "evaluations": [
            {"threshold": 1, "type": "json_equals", "expected": {"a": 1.0}, "own": 1},
            {"type": "label", "expected": 1, "labels": [1, "a, b", " c"], "negate": None},
            {"type": "rouge", "expected": "a\r\nb", "threshold": "0.5", "rouge": {"variant": "ROUGE-1"}},
            {"type": "from_the_future", "expected": ODD},
        ],
        "id": "turns",
        "name": 2024,
        "tags": ["a, b", ODD],
        "input": {
            "messages": [
                {"role": "user", "content": "one\r\ntwo\r\n", "name": "Mira"},
                {"role": "system", "content": ODD, "own": True},
                {"role": "assistant", "content": " "},
                {"role": "user", "content": "three\rfour"},
            ]
        },
        "runConfig": {"temperature": 0, "topK": 40.0, "seed": 2**62 + 1, "own": "x", "extraRequestData": {}},
        "timeoutMs": 1234,
    },
    {"id": "plain", "name": "a\nb", "input": {"type": "completion", "prompt": "Once", "data": {"x": 1}}},
    case("linked", promptRef={"promptId": "p"}, description=""),
    case("lost", promptRef={"promptId": "gone", "version": 9}),
]


@pytest.fixture
def edit(cli, open_page):
    def edit(cases, at=None, **fields):
        cli.write("prompts/p.json", PROMPT)
        cli.add_suite(cases, **fields)
        return User(open_page("suites", suite="s", **{"case": at} if at else {}))

    return edit


def saved(cli):
    return cli.read("suites/s.json")["testCases"]


def spelt(value):
    """Equal only with the same order of keys, and 1 apart from 1.0."""
    return json.dumps(value)


@pytest.mark.parametrize("index", range(len(AWKWARD)))
def test_an_untouched_case_is_not_written_and_an_edit_changes_only_itself(cli, edit, index):
    user = edit(AWKWARD, at=AWKWARD[index]["id"])
    before = (cli.home / "suites/s.json").read_bytes()
    user.click("Save case")
    assert (cli.home / "suites/s.json").read_bytes() == before

    user.fill("Case description", "New").click("Save case")
    expected = copy.deepcopy(AWKWARD)
    expected[index]["description"] = "New"
    assert spelt(saved(cli)) == spelt(expected)


def test_edited_fields_keep_their_odd_characters_and_types(cli, edit):
    user = edit(AWKWARD)
    for label in ("User input", "System prompt", "Tags"):
        user.fill(label, user.field(label).value + ("more\nlines" if label != "Tags" else ", new"))
    user.fill("Expected", '{"a": 2}').fill("Temperature", "1.0").fill("Top K", "").fill("Timeout, in seconds", "2.5")
    user.fill("Labels, one a line", user.field("Labels, one a line").value + "\nd").click("Save case")

    expected = copy.deepcopy(AWKWARD[0])
    expected["input"]["messages"][0]["content"] = "one\r\ntwo\r\nmore\r\nlines"
    expected["input"]["messages"][1]["content"] = ODD + "more\nlines"
    expected["tags"].append("new")
    expected["evaluations"][0]["expected"] = {"a": 2}
    expected["evaluations"][1]["labels"].append("d")
    expected["runConfig"] = {"temperature": 1, "seed": 2**62 + 1, "own": "x", "extraRequestData": {}}
    expected["timeoutMs"] = 2500
    assert spelt(saved(cli)[0]) == spelt(expected)


odd_texts = st.lists(st.sampled_from(["a", "n", "\\", "\n", "\r\n", "\r", "\x00", "\ud800", "\u2028", "😀"])).map(
    "".join
)


@given(odd_texts, odd_texts, st.booleans())
def test_typing_amid_odd_text_leaves_that_text_alone(before, after, multiline):
    typed = in_field(f"{before}|", multiline=multiline) + "X" + in_field(after, multiline=multiline)
    assert retyped(f"{before}|{after}", typed, multiline=multiline) == f"{before}|X{after}"


def test_a_plain_prompt_stays_one_until_it_needs_a_second_message(cli, edit):
    user = edit(AWKWARD, at="plain").fill("User input", "Twice").click("Save case")
    assert saved(cli)[1]["input"] == {"type": "completion", "prompt": "Twice", "data": {"x": 1}}
    user.fill("System prompt", "Rhyme.").click("Save case")
    messages = [{"role": "system", "content": "Rhyme."}, {"role": "user", "content": "Twice"}]
    assert saved(cli)[1]["input"] == {"type": "chat", "data": {"x": 1}, "messages": messages}


def test_a_new_case_is_written_as_the_desktop_app_writes_it(cli, edit):
    user = edit([]).click("Add case").fill("Linked prompt", "p").fill("Version", 1).fill("User input", "Hi")
    user.fill("Expected", "Hello").fill("Evaluator", "f1").click("Add a turn")
    user.fill("Assistant reply", "Yes?").fill("User input", "Greet me", 1).click("Save case")
    (written,) = saved(cli)
    turns = [("system", "Be kind."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Greet me")]
    assert written == {
        "id": written["id"],
        "name": "Hi Yes? Greet me",
        "input": {"type": "chat", "messages": [{"role": role, "content": text} for role, text in turns]},
        "evaluations": [{"type": "f1", "expected": "Hello", "threshold": 0.9}],
        "passingLogic": "all",
        "promptRef": {"promptId": "p", "version": 1},
    }
    user.fill("Linked prompt", "").click("Save case")
    assert saved(cli) == [{key: value for key, value in written.items() if key != "promptRef"}]


def test_every_field_of_every_evaluator_can_be_set(cli, edit):
    user = edit([case("a", evaluations=[{"type": kind} for kind in EVALUATORS])])
    for field in [*user.app.text_input, *user.app.text_area, *user.app.checkbox, *user.app.selectbox]:
        if "/evaluations/" in (field.key or "") and field.label not in ("Evaluator", "Part to grade"):
            field.set_value({"checkbox": not field.value, "selectbox": "rouge2"}.get(field.type, "1"))
    user.click("Save case")
    for written, evaluator in zip(saved(cli)[0]["evaluations"], EVALUATORS.values(), strict=True):
        nested = {f"{key}.{inner}" for key, value in written.items() if isinstance(value, dict) for inner in value}
        assert {*evaluator.fields, "negate"} <= {*written, *nested}


def test_required_and_alternatives_are_edited_and_other_fields_are_kept(cli, edit):
    evaluation = {"type": "number", "expected": 1, "alternatives": [2], "extract": {"regex": "(.)"}, "normalize": False}
    user = edit([case("a", evaluations=[evaluation])]).fill("Required", True)
    user.fill("Other accepted values, one a line", "2\n3").fill("Evaluator", "label").click("Save case")
    expected = evaluation | {"type": "label", "alternatives": [2, "3"]}
    assert saved(cli) == [case("a", evaluations=[expected], required=True)]


def test_extract_strict_and_normalize_are_edited(cli, edit):
    user = edit([case("a", evaluations=[{"type": "number", "expected": "1", "extract": 5}])])
    user.fill("Strict", True).fill("Normalize Unicode", False).click("Save case")
    expected = {"type": "number", "expected": "1", "extract": 5, "strict": True, "normalize": False}
    assert saved(cli)[0]["evaluations"] == [expected]
    assert "JSONPath is empty" in user.fill("Part to grade", "jsonPath").click("Save case").texts("error")
    user.fill("JSONPath", "$.total").click("Save case")
    assert saved(cli)[0]["evaluations"] == [expected | {"extract": {"jsonPath": "$.total"}}]
    user.fill("Part to grade", "code").fill("Evaluator", "regex").click("Save case")
    assert saved(cli)[0]["evaluations"] == [{"type": "regex", "expected": "1", "extract": "code", "normalize": False}]
    user.fill("Part to grade", "").click("Save case")
    assert "extract" not in saved(cli)[0]["evaluations"][0]


def test_empty_expected_beside_alternatives_does_not_accept_an_empty_output(cli, edit):
    edit([case("a", "")]).fill("Other accepted values, one a line", "yes\nja").click("Save case")
    assert saved(cli)[0]["evaluations"] == [{"type": "exact_match", "alternatives": ["yes", "ja"]}]


@pytest.mark.parametrize("text", ["0.0001", "1e308", "-1"])
def test_timeout_that_cannot_be_stored_is_refused(cli, edit, text):
    user = edit([case("a")]).fill("Timeout, in seconds", text).click("Save case")
    assert "Timeout, in seconds takes a number" in user.texts("error")
    assert saved(cli) == [case("a")]


def test_removing_an_evaluation_keeps_what_was_typed_into_the_next(cli, edit):
    user = edit([case("a")]).click("Add evaluation").fill("Expected", "second", 1).click("Remove")
    user.fill("Passing logic", "any").click("Save case")
    assert saved(cli) == [case("a", "second", passingLogic="any")]


def test_a_mistyped_number_is_named_and_nothing_is_saved(cli, edit):
    user = edit([case("a")]).fill("Temperature", "0,5").fill("Case name", "b").click("Save case")
    assert 'Temperature takes a number such as 0.5, not "0,5".' in user.texts("error")
    assert saved(cli) == [case("a")]


def test_a_file_changed_underneath_is_kept_and_so_is_the_typing(cli, edit):
    user = edit([case("a")])
    theirs = [case("first"), case("a", "their answer")]
    cli.add_suite(theirs)
    user.field("User input").set_value("my question")
    user.click("Save case")
    assert saved(cli) == theirs
    assert "has changed since you opened it" in user.texts("warning")
    assert user.field("User input").value == "my question"
    user.click("Apply my edits to the changed file")
    assert saved(cli) == [case("first"), case("a", "their answer", "my question")]


def test_typing_outlasts_a_broken_file_and_a_deleted_case(cli, edit):
    user = edit([case("a")])
    (cli.home / "suites/s.json").write_text("{")
    user.field("User input").set_value("mine")
    user.click("Save case")
    assert (cli.home / "suites/s.json").read_text() == "{"
    cli.add_suite([case("b")])
    user.run().fill("**Conflict in the whole form**", "Keep mine").click("Apply my edits to the changed file")
    assert saved(cli) == [case("b"), case("a", prompt="mine")]


def test_an_untouched_form_follows_the_file(cli, edit):
    user = edit([case("a")])
    cli.add_suite([case("a", prompt="changed")])
    assert user.run().field("User input").value == "changed"


def test_edits_wait_while_another_case_is_saved_even_one_with_the_same_id(cli, edit):
    user = edit([case("a", name="One"), case("a", name="Two")]).fill("User input", "1").click("Two")
    user.fill("User input", "2").click("Save case").click("One").click("Save case")
    assert saved(cli) == [case("a", prompt="1", name="One"), case("a", prompt="2", name="Two")]


def test_a_case_is_found_duplicated_and_deleted(cli, edit):
    user = edit([case(f"c{index}", prompt=f"word{index}!") for index in range(100)])
    user.fill("Find a case", "WORD77!").click("c77").click("Duplicate case").click("c77").click("Delete case")
    assert [each["name"] for each in saved(cli)[77:80]] == ["c77", "c77 (copy)", "c78"]
    user.confirm("Delete case")
    assert [each["name"] for each in saved(cli)[76:79]] == ["c76", "c77 (copy)", "c78"]


def test_unsaved_evaluations_are_tried_on_a_pasted_answer_with_the_judge(cli, edit):
    user = edit([case("a")]).fill("Answer to try", "a").click("Try")
    assert "The case passes" in user.texts("success")
    user.fill("Evaluator", "llm_rubric").fill("Rubric", "Is polite").click("Try")
    assert "Choose one on the Settings page" in user.texts("error")
    with FakeOpenAI(json.dumps({"reason": ODD, "pass": False, "score": 0})) as judge:
        cli.write("settings.json", {"judge": {"providerInstanceId": "id-j", "modelId": "model"}})
        cli.add_provider("j", judge.url)
        user.click("Try")
    assert "Is polite" in judge.requests[0]["messages"][-1]["content"]
    assert "The case fails" in user.texts("error")
    user.assert_odd_text_is_text()
    assert saved(cli) == [case("a")]


def test_details_are_saved_and_mistakes_listed(cli, edit):
    user = User(edit([case("a", evaluations=[])], own=1, description="Old").app, suite_tab="Details")
    user.fill("Suite name", "New").fill("Suite description", "").fill("Max tokens", "64").click("Save details")
    written = cli.read("suites/s.json")
    assert (written["name"], written["own"], written["defaultRunConfig"]) == ("New", 1, {"maxTokens": 64})
    assert "description" not in written
    problems = User(user.app, suite_tab="Check").app.dataframe[0].value
    assert list(problems["Field"]) == ["evaluations", "own"]


def test_a_suite_is_created_duplicated_exported_and_deleted(cli, open_page):
    def names():
        return sorted(json.loads(path.read_bytes())["name"] for path in (cli.home / "suites").glob("*.json"))

    cli.add_suite([])
    user = User(open_page("suites")).submit("Create suite", {"Suite name": "Mine"})
    assert len(user.click("Export").app.download_button) == 2
    user.click("Duplicate").click("Delete")
    assert names() == ["Mine", "Mine (copy)", "Suite s"]
    user.confirm("Delete")
    assert names() == ["Mine", "Suite s"]


def test_odd_names_are_text_and_skipped_files_have_reasons(cli, open_page):
    cli.write("suites/odd.json", {"id": ODD, "name": ODD, "createdAt": "", "testCases": [case(ODD)]})
    (cli.home / "suites/broken.json").write_text('{"id": "x",}')
    user = User(open_page("suites"))
    assert "broken.json is not valid JSON: line 1, column 12" in user.texts("warning")
    user.click("Open").click("Delete case").assert_odd_text_is_text()


def test_an_import_is_previewed_before_anything_is_written(cli, open_page):
    user = User(open_page("suites", view="import"))
    user.app.file_uploader[0].set_value(("Capitals.csv", b"land;city\nFrance;Paris\n;Rome\n", "text/csv"))
    assert "it is not obvious which column" in user.run().texts("error")
    user.fill("Input column", "land").fill("Expected column", "city").fill("Evaluator", "contains")
    assert user.app.dataframe[0].value.to_dict("records") == [{"Input": "France", "Expected": "Paris"}]
    assert "row 3" in user.texts("warning")
    assert not (cli.home / "suites/capitals.json").exists()
    user.click("Import")
    assert cli.read("suites/capitals.json")["testCases"][0]["evaluations"] == [
        {"type": "contains", "expected": "Paris"}
    ]
