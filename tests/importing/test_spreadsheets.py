import csv
import datetime
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.errors import ConflictError, InputError
from cannonade.exchange.importing import (
    IMPORT_EVALUATORS,
    Columns,
    ImportOptions,
    guess_columns,
    plan_import,
    read_table,
)
from cannonade.exchange.importing.table import tidy
from cannonade.exchange.importing.workbook import MAX_UNPACKED_BYTES
from cannonade.formats.limits import MAX_CASES, MAX_SPREADSHEET_BYTES
from cannonade.planning.validation import content_problems
from cannonade.store.home import Home
from cannonade.store.prompts import save_prompt
from tests.importing.support import pairs, workbook
from tests.support import case

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN = 'question,answer\nAgent?,007\n"Café, price?",1.50\nNamibia?,NA\nYes?,TRUE\n'
PAIRS = [("Agent?", "007"), ("Café, price?", "1.50"), ("Namibia?", "NA"), ("Yes?", "TRUE")]


def test_the_example_imports_as_a_valid_suite_in_the_desktop_shape(cli):
    cli("prompts", "save", "router", "--file", EXAMPLES / "better-prompt.txt")
    options = ["--evaluator", "label", "--prompt", "router", "--temperature", "0", "--max-tokens", "8"]
    assert "with 60 cases" in cli("suites", "import", EXAMPLES / "support.csv", *options).stdout
    suite = cli.read("suites/support.json")
    assert suite["defaultRunConfig"] == {"temperature": 0, "maxTokens": 8}
    assert suite["testCases"][0] == {
        "id": "441b2fd288173ace",
        "name": "I was charged twice for my order.",
        "input": {
            "type": "chat",
            "messages": [
                {"role": "system", "content": (EXAMPLES / "better-prompt.txt").read_text().strip()},
                {"role": "user", "content": "I was charged twice for my order."},
            ],
        },
        "promptRef": {"promptId": cli.json("prompts", "list")[0]["id"], "version": "latest"},
        "evaluations": [{"type": "label", "expected": "billing", "labels": ["account", "billing", "bug", "shipping"]}],
        "passingLogic": "all",
        "tags": ["plain"],
    }
    assert cli.json("suites", "validate", "support") == []


def test_the_command_reports_changes_and_rows_left_out(cli):
    file = cli.cwd / "Quiz.CSV"
    file.write_text("Nr;Frage;Antwort;Art;Stufe\n1;a;1;x, y;easy\n2;b;2;;\n3;c;3;;\n")
    columns = ["--input", "frage", "--expected", "Antwort", "--case-id", "Nr", "--tag", "Art", "--tag", "Stufe"]
    assert cli.json("suites", "import", file, *columns, "--name", "Mein Quiz")["added"] == ["1", "2", "3"]
    assert cli.read("suites/quiz.json")["testCases"][0]["tags"] == ["x", "y", "easy"]
    file.write_text("Nr;Frage;Antwort;Art;Stufe\n4;d;4;;\n2;b;two;;\n3;c;3;;\n5;e;;;\n")
    report = cli.json("suites", "import", file, "--dry-run")
    assert [report[key] for key in ("added", "changed", "removed", "unchanged")] == [["4"], ["2"], ["1"], 1]
    assert [(note["rows"], note["leftOut"]) for note in report["notes"]] == [([5], True)]
    result = cli("suites", "import", file)
    assert "1 added, 1 changed, 1 removed, 1 unchanged" in result.stdout
    assert 'Left out row 5: "Antwort" is empty.' in result.stderr
    assert cli.read("suites/quiz.json")["name"] == "Mein Quiz"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("answer,", "answer"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("question,answer", " QUESTION , Expected_Output "),
        CLEAN.replace("question,answer", "Questions,Answers"),
        CLEAN.replace("question,answer", "Question:,Answer:"),
        "My questions, with answers; March\n\n" + CLEAN,
        "Question,\n# Exported: today\n" + CLEAN,
        "sep=;\nquestion;answer\nAgent?;007\nCafé, price?;1.50\nNamibia?;NA\nYes?;TRUE",
        "question\tanswer\nAgent?\t007\nCafé, price?\t1.50\nNamibia?\tNA\nYes?\tTRUE",
        'answer, note, question\n007, , Agent?\n1.50, x, "Café, price?"\nNA,,Namibia?\nTRUE,,Yes?',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_suite(plan, content):
    planned = plan(content)
    assert pairs(planned) == PAIRS
    assert planned.suite.test_cases == plan(CLEAN).suite.test_cases
    assert planned.notes == []


def test_every_format_gives_the_same_cases(plan):
    lines = [json.dumps({"Input": question, "Expected": answer}) for question, answer in PAIRS]
    rows = [["Title"], [], [None, "question", "answer"], *([None, *pair] for pair in PAIRS)]
    for planned in (
        plan("\r\n\r\n".join(lines), "s.jsonl"),
        plan("[" + ",\n".join(lines) + "]", "s.json"),
        plan(workbook(Notes=[["Read me"], ["first"]], Data=rows), "s.xlsx"),
        plan(CLEAN.encode("utf-16"), encoding="utf-16"),
    ):
        assert planned.suite.test_cases == plan(CLEAN).suite.test_cases


CELLS = st.text(st.sampled_from("a7 é,;\t\"'\n|\0\u2028\x1b\u05d0=[\\"), min_size=1, max_size=12).map(tidy).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_text_survives_and_ids_ignore_row_order(tmp_path_factory, rows, separator):
    def imported(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([("input", "expected"), *rows])
        home = Home(tmp_path_factory.getbasetemp() / "import-home")
        planned = plan_import(home, "s.csv", text.getvalue().encode(), ImportOptions(quoting=True))
        assert pairs(planned) == rows
        return dict(zip(planned.added, rows, strict=True))

    assert len(imported(rows)) == len(rows)
    assert imported(rows) == imported(rows[::-1])


def test_quotes_in_a_plain_tsv_are_text(plan):
    assert pairs(plan('input\texpected\n"Hi" she said\t5" disk\n', "s.tsv")) == [('"Hi" she said', '5" disk')]


def test_workbook_cells_read_as_they_were_typed(plan):
    cells = [
        (7, "7"),
        (0, "0"),
        (1000, "1000"),
        (-2.5, "-2.5"),
        (0.1 + 0.2, "0.3"),
        (3.14159265358979, "3.14159265358979"),
        (1.5e-9, "0.0000000015"),
        (123456789012345, "123456789012345"),
        ((7, "000"), "007"),
        ((1.5, "0.00"), "1.50"),
        ((1234.5, '"$"#,##0.00_);("$"#,##0.00)'), "1234.50"),
        ((1.256, "0.0"), "1.256"),
        ((0.07, "0%"), "7%"),
        (True, "TRUE"),
        ("NULL", "NULL"),
        ("a\r\nb\x1b", "a\nb\x1b"),
        ((datetime.date(2024, 1, 2), "dd/mm/yy"), "2024-01-02"),
        ((datetime.datetime(2024, 1, 2, 3, 4), "yyyy-mm-dd hh:mm"), "2024-01-02 03:04"),
        ((datetime.time(3, 4, 5), "hh:mm:ss"), "03:04:05"),
        ((1.5, "[h]:mm:ss"), "36:00:00"),
    ]
    rows = [["input", "expected"], ["error", "=1/0"], *([index, cell] for index, (cell, _) in enumerate(cells))]
    planned = plan(workbook(Sheet=rows), "s.xlsx")
    assert pairs(planned) == [(str(index), text) for index, (_, text) in enumerate(cells)]
    assert [note.rows for note in planned.notes] == [[2]]


def test_a_second_usable_sheet_is_mentioned_and_the_choice_is_remembered(plan):
    content = workbook(One=[["input", "expected"], ["a", "1"]], Two=[["input", "expected"], ["b", "2"]])
    assert 'not "Two"' in plan(content, "s.xlsx").notes[0].message
    plan(content, "s.xlsx", sheet="two").save()
    assert pairs(plan(content, "s.xlsx")) == [("b", "2")]
    with pytest.raises(InputError, match="Its sheets: One, Two"):
        plan(content, "s.xlsx", sheet="Three")


def test_json_values_stay_as_they_were_written(plan):
    values = ["7", "7.0", "1.50", "0", "12345678901234567890123", "false", '{"é": [1.50, null]}']
    lines = [f'{{"id": {index}, "input": "q{index}", "expected": {value}}}' for index, value in enumerate(values)]
    planned = plan("\n".join([*lines, '{"input": "q", "expected": NaN}']), "s.jsonl")
    assert [expected for _, expected in pairs(planned)] == values
    assert planned.added == list("0123456")
    assert [note.rows for note in planned.notes] == [[8], [7]]


def test_json_lines_may_hold_conversations_tag_lists_and_odd_text(plan, cli):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "\ud800\0\u2028?"}]
    line = json.dumps({"input": turns, "ideal": "\udfff", "tags": ["a, b", "c"]})
    plan(line, "s.jsonl").save()
    (saved,) = cli.read("suites/s.json")["testCases"]
    assert (saved["input"]["messages"], saved["tags"]) == (turns, ["a, b", "c"])
    assert saved["evaluations"][0]["expected"] == "\udfff"
    assert plan(line, "s.jsonl").unchanged == 1
    plan(line, "s.jsonl", system="Mine").save()
    assert plan(line, "s.jsonl").suite.test_cases[0].system_prompt == "Mine"


def test_data_above_the_header_and_no_break_spaces_are_mentioned(plan):
    above, space = plan("Satz,Art\nHallo,x\nquestion,answer\na,1\xa0000").notes
    assert "Row 3 was taken for the header" in above.message
    assert space.rows == [4]


def test_every_row_is_a_case_or_is_named(plan):
    planned = plan("input,expected\na,1\na,1\nb,1\nb,2\n,3\nc\ninput,expected\n")
    assert pairs(planned) == [("a", "1"), ("a", "1"), ("b", "1"), ("b", "2")]
    assert len(set(planned.added)) == 4
    accounts = [(note.rows, note.left_out) for note in planned.notes]
    assert accounts == [([6], True), ([7], True), ([8], True), ([2, 3], False), ([4, 5], False)]


@pytest.mark.parametrize("evaluator", ["contains", "regex"])
@pytest.mark.parametrize(("cell", "near_miss"), [("1,000", "1 of 000"), ("$1.5, (a|b)*\\d [x]", "$1x5, a1 x")])
def test_an_expected_value_means_itself(plan, evaluator, cell, near_miss):
    (evaluation,) = plan(f'input,expected\nq,"{cell}"', evaluator=evaluator).suite.test_cases[0].evaluations
    assert evaluation.type == "regex"
    assert re.search(evaluation.expected, f"It is {cell}.")
    assert not re.search(evaluation.expected, near_miss)


@pytest.mark.parametrize("evaluator", IMPORT_EVALUATORS)
def test_each_evaluator_gives_a_valid_suite_that_a_second_import_leaves_alone(plan, evaluator):
    content = "input,expected\na,true\nb,false" if evaluator == "json_schema" else "input,expected\na,1\nb,2"
    saved = plan(content, evaluator=evaluator).save()
    assert list(content_problems(saved.value)) == []
    assert plan(content).save().revision == saved.revision


def test_labels_that_differ_in_letter_case_are_one(plan):
    planned = plan('input,label\na,Spam\nb,spam\nc,spam\nd,"ham, mostly"', evaluator="label")
    assert planned.suite.test_cases[0].evaluations[0].labels == ["ham, mostly", "spam"]


def test_importing_again_keeps_what_the_user_added(plan, cli):
    plan("input,expected\na,1\nb,2\nc,3\nd,4", evaluator="f1", system="Be brief.", temperature=0.5).save()
    suite = cli.read("suites/s.json") | {"owner": "me", "description": "Mine"}
    a, b, _, d = suite["testCases"]
    a.update(name="First", timeoutMs=5, note={"x": None}, tags=["mine"])
    a["evaluations"] = [{"type": "custom"}, a["evaluations"][0] | {"threshold": 0.5}]
    b["evaluations"] = [{"type": "regex", "expected": "2|two"}]
    d["evaluations"][0]["type"] = "bleu"
    suite["testCases"].append(case("by-hand"))
    cli.write("suites/s.json", suite)

    planned = plan("input,expected\ne,5\nb,2\na,one\nd,four", max_tokens=9)
    planned.save()
    after = cli.read("suites/s.json")
    a["evaluations"][1]["expected"], d["evaluations"][0]["expected"] = "one", "four"
    assert after["testCases"][1:] == [b, a, d, case("by-hand")]
    assert after["testCases"][0]["input"]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert after["testCases"][0]["evaluations"] == [{"type": "f1", "expected": "5"}]
    assert after["defaultRunConfig"] == {"temperature": 0.5, "maxTokens": 9}
    assert (after["owner"], after["description"], after["createdAt"]) == ("me", "Mine", suite["createdAt"])
    assert (planned.changed, len(planned.removed), planned.kept) == ([a["id"], d["id"]], 1, ["by-hand"])
    assert [note.rows for note in planned.notes] == [[3]]


def test_a_repeated_option_replaces_the_earlier_one(plan, cli):
    prompt, _ = save_prompt(Home(cli.home), "p", "First")
    save_prompt(Home(cli.home), "p", "Second")
    first = plan("input,expected\na,1\nb,2", prompt="p@1", evaluator="label").save().value.test_cases[0]
    assert (first.system_prompt, first.prompt_ref.as_json()) == ("First", {"promptId": prompt.id, "version": 1})
    assert plan("input,expected\na,1\nz,2").suite.test_cases[1].prompt_ref == first.prompt_ref
    inline = plan("input,expected\na,1", system="Mine", evaluator="number").suite.test_cases[0]
    assert (inline.system_prompt, inline.prompt_ref) == ("Mine", None)
    assert [each.as_json() for each in inline.evaluations] == [{"type": "number", "expected": "1"}]
    assert plan("input,expected\na,1\nb,2", system="").suite.test_cases[0].system_prompt is None


def test_an_unrelated_suite_is_replaced_only_when_asked(plan, cli):
    path = cli.add_suite([case("mine")])
    with pytest.raises(ConflictError, match="--replace"):
        plan(CLEAN, suite_id="s")
    replaced = plan(CLEAN, replace=True)
    assert (replaced.removed, pairs(replaced)) == (["mine"], PAIRS)
    replaced.save()
    with pytest.raises(ConflictError, match="shares no case"):
        plan("input,expected\nother,1")
    assert len(plan("input,expected\nother,1", suite_id="s").removed) == 4
    path.write_text("{broken")
    with pytest.raises(InputError, match="not valid JSON"):
        plan(CLEAN)


def test_a_preview_lists_columns_even_when_none_is_obvious():
    table = read_table("up.csv", b"Report\n\nFrage;Antwort;tag\na;b;c\n")
    assert (table.columns, table.rows) == (["Frage", "Antwort", "tag"], [(4, ["a", "b", "c"])])
    assert guess_columns(table) == Columns(None, None, None, ["tag"], [])


@pytest.mark.parametrize(
    ("file", "content", "options", "message"),
    [
        ("s.csv", "", {}, "is empty"),
        ("s.csv", "input,expected\n", {}, "no rows"),
        ("s.csv", "input,expected\na,\n", {}, 'row 2: "expected" is empty'),
        ("s.csv", "Frage,Antwort\na,b", {}, '"Frage", "Antwort". Choose with --input'),
        ("s.csv", "instruction,input,output\na,b,c", {}, "use for --input"),
        ("s.csv", CLEAN, {"columns": Columns(tags=["topic"])}, 'no column "topic"'),
        ("s.csv", "input,expected,expected\na,b,c", {"columns": Columns(expected="expected")}, "2 columns named"),
        ("s.csv", "input,expected\nHow many?,1,000", {}, "row 2 has 3 cells"),
        ("s.csv", "input,expected,tag\na,b,c\nHi, you,d,", {}, "row 3 has 4 cells"),
        ("s.csv", 'input,expected\na,b\n"open,c\nd,e', {}, "row 3: a cell starts with a double quote"),
        ("s.csv", "id,input,expected\n1,a,b\n1,c,d", {}, "rows 2 and 3 have the same"),
        ("s.csv", CLEAN.encode("cp1252"), {"encoding": "UTF-8"}, "not utf-8 text (line 3)"),
        ("s.csv", CLEAN, {"encoding": "klingon"}, "not a text encoding"),
        ("s.csv", CLEAN, {"evaluator": "contain"}, 'Did you mean "contains"'),
        ("s.csv", CLEAN, {"evaluator": "number"}, 'row 4: "answer" does not suit number'),
        ("s.csv", "input,expected\na,b", {"evaluator": "label"}, "2 to 200 different values"),
        ("s.csv", CLEAN, {"temperature": float("nan")}, "temperature"),
        ("s.csv", CLEAN, {"max_tokens": 0}, "1 or more"),
        ("s.csv", CLEAN, {"prompt": "gone"}, 'no prompt "gone"'),
        ("s.xls", CLEAN, {}, "Save it as"),
        ("s.xlsx", CLEAN, {}, "cannot be read as an XLSX"),
        ("s.jsonl", '{"input": "a"}\n\n{"input": "b"},', {}, "line 3, column 15: remove the comma"),
        ("s.jsonl", '{"input": "a"}\n7', {}, "line 2 is not a JSON object"),
        ("s.jsonl", '{"input": [{"role": "tool", "content": ""}], "expected": 1}', {}, "line 1, message 1: role"),
        ("s.csv", "input,expected\na,b+\nc,b++\nd,b++", {"evaluator": "pattern"}, 'row 3: "expected" does not suit'),
    ],
)
def test_a_bad_file_or_option_is_refused_with_its_cause(plan, cli, file, content, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(content, file, **options)
    assert not (cli.home / "suites/s.json").exists()


def test_input_past_a_limit_is_refused(plan, cli):
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(MAX_UNPACKED_BYTES // 2**20 + 1):
            sheet.write(bytes(2**20))
    for file, content, options, message in [
        ("s.xlsx", packed.getvalue(), {}, "unpacks to more than"),
        ("s.csv", "input,expected\n" + "a,b\n" * (MAX_CASES + 1), {}, "200,000 rows"),
        ("s.csv", "input,expected\n" + "a,b\n" * 201, {"system": "x" * 10**6}, "over the limit of 200 MB"),
        ("s.jsonl", '{"input": ' + "[" * 300 + "]" * 300 + "}", {}, "200 levels"),
        ("s.jsonl", '{"input": ' + "[" * 10**5, {}, "200 levels"),
        ("s.jsonl", "\n".join(f'{{"k{index}": 1}}' for index in range(1001)), {}, "1,000 different keys"),
    ]:
        with pytest.raises(InputError, match=message):
            plan(content, file, **options)
    with (cli.cwd / "huge.csv").open("wb") as huge:
        huge.truncate(MAX_SPREADSHEET_BYTES + 1)
    assert "over the limit of 100 MB" in cli("suites", "import", "huge.csv", status=2).stderr
