"""Tables as people save them."""

import gzip

import numpy as np
import pyarrow as pa
import pytest

from tollens.core import table, table_text
from tollens.core.errors import InputError, LimitError
from tollens.core.table import TableFile, read_table
from tollens.core.table_cells import Cells
from tollens.core.table_writer import table_writer

CLEAN = "id,Größe cm,ok\n007,1.5,true\n008,1234.25,false\n009,,true\n"
VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": "id;Größe cm;ok\n007;1,5;TRUE\n008;1.234,25;FALSE\n009;;TRUE\n",
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "title": "Sizes, as measured\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n008", "\n\n,,\n008") + ",,\n\n",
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
    monkeypatch.setattr(table, "MAX_TABLE_BYTES", 200)
    with pytest.raises(LimitError, match="larger than the limit"):
        read_table(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("text", ["a,b", "a,b\n", "a\n"])
def test_a_header_alone_is_a_table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").shape == (0, text.count(",") + 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no table"),
        (b"a,b\n1,\xe9\n", "line 2: this is not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (b"a,b\n1,2\n3,4\n5\n", "row 4 has 1 cells"),
        (b"a,a\n1,2\n", "2 columns called 'a'"),
        (b"a\tb\n1,234\t2\n", "row 2: the comma in '1,234'"),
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
    cells = ["=1+1", "@x", "-5", "+ve", 'a,"b"', "007"]
    with table_writer(tmp_path / name) as write:
        write(pa.table({"=h": cells[:3], "n": [1, 2, 3]}))
        write(pa.table({"=h": cells[3:], "n": [4, 5, 6]}))
    back = read_table(tmp_path / name)
    if name != "t.parquet":
        assert back["'=h"].tolist() == ["'=1+1", "'@x", "-5", "'+ve", 'a,"b"', "007"]
    assert Cells("back", back.iloc[:, 0]).equals(Cells("cells", cells)).all()
