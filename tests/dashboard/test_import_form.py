from tests.dashboard.editing import User


def upload_file(open_page, name, content):
    user = User(open_page("suites", view="import"))
    user.app.file_uploader[0].set_value((name, content, "text/csv"))
    return user.run()


def get_preview(user, column):
    return list(user.app.dataframe[0].value[column])


def test_encoding_is_shown_and_can_be_overridden(open_page):
    user = upload_file(open_page, "s.csv", "input,expected\nPrice?,5 Kč\n".encode("cp1250"))
    assert "Encoding: cp1252 (Kè)" in user.texts("caption")
    assert get_preview(user.fill("Encoding", "cp1250"), "Expected") == ["5 Kč"]


def test_headerless_multiple_choice_file_is_imported(cli, open_page):
    user = upload_file(open_page, "s.csv", b"Sky?,red,blue,B\nBlood?,red,blue,A\n")
    assert "--no-header" in user.texts("error")
    user.fill("First row", "A case (--no-header)").click("Import")
    assert [case["evaluations"][0]["expected"] for case in cli.read("suites/s.json")["testCases"]] == ["B", "A"]


def test_stray_quotes_and_ambiguous_numbers_are_resolved_in_the_form(open_page):
    user = upload_file(open_page, "s.csv", b'input;expected\n"Hi;1.000\nPipe 5";2\n')
    assert "--no-quoting" in user.texts("error")
    user.fill("Double quotes", "Are text (--no-quoting)").fill("Evaluator", "number")
    assert "can mean 1 or 1000" in user.texts("error")
    assert get_preview(user.fill("Decimal separator", ","), "Expected") == ["1000", "2"]


def test_answer_format_is_chosen_in_the_form(open_page):
    user = upload_file(open_page, "s.csv", b"question,A,B,C,answer\n1+1?,2,3,4,2\n")
    assert get_preview(user.fill("Answer format", "text"), "Expected") == ["A"]
    user.fill("Not multiple choice: leave option columns out of the input", True)
    assert get_preview(user, "Expected") == ["2"]


def test_out_of_range_number_refuses_the_import(cli, open_page):
    user = upload_file(open_page, "s.csv", b"input,expected\nHi,there\n").fill("Max tokens", "-5")
    assert "Max tokens" in user.texts("error") and "Import" not in [button.label for button in user.app.button]
    user.fill("Max tokens", "5").click("Import")
    assert cli.read("suites/s.json")["defaultRunConfig"] == {"maxTokens": 5}
