"""What a user waits for before any work is done."""

from pathlib import Path

from benchmarks.matrix.cases import Job, case, script, tollens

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
