"""Tables as people save them."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tollens.core.errors import InputError, LimitError
from tollens.core.table import reading
from tollens.core.table import text as table_text
from tollens.core.table.cells import Cells
from tollens.core.table.columns import Columns
from tollens.core.table.reading import TableFile, read_table
from tollens.core.table.writer import table_writer

CLEAN = "id,Größe cm,ok\n007,1.5,true\n008,1234.25,false\n009,,true\n"
VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": "id;Größe cm;ok\n007;1,5;TRUE\n008;1.234,25;FALSE\n009;;TRUE\n",
    "no-break spaces": "id;Größe cm;ok\n007;1,5;1\n008;1\xa0234,25;0\n009;;1\n",
    "spaced thousands": CLEAN.replace("1234.25", "1 234.25"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "title": "Sizes, as measured\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n008", "\n\n,,\n , , \n008") + ",,\n\n",
    "spaces": "id , Größe cm , ok\n007, 1.5 , Yes\n008,1234.25,no \n009,NA,YES",
    "index": ",id,Größe cm,ok\n0,007,1.5,1\n1,008,1234.25,0\n2,009,,1.0\n",
    "trailing separators": CLEAN.replace("e\n", "e,\n"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_alike(tmp_path, name):
    (tmp_path / "t.csv").write_bytes(VARIANTS[name].encode())
    frame = read_table(tmp_path / "t.csv")
    assert list(frame) == ["id", "Größe cm", "ok"]
    assert frame["id"].tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(Cells("size", frame["Größe cm"]).magnitudes(), [1.5, 1234.25, np.nan])
    assert Cells("ok", frame["ok"]).truths().tolist() == [1, 0, 1]


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    (tmp_path / "t.csv").write_text('Title\n\na,b\n1,"two\nlines"\n\n  \n,\n3,4\n')
    assert read_table(tmp_path / "t.csv").index.tolist() == [4, 8]


def test_a_stream_equals_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(table_text, "MAX_ROW_BYTES", 64)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n\n1,2\n \n" * 50))
    parts = list(TableFile(tmp_path / "t.csv.gz").parts())
    assert len(parts) > 3
    assert [row for part in parts for row in part.index] == list(range(2, 202, 2))
    assert read_table(tmp_path / "t.csv.gz")["b"].to_dict() == dict.fromkeys(range(2, 202, 2), "2")
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 200)
    with pytest.raises(LimitError, match="larger than the limit"):
        read_table(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("text", ["a,b", "a,b\n", "a\n"])
def test_a_header_alone_is_a_table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").shape == (0, text.count(",") + 1)


@pytest.mark.parametrize("first", ["x,more,more", ",more,3", ",yes,no", "?,NA,n/a", "y,,"])
def test_an_unusual_first_row_is_not_taken_for_units(tmp_path, first):
    (tmp_path / "t.csv").write_text(f"a,b,c\n{first}\n" + "x,1,0\n" * 9)
    assert read_table(tmp_path / "t.csv").shape == (10, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no table"),
        (b"a,b\n1,\xe9\n", "line 2: this is not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (b"a,b\n1,2\n3,4\n5\n", "row 4 has 1 cells"),
        (b"a,a\n1,2\n", "2 columns called 'a'"),
        (b"a\tb\n1,234\t2\n", "row 2: the comma in '1,234'"),
        (b"a;b\n1.234;2\n", "row 2: the point in '1.234'"),
        (b'a,b\n1,x\n2,"5 inch\n3,y\n', "row 3 opens a quote"),
        (b'a,b\r\n1,x\r\n2,"5 inch\r\n3,""', "row 3 opens a quote"),
        (b'a\nx\n"5 inch\ny\n', "row 3 opens a quote"),
        (b"a,b,c\nx,1,y\nz,2,w\nTotal,3,\n", "row 4 is a row of totals"),
        (b"a,b,c\n,kg,cm\n" + b"x,1,2\n" * 5, "row 2 has only words above numbers, such as 'kg'"),
        (b"Title\na;b\n\n[%];dd.mm.yyyy\n" + b"1,5;31.12.2024\n" * 5, "row 4 has only words above numbers"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1 and no more", "cannot read it"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_written_cells_stay_text(tmp_path, name):
    cells = ["=1+1", "@x", "-5", "-E5", 'a,"b"', "007"]
    with table_writer(tmp_path / name) as write:
        write(pa.table({"=h": cells[:3], "n": [1, 2, 3]}))
        write(pa.table({"=h": cells[3:], "n": [4, 5, 6]}))
    back = read_table(tmp_path / name)
    if name != "t.parquet":
        assert back["'=h"].tolist() == ["'=1+1", "'@x", "-5", "'-E5", 'a,"b"', "007"]
    assert Cells("back", back.iloc[:, 0]).equals(Cells("cells", cells)).all()


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024/3/25 18:00"],
        ["01/02/2024", "25/03/2024 18:00:00"],
        ["2/1/2024", "3/25/2024 6:00 PM"],
        ["1.2.2024", "25.03.2024 18:00"],
        ["1 February 2024", "25-Mar-2024 18:00 UTC"],
        ["Feb 1, 2024 12:00 AM", "2024-03-25T20:00:00+02:00"],
    ],
)
def test_dates_with_one_meaning_are_read(cells):
    assert Cells("day", cells).days().tolist() == [19754, 19807.75]


@pytest.mark.parametrize("cells", [["01/02/2024"], ["13/02/2024", "02/13/2024"], ["25/03/24"], ["45323"]])
def test_other_dates_are_refused_even_in_a_test_for_equality(cells):
    with pytest.raises(InputError, match=r"row 0: .* is not a date"):
        Cells("day", cells).equals(Cells.constant("2024-02-01"))


@pytest.mark.parametrize("cell", ["$5", "5 €", "5%", "2024-01-01"])
def test_money_and_dates_do_not_silently_differ_from_a_number(cell):
    with pytest.raises(InputError, match="is not a"):
        Cells("price", ["none", cell]).equals(Cells.constant(5))


def test_some_rows_keep_their_columns_order_of_day_and_month():
    columns = Columns(pd.DataFrame({"day": ["01/02/2024", "25/03/2024"]}))
    assert columns.take(np.array([0]))["day"].days().tolist() == [19754]


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
@pytest.mark.parametrize("cell", ["Dear Bob,\nthanks, Al\n", 'Al\n1 High St, "A"\nLeeds, UK\nLS1, "B"'])
def test_a_closed_quote_may_hold_lines_that_look_like_rows(tmp_path, cell, end):
    quoted = cell.replace('"', '""')
    (tmp_path / "t.csv").write_text(f'a,text\n1,x\n0,"{quoted}"{end}')
    assert read_table(tmp_path / "t.csv").text.tolist() == ["x", cell]


def test_sum_is_a_category(tmp_path):
    (tmp_path / "t.csv").write_text("operation,argument\nadd,1\nscale,2\nsum,\n")
    assert len(read_table(tmp_path / "t.csv")) == 3


def test_a_percentage_is_refused_only_where_it_may_mean_the_constant():
    cells = Cells("discount", ["0", "5%", "10%"])
    assert cells.equals(Cells.constant(0)).tolist() == [True, False, False]
    with pytest.raises(InputError, match="'5%' is not a plain number"):
        cells.equals(Cells.constant(0.05))


def test_a_null_that_hides_a_digit_is_missing():
    digits = pa.array(["1", "0"])
    masked = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\1"), *digits.buffers()[1:]])
    assert Cells("a", masked).missing.tolist() == [False, True]
