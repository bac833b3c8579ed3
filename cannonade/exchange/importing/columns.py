"""Assigns a role to each column: input, expected value, options, case id or tags."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase

from cannonade.errors import InputError
from cannonade.exchange.importing.table import Table
from cannonade.formats.text import one_line

# Patterns for folded names, each from the surest to the least sure. Two names of one rank in a file are a tie.
_INPUT = (
    "input question prompt query instruction message messages userinput usermessage userprompt inputtext",
    "text utterance sentence request problem q",
    "inputs questions prompts queries questiontext ctx goal stem",
)
_EXPECTED = (
    "expected expectedoutput expectedanswer expectedresponse expectedlabel expectedresult expectedvalue target ideal "
    "gold goldlabel groundtruth correctanswer referenceanswer bestanswer idealanswer goldanswer answerkey "
    "correctoption correctchoice",
    "answer label",
    "output response completion reference solution rubric criteria a",
    "answers labels targets outputs expectedanswers expectedoutputs (correct|accepted)answers",
    "(?!.*(incorrect|wrong|false|bad|actual|predicted|generated|model|has)answer).+answer "
    "(best|ideal|gold|golden|reference|correct|target|desired|true)(response|output|reply|solution) "
    "answer(idx|index|letter|text) expected.+ correct",
    "intent class category sentiment",
)
_CASE_ID = ("caseid testid testcaseid", "id")
_TAGS = ("tag", "tags")
_CHOICE_LIST = ("(answer)?(choices|options) endings",)
_CHOICE_COLUMN = re.compile(r"(|option|opt|op|choice|answer|ending|sol)\(?([a-z]|[0-9]{1,2})[.):]?")
_CHOICE_KEYS = (list(ascii_lowercase), [str(key) for key in range(26)], [str(key) for key in range(1, 27)])


@dataclass(frozen=True)
class Columns:
    """By name. None leaves a column open, to be guessed.

    "" for `case_id` and no `tags` or `choices` mean that there is none.
    """

    input: str | None = None
    expected: str | None = None
    case_id: str | None = None
    tags: Sequence[str] | None = None
    choices: Sequence[str] | None = None
    """One column for each option, or one that holds a list of them."""

    @property
    def names(self) -> list[str]:
        names = (self.input, self.expected, self.case_id, *(self.tags or ()), *(self.choices or ()))
        return [name for name in names if name]


def folded(name: str) -> str:
    """`Expected Output` and `expected_output` are one name."""
    return "".join(c for c in unicodedata.normalize("NFC", name).casefold() if not c.isspace() and c not in "_-\ufeff")


def is_assertion_column(name: str) -> bool:
    """Return whether `name` is one of promptfoo's `__expected`, `__expected1` and so on."""
    return name.lower().startswith("__expected")


def parse_choice_column(name: str) -> tuple[str, str] | None:
    """Split a name such as `Option A` into its prefix and key: ("option", "a")."""
    match = _CHOICE_COLUMN.fullmatch(folded(name))
    return (match[1], match[2]) if match else None


def count_known_roles(names: Sequence[str]) -> int:
    """Return 2 if `names` include a usual name for both the input and the expected value, and 1 if for one."""
    if any(map(is_assertion_column, names)):
        return 2
    return bool(_best(names, _INPUT)) + bool(_best(names, _EXPECTED))


def guess_columns(table: Table, given: Columns | None = None, earlier: Columns | None = None) -> Columns:
    """What was given, else what an earlier import used, else what is obvious. The rest stays None."""
    given, earlier = given or Columns(), earlier or Columns()
    taken = {folded(name) for name in given.names}

    def free() -> list[str]:
        return [name for name in table.columns if name and folded(name) not in taken]

    def choose(
        chosen: str | None, before: str | None, ranks: Sequence[str], inferred: Sequence[str] = ()
    ) -> str | None:
        if chosen is not None:
            return chosen and table.columns[position(table, chosen)]
        if before == "":
            return ""
        found = (before and _matching(free(), before)) or [name for name in inferred if name in free()]
        found = found or _best(free(), ranks)
        if len(found) != 1:
            return None
        taken.add(folded(found[0]))
        return found[0]

    def choose_all(chosen: Sequence[str] | None, before: Sequence[str] | None, inferred: list[str]) -> list[str]:
        if chosen is not None:
            return [table.columns[position(table, name)] for name in chosen if name]
        if before is not None:
            return [found for name in before for found in _matching(table.columns, name)]
        return inferred

    inferred = _infer_from_layout(table)
    choices = choose_all(given.choices, earlier.choices, [name for name in inferred.choices or () if name in free()])
    if given.choices is None and earlier.choices is None and choices != inferred.choices:
        choices = []  # One of the series has another role, as with --input A --expected B.
    taken.update(map(folded, choices))
    input_name = choose(given.input, earlier.input, _INPUT, [inferred.input or ""])
    expected = choose(given.expected, earlier.expected, _EXPECTED, [inferred.expected or ""])
    case_id = choose(given.case_id, earlier.case_id, _CASE_ID)
    tags = choose_all(given.tags, earlier.tags, [name for name in free() if folded(name) in _TAGS])
    return Columns(input_name, expected, case_id, tags, choices)


def _infer_from_layout(table: Table) -> Columns:
    """Return the roles that follow from the set of columns, and not from one column's name."""
    names = table.columns
    if not table.has_header:
        letters = set(ascii_lowercase[: max(0, len(names) - 2)])
        # MMLU's layout: the question, the options, and the correct option's letter.
        if len(letters) > 1 and all("".join(row[len(names) - 1 :]).lower() in letters | {""} for _, row in table.rows):
            return Columns(names[0], names[-1], choices=names[1:-1])
        return Columns(*names) if len(names) == 2 else Columns()
    if assertion_column := next(filter(is_assertion_column, names), None):
        variables = [name for name in names if name and not name.startswith("__")]
        return Columns(variables[0] if len(variables) == 1 else None, assertion_column)
    series: dict[str, dict[str, str]] = {}
    for name in names:
        if (parsed := parse_choice_column(name)) and (parsed[0] or parsed[1].isalpha()):
            series.setdefault(parsed[0], {})[parsed[1]] = name
    for names_by_key in series.values():
        for keys in _CHOICE_KEYS:
            if len(present := list(takewhile(names_by_key.__contains__, keys))) > 1:
                return Columns(choices=[names_by_key[key] for key in present])
    return Columns(choices=_best(names, _CHOICE_LIST)[:1])


def require_columns(table: Table, columns: Columns) -> None:
    missing = [option for option, name in (("--input", columns.input), ("--expected", columns.expected)) if not name]
    if missing:
        raise InputError(
            f"{table.file}: it is not obvious which column to use for {' and '.join(missing)}. {_listed(table)} "
            f"Choose with {' '.join(f'{option} COLUMN' for option in missing)}.{_suggest_no_header(table)}"
        )


def _suggest_no_header(table: Table) -> str:
    if table.is_json or not table.has_header or any(map(is_assertion_column, table.columns)):
        return ""
    return " If the first row is a case and not a header, pass --no-header."


def position(table: Table, name: str) -> int:
    found = _matching(table.columns, name)
    if not found:
        raise InputError(f'{table.file} has no column "{name}". {_listed(table)}{_suggest_no_header(table)}')
    if len(found) > 1:
        raise InputError(f'{table.file} has {len(found)} columns named "{name}". Rename all but one.')
    return table.columns.index(found[0])


def _matching(columns: Sequence[str], name: str) -> list[str]:
    return [each for each in columns if each == name] or [each for each in columns if folded(each) == folded(name)]


def _best(columns: Sequence[str], ranks: Sequence[str]) -> list[str]:
    names = [(name, folded(name).removesuffix(":")) for name in columns]
    for rank in ranks:
        # The length limit keeps a sentence in a data row from passing for a column's name.
        if found := [name for name, key in names if len(key) < 25 and re.fullmatch(rank.replace(" ", "|"), key)]:
            return found
    return []


def _listed(table: Table) -> str:
    names = ", ".join(f'"{one_line(name, 40)}"' for name in table.columns[:30] if name)
    if not table.has_header:
        first_row = zip(table.columns[:30], table.rows[0][1], strict=False)
        names = ", ".join(f'{name} ("{one_line(cell, 20)}")' for name, cell in first_row)
    if table.sheet is None:
        return f"Its columns: {names}."
    others = f" (--sheet takes {', '.join(table.sheets)})" if len(table.sheets) > 1 else ""
    return f'The columns of the sheet "{table.sheet}"{others}: {names}.'
