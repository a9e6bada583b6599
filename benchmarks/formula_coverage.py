"""How many formulas of each family get 500 samples with a guarantee: python -m benchmarks.formula_coverage"""

import resource
import time
from collections import Counter

from benchmarks import harness
from benchmarks.formula_families import chosen, parser
from tollens.boolean import sample, satisfies
from tollens.core.errors import LimitError


def rows(options):
    for name, formulas in chosen(options):
        routes, slowest = Counter(), 0.0
        for formula in formulas:
            start = time.process_time()
            try:
                found = sample(formula, 500, seed=0, timeout=options.limit)
            except LimitError:
                continue
            slowest = max(slowest, time.process_time() - start)
            assert satisfies(formula, found.rows).all()
            routes[f"{found.sampler} ({found.guarantee})"] += 1
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        summary = ", ".join(f"{number} {route}" for route, number in routes.most_common())
        yield (
            name,
            f"{routes.total()} of {len(formulas)}",
            summary,
            harness.duration(slowest),
            f"{peak:.1f} GB",
        )


if __name__ == "__main__":
    options = parser(__doc__, "flat*,clique*,sw-lp[3-8],sw-p0", 50).parse_args()
    harness.print_table(["Family", "Sampled", "Routes", "Slowest, CPU", "Peak memory so far"], rows(options))
