import io
import json

import xlsxwriter

from tests.support import DATA

SAMPLES = DATA / "imports"


def pairs(planned):
    return [(each.question, each.evaluations[0].expected) for each in planned.suite.test_cases]


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    value, style = cell if isinstance(cell, tuple) else (cell, None)
                    if value == "=1/0":
                        sheet.write_formula(y, x, value, None, "#DIV/0!")
                    else:
                        sheet.write(y, x, value, book.add_format({"num_format": style}) if style else None)
    return content.getvalue()


def to_jsonl(*records):
    return "\n".join(map(json.dumps, records))


def get_evaluations(planned):
    """Return the first evaluation of each case, as it will be saved."""
    return [case.evaluations[0].as_written() for case in planned.suite.test_cases]


def get_expected(planned):
    return [expected for _, expected in pairs(planned)]
