"""The end of a run: save it, apply its gates, write its reports."""

from dataclasses import dataclass
from pathlib import Path

from cannonade.analysis.gates import Gates, check_gates
from cannonade.errors import CannonadeError
from cannonade.exchange.markdown import markdown_report
from cannonade.formats.header import RunHeader
from cannonade.formats.run import Run
from cannonade.formats.table import Results
from cannonade.planning.baselines import update_accepted_runs
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.journal import Journal
from cannonade.store.runs import Runs


@dataclass(frozen=True)
class Finished:
    run: Run
    results: Results
    gates: Gates
    problems: list[str]
    """What went wrong after the run was saved, such as a report that could not be written."""

    @property
    def header(self) -> RunHeader:
        return self.results.header


def apply_gates(home: Home, run: Run, results: Results) -> Finished:
    baseline, problems = None, []
    try:
        baseline = Runs(home).results_for(run.options.baseline) if run.options and run.options.baseline else None
    except CannonadeError as error:
        problems.append(f"The baseline is gone. {error}")
    return Finished(run, results, check_gates(results, baseline), problems)


def save_outcome(journal: Journal, finished: Finished) -> None:
    """Failures after the run file is written are added to `finished.problems`."""
    options, results, gates = journal.plan.options, finished.results, finished.gates
    Runs(journal.home).save(journal, finished.run, results)
    try:
        if journal.plan.schedule and not finished.problems:
            update_accepted_runs(journal.home, results.header, gates)
        if options.junit:
            from cannonade.exchange.junit import junit_report

            files.write_atomically(Path(options.junit), junit_report(results, gates))
        if options.markdown:
            files.write_atomically(Path(options.markdown), markdown_report(results, gates).encode())
    except CannonadeError as error:
        finished.problems.append(str(error))
