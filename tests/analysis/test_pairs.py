import pytest

from cannonade.analysis.compare import compare
from cannonade.analysis.pairing import narrowed
from cannonade.errors import InputError
from cannonade.store.rows import results_of
from tests.runs_factory import Reply, Tried, make_results, make_run, prompt
from tests.support import case


def titles(before, after):
    sides = (make_results(dict.fromkeys(models, "p")) for models in (before, after))
    return [pair.title for pair in compare(*sides).pairs]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["x:a"], ["y:b"], ["x:a → y:b"]),
        (["x:a", "x:b", "x:c"], ["x:b", "x:a", "x:d"], ["x:b", "x:a"]),
        (["x:a", "x:b"], ["y:b", "y:a"], ["x:b → y:b", "x:a → y:a"]),
        (["x:a"], ["y:a", "x:a"], ["x:a"]),
        (["x:a", "y:a"], ["z:a"], []),
        (["x:a"], [Tried("x:a", 1), Tried("x:a", 2)], ["x:a → x:a [P@1]", "x:a → x:a [P@2]"]),
        ([Tried("x:a", 1), Tried("x:a", 2)], [Tried("x:a", 2)], ["x:a [P@2] → x:a"]),
        (
            [Tried("x:a", 1), Tried("x:a", 2)],
            [Tried("x:a", 3), Tried("x:a", 1)],
            ["x:a [P@2] → x:a [P@3]", "x:a [P@1]"],
        ),
    ],
)
def test_which_models_pair(before, after, expected):
    assert titles(before, after) == expected


@pytest.mark.parametrize(("version", "expected"), [(1, ["x:a [P@1] → x:a"]), (2, ["x:a [P@2] → x:a"]), (3, [])])
def test_of_several_earlier_prompt_versions_the_partner_is_the_one_that_the_suite_links(version, expected):
    before = make_results({Tried("x:a", 1): "p", Tried("x:a", 2): "p"})
    after = make_results({"x:a": "p"})
    after.header.prompts = [prompt(version)]
    assert [pair.title for pair in compare(before, after).pairs] == expected


@pytest.mark.parametrize(
    ("wanted", "labels"),
    [
        ("x:gem:1b [P@1]", ["x:gem:1b [P@1]"]),
        ("x:gem:1b", ["x:gem:1b [P@1]", "x:gem:1b [P@2]"]),
        ("gem:1b", ["x:gem:1b [P@1]", "x:gem:1b [P@2]"]),
        ("P@1", ["x:gem:1b [P@1]", "x:gem:1b-it [P@1]"]),
        ("-IT", ["x:gem:1b-it [P@1]"]),
    ],
)
def test_a_side_is_narrowed_by_any_of_a_models_names(wanted, labels):
    models = [Tried("x:gem:1b", 1), Tried("x:gem:1b", 2), Tried("x:gem:1b-it", 1)]
    side = narrowed(make_results(dict.fromkeys(models, "p")), wanted)
    assert [model.label for model in side.header.models] == side.rows.collect()["label"].to_list() == labels


@pytest.mark.parametrize(("wanted", "message"), [("x:", "could mean any of: x:a, x:b"), ("c", "It has: x:a, x:b")])
def test_an_unclear_model_lists_the_choices(wanted, message):
    with pytest.raises(InputError, match=message):
        narrowed(make_results({"x:a": "p", "x:b": "p"}), wanted)


def test_cases_pair_by_id_and_the_rest_is_left_out_and_counted():
    names = ["fixed", "broken", "same", "errored", "missing"]
    before = make_results({"x:a": "fppppfp"}, cases=[*map(case, names), case("edited"), case("removed")])
    after = make_results({"x:a": "ppmepfp"}, cases=[case("added"), case("edited", "new"), *map(case, names[::-1])])
    (pair,) = compare(before, after).pairs
    assert (pair.cases, pair.fixed, pair.broken) == (3, ["fixed"], ["broken"])
    assert pair.left_out == {reason: [reason] for reason in ("added", "removed", "edited", "errored", "missing")}
    assert [change.summary for change in pair.changes] == ["Cases: 1 added, 1 removed, 1 edited"]


def test_a_new_system_prompt_or_setting_is_a_change_and_no_edit():
    def with_system(content):
        messages = [{"role": "system", "content": content}, {"role": "user", "content": "q"}]
        return [case("c", input={"type": "chat", "messages": messages})]

    before = make_results({"x:a": "p"}, cases=with_system("Be kind."), sampling={"seed": 1}, digest="1", judge="x:j")
    after = make_results({"x:a": "f"}, cases=with_system("Be curt."), sampling={"topK": 0}, digest="2", judge="x:k")
    (pair,) = compare(before, after).pairs
    found = {change.kind: change for change in pair.changes}
    assert (pair.broken, set(found)) == (["c"], {"prompt", "sampling", "digest", "judge"})
    assert found["prompt"].detail.endswith("-Be kind.\n+Be curt.")
    assert found["sampling"].detail == "seed 1 → unset, topK unset → 0"


def test_repeats_count_as_one_case_and_show_the_answers_that_differ():
    before = make_results({"x:a": "fpp" + "ppf" + "fff"}, options={"repeats": 3})
    after = make_results({"x:a": "pff" + "fpp" + "ffp"}, options={"repeats": 3})
    (pair,) = compare(before, after).pairs
    assert (pair.cases, pair.broken, pair.fixed, pair.gap.difference) == (3, ["c0"], ["c2"], pytest.approx(0))
    shown = pair.answers(["c0", "c2"]).select("answer_before", "answer_after")
    assert shown.rows() == [("c0", "wrong"), ("wrong", "c2")]


def test_speed_and_cost_come_from_paired_answers_that_were_not_reused():
    before = make_results({"x:a": [Reply("p", metrics={"cost": cost}) for cost in (1, 3, 50)]})
    after = make_results({"x:a": [Reply("p", metrics={"cost": 4}), Reply("p", reused=True), "e"]})
    (pair,) = compare(before, after).pairs
    assert (pair.before.figures.cost, pair.after.figures.cost, pair.after.figures.tokens_per_second) == (2, 4, 50)


def test_a_run_without_a_copy_of_its_cases_pairs_by_id_and_claims_no_prompt_change():
    old = make_run({"x:a": "pf"})
    old.test_cases = None
    (pair,) = compare(results_of(old), make_results({Tried("x:a", 1): "pp"})).pairs
    assert (pair.cases, pair.fixed, pair.changes) == (2, ["c1"], [])
