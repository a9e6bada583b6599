"""Naive answers to test against, and formulas to ask about."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from tollens.boolean import Cnf
from tollens.boolean.limits import Limits
from tollens.boolean.racing import finish


def assignments(variables):
    return np.array(list(product((False, True), repeat=variables)), bool).reshape(2**variables, variables)


def holds(clauses, rows):
    result = np.ones(len(rows), bool)
    for clause in clauses:
        result &= np.any([np.zeros(len(rows), bool), *(rows[:, abs(x) - 1] == (x > 0) for x in clause)], 0)
    return result


def models(formula):
    rows = assignments(formula.variables)
    return rows[holds(formula.clauses, rows)]


def as_set(rows, projection=None):
    return {tuple(row) for row in (rows if projection is None else rows[:, projection - 1]).tolist()}


def run(steps):
    return finish(steps, Limits())


@st.composite
def formulas(draw, most_variables=9, projected=True):
    """Small formulas with repeats, tautologies, units, unused variables and, at times, an empty clause."""
    variables = draw(st.integers(1, most_variables))
    literals = st.integers(-variables, variables).filter(bool)
    shortest = draw(st.sampled_from([0, 1, 2, 2, 3, 3]))
    clauses = draw(st.lists(st.lists(literals, min_size=shortest, max_size=5), max_size=4 * variables))
    projection = draw(st.none() | st.sets(st.integers(1, variables))) if projected else None
    return Cnf(clauses, variables, projection=projection)


def random_circuit(inputs, gates, seed, projection=None):
    """AND and XOR gates over some inputs, with a few clauses on the gates, all as ordinary variables."""
    rng, clauses = np.random.default_rng(seed), []
    for out in range(inputs + 1, inputs + gates + 1):
        a, b = (rng.choice(np.arange(1, out), 2, replace=False) * rng.choice([-1, 1], 2)).tolist()
        xor = [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]]
        clauses += xor if rng.random() < 0.4 else [[-out, a], [-out, b], [out, -a, -b]]
    clauses += (rng.integers(1, inputs + gates + 1, (3, 3)) * rng.choice([-1, 1], (3, 3))).tolist()
    return Cnf(clauses, inputs + gates, projection=projection)
