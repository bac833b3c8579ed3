import pytest

from cannonade.errors import InputError
from cannonade.evaluators import Grader
from cannonade.planning.validation import content_problems
from tests.importing.support import get_evaluations

# A cell, an output that passes it in promptfoo, and one that fails it.
ASSERTIONS = [
    ("Paris", "Paris", "paris"),
    ("Note: yes", "Note: yes", "yes"),
    ("equals: cost", "cost", "equals: cost"),
    ("not-equals:Paris", "Rome", "Paris"),
    ("contains: Paris", "In Paris.", "in paris"),
    ("icontains: paris", "In PARIS.", "Rome"),
    ("not-icontains: paris", "Rome", "PARIS"),
    ("contains: 1,000", "It is 1,000.", "1 of 000"),
    ("icontains-any: red, green", "Green", "blue"),
    ("not-contains-any: red, green", "blue", "green"),
    ('contains-any: "a, b", c.', "a, b", "a cx"),
    ("contains-all: a,b,c,d,e,f,g,h,i,j", "abcdefghij", "abcdefghi"),
    ("not-contains-all: red, green", "red", "green\nred"),
    ("starts-with: A.", "A. red", "a. A."),
    (r"regex: ^[A-Z]\d$", "A1", "a1"),
    ("is-json", "[1]", "```json\n[1]\n```"),
    ("not-is-json", "no", "{}"),
    ("contains: {{ body }}!", "Hello!", "{{ body }}!"),
]


async def test_converted_assertions_give_promptfoos_verdicts(plan):
    rows = "".join(f"Hello\t{cell}\n" for cell, _, _ in ASSERTIONS)
    suite = plan(f"body\t__expected\n{rows}", "s.tsv").suite
    assert list(content_problems(suite)) == []
    async with Grader() as grader:
        for case, (cell, *outputs) in zip(suite.test_cases, ASSERTIONS, strict=True):
            assert [(await grader.grade(case, output)).passed for output in outputs] == [True, False], cell


def test_every_assertion_column_is_converted(plan):
    planned = plan("question,answer,__expected1,__expected2,__suffix\na,x,,grade: Is polite,Be brief.\nb,x,is-json,5,")
    assert [[each.type for each in case.evaluations] for case in planned.suite.test_cases] == [
        ["llm_rubric"],
        ["json_schema", "exact_match"],
    ]
    assert (planned.suite.test_cases[0].question, planned.unused_columns) == ("a Be brief.", ["answer"])


def test_unsupported_assertions_are_refused_by_row_and_name(cli):
    cells = ["javascript: true", "similar(0.8):Hi", "cost", "Paris", "new-type: x", "file://a.py", "javascript: 1"]
    (cli.cwd / "s.csv").write_text("body,__expected\n" + "".join(f"q,{cell}\n" for cell in cells))
    message = " ".join(cli("suites", "import", "s.csv", status=2).stderr.split())
    assert "javascript (rows 2, 8); similar (row 3); cost (row 4); new-type (row 6); a file:// value (row 7)" in message
    assert not (cli.home / "suites/s.json").exists()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("body,__expected,__threshold\nq,a,0.5", {}, r"__threshold \(row 2\)"),
        ("body,__expected\nq,contains: {{ body | upper }}", {}, "contains with a template"),
        ("body,__expected\nq,icontains:", {}, "icontains without a value"),
        ("body,__expected\nq,regex: a++", {}, "row 2: invalid assertion"),
        ("body,__expected\nq,icontains: a", {"evaluator": "contains"}, "Leave out --evaluator"),
        ("language,body,__expected\nFrench,q,a", {}, "use for --input"),
    ],
)
def test_unusable_promptfoo_file_is_refused(plan, content, options, message):
    with pytest.raises(InputError, match=message):
        plan(content, **options)


def test_reimport_replaces_assertions_and_keeps_the_users_evaluations(plan, cli):
    plan("body,__expected1,__expected2\nq,icontains: a,is-json").save()
    suite = cli.read("suites/s.json")
    suite["testCases"][0]["evaluations"].insert(0, {"type": "f1", "expected": "mine"})
    cli.write("suites/s.json", suite)
    (case,) = plan("body,__expected1,__expected2\nq,b,").suite.test_cases
    assert [(each.type, each.expected) for each in case.evaluations] == [("exact_match", "b"), ("f1", "mine")]


def test_reimport_replaces_an_assertion_that_was_stored_as_literal_text(plan):
    plan("input,expected\nq,icontains: a").save()
    planned = plan("input,__expected\nq,icontains: a")
    assert len(planned.suite.test_cases[0].evaluations) == 1
    assert get_evaluations(planned) == [{"type": "contains", "expected": "a", "caseSensitive": False}]


def test_assertion_in_an_ordinary_column_is_reported(plan):
    assert [note.rows for note in plan("input,expected\na,Note: b\nb,icontains: paris").notes] == [[3]]
