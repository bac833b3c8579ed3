"""What importing a file would do to the home, and doing it."""

from dataclasses import dataclass
from pathlib import PurePath

from pydantic import ValidationError

from cannonade.errors import ConflictError, InputError
from cannonade.exchange.importing import cases
from cannonade.exchange.importing.checks import LITERAL_CELL_EVALUATORS, Document, checks_for, evaluator_named
from cannonade.exchange.importing.columns import Columns, folded, guess_columns, is_assertion_column, require_columns
from cannonade.exchange.importing.entries import Entry, Note, assign_ids, note_on, read_entries
from cannonade.exchange.importing.expected import Interpretation, interpret_expected
from cannonade.exchange.importing.merging import CaseMerger
from cannonade.exchange.importing.options import ImportOptions, build_sampling, resolve_system_prompt
from cannonade.exchange.importing.origin import Origin, origin_of
from cannonade.exchange.importing.reading import read_table
from cannonade.exchange.importing.table import Table, tidy
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.limits import MAX_SUITE_BYTES, MEGABYTE
from cannonade.formats.suite import Suite
from cannonade.store import files, summaries
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.suites import ORIGIN_KEY, save_suite, suite_library


@dataclass(frozen=True)
class Import:
    home: Home
    table: Table
    columns: Columns
    evaluator: str
    suite: Suite
    """As it will be saved. Where nothing changes, this is `before.value` itself."""
    before: Stored[Suite] | None
    added: list[str]
    changed: list[str]
    removed: list[str]
    kept: list[str]
    """Like the three above, case ids: of those added by hand, which stay."""
    notes: list[Note]
    answer_format: str | None

    @property
    def unused_columns(self) -> list[str]:
        used = set(self.columns.names)
        if is_assertion_column(self.columns.expected or ""):
            used.update(filter(is_assertion_column, self.table.columns), ("__prefix", "__suffix"))
        return [name for name in self.table.columns if name and name not in used]

    @property
    def unchanged(self) -> int:
        return len(self.suite.test_cases) - len(self.added) - len(self.changed) - len(self.kept)

    def save(self) -> Stored[Suite]:
        """Raises ConflictError if the suite has changed since the import was planned."""
        saved = save_suite(self.before, self.suite) if self.before else suite_library(self.home).create(self.suite)
        summaries.remember(saved)
        return saved


def plan_import(home: Home, file: str, content: bytes, options: ImportOptions) -> Import:
    """Reads the home and writes no suite, so it also serves as a preview."""
    sampling, system = build_sampling(options), resolve_system_prompt(home, options)
    stem = tidy(PurePath(file).stem)
    suite_id = "-".join(stem.lower().split()) if options.suite_id is None else options.suite_id
    before, earlier = _earlier_import(home, suite_id, options)
    chosen_evaluator = options.evaluator or earlier.chosen_evaluator
    evaluator = evaluator_named(chosen_evaluator) if chosen_evaluator else None
    remembered = _merge_read_options(options, earlier)
    table = read_table(
        file,
        content,
        column_names=options.columns.names + ([] if earlier.header is False else earlier.columns.names),
        sheet=options.sheet,
        usual_sheet=earlier.sheet,
        encoding=options.encoding,
        legacy_encoding=earlier.encoding,
        has_header=remembered.header is not False,
        quoting=remembered.quoting,
    )
    columns = guess_columns(table, options.columns, earlier.columns)
    require_columns(table, columns)
    if options.evaluator and is_assertion_column(columns.expected or ""):
        raise InputError(f'{file}: "{columns.expected}" holds promptfoo assertions. Leave out --evaluator.')
    entries, notes = read_entries(table, columns, keep_empty_lists=evaluator in LITERAL_CELL_EVALUATORS)
    interpretation = interpret_expected(
        table,
        columns,
        entries,
        earlier,
        evaluator=evaluator,
        answer_format=options.answer_format,
        decimal_separator=options.decimal_separator,
    )
    kind = interpretation.evaluator
    notes += assign_ids(table, entries) + interpretation.notes
    checks, check_notes = checks_for(kind, table, columns.expected or "", entries)

    original = (before.value if before else Suite.new(options.suite_id or stem, suite_id)).as_written()
    document = dict(original)
    old = {case["id"]: case for case in document.get("testCases", [])}
    ids, from_rows = {entry.id for entry in entries}, set(earlier.cases)
    if from_rows and options.suite_id is None and not options.replace and from_rows.isdisjoint(ids):
        raise ConflictError(
            f'{file} shares no case with the suite "{suite_id}", which it would replace. '
            f"Choose another --id, or pass --id {suite_id} if you mean that."
        )
    usual = system or cases.usual_system_prompt([case for key, case in old.items() if key in from_rows])
    _refuse_huge_suite(file, len(entries), len(usual.text) + sum(len(label) + 16 for label in checks.labels))
    merger = CaseMerger({} if options.replace else old, checks, earlier, system, usual, bool(columns.tags))
    imported = [merger.build_case(entry) for entry in entries]
    kept = [] if options.replace else [c for c in document.get("testCases", []) if _by_hand(c["id"], ids, from_rows)]
    if merger.unapplied_rows:
        why = "the case's evaluations were replaced by hand, so the expected value was not applied."
        notes.append(note_on(table, merger.unapplied_rows, why))

    document["testCases"] = imported + kept
    document[ORIGIN_KEY] = _build_origin(table, columns, options, remembered, interpretation, entries).as_json()
    if options.name:
        document["name"] = options.name
    if sampling:
        document["defaultRunConfig"] = (document.get("defaultRunConfig") or {}) | sampling
    kept_ids = [case["id"] for case in kept]
    staying = ids.union(kept_ids)
    return Import(
        home=home,
        table=table,
        columns=columns,
        evaluator=kind,
        suite=before.value if before and document == original else _validated(file, document),
        before=before,
        added=[case["id"] for case in imported if case["id"] not in old],
        changed=[case["id"] for case in imported if old.get(case["id"], case) != case],
        removed=[key for key in old if key not in staying],
        kept=kept_ids,
        answer_format=interpretation.answer_format,
        notes=[*_describe_encoding(table), *map(Note, table.notes), *notes, *check_notes],
    )


def _by_hand(case_id: str, in_file: set[str], from_rows: set[str]) -> bool:
    return case_id not in in_file and case_id not in from_rows


def _earlier_import(home: Home, suite_id: str, options: ImportOptions) -> tuple[Stored[Suite] | None, Origin]:
    if not suite_id.strip():
        raise InputError("A suite's id cannot be blank. Give one with --id.")
    library = suite_library(home)
    before = library.get(suite_id)
    if before is None:
        if (path := library.path_for(suite_id)).exists():
            files.read(path, Suite)  # An earlier import that a slip has broken is to be mended, not doubled.
        return None, Origin()
    origin = None if options.replace else origin_of(before)
    if origin is None and before.value.test_cases and not options.replace:
        raise ConflictError(
            f'The suite "{suite_id}" ({before.path}) was not imported from a spreadsheet, and was left as it is. '
            "Choose another --id, or pass --replace to drop its cases."
        )
    return before, origin or Origin()


def _merge_read_options(options: ImportOptions, earlier: Origin) -> Origin:
    """Return `earlier` with the options that say how to read the file, where this import gives them."""
    given = {name: getattr(options, name) for name in ("header", "quoting", "encoding", "decimal_separator")}
    return earlier.model_copy(update={name: value for name, value in given.items() if value is not None})


def _describe_encoding(table: Table) -> list[Note]:
    if not table.encoding or not table.encoding.is_guess:
        return []
    advice = "If those words are wrong, name the encoding, such as --encoding cp1251."
    return [Note(f"The file is not Unicode, and was read as {table.encoding}. {advice}")]


def _build_origin(
    table: Table,
    columns: Columns,
    options: ImportOptions,
    earlier: Origin,
    interpretation: Interpretation,
    entries: list[Entry],
) -> Origin:
    # No tag column is a choice only if the user made it. Otherwise one that appears later is picked up.
    chose_no_tags = options.columns.tags is not None or earlier.tags == []
    given_system = options.system if options.prompt is None else options.prompt
    expected = columns.expected or ""
    has_assertions = is_assertion_column(expected)
    evaluator_given = bool(options.evaluator or earlier.chosen_evaluator) and not has_assertions
    # Inferred option columns are not stored, so that one added later is picked up.
    chose_choices = options.columns.choices is not None or earlier.choices is not None
    return Origin(
        input=folded(columns.input or ""),
        expected=expected if has_assertions else folded(expected),
        case_id=columns.case_id and folded(columns.case_id),
        tags=[folded(name) for name in columns.tags or ()] or ([] if chose_no_tags else None),
        choices=[folded(name) for name in columns.choices or ()] if chose_choices else None,
        sheet=table.sheet if options.sheet or earlier.sheet else None,
        header=earlier.header,
        quoting=earlier.quoting,
        encoding=earlier.encoding,
        answer_format=interpretation.answer_format,
        decimal_separator=earlier.decimal_separator,
        system_given=earlier.system_given if given_system is None else bool(given_system) or None,
        evaluator=interpretation.evaluator,
        evaluator_given=None if evaluator_given == (interpretation.evaluator != "exact_match") else evaluator_given,
        cases=sorted(entry.id for entry in entries),
        cases_with_alternatives=sorted(entry.id for entry in entries if len(entry.accepted) > 1) or None,
        assertions=sorted({fingerprint(each) for entry in entries for each in entry.evaluations or ()}) or None,
    )


def _refuse_huge_suite(file: str, rows: int, repeated_characters: int) -> None:
    if rows * repeated_characters > MAX_SUITE_BYTES:
        raise InputError(
            f"{file} would make a suite over the limit of {MAX_SUITE_BYTES // MEGABYTE} MB, as each case holds a copy "
            "of the system prompt and labels. Split the file, or give the prompt to `cannonade run --prompt`."
        )


def _validated(file: str, document: Document) -> Suite:
    try:
        return Suite.model_validate(document, by_name=False)
    except ValidationError as error:
        raise InputError(f"{file}: {files.explain(error, document)}") from None
