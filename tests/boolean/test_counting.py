import csv
import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.boolean.oracles import as_set, assignments, formulas, holds, models, random_circuit, run
from tollens.boolean import (
    Cnf,
    Graph,
    colouring_cnf,
    compile_cnf,
    compiled,
    compiler,
    components,
    count,
    planning,
    random_cnf,
    random_graph,
    satisfies,
    violations,
)
from tollens.boolean.circuit import FREE, NODE, POSITIVE
from tollens.boolean.library import listing
from tollens.boolean.limits import Limits
from tollens.boolean.racing import after
from tollens.boolean.ranking import Ranking
from tollens.boolean.simplify import independent_support, preprocessed, with_defined
from tollens.boolean.symmetry import find_symmetry
from tollens.core.errors import InputError, LimitError


def total(formula, shown=None, depths=None, canonical=False):
    shown = formula.shown if shown is None else shown
    circuit = run(compiler.compiling(formula, shown, Limits(), depths, canonical=canonical))
    return Ranking(circuit, Limits()).total


@settings(max_examples=300)
@given(formulas())
def test_counts_equal_brute_force(formula):
    assert count(formula) == len(as_set(models(formula), formula.projection))


@given(formulas())
def test_the_evaluator_equals_a_naive_one(formula):
    rows = assignments(formula.variables)
    assert np.array_equal(satisfies(formula, rows), holds(formula.clauses, rows))
    broken = violations(formula, rows, np.arange(len(formula)), len(formula))
    assert broken.T.tolist() == [(~holds([clause], rows)).tolist() for clause in formula]


@pytest.mark.parametrize("rows", [np.zeros((2, 3)), np.zeros(2), [[0.5, 1]], [[np.nan, 1]]])
def test_the_evaluator_refuses_what_is_not_a_row(rows):
    with pytest.raises(InputError):
        satisfies(Cnf([[1, 2]]), rows)


@pytest.mark.parametrize("seed", range(12))
def test_counts_hold_when_the_search_pauses_and_forgets_all_the_time(seed, monkeypatch):
    formula = random_cnf(55, 232, seed=seed).project(range(1, 40) if seed % 2 else None)
    expected = len(run(listing(formula, 10**6, Limits())))
    refreshed = compiler.refreshed

    def forgetful(solver, work):
        solver.at["most_learned"] = min(solver.at["most_learned"], solver.at["learned"] + seed % 3)
        return refreshed(solver, 300)

    monkeypatch.setattr(compiler, "refreshed", forgetful)
    assert total(formula) == total(formula, canonical=True) == expected


def test_counts_hold_when_the_cache_is_trimmed(monkeypatch):
    formula, trims = random_cnf(50, 110, seed=0), []
    expected = total(formula)

    def reindex(cache, used, buckets, longest):
        kept = components.reindex(cache, used, buckets, min(longest, 12))
        trims.append(kept < used)
        return kept

    monkeypatch.setattr(compiler, "reindex", reindex)
    assert total(formula) == expected
    assert any(trims)


def test_the_cache_does_not_trust_equal_hashes():
    """Two parts with the same header, hash included, differ in one variable."""
    stack = np.array([2, 0, 7, 0, 0, 1, 2], np.uint32)
    cache = np.array([0, 2, 0, 7, 42, 0, 1, 3], np.uint32)
    at = np.array([(5,)], [("mark", int)]).view(np.recarray)[0]
    parts = components.Parts(at, stack, cache, np.ones(1, np.uint32), np.array([0, 5, 5, 0]), *[None] * 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(components, "length_of", components.length_of.py_func)
        assert components.recall.py_func(parts, None, 0) == -1
        cache[-1] = 2
        assert components.recall.py_func(parts, None, 0) == 42


@settings(max_examples=60)
@given(formulas() | st.builds(random_circuit, st.just(5), st.just(8), st.integers(0, 999)))
def test_simplifying_keeps_the_count(formula):
    support = run(independent_support(formula))
    smaller = run(preprocessed(formula, support, Limits()))
    expected = len(as_set(models(formula), formula.projection))
    assert total(smaller, support) == total(smaller, run(with_defined(smaller, support))) == expected


@pytest.mark.parametrize("seed", range(8))
def test_a_plan_keeps_the_count(seed):
    formula = random_circuit(14, 150, seed, [None, range(1, 15), range(1, 9), range(10, 120)][seed % 4])
    plan = run(planning._plan(formula, Limits()))
    assert len(plan.formula.used) < len(formula.used)
    assert total(plan.formula, plan.decided, plan.depths) == total(formula)


def test_a_symmetric_formula_keeps_the_variables_that_its_symmetry_moves(monkeypatch):
    colouring = colouring_cnf(Graph(12, np.array([[i, i + 1] for i in range(11)])), 3)
    shifted = [[x + 36 * int(np.sign(x)) for x in clause] for clause in random_circuit(14, 150, 1)]
    formula, real = Cnf([*colouring, *shifted]), compiled.compiling

    def only_along_a_tree(*arguments, **options):
        delay = 0 if options else 10**12
        return after(delay, after(delay, real(*arguments, **options)))

    for module in (compiled, planning):
        monkeypatch.setattr(module, "compiling", only_along_a_tree)
    numbered = run(compiled.numbering(formula, Limits()))
    assert numbered.symmetry
    assert numbered.total == total(formula)
    assert satisfies(formula, numbered.draw(50, np.random.default_rng(0))).all()


def renamed(formula, seed):
    names = np.r_[0, np.random.default_rng(seed).permutation(formula.variables) + 1]
    return Cnf([[int(np.sign(x) * names[abs(x)]) for x in clause] for clause in formula])


@pytest.mark.parametrize("seed", range(10))
def test_symmetry_is_found_under_any_numbering_and_keeps_every_model(seed):
    formula = renamed(colouring_cnf(random_graph(6, 0.4, seed=seed), 3 + seed % 2), seed)
    symmetry = find_symmetry(formula)
    pinned = symmetry.pin(formula)
    circuit = compile_cnf(pinned)
    numbered = compiled.Numbered(circuit, Ranking(circuit, Limits()), formula.shown, symmetry)
    rows = numbered.at(np.arange(numbered.total), np.random.default_rng(0))
    assert symmetry.classes >= 3
    assert len(as_set(rows)) == len(rows) == total(formula)
    assert holds(formula.clauses, rows).all()


@pytest.mark.parametrize("extra", [[[-1]], [[1, 2]], [[-1, -8]], [[3, 6, 9]]])
def test_one_odd_clause_rules_a_symmetry_out(extra):
    path = colouring_cnf(Graph(3, np.array([[0, 1], [1, 2]])), 3)
    assert find_symmetry(path)
    assert find_symmetry(path.with_clauses(extra)) is None


def test_a_hard_colouring_has_its_known_count():
    """The chromatic polynomial of a complete graph, with a long path attached."""
    edges = [*combinations(range(8), 2), *((i, i + 1) for i in range(7, 60))]
    assert count(colouring_cnf(Graph(61, np.array(edges)), 10)) == math.perm(10, 8) * 9**53


@given(formulas(7, projected=False))
def test_a_circuit_is_smooth_decomposable_and_has_the_models(formula):
    circuit, nodes = compile_cnf(formula.project([1])), []
    for node in range(circuit.nodes):
        found = []
        for branch in range(*circuit.branches[node : node + 2]):
            partial = [()]
            for item in range(*circuit.starts[branch : branch + 2]):
                kind, target = circuit.kinds[item], int(circuit.targets[item])
                signs = (1, -1) if kind == FREE else (1 if kind == POSITIVE else -1,)
                options = nodes[target] if kind == NODE else [(sign * target,) for sign in signs]
                partial = [a + b for a in partial for b in options]
            found += partial
        nodes.append(found)
    expected = [[v if true else -v for v, true in enumerate(row, 1)] for row in models(formula)]
    assert sorted(sorted(model, key=abs) for model in nodes[-1]) == sorted(expected)
    assert circuit.satisfiable == bool(expected)


@given(formulas(6), st.dictionaries(st.integers(-6, 6).filter(bool), st.fractions(-1, 3, max_denominator=7)))
def test_weighted_counts_equal_brute_force(formula, weights):
    weights = {literal: weight for literal, weight in weights.items() if abs(literal) <= formula.variables}
    weighted = Cnf(formula, formula.variables, projection=formula.projection, weights=weights)
    shown = formula.shown.tolist()
    expected = sum(
        math.prod(weighted.weights.get(v if true else -v, 1) for v, true in zip(shown, row, strict=True))
        for row in as_set(models(formula), formula.projection)
    )
    assert count(weighted, weighted=True) == expected
    assert count(weighted, weighted=False) == count(formula)


def test_a_missing_weight_is_the_complement_and_weights_need_a_choice():
    formula = Cnf([[1, 2]], weights={1: 0.1, -2: 5})
    assert count(formula, weighted=True) == Fraction(1, 10) * 6 + Fraction(9, 10)
    with pytest.raises(InputError, match="--ignore-weights"):
        count(formula)


def test_counts_of_any_size_are_exact():
    assert count(Cnf([[2 * i + 1, 2 * i + 2] for i in range(500)], 1100)) == 3**500 * 2**100
    assert [count(Cnf([range(1, n + 1)])) for n in (61, 62, 63, 64)] == [2**n - 1 for n in (61, 62, 63, 64)]
    assert [count(Cnf([], n)) for n in (0, 62, 63)] == [1, 2**62, 2**63]


@settings(max_examples=50)
@given(formulas(), st.booleans())
def test_each_unused_variable_doubles_the_count(formula, projected):
    spread = [[500 * literal for literal in clause] for clause in formula]
    shown = [*(500 * formula.shown), 1, 4999] if projected else None
    expected = 4 * count(formula) if projected else len(models(formula)) << 5000 - formula.variables
    assert count(Cnf(spread, 5000, projection=shown)) == expected


def test_depth_overflows_no_stack():
    assert count(Cnf([range(1, 5001)])) == 2**5000 - 1
    assert count(Cnf([range(1, 501), range(400, 901)], projection=range(1, 502))) == 2**501 - 2
    assert count(Cnf([[-i, i + 1] for i in range(1, 10_000)])) == 10_001


def test_a_chain_compiles_to_a_circuit_of_nearly_linear_size():
    assert len(compile_cnf(Cnf([[-i, i + 1] for i in range(1, 2000)])).items) < 40_000


def test_limits_raise_a_limit_error():
    hard = random_cnf(300, 900, seed=0)
    for attempt, cause in [
        (lambda: count(hard, timeout=0.05), "time limit"),
        (lambda: count(hard, memory=0.001), "memory limit"),
        (lambda: compile_cnf(hard, max_items=1000), "1,000 items"),
        (lambda: compile_cnf(hard, max_work=10**6), "steps of work"),
    ]:
        with pytest.raises(LimitError, match=cause):
            attempt()


def test_counts_equal_ganaks(data):
    with (data / "cnf/COUNTS.csv").open() as table:
        for row in csv.DictReader(table):
            formula = Cnf.read(data / "cnf" / row["file"])
            if row["models_all_vars"]:
                assert count(formula.project(None)) == int(row["models_all_vars"]), row
            if row["models_projected"]:
                assert count(formula) == int(row["models_projected"]), row
