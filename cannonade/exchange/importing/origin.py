"""What an imported suite remembers, so that importing again needs no options and spares cases added by hand."""

from pydantic import Field, ValidationError

from cannonade.errors import InputError
from cannonade.exchange.importing.columns import Columns
from cannonade.formats.base import FileModel
from cannonade.formats.suite import Suite
from cannonade.store.files import Stored, explain
from cannonade.store.suites import ORIGIN_KEY


class Origin(FileModel):
    input: str | None = None
    expected: str | None = None
    case_id: str | None = None
    tags: list[str] | None = None
    choices: list[str] | None = None
    sheet: str | None = None
    header: bool | None = None
    quoting: bool | None = None
    encoding: str | None = None
    """Applies only while the file is not Unicode."""
    answer_format: str | None = None
    decimal_separator: str | None = None
    evaluator: str = "exact_match"
    evaluator_given: bool | None = None
    """Whether the user chose `evaluator`. If absent, any evaluator but exact_match was chosen."""
    system_given: bool | None = None
    """It then outranks a system message in a row's own conversation."""
    cases: list[str] = Field(default_factory=list)
    """The ids of those that came from rows."""
    cases_with_alternatives: list[str] | None = None
    """The ids of those whose `alternatives` came from the row. Any others were added by hand."""
    assertions: list[str] | None = None
    """Fingerprints of the evaluations converted from promptfoo assertions."""

    @property
    def chosen_evaluator(self) -> str | None:
        is_chosen = self.evaluator != "exact_match" if self.evaluator_given is None else self.evaluator_given
        return self.evaluator if is_chosen else None

    @property
    def columns(self) -> Columns:
        return Columns(self.input, self.expected, self.case_id, self.tags, self.choices)


def origin_of(stored: Stored[Suite]) -> Origin | None:
    written = (stored.value.model_extra or {}).get(ORIGIN_KEY)
    try:
        return None if written is None else Origin.model_validate(written)
    except ValidationError as error:
        raise InputError(f'{stored.path}: in "{ORIGIN_KEY}", {explain(error, written)}') from None
