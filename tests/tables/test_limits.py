"""Input past each limit is refused quickly, in little memory."""

import gzip

import pyarrow as pa
import pytest

from tollens.core.table.reading import read_table


@pytest.fixture
def refusal(capped, tmp_path):
    def run(command, table, code=3):
        (tmp_path / "r.rules").write_text("a -> y")
        options = ["--rules", "r.rules"] if command == "check" else ["--target", "y", "-o", "model"]
        done = capped("-m", "tollens", command, table, *options, cwd=tmp_path)
        assert done.returncode == code, done.stderr
        return done.stderr

    return run


def test_a_table_that_expands_past_4_gb(refusal, tmp_path):
    rows = pa.compress((b"a" * 1020 + b",1\n") * 65_536, "zstd", asbytes=True)
    (tmp_path / "t.csv.zst").write_bytes(pa.compress(b"a,y\n", "zstd", asbytes=True) + rows * 70)
    assert "larger than the limit of 4 GB" in refusal("fit", "t.csv.zst")


def test_over_a_billion_encoded_values(refusal, tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "".join(f"1,c{n}\n" for n in range(2_000)) * 251)
    assert "the limit is 1,000,000,000" in refusal("fit", "t.csv")


@pytest.mark.parametrize("start", [b"", b"a,y\n", b"a,y\n" + b"1,1\n" * 50_000 + b'1,"'], ids=len)
def test_a_row_over_8_mb(refusal, tmp_path, start):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(start) + gzip.compress(b"x" * (1 << 22)) * 1_000)
    assert "longer than the limit of 8 MB" in refusal("check", "t.csv.gz")


def test_a_long_first_row_under_the_limit_is_read(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "x" * 3_000_000 + ",1\nb,0\n")
    assert read_table(tmp_path / "t.csv")["y"].tolist() == ["1", "0"]


def test_over_200_000_columns(refusal, tmp_path):
    (tmp_path / "t.csv").write_text(",".join(f"c{n}" for n in range(200_001)) + "\n")
    assert "the limit is 200,000" in refusal("check", "t.csv")


def test_over_2_000_classes(refusal, tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "".join(f"1,c{n}\n" for n in range(2_001)))
    assert "the limit is 2,000" in refusal("fit", "t.csv", code=2)
