"""`RuleClassifier` and the commands on tables, beside pandas and scikit-learn.

To predict, the peer has our networks' weights and the rules as hand-written masks. To fit, it trains networks
of the same shapes for as many steps.
"""

import json
import math
import pickle
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.matrix.cases import Job, case, script, tollens

SKLEARN = "scikit-learn, pandas"
RULES = """\
amount > limit -> review
review -> not fast
region in ("North", "East") and income is missing -> tier != "gold"
tier = "gold" -> fast
filed - opened > 30 -> review
"""
TARGETS = ["review", "fast", "tier"]
PEER = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); from tables_peer import *\n"


def loans(rows, seed):
    """A made-up table that obeys RULES."""
    import pandas as pd

    rng = np.random.default_rng([seed, rows])
    table = pd.DataFrame(rng.normal(size=(rows, 8)).round(3), columns=[f"score{n}" for n in range(8)])
    table.insert(0, "id", [f"L{row:07}" for row in range(rows)])
    table["amount"] = rng.lognormal(8, 0.7, rows).round(2)
    table["limit"] = rng.choice([4000, 6000, 9000], rows)
    table["income"] = np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(10, 0.5, rows).round())
    table["region"] = rng.choice(["North", "East", "South", "West", "Centre"], rows)
    opened, delay = np.datetime64("2023-01-01") + rng.integers(700, size=rows), rng.integers(34, size=rows)
    table["opened"], table["filed"] = opened.astype(str), (opened + delay).astype(str)
    review = (table["amount"] > table["limit"]) | (delay > 30) | (table["score0"] + table["score1"] > 1.5)
    fast = ~review & (table["score2"] + rng.normal(0, 0.2, rows) > -0.5)
    gold = fast & (table["score3"] > 0) & table["income"].notna()
    tier = np.where(gold, "gold", np.where(review, "bronze", "silver"))
    return table.assign(review=np.where(review, "Yes", "No"), fast=fast.astype(int), tier=tier)


def split(table):
    return table.drop(columns=["id", *TARGETS]), table[TARGETS]


@cache
def fitted(seed):
    from tollens import RuleClassifier

    return RuleClassifier(RULES).fit(*split(loans(300, seed)))


def peer_model(model):
    from benchmarks import tables_peer

    return [astuple(feature) for feature in model.features], tables_peer.networks(model.networks)


def same_predictions(ours, theirs):
    labels = [name for name in TARGETS if name in ours]
    chances = [name for name in ours if name.endswith("_probability")]
    same = (ours[labels].to_numpy() == theirs[labels].to_numpy()).all(axis=1)
    return same.mean() > 0.999 and np.allclose(ours[chances][same], theirs[chances][same], atol=1e-4)


def training_plan(table):
    """The inputs' encoding, and the shape and epochs of each network that `fit` trains."""
    from tollens.syntax import parse_rules
    from tollens.tables.fitting import fit
    from tollens.tables.preparation import prepare

    problem = prepare(table, list(split(table)[0]), TARGETS, parse_rules(RULES), (), "stop")
    arm, batches = fit(problem, seed=0, compare=False).ruled, math.ceil(0.8 * len(table) / 128)
    steps = [(run, run.curve[-1][0]) for run in arm.tried] + [(arm.team[0], 1.25 * arm.team[0].steps)]
    plan = [(run.shape.hidden, round(count / batches)) for run, count in steps]
    return [astuple(feature) for feature in problem.features], plan


FITS = {"unit": "rows", "sizes": (100, 300, 3_000), "peer": SKLEARN, "peer_limit": 60}
PREDICTIONS = {"unit": "rows", "sizes": (100, 10_000, 100_000), "peer": SKLEARN}
NOISE = 0.15  # in exact match on a few held-out rows, which differ between the sides


@case("RuleClassifier.fit", covers=["RuleClassifier"], **FITS)
def _(size, seed):
    from benchmarks import tables_peer
    from tollens import RuleClassifier

    table = loans(size, seed)
    features, plan = training_plan(table)
    return Job(
        lambda: RuleClassifier(RULES).fit(*split(table)).summary_["scores"]["with_rules"]["exact_match"],
        lambda: tables_peer.fit(table, features, plan),
        lambda ours, theirs: ours > theirs - NOISE,
    )


@case("tollens fit", covers=["tollens fit"], **FITS)
def _(size, seed):
    (table := loans(size, seed)).to_csv("train.csv", index=False)
    Path("loans.rules").write_text(RULES)
    options = ["--id", "id", "--no-compare", "--json", *(f"--target={name}" for name in TARGETS)]
    return Job(
        tollens("fit", "train.csv", "--rules", "loans.rules", "-o", "model", *options, clears="model"),
        script(PEER + f"print(fit(read('train.csv'), *{training_plan(table)!r}))"),
        lambda ours, theirs: json.loads(ours)["scores"]["with_rules"]["exact_match"] > float(theirs) - NOISE,
    )


def prediction_case(method, agree):
    @case(f"RuleClassifier.{method}", covers=["RuleClassifier"], **PREDICTIONS)
    def _(size, seed):
        from benchmarks import tables_peer

        model, (x, y) = fitted(seed), split(loans(size, seed + 1))
        features, ensemble = peer_model(model.model_)
        arguments = (x, y) if method == "score" else (x,)
        return Job(
            lambda: getattr(model, method)(*arguments),
            lambda: tables_peer.predict(x, features, ensemble),
            lambda ours, theirs: agree(ours, theirs, y),
        )


prediction_case("predict", lambda ours, theirs, y: same_predictions(ours, theirs))
prediction_case("predict_table", lambda ours, theirs, y: same_predictions(ours, theirs))
prediction_case(
    "predict_proba", lambda ours, theirs, y: np.allclose(ours["fast"], theirs["fast_probability"], atol=1e-4)
)
prediction_case("score", lambda ours, theirs, y: abs(ours - (theirs[TARGETS] == y).all(axis=1).mean()) < 1e-3)


@case("RuleClassifier.save and load", covers=["RuleClassifier"], unit="labels", sizes=(5, 50, 500))
def _(size, seed):
    from tollens import RuleClassifier

    x = np.random.default_rng(seed).normal(size=(16, 20))
    rules = [f"y{label} -> y{(label - 1) // 4}" for label in range(1, size)]
    model = RuleClassifier(rules).fit(x, np.repeat(x[:, :1] > 0, size, axis=1))
    return Job(lambda: (model.save("model", overwrite=True), RuleClassifier.load("model").n_features_in_))


@case("tollens predict", covers=["tollens predict"], **PREDICTIONS)
def _(size, seed):
    import pandas as pd

    fitted(seed).save("model")
    Path("model.pickle").write_bytes(pickle.dumps(peer_model(fitted(seed).model_)))
    loans(size, seed + 1).drop(columns=TARGETS).to_csv("new.csv", index=False)
    peer = (
        "import pickle; table = read('new.csv')\n"
        "found = predict(table, *pickle.load(open('model.pickle', 'rb')))\n"
        "pd.concat((table['id'], found), axis=1).to_csv('theirs.csv', index=False)"
    )
    return Job(
        tollens("predict", "model", "new.csv", "--id", "id", "-o", "ours.csv"),
        script(PEER + peer),
        lambda *_: same_predictions(pd.read_csv("ours.csv"), pd.read_csv("theirs.csv")),
    )


def same_counts(ours, theirs):
    return [rule["broken"] for rule in json.loads(ours)["rules"]] == json.loads(theirs)


@case("tollens check", covers=["tollens check"], unit="rows", sizes=(100, 100_000, 1_000_000), peer="pandas")
def _(size, seed):
    table = loans(min(size, 100_000), seed)
    table.loc[::50, ["review", "fast"]] = "Yes", 1
    header, _, rows = table.to_csv(index=False).partition("\n")
    Path("loans.csv").write_text(f"{header}\n{rows * (size // len(table))}")
    Path("loans.rules").write_text(RULES)
    peer = (
        "used = ['amount', 'limit', 'income', 'region', 'opened', 'filed', *TARGETS]\n"
        "table = pd.read_csv('loans.csv', usecols=used, engine='pyarrow', parse_dates=used[4:6])\n"
        "print([len(np.flatnonzero(rows)) for rows in violations(table)])"
    )
    ours = tollens("check", "loans.csv", "--rules", "loans.rules", "--json", exit_code=1)
    return Job(ours, script(PEER + peer), same_counts)


@case(
    "tollens check, a hierarchy",
    covers=["tollens check"],
    unit="labels",
    sizes=(20, 200, 2_000),
    peer="pandas",
)
def _(size, seed):
    labels = np.random.default_rng(seed).random((5_000, size)) < 0.02
    header = ",".join(f"y{label}" for label in range(size))
    text = np.full((len(labels), 2 * size), ord(","), np.uint8)
    text[:, ::2], text[:, -1] = labels + ord("0"), ord("\n")
    Path("labels.csv").write_bytes(f"{header}\n".encode() + text.tobytes())
    Path("tree.rules").write_text("\n".join(f"y{n} -> y{(n - 1) // 4}" for n in range(1, size)))
    peer = (
        "y = pd.read_csv('labels.csv', engine='pyarrow').to_numpy(bool)\n"
        "print((y[:, 1:] & ~y[:, np.arange(y.shape[1] - 1) // 4]).sum(0).tolist())"
    )
    ours = tollens("check", "labels.csv", "--rules", "tree.rules", "--json", exit_code=1)
    return Job(ours, script(PEER + peer), same_counts)
