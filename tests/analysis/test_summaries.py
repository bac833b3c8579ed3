import polars as pl
import pytest

from cannonade.analysis import cases, trends
from cannonade.analysis.intervals import wilson
from cannonade.analysis.summary import confusion, model_summaries, tag_rates
from tests.runs_factory import Reply, Tried, make_results
from tests.support import case


def test_repeats_are_averaged_within_a_case_first():
    (summary,) = model_summaries(make_results({"x:a": "ppp" + "fee" + "eee"}, options={"repeats": 3}))
    assert (summary.cases, summary.pass_rate, summary.score, summary.interval) == (2, 0.5, 0.5, wilson(0.5, 2))


def test_a_model_without_grades_has_no_rate():
    (summary,) = model_summaries(make_results({"x:a": "em"}))
    assert (summary.cases, summary.pass_rate, summary.interval) == (0, None, None)


def test_rates_by_tag_count_a_case_once_whatever_the_letter_case():
    tags = [["easy", "Easy"], ["EASY", "math"], ["math"], []]
    results = make_results({"x:a": "pfep"}, cases=[case(f"c{n}", tags=each) for n, each in enumerate(tags)])
    assert tag_rates(results).select("tag", "cases", "pass_rate").rows() == [("easy", 2, 0.5), ("math", 1, 0)]


def test_the_confusion_matrix_counts_graded_label_cases():
    asked = [case(f"c{n}", evaluations=[{"type": "label", "expected": each}]) for n, each in enumerate("AaaBb")]
    replies = [Reply("p", label="a"), Reply("f", label="b"), Reply("f", label="b"), Reply("f"), "e", "f"]
    matrix = confusion(make_results({"x:m": replies}, cases=[*asked, case("plain")]))
    assert matrix.drop("label").rows() == [("a", "a", 1), ("a", "b", 2), ("b", "(none)", 1)]


def test_labels_that_differ_only_in_letter_case_stay_apart_where_that_fails():
    asked = [case("c", evaluations=[{"type": "label", "expected": "A", "caseSensitive": True}])]
    assert confusion(make_results({"x:m": [Reply("f", label="a")]}, cases=asked)).rows() == [("x:m", "A", "a", 1)]


def test_flaky_and_unanimous_cases():
    results = make_results({"x:a": "pp" + "ff" + "pf" + "pp", "x:b": "pp" + "ff" + "pp" + "ee"}, options={"repeats": 2})
    assert cases.flaky_cases(results).select("label", "case_id", "passes", "graded").rows() == [("x:a", "c2", 1, 2)]
    assert cases.unanimous_cases(results) == cases.Unanimous(passed=["c0"], failed=["c1"])
    assert cases.case_grid(results).row(2) == ("c2", "c2", "flaky", "passed")


@pytest.mark.parametrize(
    ("only", "kept"), [("all", "c0 c1 c2 c3 c4"), ("failures", "c1 c2 c3"), ("disagreements", "c2")]
)
def test_the_grid_filters(only, kept):
    grid = cases.case_grid(make_results({"x:a": "pfppp", "x:b": "pffem"}), only)
    assert grid["case_id"].to_list() == kept.split()
    assert grid.columns == ["case_id", "case_name", "x:a", "x:b"]


def test_the_first_failures_are_shared_among_the_models():
    failures = cases.first_failures(make_results({"x:a": "ffff", "x:b": "pppf"}), 3)
    assert failures.select("label", "case_id").rows() == [("x:a", "c0"), ("x:a", "c1"), ("x:b", "c3")]


def on_day(day, models, **fields):
    return make_results(models, created_at=f"2026-03-0{day}T00:00:00.000Z", **fields)


def test_trends_mark_new_prompt_versions_and_digests():
    history = [
        on_day(1, {Tried("x:a", 1): "pf"}, digest="one"),
        on_day(2, {Tried("x:a", 2): "pp"}),
        on_day(3, {Tried("x:a", 2): "ff"}, digest="two"),
        on_day(4, {"x:a": "pp"}, kind="pick"),
        on_day(5, {"x:a": "ee"}),
        on_day(6, {"x:a": "pp"}, suite_id="other", digest="three"),
    ]
    found = trends.trends(results.header for results in reversed(history))
    assert found.select(pl.col("time").dt.day(), "pass_rate", "prompt_changed", "digest_changed").rows() == [
        (1, 0.5, False, False),
        (2, 1, True, False),
        (3, 0, False, True),
        (6, 1, False, False),
    ]


def test_a_flip_after_a_prompt_change_is_not_flakiness():
    days = [(1, "ppp"), (1, "fpp"), (1, "pfp"), (2, "pff")]
    rows = pl.concat(on_day(day, {Tried("x:a", version): each}).rows for day, (version, each) in enumerate(days, 1))
    flakiest = trends.flakiest_cases(rows.select(trends.FLAKINESS_COLUMNS).collect().reverse())
    assert flakiest.select("case_id", "flips", "answers").rows() == [("c0", 2, 4), ("c1", 1, 4)]
    versions = trends.prompt_results(rows.select(trends.PROMPT_COLUMNS).collect())
    assert versions.select("prompt_version", "runs", "cases", pl.col("pass_rate").round(2)).rows() == [
        (1, 3, 3, 0.78),
        (2, 1, 3, 0.33),
    ]


def test_confusion_counts_an_accepted_alternative_under_its_own_label():
    check = {"type": "label", "expected": "billing", "alternatives": ["payments"], "labels": ["billing", "payments"]}
    results = make_results({"x:a": [Reply("p", label="payments")]}, cases=[case("c", evaluations=[check])])
    assert confusion(results).rows() == [("x:a", "payments", "payments", 1)]
