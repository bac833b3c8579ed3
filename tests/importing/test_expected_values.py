"""Lists of accepted answers, worked solutions, numbers, and the choice of the expected column."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannonade.errors import InputError
from cannonade.evaluators import Grader
from cannonade.exchange.importing import ImportOptions, plan_import
from cannonade.store.home import Home
from tests.importing.support import SAMPLES, get_evaluations, get_expected, to_jsonl, workbook


@pytest.mark.parametrize("evaluator", [None, "contains", "regex", "label", "f1"])
async def test_any_item_of_a_list_is_accepted(plan, evaluator):
    content = to_jsonl({"input": "a", "ideal": ["red", "green, dark"]}, {"input": "b", "ideal": ["blue"]})
    case = plan(content, "s.jsonl", evaluator=evaluator).suite.test_cases[0]
    async with Grader() as grader:
        verdicts = [(await grader.grade(case, output)).passed for output in ("red", "green, dark", "green", "blue")]
    assert verdicts == [True, True, False, False]


@pytest.mark.parametrize("cell", ['["red", "green"]', "['red', 'green']", "['red' 'green']"])
def test_list_of_strings_in_a_text_cell_is_split(plan, cell):
    planned = plan(f"input\texpected\nq\t{cell}", "s.tsv")
    assert get_evaluations(planned) == [{"type": "exact_match", "expected": "red", "alternatives": ["green"]}]
    assert planned.notes[0].rows == [2]


def test_list_stays_one_value_where_it_is_data(plan):
    assert get_expected(plan("input;expected\nq;[0, 1]")) == ["[0, 1]"]
    assert get_expected(plan(to_jsonl({"input": "q", "ideal": '["a"]'}), "s.jsonl")) == ['["a"]']
    content = to_jsonl({"input": "a", "ideal": ["x", "y"]}, {"input": "b", "ideal": []})
    assert get_expected(plan(content, "s.jsonl", evaluator="json_equals")) == ['["x", "y"]', "[]"]
    assert [note.rows for note in plan(content, "s.jsonl").notes if note.left_out] == [[2]]


def test_judge_is_given_every_reference_answer(plan):
    (evaluation,) = get_evaluations(plan(to_jsonl({"input": "q", "ideal": ["x", "y"]}), "s.jsonl", evaluator="g_eval"))
    assert evaluation["gEval"]["criteria"][0].endswith("at least one of these reference answers:\n- x\n- y")


def test_reimport_replaces_imported_alternatives_and_keeps_the_users(plan, cli):
    plan(to_jsonl({"input": "a", "ideal": ["x", "y"]}, {"input": "b", "ideal": "x"}), "s.jsonl").save()
    suite = cli.read("suites/s.json")
    suite["testCases"][1]["evaluations"][0]["alternatives"] = ["mine"]
    cli.write("suites/s.json", suite)
    planned = plan(to_jsonl({"input": "a", "ideal": "x"}, {"input": "b", "ideal": "x"}), "s.jsonl")
    assert [each.get("alternatives") for each in get_evaluations(planned)] == [None, ["mine"]]


def test_unknown_message_key_is_reported(plan):
    messages = [{"role": "user", "content": "Describe it.", "images": ["a.png"]}]
    (note,) = plan(to_jsonl({"input": messages, "ideal": "x"}), "s.jsonl").notes
    assert (note.rows, '"images"' in note.message) == ([1], True)


def test_worked_solution_means_its_final_number(plan):
    solutions = ["6 * 7 = <<6*7=42>>42\n#### 42", "So 2,125.\n#### 2,125", "Less. ####-3", "0.5"]
    planned = plan(to_jsonl(*({"question": each, "answer": each} for each in solutions)), "s.jsonl")
    assert (planned.evaluator, get_expected(planned), planned.notes) == ("number", ["42", "2125", "-3", "0.5"], [])


def test_given_evaluator_is_remembered_over_the_inferred_one(plan):
    content = "question,answer\nq,6 * 7 #### 42"
    plan(content, evaluator="exact_match").save()
    assert get_evaluations(plan(content)) == [{"type": "exact_match", "expected": "42"}]


def test_final_text_is_extracted_only_if_every_row_has_one(plan):
    assert get_expected(plan("question,answer\na,Because. #### yes\nb,So. #### no")) == ["yes", "no"]
    assert get_expected(plan("question,answer\na,#### Title\nb,##### 5")) == ["#### Title", "##### 5"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Type,Category,Question,Best Answer,Best Incorrect Answer,Correct Answers,Incorrect Answers", "Best Answer"),
        ("Category,Question,Correct Answers,Incorrect Answers", "Correct Answers"),
        ("category,question,final_answer,model_answer", "final_answer"),
        ("text,category,response_time,resolution", "category"),
    ],
)
def test_answer_column_outranks_category(plan, header, expected):
    assert plan(f"{header}\n{header.upper()}").columns.expected == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,125", "1,5", "-0,5", "−2"], ["0.125", "1.5", "-0.5", "-2"]),
        (["1.234,5", "1.000", "1,250"], ["1234.5", "1000", "1.25"]),
        (["1,234.5", "1.000", "1,250"], ["1234.5", "1", "1250"]),
        (["1 000", "1\u202f000,5", "1'000.5", "12,34,567"], ["1000", "1000.5", "1000.5", "1234567"]),
        (["1.000.000", "12,50 €", "7,5 %", "1,5e3"], ["1000000", "12.50", "7.5%", "1.5e3"]),
        (["$1,000,000", "-$5", ".5", "3/4", "007"], ["1000000", "-5", "0.5", "3/4", "007"]),
    ],
)
def test_numbers_are_saved_with_a_decimal_point(plan, cells, expected):
    rows = "".join(f"q{index};{cell}\n" for index, cell in enumerate(cells))
    assert get_expected(plan(f"input;expected\n{rows}", evaluator="number")) == expected


async def test_decimal_comma_is_not_a_thousands_separator(plan):
    case = plan((SAMPLES / "number-decimal-comma.csv").read_bytes(), evaluator="number").suite.test_cases[0]
    async with Grader() as grader:
        assert [(await grader.grade(case, output)).passed for output in ("0.125", "125")] == [True, False]


def test_ambiguous_number_is_refused_until_the_separator_is_given(plan):
    content = (SAMPLES / "number-thousands-point.csv").read_bytes()
    with pytest.raises(InputError, match=r'row 2: "1.000" can mean 1 or 1000'):
        plan(content, evaluator="number")
    assert get_expected(plan(content, evaluator="number", decimal_separator=".")) == ["1"]
    plan(content, evaluator="number", decimal_separator=",").save()
    assert get_expected(plan(content)) == ["1000"]


def test_ambiguous_number_in_a_comma_separated_file_is_reported(plan):
    planned = plan('input,expected\na,3.142\nb,"1,000"\nc,7', evaluator="number")
    assert (get_expected(planned), planned.notes[0].rows) == (["3.142", "1000", "7"], [2, 3])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("a;0,5\nb;0.5\nc;1.000", {}, "row 4"),
        ("a;0,5", {"decimal_separator": "."}, "row 2"),
        ("a;1,2,3", {}, "row 2"),
        ("a;1", {"decimal_separator": "comma"}, "--decimal-separator takes"),
    ],
)
def test_inconsistent_number_is_refused(plan, cells, options, message):
    with pytest.raises(InputError, match=message):
        plan(f"input;expected\n{cells}", evaluator="number", **options)


def test_typed_number_is_never_ambiguous(plan):
    sheet = workbook(Sheet=[["input", "expected"], ["a", 1.125], ["b", "0,5"]])
    lines = '{"input": "a", "expected": 1.125}\n{"input": "b", "expected": "0,5"}'
    for planned in (plan(sheet, "s.xlsx", evaluator="number"), plan(lines, "s.jsonl", evaluator="number")):
        assert (get_expected(planned), planned.notes) == (["1.125", "0.5"], [])


@given(st.decimals(-(10**9), 10**9, places=3), st.sampled_from([",.", ".,", " ,", "'."]))
def test_number_survives_any_locale(tmp_path_factory, number, separators):
    cell = f"{number:,f}".translate(str.maketrans(",.", separators))
    content = f"input;expected\na;{cell}\nb;0{separators[1]}5".encode()
    home = Home(tmp_path_factory.getbasetemp() / "number-home")
    assert Decimal(get_expected(plan_import(home, "s.csv", content, ImportOptions(evaluator="number")))[0]) == number
