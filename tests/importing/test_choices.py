import pytest

from cannonade.errors import InputError
from cannonade.exchange.importing import Columns
from tests.importing.support import get_evaluations, get_expected, pairs, to_jsonl, workbook

COLORS = ["red", "blue", "tan"]
PROMPT = "Sky?\n\nA. red\nB. blue\nC. tan\n\nAnswer with the letter of the correct option."
EVALUATION = {"type": "label", "expected": "B", "labels": ["A", "B", "C"]}
LABELED = [{"label": label, "text": text} for label, text in zip("ABC", COLORS, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        "question,A,B,C,answer\nSky?,red,blue,tan,B",
        "Correct,C,B,A,D,Question,Category\n(b),tan,blue,red,,Sky?,nature",
        "question,Option A,Option B,Option C,answer\nSky?,red,blue,tan,Blue",
        "question,option1,option2,option3,answer\nSky?,red,blue,tan,2",
        "question,ending0,ending1,ending2,label\nSky?,red,blue,tan,1",
        "question,choices,answer\nSky?,red | blue | tan,B) blue",
        "question,choices,answer\nSky?,['red' 'blue' 'tan'],1",
        "question;choices;answerKey\nSky?;{'text': array(['red', 'blue', 'tan'], dtype=object), 'label': ['A']};B",
    ],
)
def test_options_in_csv_reach_the_prompt(plan, content):
    planned = plan(content)
    assert (planned.suite.test_cases[0].question, get_evaluations(planned)) == (PROMPT, [EVALUATION])


@pytest.mark.parametrize(
    "record",
    [
        {"question": "Sky?", "choices": COLORS, "answer": 1},
        {"question": "Sky?", "options": COLORS, "answer": "B", "answer_index": 1, "category": "nature"},
        {"question": "Sky?", "choices": {"text": COLORS, "label": ["A", "B", "C"]}, "answerKey": "B"},
        {"question": "Sky?", "choices": {"text": COLORS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"question": {"stem": "Sky?", "choices": LABELED}, "answerKey": "B"},
        {"ctx": "Sky?", "ctx_a": "Sky", "ctx_b": "?", "activity_label": "x", "endings": COLORS, "label": "1"},
        {"question": "Sky?", "options": dict(zip("ABC", COLORS, strict=True)), "answer": "blue"},
        {"question": "Sky?", "options": ["A)red", "B)blue", "C)tan"], "correct": "B"},
        {"input": [{"role": "user", "content": "Sky?"}], "choices": COLORS, "ideal": ["B"]},
    ],
)
def test_options_in_jsonl_reach_the_prompt(plan, record):
    planned = plan(to_jsonl(record), "s.jsonl")
    assert (planned.suite.test_cases[0].question, get_evaluations(planned)) == (PROMPT, [EVALUATION])
    assert planned.save().value.test_cases[0].name == "Sky?"
    assert plan(to_jsonl(record), "s.jsonl").unchanged == 1


def test_headerless_options_are_recognized_by_the_last_column(plan):
    rows = [["Sky?", *COLORS, "B"], ["Sky?", "1", "None", "3", "A"]]
    for planned in (
        plan("\n".join(map(",".join, rows)), header=False),
        plan(workbook(Sheet=rows), "s.xlsx", header=False),
    ):
        assert (pairs(planned)[0], get_expected(planned), planned.notes) == ((PROMPT, "B"), ["B", "A"], [])


@pytest.mark.parametrize(("answers", "expected"), [([0, 2], ["A", "C"]), ([3, 2], ["C", "B"])])
def test_index_base_follows_from_the_whole_column(plan, answers, expected):
    records = ({"question": f"q{answer}", "choices": COLORS, "answer": answer} for answer in answers)
    planned = plan(to_jsonl(*records), "s.jsonl")
    assert (get_expected(planned), planned.notes) == (expected, [])


def test_json_integer_is_an_index_even_if_an_option_has_that_text(plan):
    planned = plan(to_jsonl({"question": "q", "choices": ["2", "0", "1"], "answer": 2}), "s.jsonl")
    assert get_expected(planned) == ["C"]
    assert "zero-based" in planned.notes[0].message


def test_ambiguous_answers_are_refused_until_the_format_is_given(plan):
    content = "question,A,B,C,answer\n1+1?,2,3,4,2"
    with pytest.raises(InputError, match="--answer-format"):
        plan(content)
    formats = ("text", "one-based", "zero-based")
    assert [get_expected(plan(content, answer_format=name)) for name in formats] == [["A"], ["B"], ["C"]]
    plan(content, answer_format="one-based").save()
    assert get_expected(plan(content)) == ["B"]


def test_options_are_named_or_ignored_on_the_command_line(cli):
    (cli.cwd / "s.csv").write_text("question,A,B,x,y,z,answer\nSky?,1,2,red,blue,tan,blue")
    assert '--choices ""' in cli("suites", "import", "s.csv", status=2).stderr
    assert cli.json("suites", "import", "s.csv", "--choices", "", "--dry-run")["evaluator"] == "exact_match"
    cli("suites", "import", "s.csv", "--choices", "x", "--choices", "y", "--choices", "z")
    assert cli.read("suites/s.json")["testCases"][0]["evaluations"] == [EVALUATION]
    assert cli.json("suites", "import", "s.csv")["unchanged"] == 1


def test_letter_columns_with_another_role_are_not_options(plan):
    assert pairs(plan("Q,A\nSky?,blue")) == [("Sky?", "blue")]
    assert pairs(plan("A,B\nSky?,blue", columns=Columns("A", "B"))) == [("Sky?", "blue")]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("question,A,B,C,answer\nq,x,y,z,A\nr,x,y,,C", {}, 'row 3: "C"'),
        ("question,A,B,answer\nq,x,y,-1", {}, 'row 2: "-1"'),
        ("question,A,B,key\nq,x,y,A", {}, "use for --expected"),
        ('question,choices,answer\nq,"x, y",A', {}, "row 2: cannot read 2 to 26 options"),
        ("question,choices,answer\nq,[],A", {}, "row 2: cannot read 2 to 26 options"),
        ("question,A,B,answer\nq,x,y,A", {"evaluator": "contains"}, "cannot grade an option's letter"),
    ],
)
def test_unusable_options_are_refused(plan, content, options, message):
    with pytest.raises(InputError, match=message):
        plan(content, **options)


def test_letters_without_recognized_option_columns_are_reported(plan):
    (note,) = plan("question,first,second,answer\nSky?,red,blue,B").notes
    assert "--choices" in note.message
