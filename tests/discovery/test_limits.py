"""Past each stated limit comes a quick refusal, under a memory cap."""

import json

import pytest

SETUP = """
import json, sys
import numpy as np
import tollens as tl

rng = np.random.default_rng(0)

def coins(rows, columns):
    return rng.integers(2, size=(rows, columns), dtype=bool)

def things(size, relations):
    pairs = [tl.Relation(f"r{n}", ("T", "T"), [(0, 1)]) for n in range(relations)]
    return tl.Theory(tl.Domain("T", range(size)), *pairs)

messages = {}
for work in json.load(sys.stdin):
    try:
        eval(work)
    except tl.TollensError as error:
        messages[work] = str(error)
print(json.dumps(messages))
"""

REFUSALS = {
    "tl.audit(any, tl.Cnf([[1]], 1_000_000))": "limit of 500,000,000 values",
    "tl.extract(any, variables=2001)": "up to 2,000 variables",
    "tl.extract(any, variables=60, k=30)": "over 20,000,000,000 clauses",
    "tl.extract(lambda rows: rows.sum(axis=1), examples=coins(12, 500), variables=500)": "clauses fit",
    "tl.refine(tl.Valiant(9), tl.Cnf([[1, 2]], 100))": "lower k",
    "tl.mine(coins(20, 5), k=9)": "from 2 to 8",
    "tl.mine(coins(50, 200), k=6)": "over 20,000,000,000 rules",
    "tl.mine(coins(40, 110_000))": "up to 2 literals; choose fewer columns",
    "tl.mine(coins(100_000, 300), k=4, tolerance=0.1)": "too many to try on 100,000 rows",
    "tl.mine(coins(200, 1).repeat(2000, axis=1))": "over 2,000,000 rules pass",
    "tl.rank_rules(things(20_000, 1))": "over 200,000,000 values",
    "tl.rank_rules(things(4, 800))": "too many chains",
}


@pytest.fixture(scope="module")
def messages(capped):
    """One process for all, since starting it takes longer than the refusals."""
    done = capped("-c", SETUP, input=json.dumps(list(REFUSALS)))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("work", REFUSALS)
def test_a_job_past_a_limit_is_refused(messages, work):
    assert REFUSALS[work] in messages[work]
