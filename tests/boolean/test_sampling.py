from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.boolean.oracles import as_set, assignments, formulas, holds, models, random_circuit, run
from tollens.boolean import (
    Cnf,
    colouring_cnf,
    count,
    morphed_graph,
    non_models,
    random_cnf,
    rejection,
    sample,
    sampling,
    satisfies,
    unigen,
    weighted,
)
from tollens.boolean.extension import Extender
from tollens.boolean.limits import Limits
from tollens.boolean.ordering import structure_of
from tollens.boolean.racing import for_a_while
from tollens.boolean.relaxations import Narrowed
from tollens.boolean.rows import Request
from tollens.boolean.sieve import sieve_for
from tollens.core.errors import InputError, LimitError, UnsatisfiableError

EXACT = ["list", "compile", "reject"]
LEVEL = 1e-3
needs_unigen = pytest.mark.skipif(not unigen.is_installed(), reason="needs pyunigen")

STAR = Cnf([[-1, v] for v in range(2, 8)])  # one model of 65 has x1, which solvers find far too often
SKEWED = {
    "star": STAR,
    "random": random_cnf(14, 42, seed=3),
    "projected": random_circuit(8, 10, 1, projection=[1, 2, 3, 4, 5, 6, 12, 17]),
}


def chi_squared(rows, population):
    seen = Counter(map(tuple, rows.tolist()))
    assert set(seen) <= as_set(population)
    return stats.chisquare([seen[row] for row in as_set(population)]).pvalue


def frequencies(rows, population):
    tests = zip(rows.sum(axis=0).tolist(), population.mean(axis=0), strict=True)
    return rows.shape[1] * min(stats.binomtest(k, len(rows), p).pvalue for k, p in tests)


def birthday(rows, population):
    """Rows a fixed distance apart are equal once in len(population) times, if uniform and independent."""
    pairs = [(rows[:-gap] == rows[gap:]).all(axis=1) for gap in range(1, 20)]
    return stats.binomtest(int(sum(map(np.sum, pairs))), sum(map(len, pairs)), 1 / len(population)).pvalue


def p_values(formula, rows):
    population = np.array(sorted(as_set(models(formula), formula.projection)))
    return [test(rows[:, formula.shown - 1], population) for test in (chi_squared, frequencies, birthday)]


@pytest.mark.parametrize("name", SKEWED)
@pytest.mark.parametrize("sampler", EXACT)
def test_each_exact_route_is_uniform(sampler, name):
    found = sample(SKEWED[name], 8000, seed=1, replace=True, sampler=sampler)
    assert (found.sampler, found.guarantee) == (sampler, "exact")
    assert min(p_values(SKEWED[name], found.rows)) > LEVEL


@needs_unigen
def test_unigen_is_close_to_uniform():
    formula = random_cnf(10, 16, seed=0)
    found = sample(formula, 600, seed=1, replace=True, sampler="unigen")
    assert (found.sampler, found.guarantee) == ("unigen", "almost-uniform")
    assert min(p_values(formula, found.rows)) > LEVEL


def test_a_biased_sampler_fails_each_test():
    """It tosses a coin for the first variable, as a solver would, and is uniform from there on."""
    population, rng = models(STAR), np.random.default_rng(0)
    chances = np.where(population[:, 0], 0.1, 0.9 / 64)
    assert max(p_values(STAR, rng.choice(population, 8000, p=chances))) < LEVEL


@pytest.mark.parametrize("sampler", EXACT)
def test_distinct_samples_are_uniform_subsets_in_random_order(sampler):
    draws = np.array([sample(STAR, 30, seed=seed, sampler=sampler).rows for seed in range(150)])
    assert chi_squared(draws.reshape(-1, 7), models(STAR)) > LEVEL
    assert frequencies(draws[:, 0], models(STAR)) > LEVEL


@pytest.mark.parametrize("sampler", ["compile", "reject"])
def test_sampling_is_uniform_past_64_bit_counts(sampler):
    stars = Cnf([[-7 * i - 1, 7 * i + v] for i in range(12) for v in range(2, 8)], 85)
    rows = sample(stars, 1500, seed=0, sampler=sampler).rows
    assert min(p_values(STAR, rows[:, :84].reshape(-1, 7))) > LEVEL
    assert frequencies(rows[:, 84:], assignments(1)) > LEVEL


def test_odds_are_right_in_nodes_past_64_bit_counts():
    rows = sample(Cnf([[-1, 2], [-1, 3], range(1, 90)]), 4000, seed=0).rows
    assert chi_squared(rows[:, :3], models(Cnf([[-1, 2], [-1, 3]]))) > LEVEL


@pytest.mark.parametrize("exhaustible", [0, 1 << 22])
def test_rejection_from_a_narrowed_symmetric_formula_is_uniform(exhaustible, monkeypatch):
    formula = colouring_cnf(morphed_graph(22, 0.8, 6, seed=9), 4)
    population = sample(formula, 10**5, sampler="compile").rows
    monkeypatch.setattr(rejection, "_EXHAUSTIBLE", exhaustible)
    monkeypatch.setattr(rejection, "for_a_while", lambda work, steps: for_a_while(-1, steps))  # never tighten
    relaxations = []
    monkeypatch.setattr(rejection, "Narrowed", lambda *a: relaxations.append(Narrowed(*a)) or relaxations[0])
    rows = sample(formula, 10 * len(population), seed=0, replace=True, sampler="reject").rows
    assert relaxations[0].candidates.total > len(population)
    assert min(test(rows, population) for test in (chi_squared, frequencies, birthday)) > LEVEL


@pytest.mark.parametrize("seed", range(4))
def test_a_narrowed_formula_has_each_model_once(seed):
    formula, rng = random_cnf(18, 50, seed=seed), np.random.default_rng(0)
    narrowed = Narrowed(formula, run(structure_of(formula)), None, rng, Limits())
    run(narrowed.tighten())
    rows = run(narrowed.models_among(np.arange(narrowed.candidates.total)))
    assert narrowed.candidates.total > len(rows) == len(as_set(rows)) == count(formula)
    assert satisfies(formula, rows).all()


@settings(max_examples=120)
@given(formulas(), st.sampled_from([*EXACT, "auto", "heuristic"]), st.integers(0, 40), st.booleans())
def test_samples_are_models_and_all_of_them_if_there_are_few(formula, sampler, n, replace):
    expected = as_set(models(formula), formula.projection)
    if not expected:
        with pytest.raises(UnsatisfiableError):
            sample(formula, n, sampler=sampler, seed=0, replace=replace)
        return
    found = sample(formula, n, sampler=sampler, seed=0, replace=replace)
    assert holds(formula.clauses, found.rows).all()
    assert len(found) == (n if replace else min(n, len(expected)))
    assert replace or len(as_set(found.rows, formula.projection)) == len(found)
    assert found.models in (None, len(expected))


@given(formulas(8))
def test_cores_and_the_sieve_refute_only_what_has_no_model(formula):
    shown, values = formula.shown, assignments(len(formula.shown))
    possible = as_set(models(formula), formula.shown)
    rows, extended, cores = run(Extender(formula).extend(values, shown))
    assert extended.tolist() == [tuple(row) in possible for row in values.tolist()]
    assert holds(formula.clauses, rows[extended]).all()
    assert np.array_equal(rows[:, shown - 1], values)
    for row, core in zip(values[~extended], cores[~extended], strict=True):
        assert not (values[extended][:, core] == row[core]).all(axis=1).any()
    assert run(run(sieve_for(formula, shown)).survivors(values))[extended].all()


def test_the_sieve_evaluates_a_circuit():
    formula, values = random_circuit(11, 200, 2).project(range(1, 12)), assignments(11)
    extended = run(Extender(formula).extend(values, formula.shown))[1]
    assert not extended.all()
    assert np.array_equal(run(run(sieve_for(formula, formula.shown)).survivors(values)), extended)


WEIGHTED = Cnf([[1, 2], [-1, -3], [-2, 3, 5]], 6, weights={1: 0.8, 2: 3, -2: 1, 4: 0, 6: 0.3})


def weighted_population():
    population = models(WEIGHTED)[~models(WEIGHTED)[:, 3]]
    shares = np.where(population[:, [0, 1, 5]], [0.8, 3, 0.3], [0.2, 1, 0.7]).prod(axis=1)
    return population, shares / shares.sum()


def follows(rows, population, shares):
    seen = [(rows == model).all(axis=1).sum() for model in population]
    return stats.chisquare(seen, len(rows) * shares).pvalue > LEVEL


def test_weighted_samples_follow_the_weights():
    assert follows(sample(WEIGHTED, 5000, seed=0, weighted=True, replace=True).rows, *weighted_population())


@pytest.mark.parametrize(("cells", "rounds"), [(1 << 24, 0), (0, 50), (0, 0)], ids=["list", "draws", "gaps"])
def test_distinct_weighted_samples_are_drawn_from_what_is_left(cells, rounds, monkeypatch):
    monkeypatch.setattr(weighted, "_LISTED_CELLS", cells)
    monkeypatch.setattr(weighted, "_PILOT_ROUNDS", rounds)
    population, p = weighted_population()
    draws = np.array([sample(WEIGHTED, 3, seed=seed, weighted=True).rows for seed in range(1200)])
    places = np.zeros((3, len(p)))
    for a, b, c in permutations(range(len(p)), 3):
        places[range(3), [a, b, c]] += p[a] * p[b] / (1 - p[a]) * p[c] / (1 - p[a] - p[b])
    assert all(follows(draws[:, place], population, places[place]) for place in range(3))
    assert len(as_set(sample(WEIGHTED, 99, weighted=True).rows)) == len(population)


def test_distinct_samples_do_not_wait_for_models_of_tiny_weight():
    formula = Cnf([[1, 2]], 100, weights=dict.fromkeys(range(1, 101), "1e-30"))
    rows = sample(formula, 300, seed=0, weighted=True, timeout=60).rows
    assert len(as_set(rows)) == 300
    assert rows.sum(axis=1).tolist() == [1] * 2 + [2] * 197 + [3] * 101


def test_the_clock_does_not_change_the_rows(monkeypatch):
    formula = colouring_cnf(morphed_graph(60, 0.08, seed=0), 6)
    first = sample(formula, 50, seed=5)
    ticks = iter(range(10**9))
    monkeypatch.setattr("tollens.boolean.limits.time.monotonic", lambda: next(ticks))
    second = sample(formula, 50, seed=5, timeout=None)
    assert first.sampler == second.sampler == "reject"
    assert np.array_equal(first.rows, second.rows)
    assert not np.array_equal(first.rows, sample(formula, 50, seed=6, timeout=None).rows)


def test_a_limit_is_never_called_unsatisfiable_and_the_heuristic_is_marked():
    hard = random_cnf(400, 1200, seed=0)
    with pytest.raises(LimitError, match="time limit") as raised:
        sample(hard, timeout=0.3)
    assert "unsatisfiable" not in str(raised.value)
    found = sample(hard, 20, sampler="heuristic", seed=0)
    assert (found.guarantee, len(as_set(found.rows))) == ("none", 20)
    assert "NO GUARANTEE" in str(found)


@needs_unigen
@pytest.mark.parametrize("formula", [Cnf([[1, 2]], 4), Cnf([[1, 2], [3, 4]], 9, projection=[1, 2, 8, 9])])
def test_unigen_copes_with_few_models_and_unused_variables(formula):
    for n, replace in [(11, False), (13, False), (40, True)]:
        rows = sample(formula, n, seed=0, replace=replace, sampler="unigen").rows
        assert len(rows) == (n if replace else min(n, 12))
        assert len(as_set(rows, formula.projection)) >= 10
        assert satisfies(formula, rows).all()
    with pytest.raises(UnsatisfiableError):
        sample(Cnf([[1], [-1]]), sampler="unigen")


@pytest.mark.parametrize("installed", [pytest.param(True, marks=needs_unigen), False])
def test_unigen_comes_last_and_may_be_absent(installed, monkeypatch):
    monkeypatch.setattr(sampling, "_BEFORE_UNIGEN", 0)
    monkeypatch.setattr(unigen, "is_installed", lambda: installed)
    assert sample(random_cnf(40, 90, seed=0), 5, seed=0).sampler == ("unigen" if installed else "compile")
    if not installed:
        with pytest.raises(InputError, match="pyunigen"):
            sample(STAR, sampler="unigen")


@pytest.mark.parametrize(
    "options", [{"n": -1}, {"n": 2.5}, {"seed": -1}, {"sampler": "best"}, {"timeout": 0}, {"memory": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        sample(STAR, **options)


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(LimitError, match="memory limit"):
        sample(STAR, 10**12, replace=True)


def test_rejection_returns_every_model_when_there_are_few():
    formula = random_cnf(30, 125, seed=1)
    rows = run(rejection.rejecting(formula, Request(10**4, False, np.random.default_rng(0)), Limits()))
    assert len(as_set(rows)) == len(rows) == count(formula)


@given(formulas(), st.integers(0, 600))
def test_non_models_are_distinct_and_all_of_them_if_there_are_few(formula, n):
    rows = non_models(formula, n, seed=0)
    assert not holds(formula.clauses, rows).any()
    assert len(as_set(rows)) == len(rows) == min(n, 2**formula.variables - len(models(formula)))


@pytest.mark.parametrize("n", [20, 200])
def test_rare_non_models_are_uniform_where_clauses_overlap(n):
    formula = Cnf([range(1, 9), range(2, 10), [*range(1, 8), -10, 11]], 15)
    every = assignments(15)
    rows = np.concatenate([non_models(formula, np.int64(n), seed=seed) for seed in range(3000 // n)])
    population = every[~holds(formula.clauses, every)]
    assert min(chi_squared(rows, population), frequencies(rows, population)) > LEVEL


def test_non_models_may_be_one_or_none():
    assert non_models(Cnf([range(1, 71)])).tolist() == [[False] * 70]
    assert non_models(Cnf([[1, -1]], 70)).shape == (0, 70)
    rare = Cnf.from_rules(f"atleast 2 ({', '.join(f'a{i}' for i in range(40))})")
    assert sorted(non_models(rare).sum(axis=1)) == [0] + [1] * 40


@pytest.mark.parametrize(
    "name",
    [
        "satlib/flat200-479/flat200-1.cnf.gz",
        "satlib/sw100-8-lp4-c5/sw100-1.cnf.gz",
        "unigen/sort.sk_8_52.cnf.gz",
    ],
)
def test_real_formulas_are_sampled_exactly(data, name):
    formula = Cnf.read(data / "cnf" / name)
    found = sample(formula, 100, seed=0)
    assert found.guarantee == "exact"
    assert len(as_set(found.rows, formula.projection)) == 100
    assert satisfies(formula, found.rows).all()
