import csv
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from tollens import boolean
from tollens.boolean import Cnf, random_cnf
from tollens.core.errors import InputError, LimitError
from tollens.learners import MLP
from tollens.studies import Dataset, HoldOut, KFold, NeuronSearch, Sampling, pages, study, summarise
from tollens.studies.datasets import within
from tollens.studies.estimators import learner
from tollens.studies.store import open_store

FORMULA = random_cnf(20, 40, seed=0)
SCORES = ["accuracy", "f1", "recall", "positives", "seed"]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(pages, "_plots", lambda *_: [])


def quick(formulas, learners="valiant", **options):
    return study(formulas, learners, **{"workers": 1, "sampling": Sampling(60, 60)} | options)


def query(folder, text):
    with closing(sqlite3.connect(folder / "study.sqlite")) as connection, connection:
        return connection.execute(text).fetchall()


def test_a_formula_with_no_score_says_why_and_stops_nothing(tmp_path):
    texts = {
        "a.cnf": "p cnf 2 1\n1 x 0\n",
        "b.cnf": "p cnf 1 2\n1 0\n-1 0\n",
        "c.cnf": "p cnf 4 2\n1 0\n2 0\n",
        "d.cnf": "p cnf 4 1\n1 2 3 0\n",
        "e.cnf": "p cnf 0 0\n",
        "f.cnf": "p cnf 9 1\n1 0\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    results = quick(tmp_path)
    assert results.status.tolist() == [
        *["unreadable", "unsatisfiable", "too_few_models", "too_few_non_models", "too_few_models", "ok"]
    ]
    assert "a.cnf, line 2" in results.detail[0]
    assert results.accuracy.isna().tolist() == [True] * 5 + [False]
    (family,) = summarise(results).itertuples()
    assert (family.formulas, family.scored, family.median_positives) == (6, 1, 9)
    assert (family.perfect_of_all, family.perfect_of_scored) == (results.perfect[5] / 6, results.perfect[5])


def test_a_time_out_is_a_status_unless_the_heuristic_sampler_may_take_over(monkeypatch):
    def slow(formula, n, *, sampler, sample=boolean.sample, **options):
        if sampler != "heuristic":
            raise LimitError("no answer within the time limit")
        return sample(formula, n, sampler=sampler, **options)

    monkeypatch.setattr(boolean, "sample", slow)
    assert quick(FORMULA, sampling=Sampling(timeout=1e-9)).status[0] == "timed_out"
    assert quick(FORMULA).status[0] == "too_large"
    rescued = quick(FORMULA, sampling=Sampling(heuristic_fallback=True))
    assert rescued.loc[0, ["status", "sampler", "guarantee"]].tolist() == ["ok", "heuristic", "none"]


def test_a_time_out_during_compilation_is_tried_again():
    cold = numba.njit(lambda: 1)

    def work(timeout):
        if not cold.signatures:
            cold()
            raise LimitError("no answer within the time limit")
        return "answer"

    assert within(1e-9, work) == "answer"


def test_a_failing_learner_spares_the_others():
    results = quick(FORMULA, {"regression": LinearRegression(), "tree": "tree"})
    assert results.status.tolist() == ["learner_failed", "ok"]
    assert "needs a classifier" in results.detail[0]


def test_a_result_depends_on_the_seed_and_not_on_the_other_formulas_or_learners(folder):
    together = quick(folder, ["tree", "valiant"]).set_index(["formula", "learner"]).loc["f3.cnf", "valiant"]
    assert quick(folder / "f3.cnf").loc[0, SCORES].tolist() == together[SCORES].tolist()
    assert quick(folder / "f3.cnf", seed=1).near_misses[0] != together.near_misses


def test_files_are_named_by_their_folders_and_studied_once(tmp_path):
    for name in ("a/x/f10.cnf", "a/x/f9.CNF.gz", "b/x/f10.cnf", "b/x/.hidden.cnf"):
        FORMULA.write(tmp_path / name)
    results = quick([tmp_path, tmp_path / "b/x/f10.cnf", FORMULA])
    assert results[["family", "formula"]].to_numpy().tolist() == [
        *[["x", "f9.CNF.gz"], ["x", "f10.cnf"], ["b/x", "f10.cnf"], ["formulas", "formula-3"]]
    ]


def test_the_frame_and_the_file_agree(folder, tmp_path):
    results = quick(folder, output=tmp_path / "run")
    written = pd.read_csv(tmp_path / "run/results.csv")
    pd.testing.assert_frame_equal(results.dropna(axis=1), written.dropna(axis=1))
    assert "scikit-learn" in query(tmp_path / "run", "SELECT versions FROM runs")[0][0]


def test_names_stay_text(tmp_path):
    quick({"=1+1": FORMULA, "../<b>": FORMULA}, output=tmp_path, save_datasets="npz")
    with (tmp_path / "results.csv").open() as file:
        assert [row["formula"] for row in csv.DictReader(file)] == ["'=1+1", "../<b>"]
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert len(list((tmp_path / "datasets/formulas").iterdir())) == 2


def test_no_spreadsheet_finds_a_formula_whatever_its_separator(tmp_path):
    names = ["a;=1+1", "b\t@c", "d\r=2", " -3", 'e;"+4']
    quick(dict.fromkeys(names, FORMULA), {"=cmd": "valiant"}, output=tmp_path)
    cells = re.split(r"[,;\t\r\n]", (tmp_path / "results.csv").read_bytes().decode())
    assert not [cell for cell in cells if re.match(r'["\s]*[=+@-]', cell)]
    assert len(pd.read_csv(tmp_path / "results.csv")) == len(names)


def test_a_malformed_file_with_a_name_that_is_not_utf8_stops_nothing(folder):
    (folder / "caf\udce9.cnf").write_text("oops")
    assert quick(folder).status.tolist() == ["unreadable"] + ["ok"] * 6


def test_any_name_can_be_saved_and_gives_the_same_scores(tmp_path):
    names = [".a", "a", "café (1)", "50%41/b", "式" * 40]
    first = quick(dict.fromkeys([*names, "式" * 100], FORMULA), output=tmp_path, save_datasets="npz")
    again = quick(tmp_path / "datasets")
    assert len(again) == 6 and set(first.seed[:5]) <= set(again.seed)


def test_more_formulas_join_a_folder_and_none_is_repeated(folder, tmp_path):
    quick([folder / "f1.cnf", folder / "f2.cnf"], output=tmp_path / "run")
    assert quick(folder, output=tmp_path / "run").equals(quick(folder))
    assert query(tmp_path / "run", "SELECT run FROM formulas ORDER BY id") == [(1,)] * 2 + [(2,)] * 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seed: 0, not 1"),
        ({"protocol": KFold(3)}, "protocol folds: 5, not 3"),
        ({"protocol": HoldOut()}, "KFold, not HoldOut"),
        ({"sampling": Sampling(60, 61)}, "non_models: 60, not 61"),
        ({"learners": {"net": MLP(2, alpha=1)}}, "net alpha: 0.0001, not 1"),
        ({"learners": "tree"}, r"\['net'\], not \['tree'\]"),
        ({"formulas": random_cnf(20, 40, seed=1)}, "another 'formula-1'"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(tmp_path, change, cause):
    settings = {"formulas": FORMULA, "learners": {"net": MLP(2)}, "output": tmp_path}
    first = quick(**settings)
    with pytest.raises(InputError, match=cause):
        quick(**settings | change)
    assert quick(**settings).equals(first)


def test_a_mended_file_is_read_again(tmp_path):
    (tmp_path / "f.cnf").write_text("oops")
    assert quick(tmp_path / "f.cnf", output=tmp_path / "run").status.tolist() == ["unreadable"]
    FORMULA.write(tmp_path / "f.cnf")
    assert quick(tmp_path / "f.cnf", output=tmp_path / "run").status.tolist() == ["ok"]


def test_a_folder_that_is_busy_foreign_or_of_another_format_is_refused(tmp_path):
    with open_store(tmp_path / "run", {}), pytest.raises(InputError, match="another study is running"):
        quick(FORMULA, output=tmp_path / "run")
    query(tmp_path / "run", "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        quick(FORMULA, output=tmp_path / "run")
    (tmp_path / "run/study.sqlite").write_text("not a database, but long enough to look like one" * 9)
    with pytest.raises(InputError, match="not a database"):
        quick(FORMULA, output=tmp_path / "run")
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not from a study"):
        quick(FORMULA, output=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_users_figure_is_never_replaced(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/accuracy.png").write_text("mine")
    with pytest.raises(InputError, match=r"accuracy\.png is not from a study"):
        quick(FORMULA, output=tmp_path)


@pytest.mark.parametrize("kind", ["csv", "npz"])
@pytest.mark.parametrize("negatives", ["uniform", "mixed"])
def test_saved_datasets_give_the_same_scores(folder, tmp_path, kind, negatives):
    first = quick(
        folder, ["valiant", "tree"], output=tmp_path / "run", save_datasets=kind, negatives=negatives
    )
    again = quick(tmp_path / "run", ["valiant", "tree"])
    assert again[[*SCORES, "family"]].equals(first[[*SCORES, "family"]])
    assert again.near_miss_rejected.isna().all()


def test_a_repeated_row_of_a_users_dataset_counts_once():
    dataset = Sampling(30, 30).dataset(FORMULA)
    doubled = Dataset(np.tile(dataset.rows, (2, 1)).astype(int), np.tile(dataset.labels, 2))
    assert quick(doubled).tested[0] == 60


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formulas": "no-such.cnf"}, "no such file"),
        ({"formulas": []}, "no formulas"),
        ({"formulas": [[1, 2]]}, "not list"),
        ({"learners": "tre"}, "did you mean 'tree'"),
        ({"learners": "no_such_module:make"}, "No module named"),
        ({"learners": {"class": MLP}}, "fit and predict"),
        ({"learners": MLP(0)}, "above 0"),
        ({"learners": learner("mlp", layers=[0])}, "above 0"),
        ({"learners": [MLP(1), MLP(2)]}, "one name"),
        ({"protocol": NeuronSearch()}, "'valiant' has none"),
        ({"sampling": Sampling(3)}, "at least 5 models"),
        ({"save_datasets": "csv"}, "output folder"),
        ({"negatives": "far"}, "uniform, near or mixed"),
        ({"workers": 0}, "one worker"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        quick(**{"formulas": Cnf([[1]], 9)} | options)


def test_a_study_never_loads_torch_and_the_command_loads_only_what_it_uses(tmp_path):
    FORMULA.write(tmp_path / "f.cnf")
    program = """
import sys
from tollens import Cnf, cli, study
cli.app(["study", "f.cnf", "--learner", "mlp", "--learner", "valiant"], standalone_mode=False)
assert not {"sklearn", "pandas", "matplotlib"} & set(sys.modules)
assert study(Cnf([[1, 2]], 8), ["mlp", "forest"]).accuracy.min() > 0.9
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
