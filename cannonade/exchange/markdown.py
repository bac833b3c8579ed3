"""A run as Markdown, for a pull request's comment or a Prefect artifact."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cannonade.analysis.cases import error_groups, first_failures
from cannonade.analysis.compare import Pair
from cannonade.analysis.gates import Gates
from cannonade.analysis.summary import model_summaries
from cannonade.exchange import wording
from cannonade.formats.figures import UNKNOWN
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line, printable

MAX_BYTES = 60_000  # GitHub takes 65,536 characters in a comment.

_CASES_SHOWN = 10
_LINES_SHOWN = 40
_CUT = "The rest is left out, to fit in a comment."


def markdown_report(results: Results, gates: Gates | None, *, with_text: bool = True) -> str:
    """Without text it holds names, counts and scores alone: no prompt, answer, expected value, reason or error."""
    kept, size = [], len(_CUT) + 1
    for block in _blocks(results, gates, with_text):
        size += len(block.encode()) + 2
        if size > MAX_BYTES:
            kept.append(_CUT)
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(results: Results, gates: Gates | None, with_text: bool) -> Iterator[str]:
    header = results.header
    yield f"## Cannonade: {_code(header.suite_name or header.suite_id)}"
    yield f"Run {_code(header.id)}, {_code(header.status)}{'' if header.complete else ', **incomplete**'}."
    if gates and (gates.missed or gates.met):
        yield _list(
            [f"❌ **Gate missed:** {_code(each, 400)}" for each in gates.missed]
            + [f"✅ Gate met: {_code(each, 400)}" for each in gates.met]
        )
    is_pick = header.kind == "pick"
    columns = wording.candidate_columns(header) if is_pick else wording.quality_columns(model_summaries(results))
    yield _figures("Model", [_code(model.label) for model in header.models], columns | wording.usage_columns(header))
    yield from wording.footnotes(header)
    if with_text and (notes := [note for note in (header.error, *(header.notes or [])) if note]):
        yield _list([_code(note, 400) for note in notes])
    if gates and gates.comparison:
        if gates.comparison.only_after:
            yield f"Not in the baseline, so not compared: {_code(', '.join(gates.comparison.only_after), 400)}"
        for pair in gates.comparison.pairs:
            yield from _pair_blocks(pair, with_text)
    if with_text:
        yield from _problem_blocks(results)


def _pair_blocks(pair: Pair, with_text: bool) -> Iterator[str]:
    yield f"### Against the baseline: {_code(pair.title)}"
    yield f"**{pair.verdict.capitalize()}**: {pair.finding}."
    if pair.gap:
        yield _figures("", ["Before", "After"], wording.pair_columns(pair))
    for change in pair.changes:
        yield f"- {_code(change.summary, 300)}"
        if with_text and change.detail:
            detail = _short_runs(printable(wording.shortened(change.detail, 2_000, _LINES_SHOWN)))
            fence = _backticks(detail, 3)
            yield f"{fence}diff\n{detail}\n{fence}"
    for title, case_ids in (("Broken", pair.broken), ("Fixed", pair.fixed)):
        if with_text and case_ids:
            rows = [
                (row["case_name"], row["expected"], row["answer_before"], row["answer_after"])
                for row in pair.answers(case_ids[:_CASES_SHOWN]).iter_rows(named=True)
            ]
            yield f"**{title}**: {len(rows)} of {counted(len(case_ids), 'case')}"
            yield _texts(["Case", "Expected", "Before", "After"], rows)


def _problem_blocks(results: Results) -> Iterator[str]:
    errors = error_groups(results).head(_CASES_SHOWN)
    if len(errors):
        yield "### Errors"
        rows = [(row["label"], f"{row['count']:,}", row["error"]) for row in errors.iter_rows(named=True)]
        yield _texts(["Model", "Answers", "Error"], rows)
    failures = first_failures(results, _CASES_SHOWN).to_dicts()
    if failures:
        yield f"### Failures: {len(failures)} of {sum(model.aggregate.failed for model in results.header.models):,}"
        yield _texts(
            ["Case", "Model", "Expected", "Actual", "Why"],
            [(f["case_name"], f["label"], f["expected"], f["output"], "; ".join(wording.reasons(f))) for f in failures],
        )


def _figures(heading: str, names: Sequence[str], columns: wording.Columns) -> str:
    return _table([heading, *columns], "---:", zip(names, *columns.values(), strict=True))


def _texts(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    return _table(headings, "---", ([_code(cell) for cell in row] for row in rows))


def _table(headings: Sequence[str], alignment: str, rows: Iterable[Sequence[str]]) -> str:
    body = list(rows)
    lines = [headings, ["---", *[alignment] * (len(headings) - 1)], *body[:_LINES_SHOWN]]
    # Parsers disagree on a pipe that follows backslashes, so a cell gets a look-alike that none takes for a border.
    table = ["| " + " | ".join(cell.replace("|", "∣") for cell in line) + " |" for line in lines]
    return "\n".join(table) + f"\n\nAnd {len(body) - _LINES_SHOWN:,} more." * (len(body) > _LINES_SHOWN)


def _list(items: Sequence[str]) -> str:
    rest = [f"And {len(items) - _LINES_SHOWN:,} more."] * (len(items) > _LINES_SHOWN)
    return "\n".join(f"- {item}" for item in [*items[:_LINES_SHOWN], *rest])


def _code(text: str | None, width: int = 160) -> str:
    """Only in a code span does GitHub leave addresses, @-mentions and issue numbers alone."""
    line = _short_runs(one_line(text or "", width))
    if not line:
        return UNKNOWN
    ticks, space = _backticks(line, 1), " " * ("`" in line)
    return f"{ticks}{space}{line}{space}{ticks}"


def _short_runs(text: str) -> str:
    """Parsers limit the length of a fence, so none may have to be long."""
    return re.sub("`{10,}", "`" * 8 + "…", text)


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
