"""`run_v1` holds two runs of format 1, which must always open and resume. Never write them again."""

import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tollens.boolean import Cnf, random_cnf
from tollens.core.errors import InputError
from tollens.learners import MLP
from tollens.studies import Dataset, HoldOut, Sampling, pages, study
from tollens.studies.estimators import learner
from tollens.studies.paper.experiment import generated

FORMULA = random_cnf(12, 20, seed=0)
LEARNERS = {"mlp": learner("mlp", layers=[16]), "tree": "tree", "valiant": "valiant"}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(pages, "_plots", lambda *_: [])


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("run_v1"), tmp_path / "v1")


def execute(folder, text):
    with closing(sqlite3.connect(folder / "study.sqlite")) as connection, connection:
        return connection.execute(text).fetchall()


def quick(learners, output, formulas=FORMULA, **options):
    return study(formulas, learners, sampling=Sampling(20, 20), output=output, workers=1, **options)


def test_a_run_of_format_1_opens_whole_and_resumes(stored):
    run = stored / "from_shell"
    before = (run / "results.csv").read_text()
    options = {"sampling": Sampling(40, 40), "save_datasets": "npz", "workers": 1}
    results = study(stored / "formulas", LEARNERS, output=run, **options)
    assert (run / "results.csv").read_text().startswith(before)
    assert execute(run, "SELECT formula FROM formulas WHERE run = 2") == [("random3-12-24-0003.cnf",)]
    assert results.status.tolist() == ["ok"] * 6 + ["unsatisfiable"] * 3 + ["ok"] * 3
    assert "random3-12-24-0001.cnf" in (run / "report.html").read_text()
    with pytest.raises(InputError, match="seed: 0, not 1"):
        study(stored / "formulas", LEARNERS, output=run, seed=1, **options)


@pytest.mark.skipif(LogisticRegression().solver != "lbfgs", reason="its defaults now make another learner")
def test_a_run_of_format_1_knows_the_objects_that_it_was_given(stored):
    run, cube = stored / "from_python", (np.arange(32)[:, None] >> np.arange(5)) & 1
    before = (run / "results.csv").read_text()
    study(
        {"formula": Cnf([[1, 2], [-1, 3]], 6), "dataset": Dataset(cube, cube[:, 0])},
        {"net": MLP(4), "linear": LogisticRegression()},
        protocol=HoldOut(),
        sampling=Sampling(12, 12, "mixed", 1),
        output=run,
        save_datasets="csv",
    )
    assert (run / "results.csv").read_text() == before
    assert execute(run, "SELECT run FROM formulas") == [(1,), (1,)]


def test_generated_formulas_keep_their_digests():
    assert generated("family", 0, random_cnf, 100, 350).digest() == "f68888f2db11bac4ea318bbb3bd7883d"


@pytest.mark.parametrize(("run", "protocol"), [("from_shell", None), ("from_python", HoldOut())])
def test_datasets_of_format_1_give_the_stored_scores(stored, run, protocol):
    name, model = ("mlp", MLP(16)) if run == "from_shell" else ("net", MLP(4))
    expected = pd.read_csv(stored / run / "results.csv").query(f"learner == '{name}' and status == 'ok'")
    again = study(stored / run / "datasets", model, protocol=protocol, workers=1)
    columns = ["seed", "positives", "negatives", "accuracy", "recall"]
    assert again.sort_values("seed")[columns].to_numpy() == pytest.approx(
        expected.sort_values("seed")[columns].to_numpy()
    )


def test_a_run_resumes_after_scikit_learn_has_gained_a_parameter(tmp_path):
    first = quick("tree", tmp_path)
    execute(tmp_path, "UPDATE settings SET json = json_remove(json, '$.tree.ccp_alpha')")
    with pytest.raises(InputError, match="other settings"):
        quick("tree", tmp_path)
    execute(tmp_path, """UPDATE runs SET versions = json_set(versions, '$."scikit-learn"', '0.1')""")
    assert quick("tree", tmp_path).equals(first)


def written(answer):
    """A learner as a user's file defines it, always under the same name."""
    names = {}
    exec(f"class Mine:\n def fit(self, X, y): pass\n def predict(self, X): return {answer}", names)
    return names["Mine"]()


def first_columns(count):
    return make_pipeline(FunctionTransformer(lambda X: X[:, :count]), LogisticRegression())


@pytest.mark.parametrize(
    ("make", "first", "second"),
    [
        (written, "X[:, 0]", "X[:, 1]"),
        (first_columns, 2, 3),
        (lambda seed: MLP(2, max_iter=2, random_state=np.random.RandomState(seed)), 0, 1),
    ],
)
def test_a_learner_that_has_changed_under_its_name_is_refused(tmp_path, make, first, second):
    results = quick({"mine": make(first)}, tmp_path)
    with pytest.raises(InputError, match="learner 'mine' has changed"):
        quick({"mine": make(second)}, tmp_path)
    assert quick({"mine": make(first)}, tmp_path).equals(results)


def test_a_mended_learner_gets_another_try(tmp_path):
    assert quick(written("typo"), tmp_path).status.tolist() == ["learner_failed"]
    assert quick(written("X[:, 0]"), tmp_path).status.tolist() == ["ok"]


def test_an_edited_file_is_refused(tmp_path):
    FORMULA.write(tmp_path / "f.cnf")
    quick("valiant", tmp_path / "run", tmp_path / "f.cnf")
    FORMULA.with_clauses([[1, 2]]).write(tmp_path / "f.cnf")
    with pytest.raises(InputError, match=r"another 'f\.cnf'"):
        quick("valiant", tmp_path / "run", tmp_path / "f.cnf")


@contextmanager
def no_file_beyond(size):
    """Writes fail as on a full disk. Python ignores the signal that comes with them."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("count", "variables", "victim"), [(80, 12, r"study\.sqlite"), (3, 2000, r"formula-3\.csv")]
)
def test_a_full_disk_leaves_every_output_whole_and_the_run_resumes(tmp_path, count, variables, victim):
    formulas = [FORMULA] * (count - 1) + [Cnf([[1]], variables)]
    options = {"learners": written("X[:, 0]"), "save_datasets": "csv", "protocol": HoldOut()}
    quick(output=tmp_path / "run", formulas=formulas[:2], **options)
    outputs = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.suffix != ".sqlite"}
    expected = quick(output=tmp_path / "elsewhere", formulas=formulas, **options)
    with pytest.raises(InputError, match=victim), no_file_beyond(32_768):
        quick(output=tmp_path / "run", formulas=formulas, **options)
    assert all(path.read_bytes() == content for path, content in outputs.items())
    assert [path.name for path in (tmp_path / "run").rglob(".*")] == [".lock"]
    assert execute(tmp_path / "run", "PRAGMA integrity_check") == [("ok",)]
    assert quick(output=tmp_path / "run", formulas=formulas, **options).equals(expected)
