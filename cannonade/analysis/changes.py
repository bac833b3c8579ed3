"""What differs in the set-up of two compared models."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from cannonade.formats.header import ModelHeader
from cannonade.formats.prompt import text_diff
from cannonade.formats.text import counted, one_line

SETUP_COLUMNS = ("case_key", "system_prompt", "prompt_name", "prompt_version", "sampling", "provider_url")

_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Change:
    kind: Literal["model", "digest", "server", "judge", "prompt", "sampling", "cases"]
    summary: str
    """Names and counts only."""
    detail: str | None = None
    """A diff or settings, which may hold the user's text."""


def model_changes(before: ModelHeader, after: ModelHeader) -> Iterator[Change]:
    if before.model != after.model:
        yield Change("model", f"Model: {before.model} → {after.model}")
    if before.name == after.name and before.digest and after.digest and before.digest != after.digest:
        old, new = (one_line(digest, 20) for digest in (before.digest, after.digest))
        yield Change("digest", f"The model's files changed under the same name: digest {old} → {new}")


def judge_changes(before: str | None, after: str | None) -> Iterator[Change]:
    # The desktop app records a judge without its provider.
    if before and after and before != after and before != after.partition(":")[2] and after != before.partition(":")[2]:
        yield Change("judge", f"Judge: {before} → {after}")


def case_changes(added: int, removed: int, edited: int) -> Iterator[Change]:
    counts = {"added": added, "removed": removed, "edited": edited}
    if parts := [f"{count:,} {what}" for what, count in counts.items() if count]:
        yield Change("cases", f"Cases: {', '.join(parts)}")


def request_changes(shared: pl.DataFrame) -> Iterator[Change]:
    """`shared` has a row per case of both sides: `SETUP_COLUMNS`, and the same with the suffix `_after`."""
    for row in _differing(shared, "provider_url", known="provider_url").head(1).iter_rows(named=True):
        yield Change("server", "The server's address changed", f"{row['provider_url']} → {row['provider_url_after']}")

    # A run without a copy of its cases has no key, and its system prompts are unknown rather than absent.
    prompts = _differing(shared, "system_prompt", known="case_key")
    for row in prompts.head(_MOST_OF_A_KIND).iter_rows(named=True):
        old, new = _prompt_title(row, ""), _prompt_title(row, "_after")
        diff = text_diff(row["system_prompt"] or "", row["system_prompt_after"] or "", old, new)
        what = "edited" if old == new else f"{old} → {new}"
        yield Change("prompt", f"System prompt of {counted(row['cases'], 'case')}: {what}", diff)
    if rest := int(prompts["cases"][_MOST_OF_A_KIND:].sum()):
        yield Change("prompt", f"System prompts of {counted(rest, 'more case')} changed in other ways")

    samplings: dict[str, int] = {}
    for row in _differing(shared, "sampling", known="sampling").iter_rows(named=True):
        if detail := _settings_diff(json.loads(row["sampling"]), json.loads(row["sampling_after"])):
            samplings[detail] = samplings.get(detail, 0) + row["cases"]
    for detail, cases in list(samplings.items())[:_MOST_OF_A_KIND]:
        yield Change("sampling", f"Sampling settings of {counted(cases, 'case')} changed", detail)
    if rest := sum(list(samplings.values())[_MOST_OF_A_KIND:]):
        yield Change("sampling", f"Sampling settings of {counted(rest, 'more case')} changed in other ways")


def _differing(shared: pl.DataFrame, column: str, *, known: str) -> pl.DataFrame:
    both = [column, f"{column}_after"]
    return (
        shared.lazy()
        .drop_nulls([known, f"{known}_after"])
        .filter(pl.col(column).ne_missing(pl.col(f"{column}_after")))
        .group_by(both, maintain_order=True)
        .agg(pl.col("^prompt_(name|version).*$").first(), cases=pl.len())
        .sort("cases", descending=True, maintain_order=True)
        .collect()
    )


def _prompt_title(row: dict[str, Any], suffix: str) -> str:
    if name := row[f"prompt_name{suffix}"]:
        return f"{name}@{row[f'prompt_version{suffix}']}"
    return "none" if row[f"system_prompt{suffix}"] is None else "the case's own"


def _settings_diff(before: dict[str, Any], after: dict[str, Any]) -> str:
    def shown(settings: dict[str, Any], name: str) -> str:
        return json.dumps(settings[name]) if name in settings else "unset"

    changed = [name for name in sorted(before | after) if before.get(name) != after.get(name)]
    return ", ".join(f"{name} {shown(before, name)} → {shown(after, name)}" for name in changed)
