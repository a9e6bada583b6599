import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.boolean.oracles import assignments
from tollens.boolean import Cnf, compile_cnf, count, non_models, sample, violations
from tollens.boolean.limits import Limits
from tollens.boolean.ranking import Ranking
from tollens.core.errors import InputError
from tollens.syntax import tree

NAMES = list("abcde")


def compounds(parts):
    several, two = st.lists(parts, min_size=1, max_size=5).map(tuple), st.tuples(parts, parts)
    return st.one_of(
        st.builds(tree.Not, st.tuples(parts)),
        *(st.builds(kind, several) for kind in (tree.And, tree.Or, tree.Xor)),
        *(st.builds(kind, two) for kind in (tree.Implies, tree.Iff)),
        st.builds(tree.Count, st.sampled_from(["exactly", "atleast", "atmost"]), st.integers(0, 5), several),
    )


LEAVES = st.sampled_from([*map(tree.Atom, NAMES * 2), tree.Truth(True), tree.Truth(False)])


def truth(node, rows):
    values = [truth(part, rows) for part in tree.parts_of(node)]
    held = np.sum(values, axis=0)
    match node:
        case tree.Atom(name):
            return rows[:, NAMES.index(name)]
        case tree.Truth(value):
            return np.full(len(rows), value)
        case tree.Count(kind, k):
            return {"exactly": held == k, "atleast": held >= k, "atmost": held <= k}[kind]
        case tree.Implies():
            return ~values[0] | values[1]
    cases = {tree.Not: held == 0, tree.And: held == len(values), tree.Or: held > 0, tree.Iff: held != 1}
    return cases.get(type(node), held % 2 == 1)


@settings(max_examples=300)
@given(st.lists(st.recursive(LEAVES, compounds, max_leaves=14), min_size=1, max_size=3))
def test_rules_mean_what_they_say_and_keep_their_count(rules):
    formula, rows = Cnf.from_rules(rules, NAMES), assignments(5)
    expected = np.array([truth(rule, rows) for rule in rules]).T
    assert np.array_equal(violations(formula, rows, formula.origins, len(rules)), ~expected)
    assert count(formula) == Ranking(compile_cnf(formula), Limits()).total == expected.all(axis=1).sum()
    assert len(non_models(formula, seed=0)) == 32 - count(formula)


@pytest.mark.parametrize(
    ("rule", "expected"), [("atmost 2", 1 + 30 + 435), ("exactly 1", 30), ("atleast 29", 31)]
)
def test_counting_rules_keep_counts(rule, expected):
    assert count(Cnf.from_rules(f"{rule} ({', '.join(f'x{i}' for i in range(30))})")) == expected


def test_wide_counting_rules_are_counted_sampled_and_compiled_in_their_written_order():
    names = [f"x{i}" for i in range(80)]
    formula = Cnf.from_rules(f"exactly 40 ({', '.join(names)})", sorted(names))
    assert count(formula, timeout=100) == math.comb(80, 40)
    rows = sample(formula, 2000, seed=0, timeout=100).rows
    assert set(rows.sum(axis=1)) == {40}
    assert stats.chisquare(rows.sum(axis=0)).pvalue > 0.5  # each bit varies half as much as a Poisson count
    circuit = compile_cnf(formula)
    assert Ranking(circuit, Limits()).total == math.comb(80, 40)
    assert circuit.nodes <= 41 * 41


def test_a_wide_implication_is_not_multiplied_out():
    premise, conclusion = " or ".join(f"a{i}" for i in range(50)), " and ".join(f"b{i}" for i in range(50))
    formula = Cnf.from_rules(f"{premise} -> {conclusion}")
    assert len(formula) < 200
    assert count(formula) == 2**51 - 1


def test_nested_implications_do_not_double_at_each_level():
    formula = Cnf.from_rules("".join(f"a{i} or b{i} -> " for i in range(60)) + "c and d")
    assert len(formula) < 1000
    assert count(formula) == 4**61 - 3**61


def test_rules_may_be_a_list_of_texts_but_not_of_clauses():
    assert count(Cnf.from_rules(["a -> b", "b -> c"])) == 4
    with pytest.raises(InputError, match="for clauses use Cnf"):
        Cnf.from_rules([[1, 2]])


def test_auxiliaries_and_soft_rules_never_show(tmp_path):
    formula = Cnf.from_rules("exactly 2 (cat, dog, `a bird`)\n[soft] cat")
    found = sample(formula)
    assert formula.auxiliaries
    assert (found.names, found.rows.shape) == (("cat", "dog", "a bird"), (3, 3))
    formula.write(tmp_path / "f.cnf")
    assert count(Cnf.read(tmp_path / "f.cnf")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nforall x: p(x)", "line 2.*not propositional"),
        ("legs > 4", "not propositional"),
        ("a -> bb", "mean 'b'"),
    ],
)
def test_other_rules_are_refused_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        Cnf.from_rules(text, ["a", "b"])
