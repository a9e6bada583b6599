import bz2
import gzip
import lzma
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.boolean.oracles import assignments, formulas
from tollens.boolean import Cnf, count, sample, satisfies, streams
from tollens.core.errors import InputError

CLEAN = b"c two clauses\np cnf 3 2\n1 -2 0\n2 3 0\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("dimacs") / "f.cnf"

    def read(data, **options):
        path.write_bytes(data)
        return Cnf.read(path, **options)

    return read


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(CLEAN, mtime=0),  # a time in its id would differ between workers
        bz2.compress(CLEAN),
        lzma.compress(CLEAN),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \n\n  "),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", "\u00a0".encode()).replace(b"-", "\u2212".encode()),
        CLEAN + b"%\n0\n",
        CLEAN + b"0\n",
        CLEAN + b"\x1a",
        CLEAN + b"c caf\xe9\nc independent\nc ind is not given\nc p-values\n",
        b"p cnf 3 2\n" + CLEAN,
        b"p cnf 3 2\n1\nc inside\n-2\n0 +2 3 0 c at the end\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_formula(read, data):
    formula = read(data)
    assert (formula.variables, formula.clauses, formula.projection) == (3, [[1, -2], [2, 3]], None)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no 'p cnf"),
        (b"hello world\n", "line 1: this is not DIMACS"),
        (b"1 2 0\n", "no 'p cnf"),
        (b"% a title\n" + CLEAN, "line 1: this is not DIMACS: '%'"),
        (b"p cnf 2\n", "line 1: the header must be"),
        (b"p cnf 2000000000 1\n1 0\n", "line 1: .* the limit is 10,000,000"),
        (CLEAN + b"p cnf 4 2\n", "line 5: this header disagrees"),
        (CLEAN + b"1 0\n", "declares 2 clauses, but the file has 3"),
        (CLEAN[:-6], "declares 2 clauses, but the file has 1; is the file cut short"),
        (CLEAN[:-4], "no closing 0"),
        (gzip.compress(CLEAN, mtime=0)[:-9], "cannot read it"),
        (gzip.compress(CLEAN + b"%\n0\n", mtime=0)[:-8] + bytes(8), "cannot read it"),
        (lzma.compress(CLEAN)[:20] + b"x" * 40, "cannot read it"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"p cnf 2 1\r\n\r\n1 3 0\r\n", "line 3: a clause names variable 3, but the header declares 2"),
        (b"p cnf 2 1\n4294967297 0\n", "line 2: a clause names variable 4294967297"),
        (b"p cnf 2 1\n1,2,0\n", "line 2: '1,2,0' is not a literal"),
        (b"p cnf 2 1\n1 2.0 0\n", "line 2: '2.0' is not a literal"),
        (b"p cnf 2 1\n1 - 2 0\n", "line 2: '-' is not a literal"),
        (b"p cnf 2 1\ne 1 2 0\n1 0\n", "line 2: 'e' is not a literal"),
        (b"p cnf 2 0\nc ind 1 3 0\n", "line 2: the projection names variable 3"),
        (b"p cnf 2 0\nc p show 1 -2 0\n", "line 2: a projection lists variables"),
        (b"p cnf 2 0\nc p weight 1 nan 0\n", "line 2: a weight line"),
        (b"p cnf 2 0\nw 1 .5\nw 1 .6\n", "line 3: literal 1 already has"),
        (b"p cnf 2 1\nx1 2\n", "line 2: an XOR line"),
        (b"p wcnf 2 1 9\n3 1 0\n", "MaxSAT"),
        (b"h 1 2 0\n3 -1 0\n", "MaxSAT"),
        (b"p edge 2 1\ne 1 2\n", "a graph"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, data, message):
    with pytest.raises(InputError, match=message) as raised:
        read(data)
    assert "f.cnf" in str(raised.value)


@pytest.mark.parametrize("block", [3, 7, 20])
def test_the_size_of_blocks_changes_nothing(read, monkeypatch, block):
    data = b"c ind 1 3 0\np cnf 4 4\r\n1 -2\n3 0 2\nc inside\n0\nx1 4 0\n4 0 c end\n%\n0\n"
    whole = read(data)
    monkeypatch.setattr(streams, "_BLOCK", block)
    assert (read(data).clauses, read(data).projection.tolist()) == (whole.clauses, [1, 3])
    for old, new, line in [(b"ind 1", b"ind 9", 1), (b"\n4 0", b"\n5 0", 8), (b"3 0 2", b"3 0 2.", 4)]:
        with pytest.raises(InputError, match=f"line {line}:"):
            read(data.replace(old, new))


def test_numbers_of_every_length_are_written(tmp_path):
    clauses = [[10**k, 1 - 10**k] for k in range(1, 8)] * 2000 + [[], [-1]]
    Cnf(clauses, weights={1: "1e-500"}).write(tmp_path / "f.cnf")
    assert Cnf.read(tmp_path / "f.cnf").weights[1] == Fraction(1, 10**500)
    assert (tmp_path / "f.cnf").read_text().splitlines()[3:] == [" ".join(map(str, [*c, 0])) for c in clauses]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"p cnf 2 2\n1 2 0\n0\n", 0),
        (b"p cnf 3 0\n", 8),
        (b"p cnf 3 1\n1 -1 0\n", 8),
        (b"p cnf 4 1\nc ind 1 0\nc ind 2 1 0\n1 2 0\n", 3),
        (b"c p show 1 2\np cnf 4 1\n1 2 0\n", 3),
        (b"c p show 0\np cnf 4 1\n1 2 0\n", 1),
        (b"p cnf 2 1\nx 0\n", 0),
    ],
)
def test_corner_cases_count_right(read, data, expected):
    assert count(read(data)) == expected


def test_all_variables_ignores_even_a_bad_projection(read):
    assert count(read(b"p cnf 2 1\nc ind 1 3 0\n1 2 0\n", all_variables=True)) == 3


def test_weights_come_in_both_notations(read):
    weights = read(b"p cnf 3 0\nc p weight 1 1/3 0\nw -2 1.2e+1\nw 3 -1\n").weights
    assert weights == {1: Fraction(1, 3), -1: Fraction(2, 3), -2: 12, 2: 1, 3: 1, -3: 1}


@given(st.lists(st.lists(st.integers(-7, 7).filter(bool), min_size=1, max_size=9), max_size=4))
def test_xor_lines_mean_odd_parity_and_their_auxiliaries_stay_hidden(read, xors):
    lines = "".join(f"x{' '.join(map(str, xor))} 0\n" for xor in xors)
    formula, rows = read(f"p cnf 7 {len(xors) + 1}\n1 2 0\n{lines}".encode()), assignments(7)
    expected = rows[:, 0] | rows[:, 1]
    for xor in xors:
        expected &= sum((rows[:, abs(x) - 1] == (x > 0)).astype(int) for x in xor) % 2 == 1
    assert np.array_equal(satisfies(formula, rows), expected)
    assert count(formula) == expected.sum()
    assert not expected.any() or sample(formula, 200).rows.shape == (expected.sum(), 7)


@given(formulas(), st.sampled_from(["f.cnf", "f.cnf.gz", "f.xz", "f.bz2"]))
def test_what_is_written_reads_back(tmp_path_factory, formula, name):
    path = tmp_path_factory.getbasetemp() / name
    formula.write(path, ["a comment\n1 0"])
    again = Cnf.read(path)
    assert (again.variables, again.clauses) == (formula.variables, formula.clauses)
    assert np.array_equal(again.shown, formula.shown)


WORDS = (
    b"p cnf c ind show weight w x x1 h % 0 0 0 1 -1 2 -2 3 + - 1e999 1/0 .5 99999999999999999999 \0 \xff \xa0"
)
NOISE = st.sampled_from(
    [*WORDS.split(b" "), b"\n", b"\n", b"\r", b" ", b"\nc ind ", b"\nw ", b"\nx "]
) | st.binary(max_size=3)


@settings(max_examples=600)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3), NOISE), max_size=6))
def test_fuzzed_files_give_a_sound_formula_or_an_input_error(read, edits):
    data = CLEAN + b"c ind 1 2 0\nw 1 .5\n"
    for at, removed, inserted in edits:
        data = data[:at] + inserted + data[at + removed :]
    try:
        formula = read(data)
    except InputError:
        return
    assert all(1 <= abs(literal) <= formula.width for clause in formula for literal in clause)
    assert 0 <= count(formula, weighted=False) <= 2**formula.variables


@pytest.mark.parametrize("clauses", [[[1, 0]], [[1.5]], [1, 2], "a or b", [[1, [2]]], [[2**70]], [[2**31]]])
def test_bad_clauses_are_refused(clauses):
    with pytest.raises(InputError):
        Cnf(clauses)


@pytest.mark.parametrize(
    "options", [{"variables": 2.5}, {"projection": [1.5]}, {"projection": ["a"]}, {"weights": {1.5: 1}}]
)
def test_variables_are_whole_numbers(options):
    with pytest.raises(InputError):
        Cnf([[1, 2]], **options)


def test_only_malformed_and_maxsat_files_are_refused(data):
    refused = set()
    for path in (data / "cnf").rglob("*cnf*"):
        try:
            Cnf.read(path) if path.is_file() else None
        except InputError:
            refused.add(path.name)
    malformed = {"dubois100.cnf", "ind_out_of_range.cnf", "not_dimacs.cnf"}
    assert refused == malformed | {path.name for path in (data / "cnf/wcnf").iterdir()}
