"""What a user of pandas and scikit-learn would write for the loans of `matrix/tables.py`.

It imports nothing of Tollens, and scikit-learn only to fit or predict, so that start-up is compared fairly.
"""

import itertools
import warnings

import numpy as np
import pandas as pd

TARGETS = ["review", "fast", "tier"]
TIERS = ["bronze", "gold", "silver"]


def read(path):
    return pd.read_csv(path, engine="pyarrow", dtype={"id": "str"})


def violations(table):
    """For each rule, the rows that break it."""
    review, fast, gold = table["review"] == "Yes", table["fast"] == 1, table["tier"] == "gold"
    late = pd.to_datetime(table["filed"]) - pd.to_datetime(table["opened"]) > pd.Timedelta(days=30)
    return [
        (table["amount"] > table["limit"]) & ~review,
        review & fast,
        table["region"].isin(["North", "East"]) & table["income"].isna() & gold,
        gold & ~fast,
        late & ~review,
    ]


def encode(table, features):
    """`features` holds (name, kind, centre, scale, gaps, categories) for each input."""
    columns = []
    for name, kind, centre, scale, gaps, categories in features:
        if kind == "category":
            codes = pd.Index(categories).get_indexer(table[name].str.lower())
            columns += [codes == code for code in range(len(categories))]
            continue
        values = table[name]
        if kind == "date":
            values = (pd.to_datetime(values) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        z = np.nan_to_num((values.to_numpy(float) - centre) / scale)
        columns += [z / np.sqrt(1 + (z / 3) ** 2), *([values.isna()] if gaps else [])]
    return np.array(columns, np.float32).T


def networks(weights):
    """scikit-learn's networks with these weights. A regressor gives the logits."""
    from sklearn.neural_network import MLPRegressor

    found = []
    for each in weights:
        network = MLPRegressor([len(bias) for bias in each[1:-2:2]])
        network.coefs_, network.intercepts_ = [np.ascontiguousarray(w.T) for w in each[::2]], each[1::2]
        network.n_layers_, network.out_activation_ = len(each) // 2 + 1, "identity"
        found.append(network)
    return found


def predict(table, features, ensemble):
    """The best valid row and the marginals, from a list of the outputs that the rules can allow."""
    x = encode(table, features)
    logits = np.mean([network.predict(x) for network in ensemble], axis=0)
    review, fast, tier = np.array(list(itertools.product((0, 1), (0, 1), range(3)))).T
    kept = ~((review == 1) & (fast == 1) | (tier == 1) & (fast == 0))
    outputs = np.column_stack((review, fast, np.eye(3)[tier]))[kept].astype(np.float32)
    late = pd.to_datetime(table["filed"]) - pd.to_datetime(table["opened"]) > pd.Timedelta(days=30)
    scores = logits @ outputs.T
    scores[np.ix_((table["amount"] > table["limit"]) | late, outputs[:, 0] == 0)] = -np.inf
    no_gold = table["region"].isin(["North", "East"]) & table["income"].isna()
    scores[np.ix_(no_gold, outputs[:, 3] == 1)] = -np.inf
    best, weights = outputs[scores.argmax(1)], np.exp(scores - scores.max(1, keepdims=True))
    chances = weights @ outputs / weights.sum(1, keepdims=True)
    return pd.DataFrame(
        {
            "review": pd.array(["No", "Yes"], "str").take(best[:, 0].astype(int)),
            "review_probability": chances[:, 0],
            "fast": best[:, 1].astype(int),
            "fast_probability": chances[:, 1],
            "tier": pd.array(TIERS, "str").take(best[:, 2:].argmax(1)),
            "tier_probability": (chances[:, 2:] * best[:, 2:]).sum(1),
        }
    )


def fit(table, features, plan):
    """The accuracy of MLPClassifiers of the `plan`'s shapes and epochs. They have no dropout and no rules."""
    from sklearn.neural_network import MLPClassifier

    x, tiers = encode(table, features), [table["tier"] == tier for tier in TIERS]
    y = np.column_stack([table["review"] == "Yes", table["fast"], *tiers])
    cut, scores = len(x) * 4 // 5, []
    for hidden, epochs in plan:
        network = MLPClassifier(
            hidden, batch_size=min(128, cut), max_iter=epochs, n_iter_no_change=epochs, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            network.set_params(learning_rate_init=2e-3).fit(x[:cut], y[:cut])
        scores.append((network.predict(x[cut:]) == y[cut:]).all(axis=1).mean())
    return max(scores)
