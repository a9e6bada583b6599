"""`mine` against SciPy's exact test and brute force, and as `check` reads its output."""

import json
import re
import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from tollens import Cnf, InputError, count, mine
from tollens.syntax import parse_rules


def texts(mined):
    return [str(rule) for rule in mined]


def naive(table, thresholds, tolerance):
    """Every passing clause, with its support and exceptions, straight from the definition."""
    found = {}
    for size, threshold in thresholds.items():
        for columns, signs in product(
            combinations(range(table.shape[1]), size), product((0, 1), repeat=size)
        ):
            cells = table[:, columns]
            false = cells[~np.isnan(cells).any(axis=1)] != signs
            broken = false.all(axis=1).sum()
            support = min(np.delete(false, i, axis=1).all(axis=1).sum() for i in range(size))
            if not support or broken > tolerance * support + 1e-9:
                continue
            pairs = [
                (false[np.delete(false, p, axis=1).all(axis=1)], p) for p in combinations(range(size), 2)
            ]
            worst = max(hypergeom.cdf(broken, len(rows), *rows[:, p].sum(axis=0)) for rows, p in pairs)
            if worst <= threshold:
                clause = frozenset((c + 1) * (2 * s - 1) for c, s in zip(columns, signs, strict=True))
                found[clause] = support, broken, worst
    return found


def holds(clauses, rows):
    return Cnf([list(clause) for clause in clauses], rows.shape[1]).satisfied_by(rows)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1]), st.sampled_from([0, 0.05]), st.integers(2, 4))
def test_the_rules_are_a_minimal_cover_of_all_that_pass(seed, tolerance, missing, k):
    rng = np.random.default_rng(seed)
    a, b, c = rng.random((3, 300)) < rng.uniform(0.3, 0.7, (3, 1))
    table = np.array([a, b, c, a & b, b | ~c, a ^ c]).T ^ (rng.random((300, 6)) < tolerance / 20)
    table = np.where(rng.random(table.shape) < missing, np.nan, table)
    mined, names = mine(table, k=k, tolerance=tolerance), [f"x{n}" for n in range(1, 7)]
    passing = naive(table, mined.thresholds, tolerance)
    ours = [frozenset(Cnf.from_rules([r.rule.formula], names).clauses[0]) for r in mined]
    for clause, rule in zip(ours, mined, strict=True):
        assert (rule.support, rule.exceptions, rule.p_value) == pytest.approx(
            passing[clause], rel=1e-6, abs=0
        )
        assert rule.rule.soft == (rule.exceptions > 0) or (missing and rule.rule.soft)
    rows = np.array(list(product((False, True), repeat=6)))
    assert (holds(ours, rows) == holds(passing, rows)).all()
    allowed = rows[Cnf.from_rules(mined.to_rules(), names).satisfied_by(rows)]
    assert ((table[:, None] == allowed) | np.isnan(table[:, None])).all(axis=2).any(axis=1).all()
    for clause in ours:
        others = [
            other for other in ours if other != clause and (passing[clause][1] or not passing[other][1])
        ]
        assert (holds(others, rows) & ~holds([clause], rows)).any()


def test_an_implication_is_found_without_its_converse():
    assert texts(mine(pd.DataFrame([[0, 0], [0, 1], [1, 1]] * 50, columns=["A", "B"]))) == ["A -> B"]


@pytest.mark.parametrize("share", [0.5, 0.05, 0.97])
def test_independent_columns_give_nothing(share):
    assert not mine(np.random.default_rng(0).random((400, 40)) < share, tolerance=0.1)


def test_one_hot_columns_give_exclusions_and_one_at_least_one_rule():
    mined = mine(pd.DataFrame(np.eye(3, dtype=int).repeat(60, axis=0), columns=["a", "b", "c"]))
    assert sorted(texts(mined)) == ["a or b or c", "not (a and b)", "not (a and c)", "not (b and c)"]


def test_noise_needs_a_tolerance_and_makes_a_soft_rule():
    frame = pd.DataFrame([[0, 0], [0, 1], [1, 1]] * 100 + [[1, 0]] * 2, columns=["A", "B"])
    assert not mine(frame)
    (rule,) = mine(frame, tolerance=0.05)
    assert (str(rule), rule.support, rule.confidence) == ("[soft] A -> B", 102, pytest.approx(100 / 102))


def test_a_column_that_never_varies_gives_no_rule_and_is_named():
    mined = mine(pd.DataFrame({"never": [0] * 90, "size": np.arange(90) / 7, "a": [0, 1] * 45}))
    assert not mined
    assert set(mined.skipped) == {"never", "size"}
    assert "'never'" in mined.to_rules()


def test_check_accepts_the_rules_of_a_table_as_people_save_it(tollens, tmp_path):
    rows = ["Bird;yes;2;1", "bird ;YES;2;2", '"say ""moo""";no;4;3', "fish;no;0;4", "fish;;0;5"] * 40
    table, rules = tmp_path / "table.csv", tmp_path / "found.rules"
    table.write_text("\n".join(["kind;has `wings` # or;legs;id", *rows]), encoding="utf-8-sig")
    done = tollens("mine", table, "--ignore", "ID", "-o", rules, "--json")
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["rules"]) == len(parse_rules(rules)) > 3
    assert "wings" in rules.read_text()
    assert tollens("check", table, "--rules", rules).returncode == 0
    table.write_text("kind,has `wings` # or,legs\nbird,no,2\n")
    assert tollens("check", table, "--rules", rules).returncode == 1


AWKWARD = {
    "Total\n(net)": [True, False, False],
    "and": ["=1+1", "Été “x”", 'it\'s "a"\nb'],
    "=c `d` # e": ["yes", "no", "maybe"],
    "zip": ["007", "012", "-3"],
    "is missing": ["oui", "non", "non"],
    "at least": [0, 1, 0],
    "soft": ["TRUE", "FALSE", "TRUE"],
    "[x²]": [1.0, 2.0, -3.0],
}


def test_rules_on_awkward_names_and_values_parse_back_and_mean_the_same(tmp_path):
    from tollens.tables import check_file

    frame, table, rules = pd.concat([pd.DataFrame(AWKWARD)] * 60), tmp_path / "t.csv", tmp_path / "t.rules"
    frame.to_csv(table, index=False)
    mined = mine(table)
    mined.write(rules)
    assert (texts(mined), mined.skipped) == (texts(mine(frame.iloc[:, ::-1])), {})
    assert [rule.formula for rule in parse_rules(rules)] == [found.rule.formula for found in mined]
    assert all(text in mined.to_rules() for text in ("`Total (net)`", 'zip = "007"', '= "yes"', "= -3"))
    assert not check_file(table, rules).broken
    for name, values in AWKWARD.items():  # each column is tied to the others, so a wrong cell shows
        frame[:1].assign(**{name: values[1]}).to_csv(table, index=False)
        assert check_file(table, rules).broken


def test_rules_that_together_rule_out_a_row_with_an_empty_cell_are_not_all_hard():
    rows = [[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]] * 50 + [[1, None, 0]]
    mined = mine(pd.DataFrame(rows, columns=["a", "b", "c"]))
    assert sorted(text.removeprefix("[soft] ") for text in texts(mined)) == ["a -> b", "b -> c"]
    assert [found.rule.soft for found in mined] == [False, True]
    assert "empty cells" in str(mined)


def test_an_arrow_table_keeps_its_names():
    import pyarrow as pa

    assert texts(mine(pa.table({"A": [0, 0, 1] * 50, "B": [0, 1, 1] * 50}))) == ["A -> B"]


def test_the_command_loads_no_library_that_it_does_not_need(tmp_path):
    (tmp_path / "t.csv").write_text("A,B\n" + "0,0\n0,1\n1,1\n" * 50)
    command = [sys.executable, "-X", "importtime", "-m", "tollens", "mine", tmp_path / "t.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "A -> B" in done.stdout
    assert not re.search(r" (sklearn|torch|pandas|matplotlib)$", done.stderr, re.M)


def test_the_rules_of_all_a_formulas_models_have_the_same_models():
    rows = np.array(list(product((0, 1), repeat=5)) * 40)
    formula = Cnf([[1, 2, 3], [-1, 4], [-4, -5, 2]])
    mined = Cnf.from_rules(mine(rows[formula.satisfied_by(rows)]).to_rules(), formula.names)
    assert count(mined) == count(formula) == count(mined.with_clauses(formula))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k is"),
        ({"tolerance": 5}, "tolerance"),
        ({"alpha": 0}, "alpha"),
        ({"columns": "y*"}, "matches no"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        mine(np.eye(3), **options)


@pytest.mark.parametrize("name", ["enron", "cellcycle_FUN"])
def test_every_edge_of_a_hierarchy_that_passes_the_test_is_implied(data, name):
    from benchmarks.mining import edges

    _, _, _, passing, implied, *_ = edges(name)
    assert implied == passing > 0


def test_percentages_are_categories_unless_they_clash_with_a_number():
    kinds = np.arange(120) % 3
    table = pd.DataFrame({"discount": np.array(["0", "5%", "10%"])[kinds], "full": kinds == 0})
    mined = mine(table.assign(price=np.array(["5", "$5", "7"])[kinds]))
    assert "full -> discount = 0" in texts(mined) and list(mined.skipped) == ["price"]
