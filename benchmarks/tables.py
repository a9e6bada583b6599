"""`tollens fit` with default settings on public multi-label tables. Test rows choose nothing.

python -m benchmarks.tables time        # the two FUN fits, through the shell
python -m benchmarks.tables scores      # average precision beside C-HMCNN's
python -m benchmarks.tables few-labels  # exact match with 10% of the rows labelled, without and with rules
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmarks.harness import data_folder, duration, print_table
from tollens import Cnf, RuleClassifier

C_HMCNN = {
    "cellcycle_FUN": 0.255,
    "eisen_FUN": 0.306,
    "enron": 0.756,
    "imclef07a": 0.956,
    "cellcycle_GO": 0.413,
}


@cache
def load(name):
    """The rules' file, and the inputs and labels of the training rows and of the test rows."""
    folder = data_folder() / "tables" / name
    frames = [pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test")]
    return folder / "labels.rules", *(
        (frame.filter(regex="^x"), frame.filter(regex="^y_")) for frame in frames
    )


def interval(values, scale=1, digits=4):
    """The mean, and half the width of its 95% interval."""
    mean = f"{scale * np.mean(values):.{digits}f}"
    if len(values) < 2:
        return mean
    return f"{mean} ± {scale * stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.{digits}f}"


def valid(rules, predictions):
    """The share of valid rows, by the crisp evaluator and not by the model's own layer."""
    return Cnf.from_rules(rules, list(predictions)).satisfied_by(predictions.to_numpy()).mean()


def precision(name, seed):
    """Average precision on the test rows, and the share of them that is valid."""
    rules, train, (x, y) = load(name)
    model = RuleClassifier(rules, random_state=seed).fit(*train)
    return average_precision_score(y, model.predict_proba(x), average="micro"), valid(rules, model.predict(x))


def exact_matches(name, seed):
    """Exact match and validity, without rules and with. Both run the whole of `fit` on the same rows."""
    rules, (train_x, train_y), (x, y) = load(name)
    labels, figures = train_y.to_numpy(float, copy=True), []
    labels[np.random.default_rng(seed).permutation(len(labels))[len(labels) // 10 :]] = np.nan
    for known in ("", rules):
        model = RuleClassifier(known, random_state=seed).fit(train_x, pd.DataFrame(labels, columns=y.columns))
        found = model.predict(x)
        figures += [(found == y).all(axis=1).mean(), valid(rules, found)]
    return figures


def scores(name, seeds):
    precisions, shares = np.transpose([precision(name, seed) for seed in range(seeds)])
    return name, seeds, C_HMCNN[name], interval(precisions), f"{shares.mean():.1%}"


def few_labels(name, seeds):
    plain, plain_valid, ruled, ruled_valid = np.transpose(
        [exact_matches(name, seed) for seed in range(seeds)]
    )
    figures = (interval(values, 100, 2) for values in (plain, ruled, ruled - plain))
    return name, seeds, *figures, f"{plain_valid.mean():.1%}", f"{ruled_valid.mean():.1%}"


def timed(name, _):
    folder = data_folder() / "tables" / name
    with tempfile.TemporaryDirectory() as model:
        options = ["--rules", folder / "labels.rules", "--target", "y_*", "-o", model]
        start = time.perf_counter()
        command = [sys.executable, "-m", "tollens", "fit", folder / "train.csv.gz", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return name, duration(time.perf_counter() - start)


JOBS = {
    "time": (timed, list(C_HMCNN)[:2], ["tollens fit"]),
    "scores": (scores, list(C_HMCNN), ["Seeds", "C-HMCNN", "Tollens", "Valid"]),
    "few-labels": (
        few_labels,
        ["yeast", *C_HMCNN],
        ["Seeds", "Without rules, %", "With rules, %", "Paired gain", "Valid without", "Valid with"],
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    measure, sets, header = JOBS[options.job]
    print_table(["Set", *header], (measure(name, options.seeds) for name in options.sets or sets))


if __name__ == "__main__":
    main()
