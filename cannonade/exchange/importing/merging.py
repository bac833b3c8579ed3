"""Builds each row's case, keeping the user's edits to a case that an earlier import created."""

from dataclasses import dataclass, field
from functools import cached_property

from cannonade.exchange.importing import cases
from cannonade.exchange.importing.cases import SystemPrompt
from cannonade.exchange.importing.checks import Checks, Document, find_imported_evaluation
from cannonade.exchange.importing.entries import Entry
from cannonade.exchange.importing.origin import Origin
from cannonade.exchange.importing.table import Nested
from cannonade.formats.jsontext import fingerprint


@dataclass(frozen=True)
class CaseMerger:
    old_cases: dict[str, Document]
    checks: Checks
    earlier: Origin
    given_system: SystemPrompt | None
    usual_system: SystemPrompt
    with_tags: bool
    unapplied_rows: list[int] = field(default_factory=list)
    """Rows whose expected value was not applied, because the user has replaced the case's evaluations."""

    def build_case(self, entry: Entry) -> Document:
        system = self.given_system
        if old := self.old_cases.get(entry.id):
            evaluations = self._merge_evaluations(old.get("evaluations", []), entry)
            case = cases.updated_case(old, entry, evaluations, with_tags=self.with_tags)
            if system is None and self.earlier.system_given and isinstance(entry.input, Nested):
                system = cases.usual_system_prompt([old])
        else:
            case = cases.new_case(entry, entry.evaluations or [self.checks.build_evaluation(entry)])
            if system is None and self.usual_system.text:
                system = self.usual_system if self.earlier.system_given or not cases.has_system_prompt(case) else None
        return cases.with_system_prompt(case, system) if system else case

    def _merge_evaluations(self, old: list[Document], entry: Entry) -> list[Document]:
        if self._earlier_assertions:
            old = [each for each in old if fingerprint(each) not in self._earlier_assertions]
        if entry.evaluations:
            imported_index = find_imported_evaluation(old, self.earlier.evaluator)
            added = [each for index, each in enumerate(old) if index != imported_index]
            return [*entry.evaluations, *(each for each in added if each not in entry.evaluations)]
        had_alternatives = entry.id in self._earlier_ids_with_alternatives
        updated = self.checks.update_evaluations(old, entry, self.earlier.evaluator, had_alternatives=had_alternatives)
        if updated is None:
            self.unapplied_rows.append(entry.row)
        return updated or old

    @cached_property
    def _earlier_assertions(self) -> set[str]:
        return set(self.earlier.assertions or ())

    @cached_property
    def _earlier_ids_with_alternatives(self) -> set[str]:
        return set(self.earlier.cases_with_alternatives or ())
