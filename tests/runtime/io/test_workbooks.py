"""Workbooks, in and out, against another library's reading of them."""

from datetime import UTC, date, datetime

import openpyxl
import pytest

from tests.support.scripts import rejection, rows, run, write


def test_a_sheet_as_people_lay_it_out(folder):
    book = openpyxl.Workbook()
    book.active.append(["only notes"])
    sheet = book.create_sheet("Sales")
    sheet["B2"] = "Sales in 2024"
    for row in (
        [],
        [None, "City", "Day", "Amount", "Code"],
        [None, "Zürich", date(2024, 3, 1), 1.234, "007"],
        [],
        [None, "Oslo, N", date(2024, 3, 2), 2, "010"],
    ):
        sheet.append(row)
    book.save("a.xlsx")
    assert rows("a = LOAD 'a.xlsx' USING xlsx('sales');") == [
        ("Zürich", date(2024, 3, 1), 1.234, "007"),
        ("Oslo, N", date(2024, 3, 2), 2.0, "010"),
    ]
    assert rejection("a = LOAD 'a.xlsx' USING xlsx('Sale');").hint == "did you mean `Sales`?"
    assert "has data in the sheets 'Sheet', 'Sales'" in rejection("a = LOAD 'a.xlsx';").message


@pytest.mark.parametrize(
    "text", ["=1+1", "{=SUM(A1)}", "@x", "http://example.org", "<r><t>a</t></r>"]
)
def test_text_stays_text(folder, text):
    run("STORE a INTO 'a.xlsx';", inputs={"a": [{text: text}]})
    cells = [row[0] for row in openpyxl.load_workbook("a.xlsx").active]
    assert [(c.value, c.data_type, c.hyperlink) for c in cells] == [(text, "s", None)] * 2


def test_a_round_trip_from_many_tasks(folder):
    at = datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)
    given = [
        (n, n / 4, n % 2 == 0, at, at.date(), 2**60 + n, None if n else "a\nb") for n in range(40)
    ]
    inputs = {"a": [dict(zip("abcdefg", row, strict=True)) for row in given]}
    run("STORE a INTO 'a.xlsx';", inputs=inputs, split_size=200)
    assert rows("a = LOAD 'a.xlsx';") == given


def test_what_is_no_workbook(folder):
    write({"a.xlsx": "n\n1\n"})
    assert "cannot be read as a workbook" in rejection("a = LOAD 'a.xlsx';").message
    assert "one file" in rejection("a = VALUES (1); STORE a INTO 'out' USING xlsx();").message
