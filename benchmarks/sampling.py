"""500 samples, compilation included, against pyunigen: python -m benchmarks.sampling --help"""

import numpy as np
import pyunigen

from benchmarks.formula_families import compare, parser
from tollens.boolean import sample, satisfies

SAMPLES = 500


def ours(formula, limit):
    return sample(formula, SAMPLES, seed=0, timeout=limit)


def peer(clauses, shown):
    """Its rows may repeat and hold only the projection, which is less than we give."""
    sampler = pyunigen.Sampler(seed=1)
    for clause in clauses:
        sampler.add_clause(clause)
    return sampler.sample(num=SAMPLES, sampling_set=shown)[2]


def check(formula, found, theirs):
    assert satisfies(formula, found.rows).all()
    assert len(np.unique(found.rows, axis=0)) == min(SAMPLES, found.models or SAMPLES)
    assert theirs is None or len(theirs) == SAMPLES


if __name__ == "__main__":
    options = parser(__doc__, "flat30,flat50,flat75,uf100", 5)
    options.add_argument("--peer-limit", type=float, default=60, help="in seconds")
    compare(options.parse_args(), "pyunigen", ours, peer, check)
