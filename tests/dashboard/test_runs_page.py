import pytest

from cannonade.formats.journal import ModelChanged
from cannonade.formats.usage import JudgeUsage
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.runs import Runs
from tests.dashboard.reading import chart_data, markup, rows, said, words
from tests.runs_factory import Reply, draft, save_run
from tests.support import case

ODD = "<img src=x onerror=alert(1)> ![a](http://127.0.0.1:1/a) \ud800 \x00 \x1b[2J \u202e"


def test_an_empty_home_offers_a_first_run(open_page):
    assert open_page("runs").button("first_run").label == "Start the first run"


def test_the_history_is_newest_first_and_filters(cli, open_page):
    save_run(cli.home, {"ollama:a": "pf"}, suite_name="Old", created_at="2020-01-01T00:00:00.000Z")
    save_run(cli.home, {"ollama:b": "pe"}, suite_name="New")
    (cli.home / "runs/torn.json").write_text("{")
    app = open_page("runs")

    def listed():
        return [row.split()[0] for row in rows(app)[1:]]

    assert listed() == ["New", "Old"]
    assert "completed ollama:a 50% 2" in rows(app)[2]
    assert any("torn.json" in line for line in said(app.markdown))
    for position, (choice, left) in enumerate(
        [("Old", "Old"), ("ollama:a", "Old"), ("incomplete", "New"), ("Last 7 days", "New")]
    ):
        app.selectbox[position].set_value(choice).run()
        assert listed() == [left]
        app.selectbox[position].set_value(None).run()


def test_deleted_baseline_does_not_hide_the_other_gates(cli, open_page):
    app = open_page(
        "runs", run=save_run(cli.home, {"ollama:a": "pf"}, options={"baseline": "gone", "min_pass_rate": 1})
    )

    assert "no longer exists" in said(app.warning)[0] and "below the required 100%" in said(app.error)[0]


def test_a_summary_keeps_errors_and_the_judge_apart(cli, open_page):
    judged = Reply("p", metrics={"cost": 0.5, "judge_usage": JudgeUsage(total_tokens=77, cost=2)})
    save_run(cli.home, {"ollama:a": [judged, "p", "f", "e"]}, options={"min_pass_rate": 0.6})
    app = open_page("runs", run="latest")
    assert rows(app)[1] == "ollama:a 66.7% 20.8–93.9% 2 1 1 0.67 50.0 80 ms 1.2 s 90 $0.5000 77 $2.00"
    assert said(app.warning) == ["ollama:a, 1 answer: The server is down."]
    assert "below the required 60%" in said(app.error)[0]
    assert app.button("resume")
    app.session_state["run_tab"] = "Set-up"
    assert "Min pass rate 0.6" in words(markup(app.run()))


def test_the_grid_filters_and_opens_on_the_first_failure(cli, open_page):
    save_run(cli.home, {"ollama:a": "pfp", "ollama:b": ["p", "f", Reply("f", "A Needle")]})
    app = open_page("runs", run="latest")
    assert rows(app)[-3:] == ["c0 ✓ ✓", "c1 ✕ ✕", "c2 ✓ ✕"]
    assert said(app.subheader) == ["c1"]
    assert rows(app.segmented_control("only").set_value("failures").run())[4:] == ["c1 ✕ ✕", "c2 ✓ ✕"]
    assert rows(app.segmented_control("only").set_value("disagreements").run())[4:] == ["c2 ✓ ✕"]
    app.segmented_control("only").set_value("all")
    assert rows(app.text_input("search").set_value("needle").run())[4:] == ["c2 ✓ ✕"]


def test_a_linked_case_shows_its_diff_and_reason_on_whatever_page_it_is(cli, open_page):
    cases = [case(f"c{index}", "the red door") for index in range(40)]
    save_run(cli.home, {"ollama:a": [*"f" * 39, Reply("f", "the blue door", "Not equal")]}, cases=cases)
    app = open_page("runs", run="latest", case="c39")
    assert said(app.subheader) == ["c39"]
    assert "<del>blue</del>" in markup(app) and "<ins>red</ins>" in markup(app)
    assert "exact_match score 0.00 Not equal" in words(markup(app))


def test_of_repeats_the_failing_one_is_shown_first(cli, open_page):
    save_run(cli.home, {"ollama:a": [Reply("p", "fine"), Reply("f", "amiss")]}, options={"repeats": 2})
    app = open_page("runs", run="latest")
    assert "amiss" in markup(app) and "c0 ≈" in rows(app)
    assert "amiss" not in markup(app.selectbox[0].set_value(0).run())


@pytest.mark.parametrize("page", ["runs", "compare", "trends", "new_run"])
def test_odd_text_stays_text(cli, open_page, page):
    cases = [case(ODD, ODD, tags=[ODD])]
    for outcome in "pf":
        run_id = save_run(cli.home, {f"x:{ODD}": [Reply(outcome, ODD, ODD)]}, cases=cases, suite_name=ODD, notes=[ODD])
    app = open_page(page, run=run_id, again=run_id)
    assert not app.error and "<img" not in markup(app) and "\x1b" not in markup(app)
    if page != "new_run":
        assert "<img src=x onerror=alert(1)>" in words(markup(app))
    assert not any("![" in each.value for each in [*app.title, *app.subheader, *app.info, *app.caption, *app.markdown])


def test_every_run_of_the_desktop_app_opens(cli, open_page):
    cli.use_desktop_home()
    for header in Runs(Home(cli.home)).all():
        app = open_page("runs", run=header.id)
        assert said(app.title) == [header.suite_name] and not app.error
        assert "resume" not in [button.key for button in app.button]


def test_charts_hold_the_tags_and_the_labels_confused(cli, open_page):
    check = {"type": "label", "expected": "a", "labels": ["a", "b"]}
    cases = [case(name, evaluations=[check], tags=[name]) for name in "xy"]
    save_run(cli.home, {"ollama:a": [Reply("p", label="a"), Reply("f", label="b")]}, cases=cases)
    app = open_page("runs", run="latest")
    app.session_state["run_tab"] = "Charts"
    speed, tags, confusion = chart_data(app.run())
    assert speed.select("pass_rate", "speed").rows() == [(0.5, 0.4)]
    assert tags.select("tag", "pass_rate").rows() == [("y", 0), ("x", 1)]
    assert confusion.select("expected", "given", "count").rows() == [("a", "a", 1), ("a", "b", 1)]


def test_a_run_of_another_process_resolves_live_and_then_shows_as_interrupted(cli, open_page):
    plan, entries = draft({"ollama:a": "pfp", "ollama:b": "mmm"})
    journal = Journal(Home(cli.home), plan.run_id)
    with journal.owned():
        journal.write_plan(plan)
        journal.mark_unsaved()
        for entry in [*entries[:4], ModelChanged("ollama:a", {"stage": "running"})]:
            journal.append(entry)
        journal.append(ModelChanged("ollama:b", {"stage": "downloading", "downloaded_bytes": 5e6, "total_bytes": 9e6}))
        app = open_page("runs", run=plan.run_id[:8])
        assert rows(app)[1:3] == ["ollama:a 1 of 3 Answering 1 0 0", "ollama:b 0 of 3 Downloading, 5 MB of 9 MB 0 0 0"]
        assert app.button("cancel") and app.button("delete").disabled
        for entry in entries[4:6]:
            journal.append(entry)
        assert rows(app.run())[1] == "ollama:a 2 of 3 Answering 1 1 0"
    assert "interrupted" in markup(app.run()) and "c1 ✕ ·" in rows(app)
    assert app.button("resume")


def test_a_run_file_that_says_running_is_not_waited_for(cli, open_page):
    save_run(cli.home, {"ollama:a": "pm"}, status="running")
    app = open_page("runs", run="latest")
    assert not app.button("delete").disabled and "c0 ✓" in rows(app)


def test_deleting_asks_first(cli, open_page):
    run_id = save_run(cli.home, {"ollama:a": "p"})
    app = open_page("runs", run=run_id)
    app.button("delete").click().run()
    assert len(list(cli.home.glob("runs/*.json"))) == 1
    app.button("delete").click()  # AppTest runs the whole page again, where a browser runs the dialog alone.
    app.button("confirm_delete").click().run()
    assert not list(cli.home.glob("runs/*.json")) and app.button("first_run")
    assert said(open_page("runs", run=run_id).title) == ["No such run"]


def test_a_run_file_cannot_link_to_a_script(cli, open_page):
    run_id = save_run(cli.home, {"ollama:a": "p"})
    name = f"runs/{next(cli.home.glob('runs/*.json')).name}"
    for address, links in (("https://prefect.example/runs/flow-run/1", 1), ("javascript:alert(1)", 0)):
        cli.write(name, cli.read(name) | {"flowRunUrl": address})
        assert [each.proto.url for each in open_page("runs", run=run_id).get("link_button")] == [address] * links
