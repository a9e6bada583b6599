"""A small real case that ships with the package: Forsyth's Zoo, with some rules of zoology."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd

from tollens.core.table.reading import read_table
from tollens.report import Table
from tollens.syntax import parse_rules
from tollens.tables.fitting import fit
from tollens.tables.preparation import Problem, prepare
from tollens.tables.scoring import score

TARGETS = ["milk", "feathers", "backbone", "breathes", "type"]


def zoo() -> tuple[pd.DataFrame, str]:
    """The 101 animals, and the text of the rules."""
    folder = files(__package__)
    return read_table(str(folder / "zoo.csv")), (folder / "zoo.rules").read_text(encoding="utf-8")


def zoo_comparison(labelled: int = 15, splits: int = 3) -> Table:
    """`fit` on a few labelled animals, without the rules and with them, scored on all the others.

    The table prints as text. Each figure is the mean over the random `splits` of seeds 0, 1, and so on.
    """
    frame, text = zoo()
    inputs = [name for name in frame.columns[1:] if name not in TARGETS]
    whole = prepare(frame, inputs, TARGETS, parse_rules(text), (), "stop")
    figures = np.mean([_figures(whole, labelled, seed) for seed in range(splits)], axis=0)
    titles = "Type right", f"All {len(TARGETS)} targets right", "Rows that break a rule"
    rows = [
        [title, *(f"{share:.1%}" for share in pair)] for title, pair in zip(titles, figures.T, strict=True)
    ]
    return Table([f"Zoo: {labelled} of {len(frame)} animals labelled", "Without rules", "With rules"], rows)


def _figures(whole: Problem, labelled: int, seed: int) -> list[tuple[float, float, float]]:
    hidden, y = np.random.default_rng(seed).permutation(len(whole.y))[labelled:], whole.y.copy()
    y[hidden] = np.nan
    outcome = fit(replace(whole, y=y), seed=seed, compare=True)
    scores = [score(arm.model, whole, hidden) for arm in (outcome.plain, outcome.ruled) if arm]
    return [(each.by_target[-1], each.exact_match, each.breaking) for each in scores]
