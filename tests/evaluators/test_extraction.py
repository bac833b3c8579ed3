import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannonade.evaluators import problems, syntax_problems
from cannonade.evaluators.measures.extraction import extract_json
from cannonade.formats.evaluation import Evaluation
from tests.evaluators.cases import case_with, check

in_module_loop = pytest.mark.asyncio(loop_scope="module")


@in_module_loop
@pytest.mark.parametrize(
    ("extract", "output", "expected"),
    [
        ("json", " 42 ", "42"),
        ("json", '{"code": "```[1]```"}', '{"code": "```[1]```"}'),
        ("json", 'Use {"a": 0}:\n```json\n{"a": 1}\n```', '{"a": 1}'),
        ("json", '```sh\nls\n```\n```\n"text"\n```', '"text"'),
        ("json", '```json{"a": 1}```', '{"a": 1}'),
        ("json", 'A 5" nail {so} :-[ it is {"a": "}]"}, see [1].', '{"a": "}]"}'),
        ("json", "It's [1, {\"a\": 2}], isn't it?", '[1, {"a": 2}]'),
        ("json", '{"a": 1}, that is, {"a":1}', '{"a": 1}'),
        ("json", "The list is [7].", "[7]"),
        ("code", "```py\nif a:\n    b\n```\n```\nc\n```", "if a:\n    b"),
        ("code", "1. Run:\n   ```sh\n   a\n   b\n   ```", "a\nb"),
        ("code", "Run this: ```sql\r\nSELECT 1;```\r\nDone.", "SELECT 1;"),
        ("code", "Run ```ls -l``` now", "ls -l"),
        ("code", "````md\n```\na\n```\n````", "```\na\n```"),
        ("code", "```\n    a\n    b\n```", "a\n    b"),
        ("code", "~~~\na\n~~~", "a"),
        ("code", "```\nopen", "open"),
        ({"regex": r"Team: (\w+)"}, "Team: a\nTeam: b", "a"),
        ({"regex": "[A-Z]{3}"}, "the code is OSL", "OSL"),
        ({"regex": "(?<all>.+)"}, "x" * 200, "x" * 200),
        ({"jsonPath": "$.a[1].b"}, 'Sure:\n```json\n{"a": [0, {"b": "é"}]}\n```', "é"),
        ({"jsonPath": "$.a"}, '{"a": 9007199254740993}', "9007199254740993"),
        ({"jsonPath": "$.a"}, '{"a": false}', "false"),
        ({"jsonPath": "$[*].a"}, '[{"a": 1}, {"a": "x"}]', '[1, "x"]'),
        ({"jsonPath": "$[?@.a == 1].b"}, '[{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]', "x"),
    ],
)
async def test_extract_selects_the_text_to_grade(grader, extract, output, expected):
    result = await check(grader, output, type="exact_match", expected=expected, extract=extract)
    assert result.passed, result.details


@in_module_loop
@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    ("extract", "output"),
    [
        ("json", ""),
        ("json", "No JSON {here}."),
        ("json", '{"a": 1} or {"a": 2}'),
        ("json", '{"a": "b c"} or {"a": "bc"}'),
        ("json", '```\n{"a": 1}\n```\n```\n{"a": 2}\n```'),
        ("json", '{"outer": {"a": 1}, "b": '),
        ("json", "{'outer': {\"a\": 1}}"),
        ("json", '{ // note\n"outer": {"a": 1} }'),
        ("json", 'Like {"a": 1}. Result: {"a": 2,}'),
        ("code", "Only `inline` code"),
        ("code", "```\n```\n```\na\n```"),
        ({"regex": "(a)?b"}, "b"),
        ({"regex": "Team:(.*)"}, "Team:"),
        ({"jsonPath": "$.b"}, '{"a": 1}'),
        ({"jsonPath": "$.a"}, "a"),
    ],
)
async def test_nothing_extracted_fails_with_and_without_negate(grader, extract, output, negate):
    result = await check(grader, output, type="contains", expected="a", threshold=0, extract=extract, negate=negate)
    assert (result.score, result.passed, result.error, result.misconfigured) == (0, False, None, None)
    assert result.details.startswith("Nothing extracted")


@in_module_loop
@pytest.mark.parametrize(
    ("output", "options"),
    [
        (r'{"a": "caf\u00e9"}', {"type": "contains", "expected": "café", "extract": "json"}),
        ('{"a": null}', {"type": "contains", "expected": "café", "extract": {"jsonPath": "$.a"}}),
        ('```json\n{"a": 1}\n```', {"type": "json_equals", "expected": {"a": 1}}),
    ],
)
async def test_negated_check_fails_on_escaped_null_or_fenced_json(grader, output, options):
    result = await check(grader, output, negate=True, **options)
    assert (result.passed, result.error) == (False, None)


@in_module_loop
async def test_contains_names_terms_with_extract_or_alternatives(grader):
    result = await check(grader, 'blue {"a": "red"}', type="contains", expected="red, blue", extract="json")
    assert 'missing: "blue"' in result.details
    result = await check(grader, "green", type="contains", expected="red", alternatives=["green"], negate=True)
    assert 'found: "green"' in result.details


@in_module_loop
async def test_null_type_is_reported_as_absent(grader):
    result = await check(grader, "a", type=None)
    assert (result.error, result.misconfigured) == ("No eval type provided", True)


@in_module_loop
async def test_truncated_code_block_is_not_extracted(grader):
    case = case_with({"type": "contains", "expected": "DROP", "negate": True, "extract": "code"})
    assert not (await grader.grade(case, "```sql\nSELECT 1; DR", truncated=True)).passed
    assert (await grader.grade(case, "```sql\nSELECT 1;\n```\nThis quer", truncated=True)).passed


@in_module_loop
async def test_extracted_string_is_json_for_json_types(grader):
    extract = {"jsonPath": "$.a"}
    assert not (await check(grader, '{"a": "1"}', type="json_equals", expected=1, extract=extract)).passed
    assert (await check(grader, '{"a": "x"}', type="json_schema", expected={"enum": ["x"]}, extract=extract)).passed


@in_module_loop
@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"extract": "yaml"}, "extract"),
        ({"extract": {"jsonpath": "$.a"}}, "extract"),
        ({"extract": {"regex": "a", "jsonPath": "$.a"}}, "extract"),
        ({"extract": {"regex": ""}}, "extract"),
        ({"extract": {"regex": "(a"}}, "extract.regex"),
        ({"extract": {"regex": "(?P<name>a)"}}, "extract.regex"),
        ({"extract": {"jsonPath": "$.["}}, "extract.jsonPath"),
        ({"extract": "code", "expected": None}, "expected"),
        ({"type": "regex", "alternatives": ["(b"]}, "alternatives"),
    ],
)
async def test_invalid_configuration_is_reported_by_validation_and_grading(grader, options, field):
    options = {"type": "contains", "expected": "a"} | options
    evaluation = Evaluation.model_validate(options)
    found = [*problems(evaluation), *(problem[1:] for problem in syntax_problems([evaluation]))]
    assert [name for name, _ in found] == [field]
    result = await check(grader, "a", **options)
    assert (result.passed, result.misconfigured) == (False, True)


json_values = st.recursive(
    st.none() | st.integers() | st.text("a \n\"'\\{}[],:"),
    lambda values: st.lists(values) | st.dictionaries(st.text("a\"'}["), values),
    max_leaves=6,
)
prose = st.text("ab \n\"'.:", max_size=20)


@settings(derandomize=True, deadline=None, database=None)
@given(prose, st.dictionaries(st.text("a\"'}["), json_values) | st.lists(json_values, min_size=2), prose)
def test_json_document_is_extracted_from_any_prose(before, document, after):
    output = f"Result{before}{json.dumps(document)}{after}"
    assert json.loads(extract_json(Evaluation(), output).text) == document
