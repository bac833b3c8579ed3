import pytest

from tests.dashboard.editing import ODD, User
from tests.support import case

APPLY = "Apply my edits to the changed file"
EXPECTED_CONFLICT = "**Conflict in evaluations › #1 › expected**"
FORM_CONFLICT = "**Conflict in the whole form**"


@pytest.fixture
def user(cli, open_page):
    cli.add_suite([case("a")])
    return User(open_page("suites", suite="s"))


def read_cases(cli):
    return cli.read("suites/s.json")["testCases"]


@pytest.mark.parametrize(("choice", "expected"), [("Keep mine", "mine"), ("Keep the file's", ODD)])
def test_conflict_choice_applies_to_one_field_only(cli, user, choice, expected):
    user.fill("Expected", "mine").fill("Case name", "Renamed")
    cli.add_suite([case("a", ODD, tags=["theirs"])])
    user.run().click(APPLY).assert_odd_text_is_text()
    assert "Choose a value for: evaluations › #1 › expected" in user.texts("error")
    assert read_cases(cli) == [case("a", ODD, tags=["theirs"])]
    user.fill(EXPECTED_CONFLICT, choice).click(APPLY)
    assert read_cases(cli) == [case("a", expected, name="Renamed", tags=["theirs"])]


def test_conflict_choice_is_reset_when_the_file_changes_again(cli, user):
    user.fill("Expected", "mine")
    cli.add_suite([case("a", "second")])
    user.run().fill(EXPECTED_CONFLICT, "Keep mine")
    cli.add_suite([case("a", "third")])
    assert "Nothing was saved" in user.click(APPLY).texts("error")
    assert read_cases(cli) == [case("a", "third")]


def test_deletion_of_the_edited_case_can_be_kept(cli, user):
    user.fill("Expected", "mine")
    cli.add_suite([case("b")])
    user.run().fill(FORM_CONFLICT, "Keep the file's").click(APPLY)
    assert read_cases(cli) == [case("b")]


def test_edits_are_not_merged_into_another_case_with_the_same_id(cli, open_page):
    cli.add_suite([case("a", name="One"), case("a", name="Two")])
    user = User(open_page("suites", suite="s")).fill("Expected", "for One")
    cli.add_suite([case("a", name="Two")])
    assert "Nothing was saved" in user.run().click(APPLY).texts("error")
    assert read_cases(cli) == [case("a", name="Two")]


def test_replacement_row_does_not_receive_edits_of_the_removed_row(cli, user):
    user.click("Remove").click("Add evaluation").fill("Expected", "new")
    negated = {"type": "exact_match", "expected": "a", "negate": True}
    cli.add_suite([case("a", evaluations=[negated])])
    user.run().fill("**Conflict in evaluations › #1**", "Keep the file's").click(APPLY)
    assert read_cases(cli)[0]["evaluations"] == [negated, {"type": "exact_match", "expected": "new"}]


def test_suite_details_are_merged_by_field(cli, user):
    user = User(user.app, suite_tab="Details").fill("Suite name", "Mine").fill("Seed", "1")
    cli.add_suite([case("b")], name="Theirs", defaultRunConfig={"topK": 2})
    user.run().fill("**Conflict in name**", "Keep the file's").click(APPLY)
    suite = cli.read("suites/s.json")
    assert (suite["name"], suite["defaultRunConfig"]) == ("Theirs", {"topK": 2, "seed": 1})
    assert suite["testCases"] == [case("b")]


def test_settings_conflict_is_shown(cli, open_page):
    user = User(open_page("settings"), settings_tab="Run defaults").fill("Timeout per case, in seconds", "1")
    cli.write("settings.json", {"defaultTestCaseTimeout": 2000})
    assert "defaultTestCaseTimeout" in user.run().click(APPLY).texts("error")
    assert cli.read("settings.json") == {"defaultTestCaseTimeout": 2000}
