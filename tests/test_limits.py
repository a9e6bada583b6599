"""Theories and layers past a limit are refused, within the cap on memory and time.

The other packages test their own limits. These cases share a process, since each needs torch.
"""

import json

import pytest

PRELUDE = """
import json, random, sys, torch
from tollens import *

def step(rule, *declarations, size=10**5, **options):
    one, two = Predicate("p", "D", lambda x: x / size), Predicate("q", ("D", "D"), lambda x, y: x / size)
    return Theory(Domain("D", range(size)), one, two, declarations, Constraint(rule), **options).penalty()

def listed(pattern, count, joint=", "):
    return joint.join(pattern.format(n) for n in range(count))

star = Relation("r", ("D", "D"), torch.arange(10**5)[:, None] * torch.tensor([1, 0]))
bits = Relation("r", ("D", "D"), (torch.arange(5000)[:, None] >> torch.arange(13) & 1).nonzero())
random.seed(0)
tangle = Cnf([[random.choice([v, -v]) for v in random.sample(range(1, 301), 3)] for _ in range(600)])
said = {}
for case in sys.argv[1:]:
    try:
        said[case] = repr(eval(case))
    except TollensError as error:
        said[case] = str(error)
print(json.dumps(said))
"""

CASES = {
    'step("forall x, y, z: p(x) and p(y) -> p(z)", logic="godel")': "max_work is 1.0e+11",
    'step("forall x, y: q(x, y)")': "the limit is 1.1e+09",
    'step("forall x, y where x < y: p(x) -> p(y)")': "the limit is 1.1e+09",
    'step("forall x: exists y: p(x) -> p(y)", logic="exact", size=10**4)': "the limit is",
    'step("forall x, y, z where r(x, y) and r(z, y): p(x) -> p(z)", star)': "the limit is 268,435,456",
    'step("forall x: " + listed("r(x, {0}) and p({0})", 13, " or "), bits, logic="exact")': "limit is 4,096",
    'step("forall x: t(x, x)", TruthTable("t", ("D", "D")))': "the limit is 1,073,741,824",
    'step("forall x: p(x)", size=2 * 10**9)': "the limit is 1,073,741,824",
    'step("forall " + listed("x{}", 49) + " in D: p(x0)")': "more than 48 variables",
    'step("forall x: " + "(" * 100_000 + "p(x)" + ")" * 100_000)': "more than 100 levels",
    'RuleLayer(listed("a{}", 40, " + ") + " <= 3")': "over 100,000 cases",
    'RuleLayer("a <-> (" * 30 + "u" + ")" * 30, ["a"])': "which is the limit",
    "RuleLayer(tangle).loss(torch.zeros(1, 300))": "too tangled to compile within max_items",
}


@pytest.fixture(scope="module")
def said(capped):
    done = capped("-c", PRELUDE, *CASES)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused(case, said):
    assert CASES[case] in said[case]
