"""Two sides, paired case by case: the verdict, what changed, and the cases that moved."""

from collections.abc import Iterator

import streamlit as st

from cannonade.analysis.compare import Pair
from cannonade.dashboard.markup import Html, draw, tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.widgets import diff_block, text_block
from cannonade.exchange import wording
from cannonade.formats.figures import percent, points
from cannonade.formats.text import one_line

_CASES_A_PAGE = 8
_AXIS_ENDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1)


def pair_titles(pairs: list[Pair]) -> list[str]:
    names = parts.short_names(side.model.label for pair in pairs for side in (pair.before, pair.after))
    return [" → ".join(dict.fromkeys(names[side.model.label] for side in (each.before, each.after))) for each in pairs]


def show_verdicts(pairs: list[Pair]) -> None:
    """All on one scale."""
    widest = max((abs(end) for pair in pairs if pair.gap for end in pair.gap.interval), default=0)
    reach = next((end for end in _AXIS_ENDS if end >= widest), 1)
    draw(
        tag("div.stack", (_verdict(pair, title, reach) for pair, title in zip(pairs, pair_titles(pairs), strict=True)))
    )


def _verdict(pair: Pair, title: str, reach: float) -> Html:
    finding = f"{pair.finding[:1].upper()}{pair.finding[1:]}."
    if pair.gap and pair.verdict == "undecided":
        finding += " A gap of this size could be chance. More cases would narrow the interval."
    words = tag("div", tag("div.facts", tag("strong", pair.verdict.capitalize()), title), tag("p", finding))
    drawn = None
    if pair.gap:
        low, middle, high = (
            0.5 + each / reach / 2 for each in (pair.gap.interval[0], pair.gap.difference, pair.gap.interval[1])
        )
        scale = [tag("span", text) for text in (f"{points(-reach)} worse", "no change", f"better {points(reach)}")]
        axis = tag(
            "div.axis", parts.span("zero", 0.5, 0.5), parts.span("range", low, high), parts.span("dot", middle, middle)
        )
        drawn = tag("div", axis, tag("div.scale", scale), role="img", aria_label=pair.finding)
    return tag(f"div.verdict.{parts.tone(pair.verdict)}", words, drawn)


def show_pair(pair: Pair) -> None:
    changed, figures = st.columns([3, 2])
    with changed.card("What changed"):
        draw(tag("div.stack", list(_changes(pair)) or tag("div.muted", "Nothing that the runs record.")))
    with figures.card("On the paired cases"):
        rows = [tag("tr", tag("td", name), parts.numbers(cells)) for name, cells in wording.pair_columns(pair).items()]
        draw(parts.table(["", ">Before", ">After"], rows, "bare"))
    _show_moved(pair, "Broken", pair.broken)
    _show_moved(pair, "Fixed", pair.fixed)


def _changes(pair: Pair) -> Iterator[Html]:
    for change in pair.changes:
        block = diff_block if change.kind == "prompt" else text_block
        yield tag("div", tag("p.change", change.summary), block(change.detail) if change.detail else None)


def _show_moved(pair: Pair, title: str, case_ids: list[str]) -> None:
    if not case_ids:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader(f"{title} ({len(case_ids):,})", anchor=False)
        shown = case_ids[parts.page_of(len(case_ids), _CASES_A_PAGE, f"{title} {pair.title} {len(case_ids)}")]
    tones = {"before": "good", "after": "bad"} if title == "Broken" else {"before": "bad", "after": "good"}
    rows = []
    for row in pair.answers(shown).iter_rows(named=True):
        answers = [
            tag(
                f"td.answer.{tone}",
                text_block(row[f"answer_{side}"]),
                tag("small", f"{percent(share)} of repeats pass") if 0 < (share := row[f"share_{side}"]) < 1 else None,
            )
            for side, tone in tones.items()
        ]
        case = tag("td", tag("b", one_line(row["case_name"], 100)), tag("small", one_line(row["input"] or "", 240)))
        rows.append(tag("tr", case, tag("td", text_block(row["expected"], absent="–")), answers))
    draw(parts.table(["Case", "Expected", "Before", "After"], rows, "moved"))
