"""`audit`, `extract`, `mine`, `rank_rules` and `refine`. Only `mine` has a peer."""

import inspect
import json
from pathlib import Path

import numpy as np

import tollens as tl
from benchmarks.matrix.cases import Job, case, script, tollens
from tollens.boolean import random_cnf

QUIET = {"show_progress": False}


def formula_of(variables, seed):
    """Random 3-CNF in blocks of 20 variables, so that sampling it is not what gets timed."""
    rng, clauses, size = np.random.default_rng(seed), [], min(variables, 20)
    for first in range(0, variables, size):
        while tl.count(block := random_cnf(size, 3 * size, seed=int(rng.integers(1 << 31)))) < 1.35**size:
            pass
        clauses += [[literal + first * np.sign(literal) for literal in clause] for clause in block]
    return tl.Cnf(clauses, variables)


def examples_of(formula, seed):
    """500 models and 500 uniform rows, with their labels."""
    uniform = np.random.default_rng(seed).random((500, formula.variables)) < 0.5
    rows = np.concatenate((tl.sample(formula, 500, seed=seed).rows, uniform))
    return rows, formula.satisfied_by(rows)


@case("audit, network", covers=["audit"], unit="variables", sizes=(20, 60, 600))
def _(size, seed):
    formula = formula_of(size, seed)
    network = tl.MLP((200, 100), max_iter=20, random_state=seed).fit(*examples_of(formula, seed))
    return Job(lambda: tl.audit(network, formula, **QUIET).verdict)


@case("audit, tree", covers=["audit"], unit="variables", sizes=(20, 40, 400))
def _(size, seed):
    from sklearn.tree import DecisionTreeClassifier

    formula = formula_of(size, seed)
    tree = DecisionTreeClassifier(random_state=seed).fit(*examples_of(formula, seed))
    return Job(lambda: tl.audit(tree, formula, **QUIET).verdict)


@case("tollens audit", covers=["tollens audit"], unit="variables", sizes=(20, 40, 400))
def _(size, seed):
    formula_of(size, seed).write("f.cnf")
    return Job(tollens("audit", "f.cnf", exit_code=1))


@case("extract, by queries", covers=["extract"], unit="variables", sizes=(10, 20, 200))
def _(size, seed):
    formula = formula_of(size, seed)
    models = tl.sample(formula, 500, seed=seed).rows
    return Job(lambda: len(tl.extract(formula.satisfied_by, formula, examples=models, **QUIET).formula))


@case("tollens extract, by proofs", covers=["tollens extract"], unit="variables", sizes=(20, 40, 400))
def _(size, seed):
    formula_of(size, seed).write("f.cnf")
    return Job(tollens("extract", "--model", "f.cnf", "-o", "found.rules"))


@case("refine, network", covers=["refine"], unit="variables", sizes=(20, 40, 400))
def _(size, seed):
    formula = formula_of(size, seed)
    return Job(lambda: tl.refine(tl.MLP((200, 100)), formula, rounds=2, **QUIET).recall)


@case("refine, Valiant", covers=["refine"], unit="variables", sizes=(10, 20, 200))
def _(size, seed):
    formula = formula_of(size, seed)
    return Job(lambda: tl.refine(tl.Valiant(3), formula, **QUIET).equivalent)


def labels_of(rows, columns, seed):
    """The labels of a hierarchy in which each has six children."""
    import pandas as pd

    rng, labels = np.random.default_rng(seed), np.ones((columns + 1, rows), bool)
    for label in range(1, columns + 1):
        labels[label] = labels[(label - 1) // 6] & (rng.random(rows) < 0.5)
    return pd.DataFrame(labels[1:].T, columns=[f"y{number}" for number in range(columns)])


def peer_rules(frame, k):
    """mlxtend on the same job, spared the test against chance and the removal of implied rules.

    It needs each label's negation as an item. It returns its rules as clauses.
    """
    import pandas as pd
    from mlxtend.frequent_patterns import apriori, association_rules

    items = pd.concat([frame, (~frame).add_prefix("-")], axis=1)
    frequent = apriori(items, min_support=9.5 / len(frame), use_colnames=True, max_len=k, low_memory=True)
    rules = association_rules(frequent, len(frame), min_threshold=1.0, return_metrics=["confidence"])
    return [
        sorted([*(f"-{item}".removeprefix("--") for item in premise), *conclusion])
        for premise, conclusion in zip(rules["antecedents"], rules["consequents"], strict=True)
        if len(conclusion) == 1
    ]


def among(rules, clauses):
    """Whether there are rules, and the peer has each of them."""
    ours, theirs = tl.Cnf.from_rules(rules), set(map(frozenset, clauses))
    named = ({"-" * (x < 0) + ours.names[abs(x) - 1] for x in clause} for clause in ours)
    return len(ours) > 0 and all(clause in theirs for clause in named)


def mining(frame, k):
    return Job(lambda: tl.mine(frame, k=k, min_support=10).to_rules(), lambda: peer_rules(frame, k), among)


@case("mine, wide", covers=["mine"], unit="columns", sizes=(10, 50, 500), peer="mlxtend", peer_limit=5)
def _(size, seed):
    return mining(labels_of(2000, size, seed), 3)


@case("mine, long", covers=["mine"], unit="rows", sizes=(500, 50_000, 500_000), peer="mlxtend", peer_limit=5)
def _(size, seed):
    return mining(labels_of(size, 20, seed), 3)


@case("mine, categories", covers=["mine"], unit="rows", sizes=(500, 20_000, 200_000))
def _(size, seed):
    """A table of words with empty cells, identifiers and measurements, read from its file."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    kinds = rng.integers(18, size=(8, size))
    words = {f"c{n}": kinds[n // 3] // (1, 3, 9)[n % 3] for n in range(24)}
    frame = pd.DataFrame(words).map("kind {}".format).mask(rng.random((size, 24)) < 0.01)
    frame.assign(id=[f"r{n}" for n in range(size)], amount=rng.random(size)).to_csv("t.csv", index=False)
    return Job(lambda: len(tl.mine(Path("t.csv"))))


@case(
    "tollens mine",
    covers=["tollens mine"],
    unit="rows",
    sizes=(500, 20_000, 200_000),
    peer="mlxtend",
    peer_limit=8,
)
def _(size, seed):
    labels_of(size, 30, seed).astype(int).to_csv("t.csv", index=False)
    call = "print(json.dumps(peer_rules(pandas.read_csv('t.csv', dtype=bool), 3)))"
    peer = script(f"import json, pandas\n{inspect.getsource(peer_rules)}\n{call}")
    ours = tollens("mine", "t.csv", "--min-support", 10)
    return Job(ours, peer, lambda rules, clauses: among(rules, json.loads(clauses)))


@case("rank_rules", covers=["rank_rules"], unit="entities", sizes=(30, 100, 1000))
def _(size, seed):
    rng = np.random.default_rng(seed)
    pairs = (np.unique(rng.integers(size, size=(4 * size, 2)), axis=0) for _ in range(6))
    relations = [tl.Relation(f"r{number}", ("Things", "Things"), rows) for number, rows in enumerate(pairs)]
    theory = tl.Theory(tl.Domain("Things", range(size)), *relations)
    return Job(lambda: len(tl.rank_rules(theory)))
