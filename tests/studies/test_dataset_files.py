import numpy as np
import pandas as pd
import pytest

from tollens.core.errors import InputError
from tollens.studies import study
from tollens.studies.dataset_files import read_csv, read_npz


@pytest.mark.parametrize(
    "text",
    [
        "x1,x2,label\n1,0,1\n0,0,0\n",
        "\ufeffx1;x2;Label\r\n1;0;1\r\n;;\r\n0;0;0",
        "My data\n\nlabel\ta\tb\nTRUE\t1\t0\nFALSE\t0\t0\n",
        ',x1,x2,f\n0,"1",0,1.0\n7, 0 ,0,0.0\n',
        "x,y,label\n1,0,1\n0,0,0\n1,0,1\n",
        "e,f,y\n1,0,1\n0,0,0\n",
        "x,y,f,Parent\n1,0,1,1\n0,0,0,2\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "d.csv").write_text(text, newline="")
    dataset = read_csv(tmp_path / "d.csv")
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == ([[1, 0], [0, 0]], [1, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x1,x2\n1,0\n", "column named 'label'"),
        ("x1,label\n1,0\n2,1\n", "d.csv: column 'x1', row 3: '2' is not a truth value"),
        ("x1,label\n1,0\n,1\n", "row 3.*no cell may be empty"),
        ("x1,x2,label\n1,0,1\n1,0\n", "row 3 has 2 cells"),
        ("x1,label\n1,0\n1,1\n", "examples 1 and 2 differ only in their label"),
        ("x1,label,parent\n1,1,2\n0,0,2\n", "parent of an example"),
        ("y,f,g\n1,0,1\n", "unclear which column"),
        ("label\n1\n", "table of inputs"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_csv(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": np.array([{}], object)}, "Object arrays"),
        ({"a": np.ones(3)}, "not a table"),
        ({"a": np.full((3, 3), 0.5)}, "only 0 and 1"),
        ({"a": np.eye(3), "tollens_version": 2}, "format 2"),
        ({}, "no array"),
        ({"X": np.eye(3), "y": np.ones(3), "X_test": np.eye(2, 3), "y_test": np.ones(2)}, "which inputs 'y'"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_npz(tmp_path / "d.npz")


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_inputs_and_labels_saved_apart_are_one_dataset(tmp_path, shape):
    np.savez(tmp_path / "d.npz", y=np.reshape([1, 0, 0], shape), X=np.eye(3))
    dataset = read_npz(tmp_path / "d.npz")
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == (np.eye(3).tolist(), [1, 0, 0])


def test_every_kind_of_table_gives_the_same_scores(tmp_path):
    frame = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(40, 20)), columns=[*"abcdefghijklmnopqrs", "label"]
    )
    frame.to_csv(tmp_path / "d.csv")
    frame.to_csv(tmp_path / "d.csv.gz", index=False)
    frame.to_csv(tmp_path / "d.tsv", sep="\t", index=False)
    frame.astype(bool).to_parquet(tmp_path / "d.parquet")
    results = study(tmp_path, "tree", workers=1)
    assert (results.status.tolist(), results.accuracy.nunique()) == (["ok"] * 4, 1)


def test_each_array_of_an_archive_is_a_dataset(tmp_path):
    table = np.random.default_rng(0).integers(2, size=(60, 30))
    np.savez(tmp_path / "many.npz", first=table, second=table[:40])
    (tmp_path / "torn.npz").write_bytes((tmp_path / "many.npz").read_bytes()[:100])
    results = study(tmp_path, "tree", workers=1)
    assert results.formula.tolist() == ["first", "second", "torn.npz"]
    assert results.status.tolist() == ["ok", "ok", "unreadable"]
    assert results.tested[:2].tolist() == [60, 40]
