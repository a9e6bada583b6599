"""`tollens reproduce phase` from the shell, with one worker and with two, start-up and report included.

python -m benchmarks.workers [--formulas 12]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, print_table


def run(workers, formulas):
    with tempfile.TemporaryDirectory() as folder:
        options = ["--formulas", str(formulas), "--workers", str(workers), "-o", folder]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "tollens", "reproduce", "phase", *options], check=True, capture_output=True
        )
        return time.perf_counter() - start, Path(folder, "results.csv").read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--formulas", type=int, default=12, help="for each of the 110 cells")
    formulas = parser.parse_args().formulas
    run(2, 1)  # compiles the kernels, if need be
    (one, first), (two, second) = run(1, formulas), run(2, formulas)
    row = (
        110 * formulas,
        duration(one),
        duration(two),
        f"{one / two:.2f}x",
        "yes" if first == second else "NO",
    )
    print_table(["Formulas", "One worker", "Two workers", "Ratio", "Same results.csv"], [row])


if __name__ == "__main__":
    main()
