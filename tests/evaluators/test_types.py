import json

import pytest

from cannonade.evaluators import EVALUATORS, needs_judge, problems, syntax_problems
from cannonade.formats.evaluation import Evaluation
from cannonade.planning.schema import suite_schema
from tests.evaluators.cases import case_with, check, custom

in_module_loop = pytest.mark.asyncio(loop_scope="module")


@in_module_loop
@pytest.mark.parametrize(
    ("output", "expected", "tolerance", "passed"),
    [
        ("42", 42, None, True),
        ("6 × 7 = **42**.", "42", None, True),
        ("42, or perhaps 43", 42, None, False),
        ("It costs $1,234.50.", 1234.5, None, True),
        ("1234", "1,234", None, True),
        ("1,2,3", 3, None, True),
        ("It is −5 °C", -5, None, True),
        ("a loss of -$5", -5, None, True),
        ("-5", 5, None, False),
        ("10-20", 20, None, True),
        ("COVID-19", 19, None, True),
        ("12 m^2 of CO2", 12, None, True),
        ("about .5", 0.5, None, True),
        ("so...5", 5, None, True),
        ("3/4", 0.75, None, True),
        ("6.02e23", 6.02e23, None, True),
        ("答案是42。", 42, None, True),
        ("0", 0, None, True),
        ("1.1", 1, 0.1, True),
        ("1.11", 1, "0.1", False),
        ("9007199254740993", "9007199254740992", None, False),
        ("forty-two", 42, None, False),
        ("", 0, None, False),
        pytest.param("9" * 50_000, 9, None, False, id="endless digits"),
    ],
)
async def test_number_is_compared_within_tolerance(grader, output, expected, tolerance, passed):
    result = await check(grader, output, type="number", expected=expected, tolerance=tolerance)
    assert (result.passed, result.score, result.error) == (passed, int(passed), None)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "labels", "given"),
    [
        ("Spam.", ["spam", "not spam"], "spam"),
        ("This is NOT spam", ["spam", "not spam"], "not spam"),
        ("not_spam", ["spam", "not spam"], "not spam"),
        ("It is **not** spam", ["spam", "not spam"], "not spam"),
        ("spam, spam, spam", ["spam", "not spam"], "spam"),
        ("spam or not spam", ["spam", "not spam"], None),
        ("a spammer wrote it", ["spam", "ham"], None),
        ("non-toxic", ["toxic", "safe"], None),
        ("", ["yes", "no"], None),
        ("It is a B", ["A", "B"], "B"),
        ("(b)", ["A", "B"], "B"),
        ("I'd use C++.", ["C", "C++"], "C++"),
        ("这是正面的", ["正面", "负面"], "正面"),
        ("I give it 10", [1, 10], "10"),
        ("True", [True, False], "true"),
    ],
)
async def test_label_finds_the_one_label_given(grader, output, labels, given):
    result = await check(grader, output, type="label", expected=labels[0], labels=labels)
    right = labels[0] if isinstance(labels[0], str) else json.dumps(labels[0])
    assert (result.label, result.passed, result.error) == (given, given == right, None)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "evaluation", "truncated", "passed"),
    [
        ("The answer is B.", {"type": "label", "expected": "A", "labels": ["A", "B", "C"]}, False, True),
        ("B or C", {"type": "label", "expected": "A", "labels": ["A", "B", "C"]}, False, True),
        ("A or B", {"type": "label", "expected": "A", "labels": ["A", "B", "C"]}, False, False),
        ("Compare B with", {"type": "label", "expected": "A", "labels": ["A", "B", "C"]}, True, False),
        ("It is 6", {"type": "number", "expected": 5}, False, True),
        ("It is 5 or 6", {"type": "number", "expected": 5}, False, False),
        ("It is 5", {"type": "number", "expected": 5, "strict": True}, False, False),
        ("Take 6 and then", {"type": "number", "expected": 5}, True, False),
    ],
)
async def test_negated_answer_fails_when_the_output_may_mean_expected(grader, output, evaluation, truncated, passed):
    grade = await grader.grade(case_with(evaluation | {"negate": True}), output, truncated=truncated)
    assert (grade.passed, grade.score) == (passed, int(passed))


@in_module_loop
@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [
        ('{"b": [1.0, null], "a": "x"}', {"a": "x", "b": [1, None]}, 1),
        ('{"a": 1, "b": 3}', '{"a": 1, "b": 2}', 0.5),
        ('{"a": 1, "extra": 3}', {"a": 1}, 0.5),
        ('{"a": 1}', {"a": 1, "b": {"c": 1, "d": 2, "e": 3}}, 0.25),
        ('{"a": 1}', {"a": 1, "b": None}, 0.5),
        ('{"a": true}', {"a": 1}, 0),
        ('{"a": "1"}', {"a": 1}, 0),
        ('{"a.b": 1}', {"a": {"b": 1}}, 0),
        ("[2, 1]", [1, 2], 0),
        ("{}", {}, 1),
        ("[]", {}, 0),
        ("9007199254740993", 9007199254740992, 0),
        ("```json\n{}\n```", {}, 0),
        (json.dumps([0] * 19 + [1]), [0] * 20, 0.95),
    ],
)
async def test_json_equals_scores_field_by_field(grader, output, expected, score):
    result = await check(grader, output, type="json_equals", expected=expected)
    assert (result.score, result.passed, result.error) == (score, score == 1, None)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "schema", "passed"),
    [
        ("[1]", None, True),
        ("null", "", True),
        ("NaN", None, False),
        ("Here: {}", None, False),
        ('{"a": 1}', {"required": ["a"]}, True),
        ("{}", '{"required": ["a"]}', False),
        ("1", False, False),
        ("2.0", {"type": "integer"}, True),
        ("19.99", {"multipleOf": 0.01}, True),
        ("19.995", {"multipleOf": 0.01}, False),
        ('["x"]', {"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "number"}}}, False),
        ('["x"]', {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "number"}]}, False),
    ],
)
async def test_json_schema_validates(grader, output, schema, passed):
    result = await check(grader, output, type="json_schema", expected=schema)
    assert (result.passed, result.error) == (passed, None)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "evaluation", "details"),
    [
        ("paris", {"type": "exact_match", "expected": "Paris"}, "only in letter case"),
        ("x" * 80 + "b", {"type": "exact_match", "expected": "x" * 80 + "a"}, 'character 81: expected "a", got "b"'),
        ("red", {"type": "contains", "expected": "red, green"}, "1/2 terms found"),
        ("red", {"type": "f1", "expected": "red green"}, 'missing: "green"'),
        ('{"a": [2]}', {"type": "json_equals", "expected": {"a": [1]}}, "$.a[0]: expected 1, got 2"),
        ('{"a": 1}', {"type": "json_schema", "expected": {"additionalProperties": {"type": "string"}}}, "$.a: 1 is"),
        ("<a><w><x><y><z><z>", {"type": "html_validation"}, "1/6 elements valid · rejected: w, x, y +1"),
        ("41", {"type": "number", "expected": 42, "tolerance": 0.5}, "41, not 42 ± 0.5"),
    ],
)
async def test_a_failed_check_says_why(grader, output, evaluation, details):
    result = await check(grader, output, **evaluation)
    assert not result.passed
    assert details in result.details


@in_module_loop
@pytest.mark.parametrize(
    ("markup", "count"),
    [
        ("<tr><td>x</td><TH class=a>y</TH></tr>", 3),
        ("<table><td>x</table>", 2),
        ("<table><caption>x</caption><col/><tbody><tr><td>y</table>", 6),
    ],
)
async def test_a_table_in_a_template_counts_the_tags_that_were_written(grader, markup, count):
    result = await check(grader, f"<template>{markup}</template>", type="html_validation")
    assert result.details == f"{count + 1}/{count + 1} elements valid"


MISCONFIGURED = [
    ({"type": "exact-match"}, "type", 'Did you mean "exact_match"?'),
    ({}, "type", "Use one of"),
    ({"type": "exact_match", "expected": {"a": 1}}, "expected", "must be text"),
    ({"type": "contains", "expected": ["a"]}, "expected", "must be text"),
    ({"type": "regex"}, "expected", "No regex pattern provided"),
    ({"type": "f1", "expected": "a", "threshold": "high"}, "threshold", "not a number"),
    ({"type": "f1", "expected": "a", "threshold": [1]}, "threshold", "not a number"),
    ({"type": "rouge", "expected": "a", "rouge": {"variant": "rougeW"}}, "rouge.variant", "rougeLsum"),
    ({"type": "json_equals", "expected": "{a: 1}"}, "expected", "not valid JSON"),
    ({"type": "json_schema", "expected": {"type": "text"}}, "expected", "not a valid JSON Schema"),
    ({"type": "json_schema", "expected": [1]}, "expected", "not a valid JSON Schema"),
    ({"type": "number", "expected": "many"}, "expected", "not a number"),
    ({"type": "number", "expected": 1, "tolerance": -1}, "tolerance", "negative"),
    ({"type": "label", "expected": "a"}, "labels", "No labels"),
    ({"type": "label", "expected": "c", "labels": ["a", "b"]}, "expected", "not among the labels"),
    ({"type": "custom"}, "customValidator.code", "No custom validator code provided"),
    ({"type": "llm_rubric", "llmRubric": {"rubric": " "}}, "llmRubric.rubric", "No rubric provided"),
    ({"type": "g_eval", "gEval": {"criteria": [" ", 3]}}, "gEval.criteria", "No criteria provided"),
    ({"type": "cosine_similarity"}, "expected", "No expected value provided"),
    ({"type": "exact_match", "expected": "sky", "alternatives": [4]}, "alternatives", "put it in quotes"),
    ({"type": "json_schema", "expected": False, "alternatives": [None]}, "alternatives", "blank"),
    ({"type": "number", "expected": 1, "alternatives": ["many"]}, "alternatives", "not a number"),
    ({"type": "label", "expected": "sky", "labels": ["sky"], "alternatives": ["c"]}, "alternatives", "not among"),
]


@in_module_loop
@pytest.mark.parametrize(("evaluation", "field", "message"), MISCONFIGURED)
async def test_a_misconfigured_evaluation_is_reported_and_spoils_nothing_else(grader, evaluation, field, message):
    good = {"type": "contains", "expected": "sky"}
    grade = await grader.grade(case_with(evaluation | {"negate": True}, good, passingLogic="any"), "sky")

    assert (grade.score, grade.passed, grade.errored, grade.error) == (0.5, True, False, None)
    assert message in f"{grade.results[0].error}. {grade.results[0].details}"
    assert [result.misconfigured for result in grade.results] == [True, None]
    [(found_field, found_message)] = problems(Evaluation.model_validate(evaluation))
    assert found_field == field
    assert message in found_message


@in_module_loop
@pytest.mark.parametrize(
    ("evaluation", "misconfigured"),
    [
        ({"type": "regex", "expected": "(a"}, True),
        ({"type": "json_schema", "expected": {"pattern": "(a"}}, True),
        ({"type": "exact_match", "expected": 42}, True),
        ({"type": "f1", "expected": "42", "threshold": 80}, True),
        (custom("o => { o."), True),
        (custom("42"), True),
        (custom("async o => ({ score: 1 })"), True),
        (custom("o => JSON.parse(o + '{')"), None),
        ({"type": "exact_match", "expected": "43"}, None),
    ],
)
async def test_failure_is_marked_misconfigured_only_when_no_output_could_pass(grader, evaluation, misconfigured):
    result = await check(grader, "42", **evaluation)
    assert (result.passed, result.misconfigured) == (False, misconfigured)


@in_module_loop
@pytest.mark.parametrize(
    ("output", "evaluation", "score"),
    [
        ("green", {"type": "exact_match", "expected": "red", "alternatives": ["green"]}, 1),
        ("blue", {"type": "exact_match", "expected": "red", "alternatives": ["green"]}, 0),
        ("", {"type": "exact_match", "alternatives": ["green"]}, 0),
        ("a c", {"type": "contains", "expected": "x", "alternatives": ["a, b", "a, x, y"]}, 0.5),
        ("b", {"type": "regex", "expected": "^a", "alternatives": ["^b"]}, 1),
        ("-2", {"type": "number", "expected": 2, "alternatives": [-2]}, 1),
        ("B", {"type": "label", "expected": "A", "alternatives": ["B"], "labels": ["A", "B", "C"]}, 1),
        ("C", {"type": "label", "expected": "A", "alternatives": ["B"], "labels": ["A", "B", "C"]}, 0),
        ("[2]", {"type": "json_equals", "expected": [1], "alternatives": [[2]]}, 1),
    ],
)
async def test_alternatives_use_the_best_score_and_negation_rejects_every_value(grader, output, evaluation, score):
    result = await check(grader, output, **evaluation)
    negated = await check(grader, output, **evaluation, negate=True)
    assert (result.score, result.passed, result.error) == (score, score == 1, None)
    assert (negated.score, negated.passed) == (1 - score, score == 0)


@pytest.mark.parametrize(
    ("evaluation", "fields"),
    [
        ({"type": "f1", "expected": "a", "threshold": 80}, ["threshold"]),
        ({"type": "f1", "expected": "a", "threshold": "0.8"}, []),
        ({"type": "exact_match"}, ["expected"]),
        ({"type": "exact_match", "expected": 42}, ["expected"]),
        ({"type": "exact_match", "expected": ""}, []),
        ({"type": "regex", "expected": "(?i)yes"}, ["expected"]),
        ({"type": "regex", "expected": r"\(?i\) [(?P<]"}, []),
        (custom("o => { return { score: 1 } };"), ["customValidator.code"]),
        ({"type": "json_schema"}, []),
        ({"type": "exact_match", "alternatives": ["a"]}, []),
        ({"type": "html_validation", "alternatives": ["a"]}, ["alternatives"]),
    ],
)
def test_validation_finds_likely_mistakes(evaluation, fields):
    assert [field for field, _ in problems(Evaluation.model_validate(evaluation))] == fields


def test_v8_finds_syntax_errors_and_runs_nothing():
    sound = [{"type": "regex", "expected": each} for each in (r"(?<n>a)[^]\p{L}", "^(a+)+$")]
    sound += [custom("o => ({ score: 1 }) // Fine."), custom("(() => { for (;;); })()"), {"type": "regex"}]
    broken = [{"type": "regex", "expected": each} for each in ("a++", "(a", "[b-a]")] + [custom("o => { o.")]
    found = list(syntax_problems([Evaluation.model_validate(each) for each in sound + broken]))

    assert [place[:2] for place in found] == [*((n, "expected") for n in (5, 6, 7)), (8, "customValidator.code")]
    assert found[1][2] == "Invalid regex pattern: (a. Unterminated group, in JavaScript's syntax."


@in_module_loop
@pytest.mark.parametrize("kind", ["exact_match", "regex"])
async def test_a_type_without_a_threshold_ignores_even_a_bad_one(grader, kind):
    assert (await check(grader, "a", type=kind, expected="a", threshold="high")).passed


@in_module_loop
async def test_a_case_needs_all_its_evaluations_unless_it_says_any(grader):
    checks = [{"type": "contains", "expected": "a"}, {"type": "contains", "expected": "b"}]
    assert not (await grader.grade(case_with(*checks), "a")).passed
    assert (await grader.grade(case_with(*checks, passingLogic="any"), "a")).passed
    empty = await grader.grade(case_with(), "a")
    assert (empty.passed, empty.errored, empty.error) == (False, False, "No evaluation methods configured")


@in_module_loop
@pytest.mark.parametrize("kind", ["exact_match", "contains", "rouge", "bleu", "f1", "levenshtein"])
@pytest.mark.parametrize("copies", [1, 3_000])
async def test_odd_text_matches_itself_at_any_length(grader, kind, copies):
    text = "\ud800 \x00 \u2028 שלום \x1b[31m 🎉 " * copies
    assert (await check(grader, text, type=kind, expected=text)).score == 1


@in_module_loop
@pytest.mark.parametrize("kind", ["json_match", "json_equals", "json_schema"])
async def test_endless_nesting_is_one_clear_error(grader, kind):
    result = await check(grader, "[" * 100_000, type=kind, expected="{}")
    assert "nested too deeply" in result.error


@in_module_loop
async def test_deeply_nested_markup_is_counted(grader):
    result = await check(grader, "<svg>" + "<html>" * 30_000, type="html_validation")
    assert result.details == "30001/30001 elements valid"


@pytest.mark.parametrize(
    ("evaluation", "shown"),
    [
        ({"type": "contains", "expected": "sorry", "negate": True}, "not: sorry"),
        ({"type": "number", "expected": 0, "tolerance": 0.5}, "0 ± 0.5"),
        ({"type": "json_equals", "expected": {"é": 1}}, '{"é": 1}'),
        ({"type": "json_schema"}, "valid JSON"),
        ({"type": "exact_match", "expected": "a", "alternatives": ["b", "a"]}, "any of: a | b"),
        ({"type": "number", "expected": 1, "alternatives": [2], "negate": True}, "none of: 1 | 2"),
        ({"type": "llm_rubric", "expected": "stale", "llmRubric": {"rubric": "Is kind"}}, "Is kind"),
        ({"type": "g_eval", "gEval": {"criteria": ["a", None, "b"]}}, "a\nb"),
        ({"type": "html_validation", "htmlValidation": {"blockedTags": ["script"]}}, "valid HTML, without script"),
        (custom("o => 1"), "o => 1"),
    ],
)
def test_the_expectation_says_what_is_wanted(evaluation, shown):
    assert Evaluation.model_validate(evaluation).expectation == shown


def test_the_table_names_real_fields():
    definitions = suite_schema()["$defs"]
    for path in {path for evaluator in EVALUATORS.values() for path in evaluator.fields}:
        outer, _, inner = path.partition(".")
        found = definitions["Evaluation"]["properties"][outer]
        if inner:
            found = definitions[found["anyOf"][0]["$ref"].rpartition("/")[2]]["properties"][inner]
        assert found["description"]


def test_only_the_judged_types_need_a_judge():
    assert [kind for kind in [*EVALUATORS, "?"] if needs_judge(case_with({"type": kind}))] == ["llm_rubric", "g_eval"]
