"""Runs: saved ones in `runs/`, with their Parquet in `results/`, and unsaved ones in their journals."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cannonade.errors import CannonadeError, InputError, NotFoundError, StorageError
from cannonade.formats.header import RunHeader, header_of
from cannonade.formats.limits import MAX_RUN_BYTES
from cannonade.formats.run import Run
from cannonade.formats.table import SCHEMA, Results
from cannonade.formats.text import well_formed
from cannonade.store import files, parquet, run_file
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.library import Skipped
from cannonade.store.record import build_run
from cannonade.store.rows import results_of

log = logging.getLogger(__name__)

_ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class _Saved:
    header: RunHeader
    file: Path
    rows: pl.LazyFrame | None = None
    """Kept in memory where Parquet cannot be written."""


class Runs:
    """A long-lived instance stays right, and reads again only what has changed."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.skipped: list[Skipped] = []
        """The run files that the last listing could not open."""
        self._by_source: dict[str, _Saved | Skipped] = {}
        self._saved: dict[str, _Saved] = {}
        self._journals: dict[str, Journal] = {}

    def all(self) -> list[RunHeader]:
        """Newest first."""
        self.skipped = []
        unsaved = [header_of(run) for each in Journal.all_unsaved(self.home) if (run := self._unsaved(each.run_id))]
        self._scan_saved()
        headers = {run_id: saved.header for run_id, saved in self._saved.items()} | {h.id: h for h in unsaved}
        return sorted(headers.values(), key=lambda header: header.created_at, reverse=True)

    def baselines(self, suite_id: str) -> list[RunHeader]:
        """The suite's runs that another can be held against, newest first."""
        return [each for each in self.all() if each.suite_id == suite_id and each.is_baseline_candidate]

    def find(self, wanted: str) -> RunHeader:
        """By id, a unique prefix of one, `latest` or `previous`."""
        headers = self.all()
        if wanted in ("latest", "previous"):
            matches = headers[:1] if wanted == "latest" else headers[1:2]
        else:
            matches = [each for each in headers if each.id == wanted]
            matches = matches or [each for each in headers if wanted and each.id.startswith(wanted)]
        if len(matches) > 1:
            raise InputError(f'{len(matches)} runs have ids that start with "{wanted}". Give more of the id.')
        if not matches:
            reasons = "".join(f"\nSkipped: {skipped.reason}" for skipped in self.skipped)
            raise NotFoundError(f'There is no run "{wanted}". `cannonade runs list` shows them.{reasons}')
        return matches[0]

    def read(self, run_id: str) -> Run:
        """The whole run file, or what it would be now."""
        return self._unsaved(run_id) or _read_own_run_file(self._locate(run_id).file)

    def results(self, run_id: str) -> Results:
        if run := self._unsaved(run_id):
            return results_of(run)
        saved = self._locate(run_id)
        if saved.rows is not None:
            return Results(saved.header, saved.rows)
        try:
            return Results(saved.header, parquet.scan(self._parquet_path(run_id)).collect().lazy())
        except parquet.DAMAGE:
            results = results_of(_read_own_run_file(saved.file))
            self._index(saved.file, results)
            return results

    def results_for(self, wanted: str) -> Results:
        """Of a run as `find` takes it, or of a run file anywhere."""
        if os.path.isfile(wanted) and wanted not in ("latest", "previous"):
            return results_of(read_run_file(Path(wanted)))
        return self.results(self.find(wanted).id)

    def select(self, run_ids: Sequence[str], columns: Sequence[str], where: pl.Expr | None = None) -> pl.DataFrame:
        """Some columns of many saved runs, reading no more than that. Unsaved runs are left out."""

        def chosen(rows: pl.LazyFrame) -> pl.DataFrame:
            return (rows if where is None else rows.filter(where)).select(columns).collect()

        self._scan_saved()
        saved = [run_id for run_id in run_ids if run_id in self._saved]
        if saved and all(self._saved[run_id].rows is None for run_id in saved):
            with suppress(*parquet.DAMAGE):
                return chosen(parquet.scan(*map(self._parquet_path, saved)))
        return pl.concat([chosen(pl.LazyFrame(schema=SCHEMA)), *(chosen(self.results(each).rows) for each in saved)])

    def journal(self, run_id: str) -> Journal | None:
        """The up-to-date journal of a run that is running or interrupted."""
        journal = self._journals.pop(run_id, None) or Journal(self.home, run_id)
        if not journal.is_unsaved:
            return None
        try:
            self._journals[run_id] = journal.refresh()
        except InputError as error:
            self._skip(journal, error)
        return self._journals.get(run_id)

    def save(self, journal: Journal, run: Run, results: Results) -> None:
        """The caller owns the journal. If it dies at any point here, the run is still whole, or resumable."""
        path = self.home.runs / f"{files.file_stem(run.id)}-{_slug(run.suite_name)}.json"
        self._clear_leftovers()
        files.write_atomically(path, run_file.pieces(run))
        self._index(path, results)
        journal.mark_saved()
        owes_cleanup = any(model.owes_cleanup(journal.plan.options) for model in journal.ledger.models.values())
        if results.header.complete and not owes_cleanup:
            journal.delete()

    def cancel(self, run_id: str, wait_seconds: float = 30) -> None:
        """Ask a running run to stop, and wait until it has. An interrupted one is saved as cancelled."""
        journal = Journal(self.home, run_id)
        if not journal.is_unsaved:
            raise InputError(f"Run {run_id[:8]} has already ended.")
        journal.request_cancel()
        deadline = time.monotonic() + wait_seconds
        while journal.is_running and time.monotonic() < deadline:
            time.sleep(0.1)
        with journal.owned():
            if journal.is_unsaved:
                self.save(journal, *build_record(journal.refresh(), "cancelled"))

    def delete(self, run_id: str) -> None:
        journal = Journal(self.home, run_id)
        with journal.owned(), files.writing(self._parquet_path(run_id)):
            self._scan_saved()
            if saved := self._saved.get(run_id):
                saved.file.unlink(missing_ok=True)
            self._parquet_path(run_id).unlink(missing_ok=True)
            journal.delete()

    def _clear_leftovers(self) -> None:
        """Of killed processes: drafts of files, and journals and locks of runs that never began or are complete."""
        home = self.home
        drafts = [*home.runs.glob(".*.tmp"), *home.results.glob(".*.tmp")]
        for path in (*drafts, *home.journals.glob("*"), *home.locks.glob("run-*.lock")):
            with suppress(OSError, CannonadeError):
                if time.time() - path.stat().st_mtime < _ABANDONED_SECONDS:
                    continue
                if path in drafts:
                    path.unlink()
                    continue
                journal = Journal(home, path.name.removeprefix("run-").removesuffix(".lock"))
                if not journal.exists and not journal.is_unsaved:
                    with journal.owned():
                        journal.delete()

    def _unsaved(self, run_id: str) -> Run | None:
        journal = self.journal(run_id)
        if journal is None:
            return None
        status = "running" if journal.is_running else "interrupted"
        try:
            run = build_run(journal.plan, journal.ledger, status)
        except InputError as error:
            self._skip(journal, error)
            return None
        return run if journal.is_unsaved else None  # It may have ended while we looked.

    def _skip(self, journal: Journal, error: InputError) -> None:
        if journal.is_unsaved:  # If not, it has just ended.
            self.skipped.append(Skipped(journal.folder, str(error)))

    def _locate(self, run_id: str) -> _Saved:
        self._scan_saved()
        if run_id not in self._saved:
            raise NotFoundError(f'There is no run "{run_id}". `cannonade runs list` shows them.')
        return self._saved[run_id]

    def _scan_saved(self) -> None:
        sources = {}
        for path in files.json_files(self.home.runs):
            with suppress(OSError):
                sources[parquet.source_mark(path)] = path
        known = {source: self._by_source[source] for source in sources if source in self._by_source}
        if len(known) < len(sources):
            taken = {files.file_stem(each.header.id) for each in known.values() if isinstance(each, _Saved)}
            for path in self.home.results.glob("*.parquet"):
                if path.stem not in taken and (footer := parquet.read_footer(path)) and footer.source in sources:
                    known[footer.source] = _Saved(footer.header, sources[footer.source])
        self._saved = {each.header.id: each for each in known.values() if isinstance(each, _Saved)}
        for source, path in sources.items():
            if source not in known:
                known[source] = self._import(path)
        self._by_source = known
        damaged = [each for each in known.values() if isinstance(each, Skipped)]
        self.skipped = list(dict.fromkeys(self.skipped + damaged))

    def _import(self, path: Path) -> _Saved | Skipped:
        try:
            run = _read_own_run_file(path)
        except InputError as error:
            return Skipped(path, str(error))
        if first := self._saved.get(well_formed(run.id)):
            return Skipped(path, f"{path} holds the same run as {first.file.name}.")
        return self._index(path, results_of(run))

    def _index(self, path: Path, results: Results) -> _Saved:
        saved = _Saved(results.header, path)
        try:
            parquet.write(self._parquet_path(results.header.id), results, parquet.source_mark(path))
        except (StorageError, FileNotFoundError) as error:
            log.debug("Results stay in memory: %s", error)
            saved = _Saved(results.header, path, results.rows)
        self._saved[results.header.id] = saved
        return saved

    def _parquet_path(self, run_id: str) -> Path:
        return self.home.results / f"{files.file_stem(run_id)}.parquet"


def build_record(journal: Journal, status: str | None = None) -> tuple[Run, Results]:
    run = build_run(journal.plan, journal.ledger, status)
    return run, results_of(run)


def read_run_file(path: Path, max_bytes: int = MAX_RUN_BYTES) -> Run:
    run = files.read(path, Run, max_bytes).value
    if "model_runs" not in run.model_fields_set:
        raise InputError(f"{path} is not a run file: it has no modelRuns.")
    return run


def _read_own_run_file(path: Path) -> Run:
    """No size limit: outputs, which planning cannot foresee, may have grown a run in the home past it."""
    return read_run_file(path, sys.maxsize)


def _slug(suite_name: str) -> str:
    from slugify import slugify

    return slugify(well_formed(suite_name), max_length=25, replacements=[["&", " and "], ["'", ""]])
