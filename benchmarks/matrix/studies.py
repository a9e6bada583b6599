"""The learners, `study` and `reproduce`."""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import tollens as tl
from benchmarks.matrix.cases import Job, case, script, tollens

LAYERS = (200, 100)
MLP = {"covers": ["MLP"], "peer": "scikit-learn"}
# Name: the number of inputs, and their type. Bits reach scikit-learn as float32, which is its fastest.
INPUTS = {
    "100 bits": (100, bool),
    "100 float64": (100, float),
    "100 float32": (100, np.float32),
    "2,000 float64": (2000, float),
    "2,000 float32": (2000, np.float32),
}

# What `study` does, as a user of UniGen and scikit-learn would write it.
PEER_STUDY = """
import pathlib, warnings
import numpy as np, pyunigen
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier

def accuracy(path, random=np.random.default_rng(0)):
    lines = [line.split() for line in path.read_text().splitlines()]
    variables = next(int(line[2]) for line in lines if line[0] == "p")
    clauses = np.array([line[:-1] for line in lines if line[0] not in "cp"], int)
    sampler = pyunigen.Sampler(seed=1)
    for clause in clauses.tolist():
        sampler.add_clause(clause)
    drawn = sampler.sample(num=500, sampling_set=list(range(1, variables + 1)))[2]
    models = np.unique([[literal > 0 for literal in sorted(model, key=abs)] for model in drawn], axis=0)
    others = random.random((1000, variables)) < 0.5
    others = others[~(others[:, abs(clauses) - 1] == (clauses > 0)).any(axis=2).all(axis=1)][:500]
    order = random.permutation(len(models) + len(others))
    rows = np.concatenate([models, others], dtype=np.float32)[order]
    return cross_val_score(MLPClassifier((200, 100), random_state=0), rows, order < len(models)).mean()

def mean_accuracy():
    with warnings.catch_warnings(action="ignore"):
        return float(np.mean([accuracy(path) for path in sorted(pathlib.Path("formulas").iterdir())]))
"""

PEER_DATASETS = """
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
model, tables = MLPClassifier((200, 100), random_state=0), np.load("datasets.npz").values()
print(np.mean([cross_val_score(model, t[:, :-1].astype(np.float32), t[:, -1]).mean() for t in tables]))
"""


def examples(rows, inputs, kind, seed, classes=2):
    """Our inputs, scikit-learn's, and labels that a linear function decides."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, inputs), np.float32)
    y = (X[:, :20] @ random.standard_normal((20, classes), np.float32)).argmax(axis=1)
    X = X > 0 if kind is bool else X.astype(kind)
    return X, X.astype(np.float32) if kind is bool else X, y


def networks(seed, **parameters):
    from sklearn.neural_network import MLPClassifier

    warnings.filterwarnings("ignore", module="sklearn")
    return [kind(LAYERS, random_state=seed, **parameters) for kind in (tl.MLP, MLPClassifier)]


def fit(rows, seed, inputs, kind, classes=2, **parameters):
    X, their_X, y = examples(rows, inputs, kind, seed, classes)
    ours, theirs = networks(seed, max_iter=5, **parameters)
    return Job(
        lambda: ours.fit(X, y).loss_curve_,
        lambda: theirs.fit(their_X, y).loss_curve_,
        partial(np.allclose, atol=0.01),
    )


def predict(rows, seed, inputs, kind):
    X, their_X, y = examples(max(rows, 200), inputs, kind, seed)
    ours, theirs = networks(seed, max_iter=2)
    ours.fit(X[:200], y[:200])
    theirs.fit(their_X[:200], y[:200])
    X, their_X = X[:rows], their_X[:rows]
    return Job(lambda: ours.predict(X), lambda: theirs.predict(their_X), lambda a, b: np.mean(a == b) > 0.99)


for name, (inputs, kind) in INPUTS.items():
    usual = 1000 if inputs > 1000 else 2000
    case(f"MLP.fit, {name}", unit="rows", sizes=(100, usual, 10 * usual), **MLP)(
        partial(fit, inputs=inputs, kind=kind)
    )
    case(f"MLP.predict, {name}", unit="rows", sizes=(1, usual, 10 * usual), **MLP)(
        partial(predict, inputs=inputs, kind=kind)
    )


@case("MLP.fit, 100 float32, large batches", unit="rows a batch", sizes=(500, 2000, 20_000), **MLP)
def _(size, seed):
    return fit(20_000, seed, 100, np.float32, batch_size=size)


@case("MLP.fit, 100 float32, many classes", unit="classes", sizes=(3, 20, 200), **MLP)
def _(size, seed):
    return fit(4000, seed, 100, np.float32, classes=size)


@case("Valiant", covers=["Valiant"], unit="variables", sizes=(10, 50, 500))
def _(size, seed):
    """Its job is the candidate clauses, so it grows as the cube of the variables."""
    X, _, y = examples(1000, max(size, 20), bool, seed)
    X = X[:, :size]
    return Job(lambda: tl.Valiant().fit(X[250:], y[250:]).predict(X[:250]))


def formulas(count, seed):
    from tollens.boolean import random_cnf

    return [random_cnf(30, 100, seed=1000 * seed + number) for number in range(count)]


def write_formulas(count, seed):
    for number, formula in enumerate(formulas(count, seed)):
        formula.write(f"formulas/{number}.cnf")


def close(ours, theirs):
    """Each side draws its own rows and folds, so their accuracies agree only within a point or two."""
    return abs(ours - theirs) < 0.025


def print_alike(ours, theirs):
    return close(json.loads(ours)["summary"][0]["accuracy"], float(theirs.split()[-1]))


STUDY = {"unit": "formulas", "sizes": (1, 5, 50), "peer": "pyunigen and scikit-learn", "peer_limit": 25}


@case("study", covers=["study"], **STUDY)
def _(size, seed):
    write_formulas(size, seed)

    def peer():
        exec(PEER_STUDY, names := {})
        return names["mean_accuracy"]()

    return Job(lambda: tl.study(Path("formulas"), workers=1).accuracy.mean(), peer, close)


@case("tollens study", covers=["tollens study"], **STUDY)
def _(size, seed):
    write_formulas(size, seed)
    return Job(
        tollens("study", "formulas", "--json", "-j", 1),
        script(f"{PEER_STUDY}\nprint(mean_accuracy())"),
        print_alike,
    )


@case(
    "tollens study, saved datasets",
    covers=["tollens study"],
    unit="datasets",
    sizes=(1, 2, 20),
    peer="scikit-learn",
    peer_limit=30,
)
def _(size, seed):
    from tollens.studies import Sampling

    datasets = [Sampling().dataset(formula) for formula in formulas(size, seed)]
    np.savez("datasets.npz", *(np.column_stack([each.rows, each.labels]) for each in datasets))
    return Job(tollens("study", "datasets.npz", "--json", "-j", 1), script(PEER_DATASETS), print_alike)


@case("tollens study -o", covers=["tollens study"], unit="formulas", sizes=(1, 5, 50))
def _(size, seed):
    write_formulas(size, seed)
    return Job(tollens("study", "formulas", "--learner", "valiant", "-j", 1, "-o", "run", clears="run"))


TABLE3 = {"unit": "formulas a column", "sizes": (1, 2, 8)}


@case("reproduce", covers=["reproduce"], **TABLE3)
def _(size, seed):
    return Job(lambda: tl.reproduce("table3", formulas=size, seed=seed, workers=1).summary)


@case("tollens reproduce", covers=["tollens reproduce"], **TABLE3)
def _(size, seed):
    return Job(tollens("reproduce", "table3", "-n", size, "--seed", seed, "-j", 1))
