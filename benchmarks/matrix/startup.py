"""What a user waits for before any work is done."""

from pathlib import Path

from benchmarks.matrix.cases import Job, Program, case, script, tollens
from tollens.boolean import random_cnf

BARE = '''
import sys, typer
app = typer.Typer()
@app.command()
def hello(name: str):
    """Say hello."""
sys.argv[1:] = ["--help"]
app()
'''

KERNEL = """
import numba, numpy
@numba.njit(cache=True)
def total(numbers):
    return numbers.sum()
print(total(numpy.arange(4)))
"""


@case("tollens --help", covers=[], unit="run", sizes=[1], peer="a bare Typer program")
def _(size, seed):
    return Job(tollens("--help"), script(BARE), lambda *texts: all("Usage" in text for text in texts))


@case("tollens count, start-up", covers=[], unit="clause", sizes=[1], peer="one cached Numba kernel")
def _(size, seed):
    Path("f.cnf").write_text("p cnf 3 1\n1 2 0\n")
    Path("kernel.py").write_text(KERNEL)
    return Job(tollens("count", "f.cnf"), script("import kernel"), str.__eq__)


@case("tollens demo", covers=["tollens demo"], unit="run", sizes=[1])
def _(size, seed):
    return Job(tollens("demo"))


def first_run(*arguments):
    """With no compiled kernel, as after an install."""
    command = tollens(*arguments).arguments
    return Job(Program(["/usr/bin/env", "NUMBA_CACHE_DIR=kernels", *command], clears="kernels"))


for command in ("count", "sample", "study"):

    @case(f"tollens {command}, first run", covers=[], unit="run", sizes=[1])
    def _(size, seed, command=command):
        random_cnf(50, 190, seed=seed).write("f.cnf")
        return first_run(command, "f.cnf")


@case("tollens demo, first run", covers=[], unit="run", sizes=[1])
def _(size, seed):
    return first_run("demo")
