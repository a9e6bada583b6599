"""One exact count against pyganak: python -m benchmarks.counting --help"""

import pyganak

from benchmarks.formula_families import compare, parser
from tollens.boolean import count


def ours(formula, limit):
    return count(formula, timeout=limit)


def peer(clauses, shown):
    counter = pyganak.Counter()
    counter.add_clauses(clauses)
    counter.set_sampling_set(shown)
    return counter.count()


def check(formula, total, theirs):
    assert theirs in (None, total), (formula.source, total, theirs)


if __name__ == "__main__":
    options = parser(__doc__, "flat*", 5)
    options.add_argument("--peer-limit", type=float, default=60, help="in seconds")
    compare(options.parse_args(), "pyganak", ours, peer, check)
