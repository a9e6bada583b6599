"""`fit`, `predict` and `check`, as a user runs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.tables.conftest import MODEL_V1, RULES, claims
from tollens.core.table import text as table_text
from tollens.tables import fit_file

TARGETS = ["review", "fast", "tier"]
FIT = ["fit", "train.csv", "--rules", "r.rules", "--id", "id", "-o", "m", "--no-compare"]
FIT += [word for name in TARGETS for word in ("--target", name)]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with a table, its rules and their model."""
    home, train = tmp_path_factory.mktemp("fitted"), claims(400, 0)
    train[TARGETS] = train[TARGETS].astype(object).mask(train.index.to_series() >= 300)
    train.to_csv(home / "train.csv", index=False)
    (home / "r.rules").write_text(RULES + '[`<b>`] report = "yes" or report is missing\n')
    fit_file(home / "train.csv", home / "r.rules", home / "model", targets=TARGETS, ids=["id"])
    return home


@pytest.fixture
def here(fitted, tmp_path):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)


def read(path):
    return pd.read_csv(path, dtype={"id": str})


def test_predictions_are_right_valid_and_in_order(here, run, monkeypatch):
    test = claims(300, 1)
    test.loc[5, "region"] = "Atlantis"
    test.drop(columns=TARGETS).iloc[:, ::-1].rename(columns=str.upper).to_csv("test.csv", index=False)
    assert run("predict", "model", "test.csv", "-o", "out.csv", "--id", "*")[0] == 0
    out = read("out.csv").rename(columns=str.lower)
    assert list(out)[-7:] == [f"{t}{end}" for t in TARGETS for end in ("", "_probability")] + ["status"]
    assert Path("out.csv").read_text().splitlines()[8].startswith("007,")
    assert (out[TARGETS] == test[TARGETS]).all(axis=1).mean() > 0.8
    assert (out["status"] == "ok").all()
    assert run("check", "out.csv", "--rules", "r.rules")[0] == 0

    monkeypatch.setattr(table_text, "MAX_ROW_BYTES", 1000)
    run("predict", "model", "test.csv", "-o", "parts.csv", "--id", "*")
    pd.testing.assert_frame_equal(read("parts.csv"), read("out.csv"), atol=1e-5)


def test_parquet_gives_the_same(here, run):
    claims(50, 1).to_csv("test.csv", index=False)
    claims(50, 1).to_parquet("test.parquet")
    run("predict", "model", "test.csv", "-o", "out.csv")
    run("predict", "model", "test.parquet", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), read("out.csv"), check_dtype=False)


def test_impossible_and_undecided_rows(here, run):
    Path("test.csv").write_text("id,amount,limit,region,report\na,5,50,x,maybe\nb,,50,x,\nc,5,50,x,\n")
    code, out, _ = run("predict", "model", "test.csv", "-o", "out.csv", "--json")
    assert (code, json.loads(out)) == (1, {"rows": 3, "ok": 1, "undecided": 1, "no_valid_output": 1})
    lines = Path("out.csv").read_text().splitlines()
    assert lines[1] == "a,,,,,,,no valid output: <b>"
    assert lines[2].endswith("undecided: amount > limit -> review")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amont,limit,region,report\n1,2,x,\n", "no column 'amount'; did you mean 'amont'"),
        (
            "amount,limit,region,report\n1,2,x,\nten,2,x,\n",
            "column 'amount', row 3: 'ten' is not a plain number",
        ),
    ],
)
def test_a_failed_predict_keeps_the_old_output(here, run, text, message):
    Path("test.csv").write_text(text)
    Path("out.csv").write_text("old")
    code, _, error = run("predict", "model", "test.csv", "-o", "out.csv")
    assert (code, Path("out.csv").read_text()) == (2, "old")
    assert message in error


def test_no_output_replaces_an_input(here, run):
    for output in ("train.csv", "model/model.json"):
        assert "would replace" in run("predict", "model", "train.csv", "-o", output)[2]
    assert "would replace" in run("check", "train.csv", "--rules", "r.rules", "-o", "r.rules")[2]


def test_the_report(fitted):
    page = (fitted / "model/report.html").read_text()
    assert all(
        part in page for part in ("Without rules", "Learning curves", "amount &gt; limit", "&lt;b&gt;")
    )
    assert "<b>" not in page


def test_violations_stop_fit_unless_told(here, run):
    train = read("train.csv")
    train.loc[[3, 7], ["review", "fast"]] = "Yes", 1
    train.loc[9, TARGETS] = "Yes", None, "gold"
    train.to_csv("train.csv", index=False)
    code, _, error = run(*FIT)
    assert code == 2
    assert "review -> not fast: rows 5, 9" in error
    assert "together, review -> not fast, vip: row 11" in error
    assert not Path("m").exists()
    for policy, rows in (("drop", 397), ("unlabel", 400)):
        result = json.loads(run(*FIT, "--on-violation", policy, "--json", "--overwrite")[1])
        assert (result["rows"], result["labelled"], result["scores"]["with_rules"]["breaking"]) == (
            rows,
            297,
            0,
        )
    assert result["inputs"] == {
        "amount": "number",
        "limit": "number",
        "region": "category",
        "report": "category",
    }


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--target", "amount"], "the target 'amount' is continuous"),
        (["--target", "teir"], "did you mean 'tier'"),
        (["-o", "model"], "--overwrite"),
        (["-o", ".", "--overwrite"], "no part of a model"),
        (["-o", "train.csv"], "is a file"),
    ],
)
def test_fit_refuses(here, run, more, message):
    code, _, error = run(*FIT, *more)
    assert code == 2
    assert message in error


def test_damaged_and_newer_models_are_refused(here, run):
    Path("model/weights.safetensors").write_bytes(b"short")
    assert "weights.safetensors is damaged" in run("predict", "model", "train.csv")[2]
    index = Path("model/model.json")
    index.write_text(index.read_text().replace('"version": 1', '"version": 2'))
    assert "version 2" in run("predict", "model", "train.csv")[2]


def test_a_model_of_format_1_gives_the_same_predictions(run):
    Path("t.csv").write_text("size,colour\n9,red\n1,blue\n5,green\n,blue\n")
    assert run("predict", MODEL_V1, "t.csv", "-o", "out.csv")[0] == 0
    out = pd.read_csv("out.csv")
    assert (out["heavy"] + out["class"]).tolist() == ["yeslarge", "nosmall", "nosmall", "nosmall"]
    assert out["heavy_probability"].tolist() == pytest.approx(
        [1, 3.168077e-7, 4.349343e-5, 4.705482e-6], 1e-4
    )
    assert out["class_probability"].tolist() == pytest.approx([1, 0.99999326, 0.9996651, 0.9999434])
    assert out["status"].tolist() == ["ok", "ok", "ok", "undecided: size > 5 -> heavy"]


def test_a_file_spelled_otherwise_gives_the_same_predictions(here, run):
    test = claims(40, 1)
    test.to_csv("test.csv", index=False)
    other = test.assign(
        report=test["report"].map({"yes": "TRUE"}).fillna("N/A"), region=test["region"].str.upper()
    )
    Path("other.csv").write_text("Claims\n\n" + other.to_csv(index=False, sep=";", decimal=","), "utf-8-sig")
    assert run("predict", "model", "other.csv") == run("predict", "model", "test.csv")


def test_an_id_that_a_rule_reads_is_copied_as_it_is(run):
    Path("t.csv").write_text("code;size;big\n1.001;1,5;0\n1.002;7,5;1\n")
    Path("r.rules").write_text("code is missing -> not big")
    run("fit", "t.csv", "--rules", "r.rules", "--id", "code", "--target", "big", "-o", "m", "--no-compare")
    assert run("predict", "m", "t.csv")[1].splitlines()[1].startswith("1.001,0,")


def test_no_output_replaces_a_table_of_data(here, run):
    claims(5, 1).to_csv("test.csv", index=False)
    for command in (["predict", "model", "test.csv"], ["check", "test.csv", "--rules", "r.rules"]):
        assert "would replace a table of data" in run(*command, "-o", "train.csv")[2]
        for _ in range(2):
            assert run(*command, "--id", "[ialr]?[!v]*", "-o", f"{command[0]}.csv")[0] == 0
    assert "are written as" in run("predict", "model", "test.csv", "-o", "r.rules")[2]


def test_check_notes_a_value_that_looks_like_a_slip(run):
    Path("t.csv").write_text("region,ok,row\nNorth,Y,a\nSouth,N,b\n")
    Path("r.rules").write_text('region != "Nort"\nregion != "West"\nok = true')
    out = run("check", "t.csv", "--rules", "r.rules", "-o", "v.csv", "--id", "row")[1]
    assert "did you mean 'North'" in out and "holds words such as 'y'" in out and "West" not in out
    assert list(pd.read_csv("v.csv")) == ["tollens_row", "row", "rule", "line", "soft"]


def test_check_lists_rows(run):
    Path("t.csv").write_text("Report\nkey,a,b,day\n=x,1,0,2024-01-05\n\nq,1,,2023-01-01\nr,0,1,2024-02-01\n")
    Path("r.rules").write_text('A -> b\n[soft] day < "2024-01-10"\n')
    code, out, _ = run("check", "t.csv", "--rules", "r.rules", "-o", "v.csv", "--id", "key")
    assert code == 1
    assert out.splitlines()[:2] == ["A -> b: row 3; undecided in 1 row", '[soft] day < "2024-01-10": row 6']
    assert pd.read_csv("v.csv").to_numpy().tolist() == [
        [3, "'=x", "A -> b", 1, False],
        [6, "r", 'day < "2024-01-10"', 2, True],
    ]
    Path("r.rules").write_text("[soft] a -> b\n")
    code, out, _ = run("check", "t.csv", "--rules", "r.rules", "--json")
    assert (code, json.loads(out)["rules"][0]["rows"]) == (0, [3])


@pytest.mark.parametrize("day", ["45292", "01/02/2024"])
def test_check_guesses_no_date(run, day):
    Path("t.csv").write_text(f"a,day\n1,{day}\n")
    Path("r.rules").write_text('day < "2024-01-10"')
    code, _, error = run("check", "t.csv", "--rules", "r.rules")
    assert code == 2
    assert f"row 2: '{day}' is not a date" in error


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_predict_and_check_load_no_heavy_library(here, run, name):
    getattr(claims(9, 0), f"to_{name[2:]}")(name, index=False)
    code = f"""
import sys
from tollens.tables import check_file
check_file("{name}", "r.rules", "broken.{name}", ids=["id"])
assert "numba" not in sys.modules
from tollens.tables import predict_file
predict_file("model", "{name}", "out.{name}")
print([name for name in ("torch", "numba", "pandas", "sklearn") if name in sys.modules])
"""
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "['numba']\n"
    )
