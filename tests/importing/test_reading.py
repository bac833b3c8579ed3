"""Encodings, files without a header, and stray quotes."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cannonade.errors import InputError
from cannonade.exchange.importing import Columns
from cannonade.exchange.importing.decoding import decode_text
from tests.importing.support import SAMPLES, pairs, workbook
from tests.support import prompt


@pytest.mark.parametrize(("file", "encoding"), [("cp1252.csv", "cp1252"), ("utf16-bom.tsv", "utf-16")])
def test_excel_encodings_are_detected_and_shown(cli, file, encoding):
    assert f"Encoding: {encoding} (café)" in cli("suites", "import", SAMPLES / file, "--id", "s").stdout
    assert cli.read("suites/s.json")["testCases"][0]["input"]["messages"][0]["content"] == "café?"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "row",
    [
        ("Wie groß ist die Tür?", "Größe"),
        ("¿Cuál es la capital de España?", "mañana"),
        ("Où est l’hôtel ?", "à côté"),
        ("è vero?", "sì"),
        ("Qual é a capital?", "São Paulo"),
        ("Hvad hedder øen?", "Ærø"),
        ("It’s “fine” – price?", "5 €"),
        ("naïve", "20 °C"),
    ],
)
def test_short_western_text_is_decoded(plan, row, encoding):
    planned = plan(f"input;expected\r\n{';'.join(row)}\r\n".encode(encoding))
    assert pairs(planned) == [row]
    assert len(planned.notes) == (encoding == "cp1252")


@given(st.text(min_size=1).filter(lambda text: not text.startswith("\ufeff")))
@example('<meta charset="windows-1252">é')
@example("a\0b\0c\0d\0")
@example("a,b\n" * 100_000 + "é")
def test_valid_utf8_is_read_as_utf8(text):
    decoded, encoding = decode_text("s.csv", text.encode(), None, "cp1251")
    assert (decoded, encoding.name) == (text, "utf-8")


def test_shift_jis_is_detected(plan):
    assert pairs(plan("input,expected\n日本の首都は?,東京\n".encode("cp932"))) == [("日本の首都は?", "東京")]


def test_given_encoding_is_remembered_until_the_file_is_unicode(plan):
    text = "input,expected\nСтолица России?,Москва\n"
    plan(text.encode("cp1251"), encoding="cp1251").save()
    assert pairs(plan(text.encode("cp1251"))) == pairs(plan(text)) == [("Столица России?", "Москва")]


def test_headerless_file_imports_whole_and_the_error_suggests_the_option(cli):
    (cli.cwd / "s.csv").write_text("2+2?,4\n3+3?,6\n1,2\n")
    assert "--no-header" in cli("suites", "import", "s.csv", status=2).stderr
    assert cli.json("suites", "import", "s.csv", "--no-header")["cases"] == 3
    assert cli.json("suites", "import", "s.csv")["unchanged"] == 3


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("s.csv", "Half?;0,5\nanswer;text\n"),
        ("s.csv", 'Half?,"0,5",\nanswer,text,\n'),
        ("s.tsv", "Half?\t0,5\nanswer\ttext\n"),
        ("s.xlsx", workbook(Sheet=[["Half?", "0,5"], ["answer", "text"]])),
    ],
    ids=["semicolon", "trailing comma", "tab", "xlsx"],
)
def test_headerless_rows_are_never_taken_for_a_header(plan, file, content):
    assert pairs(plan(content, file, header=False)) == [("Half?", "0,5"), ("answer", "text")]


def test_headerless_columns_are_chosen_by_number(plan):
    content = "7,France?,Paris,geo\n8,Italy?,Rome\n"
    with pytest.raises(InputError, match=r'2 \("France\?"\)'):
        plan(content, header=False)
    planned = plan(content, header=False, columns=Columns("2", "3", "1", ["4"]))
    assert (planned.added, pairs(planned)) == (["7", "8"], [("France?", "Paris"), ("Italy?", "Rome")])


def test_headerless_row_with_an_unquoted_separator_is_refused(plan):
    with pytest.raises(InputError, match="row 1 has 3 cells"):
        plan("Hi, you,a\nb,c\nd,e\n", header=False)


def test_header_imported_as_a_case_is_reported(plan):
    planned = plan("question,answer\n1,2\n", header=False)
    assert "--header" in planned.notes[0].message
    planned.save()
    assert pairs(plan("question,answer\n1,2\n", header=True)) == [("1", "2")]


def test_stray_quotes_in_tsv_keep_rows_apart(plan):
    content = (SAMPLES / "stray-quotes.tsv").read_bytes()
    planned = plan(content, "s.tsv")
    assert pairs(planned) == [('"Hi', "a"), ("second", "b"), ('Pipe 5"', "c")]
    assert planned.notes[0].message.startswith("Row 2:")
    assert pairs(plan(content, "s.tsv", quoting=True)) == [("Hi\ta\nsecond\tb\nPipe 5", "c")]


@pytest.mark.parametrize("rows", ['"Hi,a\nsecond,b\nPipe 5",c', 'x,"a\nsecond,b\ny,5"', '"Hi,a\n\nsecond,b\ny,5"'])
def test_stray_quotes_in_csv_are_refused_until_an_option_decides(plan, rows):
    content = f"input,expected\nfirst,1\n{rows}\n"
    with pytest.raises(InputError, match=r"row 3: .*--no-quoting"):
        plan(content)
    assert len(pairs(plan(content, quoting=False))) == 4


def test_quoted_cell_that_resembles_rows_is_kept_and_reported(plan):
    planned = plan('input,expected\n"Dear Ann, hello\nBye",a\n"Plain\nlines",b\n')
    assert pairs(planned) == [("Dear Ann, hello\nBye", "a"), ("Plain\nlines", "b")]
    assert [note.message[:6] for note in planned.notes] == ["Row 2:"]


def test_tab_indented_code_in_a_quoted_tsv_cell_stays_one_cell(plan):
    planned = plan('input\texpected\nWrite f\t"def f():\n\treturn 1"\n', "s.tsv")
    assert (pairs(planned), planned.notes) == ([("Write f", "def f():\n\treturn 1")], [])


@pytest.mark.parametrize(
    ("row", "encoding"),
    [
        ("Столица России?,Москва", "cp1251"),
        ("Ποια είναι η πρωτεύουσα;,Αθήνα", "cp1253"),
        ("Gdzie leży Wisła?,Polska", "cp1250"),
    ],
)
def test_other_code_page_is_refused_instead_of_garbled(row, encoding):
    with pytest.raises(InputError, match="--encoding"):
        decode_text("s.csv", f"input,expected\n{row}\n".encode(encoding), None, None)


def test_reimport_reads_null_fields_as_absent(cli, plan):
    cli.write("prompts/p.json", prompt("p", "Be brief."))
    plan("input,expected\nHi,there\n", prompt="p").save()
    suite = cli.read("suites/s.json")
    suite["testCases"][0] |= {"evaluations": None, "promptRef": {"promptId": "p", "version": None}}
    cli.write("suites/s.json", suite)

    plan("input,expected\nHi,there\nBye,now\n").save()

    old_case, new_case = cli.read("suites/s.json")["testCases"]
    assert old_case["evaluations"] == [{"type": "exact_match", "expected": "there"}]
    assert new_case["promptRef"] == {"promptId": "p", "version": "latest"}

    cli.write("suites/s.json", suite | {"testCases": None})
    assert pairs(plan("input,expected\nHi,there\n")) == [("Hi", "there")]
