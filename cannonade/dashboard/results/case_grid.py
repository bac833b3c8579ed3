"""A run's cases by model, beside the one that is chosen."""

import polars as pl
import streamlit as st

from cannonade.analysis.cases import GridFilter, case_grid
from cannonade.dashboard.markup import tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.case_view import show_case
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line

_CASES_A_PAGE = 15
_MOST_NAMED_COLUMNS = 3


def show_cases(results: Results) -> None:
    header = results.header
    left, right = st.columns([2, 3], gap="medium")
    with left:
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            filters: list[GridFilter] = ["all", "failures", "disagreements"]
            only = st.segmented_control(
                "Show",
                filters if len(header.models) > 1 else filters[:2],
                default="all",
                required=True,
                format_func=str.capitalize,
                key="only",
                label_visibility="collapsed",
            )
            search = st.text_input("Search", placeholder="Search", key="search", label_visibility="collapsed")
        grid = _matching(case_grid(results, only), results, search.strip())
        if grid.is_empty():
            st.caption("No case fits.")
            return
        ids, wanted = grid["case_id"], st.query_params.get("case")
        position = ids.index_of(wanted) if wanted is not None else None
        place = st.container()
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.caption(counted(len(grid), "case"), width="content")
            key = f"cases_page {header.id} {only} {search}"
            shown = grid[parts.page_of(len(grid), _CASES_A_PAGE, key, position or 0)]
        chosen = wanted if wanted is not None and wanted in shown["case_id"].to_list() else _most_telling(shown)
        with place:
            _show_grid(results, shown, chosen)
    with right:
        show_case(results, chosen)


def _matching(grid: pl.DataFrame, results: Results, search: str) -> pl.DataFrame:
    if not search:
        return grid
    texts = pl.col("case_id", "case_name", "input", "output").str.to_lowercase()
    found = results.rows.filter(pl.any_horizontal(texts.str.contains(search.lower(), literal=True)))
    return grid.join(found.select("case_id").collect(), on="case_id", how="semi", maintain_order="left")


def _most_telling(shown: pl.DataFrame) -> str:
    rows = shown.rows()
    failing = (row for row in rows if {"failed", "flaky", "errored"} & set(row[2:]))
    return str(next(failing, rows[0])[0])


def _show_grid(results: Results, shown: pl.DataFrame, chosen: str) -> None:
    names = parts.model_names(results.header)
    rows = [
        parts.linked_row(
            {"run": results.header.id, "case": case_id},
            one_line(name, 80),
            (tag("td", parts.mark(outcome or "missing")) for outcome in outcomes),
            selected=case_id == chosen,
        )
        for case_id, name, *outcomes in shown.iter_rows()
    ]
    kind = "grid" if len(names) <= _MOST_NAMED_COLUMNS else "grid.crowded"
    parts.clickable(parts.table(["Case", *names.values()], rows, kind), "cases", follow=True)
