"""What a newcomer meets first."""

import subprocess
import sys

import tollens


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())


def test_importing_and_help_load_no_heavy_library():
    modules = loaded_by("import tollens.cli; sys.argv[1:] = ['--help']; tollens.cli.main()")
    assert "tollens.cli" in modules
    assert not modules & {"torch", "numba", "numpy", "pandas"}


def test_every_public_name_exists_and_has_a_docstring():
    assert all(getattr(tollens, name).__doc__ for name in tollens.__all__)


def test_the_demo_shows_that_rules_help(tollens):
    result = tollens("demo")
    assert result.returncode == 0, result.stderr
    cells = [[cell.strip(" %") for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()]
    rows = {row[0]: row[1:] for row in cells if row}
    assert float(rows["Rows that break a rule"][1]) == 0
    assert float(rows["with rules"][0]) > float(rows["without rules"][0]) + 3
    assert float(rows["mlp"][0]) > 99
