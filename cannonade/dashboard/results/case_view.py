"""One case: what was asked, and what each model made of it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
import streamlit as st
from rapidfuzz.distance import Indel

from cannonade.dashboard.markup import Html, draw, tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.preview import looks_like_html, show_preview
from cannonade.dashboard.widgets import link_to, plain, text_block
from cannonade.exchange.wording import reason, shortened
from cannonade.formats.figures import dollars, duration, number
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line, printable

type Row = dict[str, Any]

# The others' `expected` is a pattern, a list of terms or a rubric, against which a diff says nothing.
_EXPECT_A_WHOLE_ANSWER = ("exact_match", "json_equals", "levenshtein", "bleu", "rouge", "f1", "cosine_similarity")
_LONGEST_DIFFED = 20_000


def show_case(results: Results, case_id: str) -> None:
    header = results.header
    rows = results.rows.filter(pl.col("case_id") == case_id).collect()
    first = rows.row(0, named=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(one_line(first["case_name"], 120)), anchor=False)
        if not header.suite_path:
            link_to("suites", "Edit case", ":material/edit:", suite=printable(header.suite_id), case=printable(case_id))
        if first["prompt_id"]:
            link_to("prompts", "Edit prompt", ":material/edit_note:", prompt=printable(first["prompt_id"]))
    shares_prompt = rows["system_prompt"].n_unique() == 1
    asked = [text_block(first["input"], "Input", "(not recorded)"), text_block(first["expected"], "Expected", "–")]
    draw(tag("div.stack", _system_prompt(first) if shares_prompt else None, tag("div.halves", asked)))
    names = parts.model_names(header)
    for (label,), answers in rows.group_by("label", maintain_order=True):
        with st.container(border=True, gap="xsmall"):
            row = _chosen_repeat(answers, f"repeat {header.id} {label} {case_id}")
            draw(tag("div.stack", _answer(row, names[str(label)], with_prompt=not shares_prompt)))
            if looks_like_html(row["output"] or "") and st.toggle("Preview as HTML", key=f"preview {label}"):
                show_preview(row["output"])


def _chosen_repeat(answers: pl.DataFrame, key: str) -> Row:
    outcomes = answers["outcome"].to_list()
    position = 0
    if len(outcomes) > 1:
        position = st.selectbox(
            "Repeat",
            range(len(outcomes)),
            outcomes.index("failed") if "failed" in outcomes else 0,
            lambda index: f"Repeat {index + 1} of {len(outcomes)}: {outcomes[index]}",
            key=key,
            label_visibility="collapsed",
            width=240,
        )
    return answers.row(position, named=True)


def _answer(row: Row, name: Html, *, with_prompt: bool) -> Iterator[Html | None]:
    outcome = parts.badge(row["outcome"].replace("missing", "not graded" if row["output"] is not None else "not asked"))
    yield tag("div.facts", tag("b", name), outcome, tag("span.usage", " · ".join(_usage(row))))
    if with_prompt:
        yield _system_prompt(row)
    if row["reasoning"]:
        yield _folded("Reasoning", row["reasoning"])
    if row["output"] is not None and (row["output"] or not row["errored"]):
        yield text_block(row["output"])
    if row["error"]:
        yield tag(f"div.reason.{parts.tone(row['outcome'])}", shortened(row["error"], 4_000, 40))
    if row["finish_reason"] == "length":
        yield tag("div.reason.warning", "The answer was cut off at the token limit.")
    for check in row["evaluations"] or []:
        yield _evaluation(check, row["output"] or "")
    for confirmation in row["confirmations"] or []:
        text = confirmation["error"] or confirmation["output"] or "(empty)"
        yield _folded(f"Asked again: {confirmation['outcome']}", text)


def _usage(row: Row) -> Iterator[str]:
    formats: dict[str, Callable[[Any], str]] = {
        "duration_ms": duration,
        "time_to_first_token_ms": lambda wait: f"first token {duration(wait)}",
        "tokens_per_second": lambda speed: f"{number(speed, 1)} tokens/s",
        "total_tokens": lambda tokens: counted(tokens, "token"),
        "cost": dollars,
        "judge_tokens": lambda tokens: f"judge {counted(tokens, 'token')}",
        "judge_cost": lambda cost: f"judge {dollars(cost)}",
    }
    yield from (shown(row[name]) for name, shown in formats.items() if row[name] is not None)
    yield from (word for word in ("reused", "batched") if row[word])


def _system_prompt(row: Row) -> Html | None:
    version = f" · {row['prompt_name']}@{row['prompt_version']}" if row["prompt_name"] else ""
    return _folded(f"System prompt{version}", row["system_prompt"]) if row["system_prompt"] else None


def _folded(title: str, text: str) -> Html:
    summary = tag("summary", tag("span.label", title), tag("span.glimpse", one_line(text, 200)))
    return tag("details.folded", summary, text_block(text))


def _evaluation(check: Row, answer: str) -> Html:
    expected = check["expected"] or ""
    has_diff = check["type"] in _EXPECT_A_WHOLE_ANSWER and not check["negate"] and not check["passed"]
    return tag(
        "div.check",
        parts.mark("passed" if check["passed"] else "failed"),
        tag("b", f"{'not ' if check['negate'] else ''}{check['type']}"),
        tag("span.muted", f"score {number(check['score'], 2)}"),
        tag("span.reason", shortened(reason(check, answer), 4_000, 40)),
        _word_diff(expected, answer)
        if has_diff and len(expected) > 0 and len(expected + answer) < _LONGEST_DIFFED
        else None,
    )


def _word_diff(expected: str, answer: str) -> Html:
    """As corrections to the answer."""
    old, new = (re.findall(r"\w+|\s+|.", text) for text in (answer, expected))
    pieces: list[Html | str] = []
    for step in Indel.opcodes(old, new):
        gone, added = "".join(old[step.src_start : step.src_end]), "".join(new[step.dest_start : step.dest_end])
        pieces.append(added if step.tag == "equal" else tag("del", gone) if gone else tag("ins", added))
    legend = tag("div.legend", tag("del", "only in the answer"), " ", tag("ins", "only expected"))
    return tag("div.diff", tag("div", pieces), legend)
