"""What a newcomer meets first."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import typer

import tollens
from benchmarks.matrix.__main__ import load
from tollens.cli import app

ROOT = Path(__file__).parent.parent


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())


def test_importing_and_help_load_no_heavy_library():
    modules = loaded_by("import tollens.cli; sys.argv[1:] = ['--help']; tollens.cli.main()")
    assert "tollens.cli" in modules
    assert not modules & {"torch", "numba", "numpy", "pandas"}


def test_every_public_name_exists_and_has_a_docstring():
    assert all(getattr(tollens, name).__doc__ for name in tollens.__all__)


def test_every_public_name_is_in_the_api_pages():
    pages = "".join(page.read_text() for page in (ROOT / "docs" / "api").glob("*.md"))
    assert set(tollens.__all__) <= set(re.findall(r"^::: tollens\.(\w+)$", pages, re.M))


def test_the_benchmark_matrix_times_every_public_name_and_command():
    names = {name for name in tollens.__all__ if not name.endswith("Error")}
    commands = {f"tollens {name}" for name in typer.main.get_command(app).commands}
    assert (names | commands) - {name for case in load() for name in case.covers} == set()


def test_the_version_is_the_same_everywhere(tollens):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert tollens("--version").stdout == f"{version}\n"
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_a_full_standard_output_gets_a_message():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "tollens", "count", "-"]
        done = subprocess.run(command, input="a or b", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("No space left on device\n") and "Traceback" not in done.stderr


def test_a_closed_standard_input_gets_a_message(tollens):
    done = tollens("count", "-", preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr) == (2, "tollens: standard input: cannot read it: it is closed\n")


def test_the_demo_shows_that_rules_help(tollens):
    result = tollens("demo")
    assert result.returncode == 0, result.stderr
    cells = [[cell.strip(" %") for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()]
    rows = {row[0]: row[1:] for row in cells if row}
    assert float(rows["Rows that break a rule"][1]) == 0
    assert float(rows["with rules"][0]) > float(rows["without rules"][0]) + 3
    assert float(rows["mlp"][0]) > 99
