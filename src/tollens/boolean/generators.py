"""The formula families of the learnability study: random k-CNF, graph colouring and cliques."""

import math
import sys
from collections.abc import Callable

import numpy as np

from tollens.boolean.cnf import MAX_CLAUSES, MAX_LITERALS, Cnf, Ints, check_variables, starts_of
from tollens.boolean.graphs import Graph, morphed_graph, random_graph
from tollens.boolean.library import Sat
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.boolean.racing import Steps, finish
from tollens.boolean.rows import Seed, generator
from tollens.core.errors import InputError, LimitError

# Clauses for each variable where half of the random 3-CNFs are satisfiable
# (Crawford and Auton 1996; for 50 and 100 variables, Selman, Mitchell and Levesque 1996).
PHASE_RATIOS = dict(
    zip(range(10, 101, 10), (5.5, 4.55, 4.433, 4.375, 4.36, 4.317, 4.3, 4.287, 4.289, 4.31), strict=True)
)
MAX_ATTEMPTS = 20_000
_BEFORE_NUMBA_LOADS = 250_000  # clauses


def phase_clauses(variables: int, offset: float = 0.0) -> int:
    """The clause count of a 3-CNF whose clauses for each variable are `offset` above the phase transition.

    Between the published sizes the ratio is interpolated, and beyond them it is the nearest one's.
    """
    if not math.isfinite(offset):
        raise InputError(f"the offset must be a finite number, not {offset}")
    ratio = np.interp(variables, list(PHASE_RATIOS), list(PHASE_RATIOS.values()))
    return round(variables * (float(ratio) + offset))


def random_cnf(
    variables: int,
    clauses: int | None = None,
    *,
    offset: float | None = None,
    k: int = 3,
    satisfiable: bool = True,
    seed: Seed = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Cnf:
    """Distinct random clauses of `k` distinct variables, drawn again until the formula is satisfiable.

    Args:
        variables: the number of variables.
        clauses: the number of clauses.
        offset: in place of `clauses`, a distance from the phase transition, as in `phase_clauses`.
        k: the number of literals in a clause.
        satisfiable: False takes the first formula drawn.
        seed: an integer or a NumPy generator; None takes a fresh one.
        timeout: the seconds allowed for finding a satisfiable formula, or None for no limit.
    """
    if clauses is not None and offset is not None:
        raise InputError("give a number of clauses or an offset, not both")
    if clauses is None and k != 3:
        raise InputError("the phase transition is tabulated for k = 3 only; give a number of clauses")
    check_variables(variables)
    size = phase_clauses(variables, offset or 0.0) if clauses is None else clauses
    if not 1 <= k <= min(variables, 1000):
        raise InputError(
            f"a clause over {variables} variables has 1 to {min(variables, 1000)} literals, not {k}"
        )
    _check_size(size, size * k)
    if not 0 <= size <= math.comb(variables, k) << k:
        raise InputError(f"{variables} variables do not have {size} distinct clauses of {k} literals")
    rng = generator(seed)

    def draw() -> Cnf:
        return Cnf(_random_clauses(variables, size, k, rng), variables)

    return _first_satisfiable(draw, timeout) if satisfiable else draw()


def _random_clauses(variables: int, clauses: int, k: int, rng: np.random.Generator) -> Ints:
    found = np.empty((0, k), np.int32)
    while len(found) < clauses:
        chosen = np.empty((k, clauses + clauses // 4 + 8), np.int32)
        for i, top in enumerate(range(variables - k + 1, variables + 1)):  # Floyd's sampling, in each column
            draws = rng.integers(1, top + 1, chosen.shape[1])
            chosen[i] = np.where((chosen[:i] == draws).any(axis=0), top, draws)
        signs = 2 * rng.integers(2, size=chosen.T.shape).astype(np.int8) - 1
        found = _without_repeats(np.concatenate((found, np.sort(chosen.T) * signs)), 2 * variables + 1)
    return found[:clauses]


def _without_repeats(clauses: Ints, base: int) -> Ints:
    """The first of each set of equal rows, known by their value as numerals, modulo 2^64."""
    keys = np.zeros(len(clauses), np.int64)
    for column in clauses.T:
        keys = keys * base + column
    return clauses[np.sort(np.unique(keys, return_index=True)[1])]


def colouring_cnf(graph: Graph, colours: int) -> Cnf:
    """SATLIB's encoding, whose models are the colourings: variable `colours * v + c + 1` gives v colour c."""
    if colours < 1:
        raise InputError(f"a colouring needs at least one colour, not {colours}")
    check_variables(graph.nodes * colours)
    pairs = math.comb(colours, 2)
    clauses = graph.nodes * (pairs + 1) + colours * len(graph.edges)
    _check_size(clauses, 2 * clauses + (colours - 2) * graph.nodes)
    has = np.arange(1, graph.nodes * colours + 1, dtype=np.int32).reshape(graph.nodes, colours)
    own = Cnf((), has.size).replace(
        literals=np.hstack((_at_most_one(has).reshape(graph.nodes, 2 * pairs), has)).ravel(),
        starts=starts_of(np.tile([2] * pairs + [colours], graph.nodes)),
    )
    return own.with_clauses(_not_both(has[graph.edges[:, 0]], has[graph.edges[:, 1]]))


def morphed_colouring_cnf(
    nodes: int,
    ratio: float,
    colours: int = 5,
    neighbours: int = 8,
    *,
    seed: Seed = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Cnf:
    """The colouring formula of a `morphed_graph`, drawn again until it is satisfiable.

    `nodes`, `ratio` and `neighbours` are those of `morphed_graph`, and `seed` and `timeout` of `random_cnf`.
    """
    rng = generator(seed)
    return _first_satisfiable(
        lambda: colouring_cnf(morphed_graph(nodes, ratio, neighbours, seed=rng), colours), timeout
    )


def clique_cnf(graph: Graph, k: int) -> Cnf:
    """One model for each clique of `k` nodes: variable `nodes * i + v + 1` makes v its i-th smallest node."""
    _check_clique(graph.nodes, k)
    _check_size((k * graph.nodes) ** 2 // 2, (k * graph.nodes) ** 2)
    holds = np.arange(1, k * graph.nodes + 1, dtype=np.int32).reshape(k, graph.nodes)
    may_follow = np.zeros((graph.nodes, graph.nodes), bool)
    may_follow[tuple(np.sort(graph.edges).T)] = True
    first, second = np.nonzero(~np.triu(may_follow, 1))
    earlier, later = np.triu_indices(k, 1)
    clashes = _not_both(holds[earlier][:, first], holds[later][:, second])
    return Cnf(holds, holds.size).with_clauses(np.concatenate((_at_most_one(holds).reshape(-1, 2), clashes)))


def clique_probability(nodes: int, k: int = 3, cliques: float = 500) -> float:
    """The edge probability at which G(n, p) has this many cliques of `k` nodes on average."""
    _check_clique(nodes, k)
    subsets = math.comb(nodes, k)
    if k < 2 or not 0 < cliques <= subsets:
        raise InputError(f"{nodes} nodes cannot have {cliques:g} cliques of {k} nodes on average")
    return math.exp((math.log(cliques) - math.log(subsets)) / math.comb(k, 2))


def random_clique_cnf(
    nodes: int,
    k: int = 3,
    cliques: float = 500,
    *,
    seed: Seed = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Cnf:
    """The clique formula of G(n, p) with `cliques` expected, drawn again until it has one.

    The graph has `nodes` nodes, and a clique `k` of them. `seed` and `timeout` are those of `random_cnf`.
    """
    _check_size((k * nodes) ** 2 // 2, (k * nodes) ** 2)
    probability, rng = clique_probability(nodes, k, cliques), generator(seed)
    return _first_satisfiable(lambda: clique_cnf(random_graph(nodes, probability, seed=rng), k), timeout)


def _at_most_one(groups: Ints) -> Ints:
    """For each row of variables, a clause for each pair."""
    return -groups[:, np.column_stack(np.triu_indices(groups.shape[1], 1))]


def _not_both(first: Ints, second: Ints) -> Ints:
    return -np.column_stack((first.ravel(), second.ravel()))


def _first_satisfiable(draw: Callable[[], Cnf], timeout: float | None) -> Cnf:
    limits = Limits(timeout)
    for _ in range(MAX_ATTEMPTS):
        formula = draw()
        if finish(_has_model(formula), limits):
            return formula
    raise LimitError(f"none of {MAX_ATTEMPTS:,} formulas drawn was satisfiable; ask for fewer constraints")


def _has_model(formula: Cnf) -> Steps[bool]:
    """Our solver is the quicker, but Glucose is done with a small formula before Numba has loaded."""
    if "numba" in sys.modules or len(formula) > _BEFORE_NUMBA_LOADS:
        from tollens.boolean.extension import has_model

        return (yield from has_model(formula))
    solver = Sat()
    yield from solver.load(formula)
    return bool((yield from solver.solve()))


def _check_clique(nodes: int, k: int) -> None:
    if not 1 <= k <= nodes:
        raise InputError(f"a clique among {nodes} nodes has 1 to {nodes} of them, not {k}")


def _check_size(clauses: int, literals: int) -> None:
    for size, most, what in ((literals, MAX_LITERALS, "literals"), (clauses, MAX_CLAUSES, "clauses")):
        if size > most:
            raise InputError(f"the formula would have about {size:,} {what}; the limit is {most:,}")
