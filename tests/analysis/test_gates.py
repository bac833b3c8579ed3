import pytest

from cannonade.analysis.gates import check_gates
from cannonade.formats.run import Candidate
from tests.analysis.simulation import simulate_gate
from tests.runs_factory import Reply, make_results
from tests.support import case, cases


def gates(models, rate=None, baseline=None, **fields):
    options = {"min_pass_rate": rate, "max_drop": 0.05} | fields.pop("options", {})
    return check_gates(make_results(models, options=options, **fields), baseline and make_results(baseline))


@pytest.mark.parametrize(
    ("outcomes", "rate", "met"),
    [
        ("pppppppfff", 0.7, True),
        ("pppppppfff", 0.71, False),
        ("ppppppppee", 0.9, False),
        ("ppppppppmm", 0.9, False),
        ("pppppppppe", 0.9, True),
        ("ff", 0, True),
        ("ee", 0, False),
        ("pp", 1, True),
    ],
)
def test_the_pass_rate_gate_counts_ungraded_cases_against_the_model(outcomes, rate, met):
    found = gates({"x:a": outcomes}, rate)
    assert (len(found.met), len(found.missed)) == (met, not met)


def test_every_model_has_to_reach_the_rate():
    found = gates({"x:a": "pp", "x:b": "pf"}, 0.9)
    assert found.missed == ["x:b passes 50%, below the required 90%."]
    assert found.verdict is None


def test_a_near_miss_is_not_rounded_up_to_the_required_rate():
    assert "89.96%, below the required 90%" in gates({"x:a": "p" * 2249 + "f" * 251}, 0.9).missed[0]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "met"),
    [
        ("p" * 10, "f" * 8 + "pp", "worse", False),
        ("p" * 10, "f" + "p" * 9, "undecided", True),
        ("f" * 10, "p" * 10, "better", True),
        ("p" * 10, "e" * 8 + "pp", "undecided", False),
        ("p" * 10, "e" + "p" * 9, "undecided", True),
        ("p" * 20, "f" * 4 + "p" * 16, "undecided", False),
        ("p" * 20, "ff" + "p" * 18, "undecided", False),
        ("p" * 20, "fe" + "p" * 18, "undecided", False),
        ("p" * 19 + "f", "ff" + "p" * 18, "undecided", True),
        ("p" * 40, "ff" + "p" * 38, "undecided", True),
        ("p" * 39, "ff" + "p" * 37, "undecided", False),
        ("p" * 3, "eee", None, False),
        ("eee", "ppp", None, False),
    ],
)
def test_the_baseline_gate(before, after, verdict, met):
    found = gates({"x:new": after}, baseline={"x:old": before})
    assert (found.verdict, len(found.met), len(found.missed)) == (verdict, met, not met)


def test_the_worst_pair_gives_the_verdict():
    found = gates({"x:a": "p" * 8, "x:b": "f" * 8}, baseline={"x:a": "f" * 8, "x:b": "p" * 8})
    assert (found.verdict, len(found.missed)) == ("worse", 1)


def test_a_baseline_of_other_models_is_a_missed_gate():
    assert "Nothing could be paired" in gates({"x:a": "p", "x:b": "p"}, baseline={"x:c": "p"}).missed[0]


@pytest.mark.parametrize(("verdict", "missed"), [("good enough", 0), ("not good enough", 1), ("undecided", 1)])
def test_pick_misses_its_gate_exactly_when_nothing_was_picked(verdict, missed):
    candidates = [Candidate(label="x:b", verdict=verdict, cases=2, low=0, high=1)]
    assert len(gates({"x:a": "ff", "x:b": "pp"}, 0.9, kind="pick", candidates=candidates).missed) == missed


@pytest.mark.parametrize(("max_broken", "is_met"), [(0, False), (1, False), (2, True)])
def test_max_broken_is_not_offset_by_fixed_cases(max_broken, is_met):
    found = gates({"x:a": "ffppp"}, baseline={"x:a": "ppfff"}, options={"max_broken": max_broken})
    assert bool(found.met) == is_met


def test_edited_case_counts_when_it_breaks_but_not_when_it_is_fixed():
    edited = [case(f"c{index}", "edited") for index in range(4)] + cases(20)[4:]
    found = gates({"x:a": "ff" + "p" * 18}, baseline={"x:a": "ppff" + "p" * 16}, cases=edited)
    assert found.missed and found.unconfirmed_case_ids == {"x:a": ["c0", "c1"]}


def test_broken_case_weighs_as_much_as_its_pass_share_fell():
    def check(outcomes):
        options = {"repeats": 2, "max_drop": 0.05}
        return check_gates(make_results({"x:a": outcomes}, options=options), make_results({"x:a": "p" * 10}))

    assert check("pf" * 3 + "pp" * 7).met and check("pf" * 4 + "pp" * 6).missed


@pytest.mark.parametrize(
    ("outcomes", "is_met"), [("ppff", True), ("pfpp", False), ("pepp", False), ("pmpp", False), ("ffpp", False)]
)
def test_required_case_must_pass_every_repeat(outcomes, is_met):
    found = gates({"x:a": outcomes}, cases=[case("vital", required=True), case("other")], options={"repeats": 2})
    assert (len(found.met), len(found.missed)) == (is_met, not is_met)


@pytest.mark.parametrize(("digest", "met_count"), [(None, 0), ("sha256:1", 3)])
def test_reused_outputs_meet_gates_only_with_a_digest(digest, met_count):
    reused = {"x:a": [Reply("p", reused=True)]}
    found = gates(reused, 0.5, {"x:a": "p"}, cases=[case("c0", required=True)], digest=digest)
    assert (len(found.met), len(found.missed)) == (met_count, 3 - met_count)


def test_undecided_gate_explains_an_interval_that_excludes_zero():
    found = gates({"x:a": "ffff" + "p" * 96}, baseline={"x:a": "p" * 100})
    assert found.comparison.pairs[0].gap.interval[1] < 0
    assert "undecided" in found.met[0] and "p = 0.062" in found.met[0]


@pytest.mark.parametrize("case_count", [20, 100])
def test_baseline_gate_raises_few_false_alarms(case_count):
    false_alarms = simulate_gate(case_count, 1, trials=1000)
    assert false_alarms["gate"] < 0.05 < false_alarms["unconfirmed"]
