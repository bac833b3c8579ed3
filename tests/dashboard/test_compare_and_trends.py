import pytest

from tests.dashboard.reading import chart_data, markup, rows, said, words
from tests.runs_factory import Tried, save_run


def on_day(day):
    return {"created_at": f"2026-01-{day:02}T00:00:00.000Z"}


@pytest.mark.parametrize("page", ["compare", "trends"])
def test_without_runs_a_page_says_what_to_do(open_page, page):
    assert "suite" in open_page(page).info[0].value


def test_runs_without_a_graded_answer_give_no_verdict_and_no_trend(cli, open_page):
    runs = [save_run(cli.home, {"ollama:a": "em"}) for _ in range(2)]
    assert "No case could be paired" in markup(open_page("compare", before=runs[0], after=runs[1]))
    assert "No graded run" in open_page("trends").info[0].value


def test_the_latest_run_is_compared_with_the_one_before_it_of_its_suite(cli, open_page):
    save_run(cli.home, {Tried("ollama:a", 1): "p" * 11 + "f"}, **on_day(1))
    save_run(cli.home, {"ollama:a": "f"}, suite_id="other", **on_day(2))
    save_run(cli.home, {Tried("ollama:a", 2): "f" * 11 + "p"}, **on_day(3))
    app = open_page("compare")
    assert words(markup(app)).startswith("Worse ollama:a -83.3 points")
    assert "<del>-Rule 1.</del><ins>+Rule 2.</ins>" in markup(app)
    assert said(app.subheader) == ["Broken (11)", "Fixed (1)"]
    assert rows(app)[-1] == "c11 c11 c11 wrong c11"
    app.session_state["compare_tab"] = "Charts"
    assert chart_data(app.run())[0]["name"].to_list() == ["ollama:a (before)", "ollama:a (after)"]


def test_one_run_compares_its_models_and_the_address_keeps_the_choice(cli, open_page):
    save_run(cli.home, {"ollama:a": "f" * 10, "ollama:b": "p" * 10, "ollama:c": "f" * 10})
    app = open_page("compare")
    assert words(markup(app)).startswith("Better ollama:a → ollama:b")
    app.selectbox("after_label").set_value("ollama:c").run()
    assert words(markup(open_page("compare", **app.query_params))).startswith("Undecided ollama:a → ollama:c")
    assert "the same" in app.selectbox("after_label").set_value("ollama:a").run().info[0].value


def test_a_link_to_a_deleted_run_is_a_plain_message(cli, open_page):
    save_run(cli.home, {"ollama:a": "p"})
    assert said(open_page("compare", before="gone").error)[0].startswith('There is no run "gone".')


def test_trends_mark_changes_and_list_flaky_cases(cli, open_page):
    for day, (version, digest, outcomes) in enumerate([(1, "x", "pp"), (1, "x", "pf"), (2, "x", "fp"), (2, "y", "ff")]):
        save_run(cli.home, {Tried("ollama:a", version): outcomes}, digest=digest, **on_day(day + 1))
    save_run(cli.home, {"ollama:a": "p"}, suite_id="other", suite_name="Other")
    app = open_page("trends", suite="s")
    rates, _speed = chart_data(app)
    assert rates.select("pass_rate", "change").rows() == [(1, None), (0.5, None), (0.5, "P@2"), (0, "new model files")]
    assert rows(app)[1:] == ["c1 ollama:a 50% 1 4"]
    assert chart_data(app.selectbox("trends_suite").set_value("other").run())[0]["pass_rate"].to_list() == [1]
