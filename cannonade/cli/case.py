"""One case of a run, in full."""

from typing import Any

import polars as pl

from cannonade.cli.output import show, stdout, text
from cannonade.errors import NotFoundError
from cannonade.exchange.wording import reasons
from cannonade.formats.figures import dollars, duration, number
from cannonade.formats.table import Results
from cannonade.formats.text import well_formed

_STYLES = {"passed": "bold green", "failed": "bold red"}


def case_rows(results: Results, wanted: str) -> list[dict[str, Any]]:
    """By id, or else by name."""
    for column in ("case_id", "case_name"):
        if rows := results.rows.filter(pl.col(column) == well_formed(wanted)).collect().to_dicts():
            return rows
    short_id = results.header.short_id
    raise NotFoundError(f'Run {short_id} has no case "{wanted}". `cannonade runs export {short_id}` lists its cases.')


def show_case(rows: list[dict[str, Any]]) -> None:
    """What all of its answers share is shown once."""
    repeated = any(row["repeat"] > 1 for row in rows)
    shown: dict[str, str | None] = {}
    for row in rows:
        asked = {
            "Case": row["case_id"] if row["case_name"] == row["case_id"] else f"{row['case_name']} ({row['case_id']})",
            "System prompt": row["system_prompt"],
            "Input": row["input"],
            "Expected": row["expected"],
            "Sampling": None if row["sampling"] == "{}" else row["sampling"],
        }
        for title, value in asked.items():
            if value != shown.get(title) and (value or shown.get(title)):
                _show_part(title, value or "(none)")
        shown = asked
        name = row["label"] + f", repeat {row['repeat']}" * repeated
        stdout.print(text(f"{name}: ", "bold cyan") + text(row["outcome"], _STYLES.get(row["outcome"], "bold yellow")))
        if row["outcome"] in _STYLES:
            show("Reused from an earlier run." if row["reused"] else _usage(row), "dim")
        show()
        answer = row["output"] or ("(empty)" if row["outcome"] in _STYLES else None)
        grades = "\n".join(reasons(row, passed_too=True))
        for title, value in (("Reasoning", row["reasoning"]), ("Answer", answer), ("Grade", grades)):
            if value:
                _show_part(title, value)


def _show_part(title: str, value: str) -> None:
    show(title, "bold")
    show(value)
    show()


def _usage(row: dict[str, Any]) -> str:
    figures = {
        "duration_ms": duration(row["duration_ms"]),
        "time_to_first_token_ms": f"first token after {duration(row['time_to_first_token_ms'])}",
        "tokens_per_second": f"{number(row['tokens_per_second'], 1)} tokens/s",
        "total_tokens": f"{number(row['total_tokens'])} tokens",
        "cost": dollars(row["cost"]),
    }
    return " · ".join(figure for column, figure in figures.items() if row[column] is not None)
