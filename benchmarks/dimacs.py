"""Reading a 60 MB file of 2.6 million clauses, against PySAT: python -m benchmarks.dimacs"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from pysat.formula import CNF

from benchmarks.harness import duration, median_seconds, print_table
from tollens.boolean import Cnf

VARIABLES = 486_193  # as in tutorial3.sk_4_31, the largest of UniGen's benchmarks

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--clauses", type=int, default=2_600_000)
    clauses, rng = options.parse_args().clauses, np.random.default_rng(0)
    literals = rng.integers(1, VARIABLES + 1, (clauses, 3)) * rng.choice([-1, 1], (clauses, 3))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.cnf"
        Cnf(literals, VARIABLES).write(path)
        assert Cnf.read(path).clauses == CNF(from_file=str(path)).clauses
        ours, theirs = median_seconds(lambda: Cnf.read(path), lambda: CNF(from_file=str(path)))
        size = f"{path.stat().st_size / 1e6:.0f} MB, {clauses:,} clauses"
    print_table(
        ["File", "Tollens", "PySAT", "Ratio"],
        [[size, duration(ours), duration(theirs), f"{theirs / ours:.1f}x"]],
    )
