"""UniGen (Chakraborty, Fremont, Meel, Seshia and Vardi), whose samples are almost uniform."""

from functools import cache
from importlib.util import find_spec

import numpy as np

from tollens.boolean.child import in_child
from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.limits import Limits
from tollens.boolean.rows import Collection, Request


@cache
def is_installed() -> bool:
    """Whether pyunigen is there; it has wheels for few platforms."""
    return find_spec("pyunigen") is not None


def unigen_rows(formula: Cnf, request: Request, limits: Limits) -> Rows:
    """Rows with the shown variables set. The formula must have a model, and `n` unless rows may repeat."""
    (n, replace, rng), shown = request, formula.shown
    # A fresh pair of clauses declares each variable, since UniGen knows only those that it has seen.
    clauses = [*formula, [formula.width + 1], [formula.width + 1, *shown.tolist()]]
    found, drawn = Collection(n, formula.width, not replace), 0
    while found.missing:
        # Each run starts with an approximate count, so ask for enough to make up for the likely repeats.
        size = found.missing * (1 + 2 * drawn // (n - found.missing + 1))
        seed = int(rng.integers(1, 1 << 31))
        samples = in_child("unigen", limits, clauses=clauses, shown=shown.tolist(), n=size, seed=seed)
        rows = np.zeros((len(samples), formula.width), bool)
        for row, literals in zip(rows, samples, strict=True):
            row[[literal - 1 for literal in literals if 0 < literal <= formula.width]] = True
        found.add(rng.permutation(rows))
        drawn += size
    return found.rows
