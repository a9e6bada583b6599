import gzip
import json
import signal
import subprocess
import sys
import time
from fractions import Fraction

import psutil
import pytest
from typer.testing import CliRunner

from tollens.boolean import Cnf, count, random_cnf, sample, unigen
from tollens.boolean.output import number_text
from tollens.cli import app
from tollens.core.errors import InputError

PROJECTED = "p cnf 4 1\nc ind 1 2 0\n1 2 0\n"


def call(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def test_count_prints_the_number_alone():
    assert call("count", "-", input=gzip.compress(PROJECTED.encode())).stdout == "3\n"
    assert call("count", "-", "--all-variables", input=PROJECTED).stdout == "12\n"
    assert call("count", "-", input="atmost 2 (a, b, c, d, e)").stdout == "16\n"
    assert json.loads(call("count", "-", "--json", input=PROJECTED).stdout)["count"] == "3"


def test_weights_need_a_flag():
    text = "p cnf 2 1\n1 2 0\nc p weight 1 1/3 0\nc p weight 2 1/4 0\n"
    assert call("count", "-", "--weighted", input=text).stdout == "0.5\n"
    assert call("count", "-", "--ignore-weights", input=text).stdout == "3\n"
    with pytest.raises(InputError, match="--weighted or --ignore-weights"):
        call("sample", "-", input=text)


def test_numbers_of_any_length_are_printed():
    assert number_text(10**9000 + 7) == "1" + "0" * 8999 + "7"
    assert number_text(Fraction(1, 4 * 10**500)) == "2.5e-501"


def test_sample_writes_what_python_gives(tmp_path):
    formula = random_cnf(20, 50, seed=0)
    formula.write(tmp_path / "f.cnf")
    result = call("sample", tmp_path / "f.cnf", "-n", 7, "--seed", 1, "-o", tmp_path / "rows.csv")
    header, *lines = (tmp_path / "rows.csv").read_text().splitlines()
    expected = sample(formula, 7, seed=1).rows.astype(int).tolist()
    assert header == ",".join(f"x{i}" for i in range(1, 21))
    assert [list(map(int, line.split(","))) for line in lines] == expected
    assert "compile route: exactly uniform" in result.stderr
    printed = json.loads(call("sample", tmp_path / "f.cnf", "-n", 7, "--seed", 1, "--json").stdout)
    assert (printed["rows"], printed["guarantee"], printed["count"]) == (
        expected,
        "exact",
        str(count(formula)),
    )
    with pytest.raises(InputError, match="replace the formula"):
        call("sample", tmp_path / "f.cnf", "-o", tmp_path / "f.cnf")


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    (tmp_path / "r.rules").write_text("`=cmd()` and `a, b`")
    assert call("sample", tmp_path / "r.rules").stdout == '\'=cmd(),"a, b"\n1,1\n'


@pytest.mark.parametrize(
    "arguments",
    [
        "random --variables 20 --offset -0.2",
        "colouring --nodes 30 --edges 60",
        "colouring --nodes 30 --morph 0.01",
        "clique --nodes 20 --cliques 30",
    ],
)
def test_generate_writes_satisfiable_formulas_and_replaces_none(tmp_path, arguments):
    command = ["generate", *arguments.split(), "-o", tmp_path, "-n", 2, "--json", "--seed"]
    files = json.loads(call(*command, 0).stdout)["files"]
    assert [count(Cnf.read(file)) > 0 for file in files] == [True, True]
    assert json.loads(call(*command, 0).stdout)["files"] == files
    with pytest.raises(InputError, match="already there"):
        call(*command, 1)


def test_exit_codes(tollens, tmp_path):
    random_cnf(400, 1200, seed=0).write(tmp_path / "hard.cnf")
    for arguments, text, code in [
        (["sample", "-"], "p cnf 1 2\n1 0\n-1 0\n", 1),
        (["count", "-"], "p cnf 1 2\n1 0\n", 2),
        (["sample", tmp_path / "hard.cnf", "--timeout", 0.1, "-o", tmp_path / "rows.csv"], "", 3),
    ]:
        result = tollens(*arguments, input=text)
        assert (result.returncode, result.stdout) == (code, "")
        assert "Traceback" not in result.stderr
    assert not (tmp_path / "rows.csv").exists()


def modules_after(*arguments):
    """What a command prints in a new process where pyunigen is absent, and the modules that it loaded."""
    code = (
        "import atexit, sys; sys.modules['pyunigen'] = None; atexit.register(lambda: print(*sys.modules))\n"
        "from tollens.cli import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )
    *printed, modules = result.stdout.splitlines()
    return printed, result.stderr, set(modules.split())


def test_small_jobs_load_only_what_they_use(tmp_path):
    (tmp_path / "f.cnf").write_text(PROJECTED)
    printed, _, modules = modules_after("count", tmp_path / "f.cnf")
    assert printed == ["3"]
    assert not modules & {"pysat", "lark", "tollens.boolean.planning", "tollens.boolean.sampling"}
    command = ["generate", "random", "--variables", 20, "--offset", 1, "--seed", 0]
    printed, _, modules = modules_after(*command)
    assert "numba" not in modules
    assert printed == call(*command).stdout.splitlines()


def test_sampling_needs_no_pyunigen(tmp_path):
    (tmp_path / "f.cnf").write_text(PROJECTED)
    assert len(modules_after("sample", tmp_path / "f.cnf")[0]) == 1 + 3
    assert "needs pyunigen" in modules_after("sample", tmp_path / "f.cnf", "--sampler", "unigen")[1]


def test_a_graph_gives_the_same_file_each_time(tmp_path):
    (tmp_path / "g.col").write_text("p edge 2 1\ne 1 2\n")
    command = ["generate", "colouring", "--graph", tmp_path / "g.col", "-o", tmp_path]
    assert call(*command).stdout == call(*command).stdout
    assert count(Cnf.read(tmp_path / "g-c3-0001.cnf")) == 6


@pytest.mark.skipif(not unigen.is_installed(), reason="needs pyunigen")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_the_command_and_earlier_rows_stay(tmp_path, stop):
    random_cnf(400, 1200, seed=0).write(tmp_path / "hard.cnf")
    (tmp_path / "rows.csv").write_text("earlier")
    arguments = "-m tollens sample hard.cnf -n 5 --sampler unigen -o rows.csv"
    with subprocess.Popen(
        [sys.executable, *arguments.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        while not (children := psutil.Process(parent.pid).children()) and parent.poll() is None:
            time.sleep(0.05)
        time.sleep(0.3)
        parent.send_signal(stop)
        assert b"Traceback" not in parent.stderr.read()
    assert children
    deadline = time.monotonic() + 20
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, children))
    assert (tmp_path / "rows.csv").read_text() == "earlier"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
