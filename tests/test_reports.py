import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from cannonade.analysis.gates import check_gates
from cannonade.cli.output import stdout
from cannonade.cli.report import show_results
from cannonade.exchange.junit import junit_report
from cannonade.exchange.markdown import MAX_BYTES, markdown_report
from cannonade.exchange.tables import table_bytes
from cannonade.exchange.wording import reason
from cannonade.formats.run import Candidate
from cannonade.formats.usage import JudgeUsage
from tests.runs_factory import Reply, make_results, save_run
from tests.support import SMOL, case

PIECES = ["`", "```", "|", "\\", "\n", "\r", " ", "\x00", "\x1b[2J", "\ud800", "\u2028", "\uffff", "]]>", "[/red]", "&"]
MARKUP = ["![x](http://x.invalid/y)", "<img src=x>", "@someone", "http://x.invalid", "\n# x", "^.*$"]
ODD_TEXT = st.lists(st.sampled_from(PIECES + MARKUP), min_size=1, max_size=6).map("".join)


def with_text_everywhere(text, names="name"):
    """A run and its gates against a baseline, with `text` in all that is private, and `names` in all that is not."""

    def run(replies, system):
        asked = {"type": "chat", "messages": [{"role": "system", "content": system}, {"role": "user", "content": text}]}
        label = [{"type": "label", "expected": text}]
        cases = [case(f"{n}{names}", input=asked, tags=[names], evaluations=label) for n in range(3)]
        settings = {"extraRequestData": {"stop": system}}
        fields = {"suite_name": names, "notes": [text], "sampling": settings, "options": {"min_pass_rate": 0.9}}
        return make_results({f"x:{names}": replies}, cases=cases, **fields)

    results = run([Reply("f", text, text, label=text), Reply("e", details=text), Reply("p", text)], text)
    return results, check_gates(results, run("ppf", "before"))


def printed(results, gates=None, width=200):
    usual, stdout.width = stdout.width, width
    with stdout.capture() as capture:
        show_results(results, gates)
    stdout.width = usual
    return capture.get()


@pytest.mark.parametrize("width", [80, 100, 200])
def test_every_figure_of_a_model_fits_the_terminal_unbroken(width):
    judged = {"cost": 0.25, "judge_usage": JudgeUsage(total_tokens=4321, cost=0.5), "batched": True}
    replies = [Reply("f", "Lyon " * 100, "Not the capital", metrics=judged), Reply("p", reused=True), "e", "e", "m"]
    shown = printed(make_results({SMOL: replies, "x:b": "ppppp"}), width=width)
    assert max(map(cell_len, shown.splitlines())) <= width
    figures = ["SmolLM2-135M-Instruct", "Missing", "9.5–90.5%", "80 ms", "$0.2500", "4,321", "$0.5000"]
    for part in [*figures, "Not the capital", "2 answers: The server is down.", "run alone", "Reused", "resume"]:
        assert part in shown


@pytest.mark.parametrize(
    ("options", "details", "shown"),
    [
        ({}, "2/3 terms found", '2/3 terms found · missing: "blue"'),
        ({"caseSensitive": True}, "1/3 terms found", '1/3 terms found · missing: "Red", "blue"'),
        ({"negate": True}, "2/3 terms found", '2/3 terms found · found: "Red", "green"'),
    ],
)
def test_a_failed_contains_names_the_terms_at_fault(options, details, shown):
    cases = [case("c", evaluations=[{"type": "contains", "expected": "Red, green, blue", **options}])]
    assert shown in printed(make_results({"x:a": [Reply("f", "red and green", details)]}, cases=cases))


def test_a_misconfigured_evaluation_is_shown_with_its_advice():
    check = {"error": "Unsupported eval type: contain", "details": 'Did you mean "contains"?', "expected": "a"}
    assert reason(check, "a") == 'Unsupported eval type: contain. Did you mean "contains"?'


def test_pick_shows_its_candidates_and_no_fixed_interval():
    candidates = [
        Candidate(label="x:a", verdict="not good enough", cases=1, low=0, high=0.5),
        Candidate(label="x:b", verdict="good enough", cases=2, low=0.912, high=0.99),
    ]
    models = {"x:a": "fm", "x:b": "pp", "x:c": "mm"}
    shown = printed(make_results(models, kind="pick", candidates=candidates, options={"min_pass_rate": 0.9}))
    for part in ("not good enough", "91.2–99%", "not tried", "Picked x:b: it passes at least 90%"):
        assert part in shown
    assert "interval" not in shown and "resume" not in shown
    assert "None is good enough" in printed(make_results({"x:a": "fm"}, kind="pick", candidates=candidates[:1]))


def test_reports_and_gates_import_neither_scipy_nor_numpy(tmp_path):
    run = save_run(
        tmp_path,
        {"x:a": "pfe", "x:b": "ppp"},
        cases=[case(name, tags=["t"]) for name in "abc"],
        options={"min_pass_rate": 0.5},
    )
    script = f"""
import pathlib, sys
from cannonade.cli import report, runs
results = runs.Runs(runs.Home(pathlib.Path({str(tmp_path)!r}))).results({run!r})
report.show_results(results, report.check_gates(results, results))
sys.exit(", ".join({{"scipy", "numpy"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@settings(max_examples=30)
@given(ODD_TEXT)
def test_any_text_stays_text_in_every_report(text):
    results, gates = with_text_everywhere(text, names=text)
    assert not set(printed(results, gates)) & set("\x00\x1b\r\ud800\u2028")
    assert len(ElementTree.fromstring(junit_report(results, gates)).findall("*/testcase")) == 4

    blocks = MarkdownIt("commonmark").enable("table").parse(markdown_report(results, gates))
    spans = [span for block in blocks for span in block.children or []]
    assert not {token.type for token in blocks + spans} & {"html_block", "html_inline", "image", "link_open"}
    assert not any(mark in span.content for span in spans if span.type == "text" for mark in ("@", "http", "`", "|"))


def test_markdown_without_text_holds_names_and_figures_only():
    results, gates = with_text_everywhere("PRIVATE")
    assert "PRIVATE" in markdown_report(results, gates)
    report = markdown_report(results, gates, with_text=False)
    assert "PRIVATE" not in report + " ".join(gates.missed + gates.met)
    assert "| `x:name` | 1 | 1 | 1 | 50% |" in report and "1 fixed and 1 broken" in report


def test_markdown_fits_in_a_comment_and_keeps_the_gates():
    before, after = (make_results({f"x:{n}": [Reply(each, "語" * 500)] * 12 for n in range(12)}) for each in "pf")
    report = markdown_report(after, check_gates(after, before))
    assert len(report.encode()) <= MAX_BYTES
    assert report.count("Gate missed") == 12 and report.endswith("to fit in a comment.\n")


def junit_outcomes(results, gates=None):
    root = ElementTree.fromstring(junit_report(results, gates))
    return root, [(test.get("name"), *(child.tag for child in test)) for test in root.iter("testcase")]


def test_junit_tells_failures_from_errors_and_shows_a_missed_gate():
    results = make_results({"x:a": "pfem"}, options={"min_pass_rate": 0.9})
    gates = check_gates(results)
    root, tests = junit_outcomes(results, gates)
    assert tests == [("c0",), ("c1", "failure"), ("c2", "error"), ("c3", "error"), (gates.missed[0], "failure")]
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "2", "2", "0"]
    assert "Expected: c1\nActual: wrong" in root.find("*/*/failure").text


def test_junit_names_are_unique_and_what_pick_left_out_is_skipped():
    decided = [Candidate(label="x:a", verdict="good enough", cases=1, low=0.5, high=1)]
    twins = [case(each, name="twin") for each in "ab"]
    results = make_results({"x:a": "ppmm"}, cases=twins, options={"repeats": 2}, kind="pick", candidates=decided)
    names = [("twin (a) #1",), ("twin (a) #2",), ("twin (b) #1", "skipped"), ("twin (b) #2", "skipped")]
    assert junit_outcomes(results)[1] == names


def test_csv_opens_as_text_in_a_spreadsheet():
    formulas = ["=6*7", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-1\n+2"]
    plain = ["-5", "+1.5", "a=b", 'say "é",\r\nagain', "007"]
    answers = formulas + plain
    cases = [case(f"={n}", tags=["=tag", "b"]) for n in range(len(answers))]
    content = table_bytes(make_results({"x:a": [Reply("f", each) for each in answers]}, cases=cases), "csv")
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [row["output"] for row in rows] == [f"'{each}" for each in formulas] + plain
    assert (rows[0]["case_id"], rows[0]["tags"]) == ("'=0", "'=tag, b")
