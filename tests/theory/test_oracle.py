"""Every fast path of the planner against the naive evaluator, for values and gradients."""

import os

import pytest
import torch

from tests.theory.world import World, Writer
from tollens import Logic, LogMeanExp, PMean
from tollens.syntax import parse_formula
from tollens.theory.logic.logics import as_logic
from tollens.theory.run import blocks, calling

LOGICS = [
    "product",
    "lukasiewicz",
    "godel",
    "log",
    "product",
    Logic(implication="residual", forall=PMean(2), inner_forall=PMean(3), exists=PMean(1.5)),
    Logic(implication="sigmoidal", forall=LogMeanExp(4), inner_forall="mean", exists=LogMeanExp(7)),
    Logic("lukasiewicz", implication="reichenbach", disjunction="product", forall="min", exists="mean"),
]
CASES = int(os.environ.get("TOLLENS_ORACLE_CASES", "160"))


def gradient(value, parameters):
    if not value.requires_grad:
        return torch.cat([torch.zeros_like(parameter).flatten() for parameter in parameters])
    parts = torch.autograd.grad(
        value, parameters, allow_unused=True, materialize_grads=True, retain_graph=True
    )
    return torch.cat([part.flatten() for part in parts])


def make_everything_large(monkeypatch):
    """Lower the thresholds, so that a tiny world takes the paths of a large one."""
    monkeypatch.setattr(blocks, "CONTRACT_ABOVE", 0)
    monkeypatch.setattr(blocks, "CHUNK_ABOVE", 12)
    monkeypatch.setattr(blocks, "CHUNK_CELLS", 12)
    monkeypatch.setattr(calling, "CALL_ROWS", 1)


def assert_agree(world, rules, logic, rows=None):
    theory = world.theory(rules, logic)
    naive = world.naive(as_logic(logic), rows or ())
    costs = torch.stack([naive.cost(rule.formula) for rule in theory.rules])
    torch.testing.assert_close(theory.costs(rows=rows), costs, msg=lambda text: "\n".join([text, *rules]))
    expected, penalty = costs @ theory.weights(), theory.penalty(rows=rows)
    torch.testing.assert_close(penalty, expected)
    parameters = list(theory.parameters())
    torch.testing.assert_close(
        gradient(penalty, parameters),
        gradient(expected, parameters),
        msg=lambda text: "\n".join([text, *rules]),
    )
    return theory, naive


@pytest.mark.parametrize("seed", range(CASES))
def test_random_rules(seed, monkeypatch):
    if seed // 8 % 2:
        make_everything_large(monkeypatch)
    rows = {"Things": [3, 0, 1], "Sums": [2, 0]} if seed // 16 % 2 else None
    assert_agree(World(seed), Writer(seed).rules(), LOGICS[seed % len(LOGICS)], rows)


@pytest.mark.parametrize(
    "rule",
    [
        "forall x, y, z in Things: likes(x, y) and likes(y, z) -> likes(x, z)",
        "forall x, y, z in Things: pair(x, y) and likes(y, z) -> pair(x, z) and {}(z)",
        "forall x, y in Things: {}(x) and not {}(y)",
        "forall x, y, z, w in Things: pair(x, y) and {}(w) -> likes(z, y) or {}(x)",
        "forall x, y, z in Things: marked(x) and pair(x, y) and pair(y, z) -> {}(z)",
    ],
)
@pytest.mark.parametrize("rows", [None, {"Things": [3, 0, 1]}])
@pytest.mark.parametrize("power", [1, 2.5])
def test_a_mean_of_products_is_contracted(rule, rows, power, monkeypatch):
    monkeypatch.setattr(blocks, "CONTRACT_ABOVE", 0)
    rules = [rule.format(*names) for names in ("ab", "cd", "ba", "ee", ["not e", "k1"])]
    theory, _ = assert_agree(World(1), rules, Logic(forall=PMean(power)), rows)
    one_product = "not {}" not in rule and "and {}(z)" not in rule
    assert ("contract" in repr(theory.explain())) == (power == 1 or one_product)


@pytest.mark.parametrize("logic", LOGICS[:4])
def test_clauses_of_many_lengths_are_padded(logic):
    writer = Writer(0)
    clauses = [
        [writer.pick(["", "not "]) + writer.pick("abcde") + "(x)" for _ in range(n)] for n in range(1, 20)
    ]
    rules = [f"forall x in Things: {' or '.join(clause)}" for clause in clauses]
    theory, _ = assert_agree(World(2), rules, logic)
    assert len(theory.explain().plans) == 5


@pytest.mark.parametrize("seed", range(CASES // 4))
def test_random_queries_with_free_variables(seed, monkeypatch):
    if seed // 8 % 2:
        make_everything_large(monkeypatch)
    world, writer, logic = World(seed), Writer(seed), LOGICS[seed % len(LOGICS)]
    scope = {"x": "row", "y": "row"}
    head = "forall q in Things where not near(q, first): " * (seed % 3 == 0)
    scope |= {"q": "row"} if head else {}
    text = f"{head}pair(x, y) or {writer.formula(scope, 2)}".replace("{}", "b")
    theory, naive = world.theory([], logic), world.naive(as_logic(logic))
    things = naive.domains["Things"]
    expected = torch.stack(
        [naive.truth(parse_formula(text), {"x": x, "y": y}) for x in things for y in things]
    )
    torch.testing.assert_close(theory.query(text).flatten(), expected, msg=text)


@pytest.mark.parametrize("seed", range(CASES // 4))
def test_the_report_counts_the_rows_that_break_classically(seed, monkeypatch):
    if seed % 2:
        make_everything_large(monkeypatch)
    world = World(seed)
    theory, naive = world.theory(Writer(seed).rules(), "product"), world.naive(as_logic("product"))
    fuzzy = dict(naive.symbols)
    for name in [*"abcde", "s0", "s1", "single", "pair", "close", "given", "likes"]:
        naive.symbols[name] = lambda *things, name=name: bool(fuzzy[name](*things) > 0.5)
    for i in range(3):
        naive.symbols[f"k{i}"] = lambda x, i=i: max(range(3), key=lambda j: fuzzy[f"k{j}"](x)) == i
    naive.symbols["digit"] = lambda x, n: max(range(3), key=lambda j: fuzzy["digit"](x, j)) == n
    for rule, report in zip(theory.rules, theory.report(worst=1000), strict=True):
        rows, body = naive.rows(rule.formula)
        broken = [row for row in rows if naive.value(body, row) == 0]
        assert (report.rows, report.broken) == (len(rows), len(broken)), rule.text
        if "Sums" not in rule.text and len(broken) < 1000:
            expected = [
                {name: getattr(element, "key", element) for name, element in row.items()} for row in broken
            ]
            assert sorted(map(str, report.worst)) == sorted(map(str, expected)), rule.text
