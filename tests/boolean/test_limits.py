"""Each limit is refused under a memory cap, and what is just inside it fits under that cap."""

import gzip
import re

import pytest

from tollens.boolean.cnf import MAX_VARIABLES

ATTEMPT = """
import sys
from tollens.boolean import *
from tollens.core.errors import TollensError
names = lambda n: ", ".join(f"a{i}" for i in range(n))
for call in sys.argv[1:]:
    try:
        print(eval(call))
    except TollensError as error:
        print(str(error).splitlines()[0])
"""


@pytest.fixture
def check(capped, tmp_path):
    """Evaluates each call in one capped process, and matches its value or its error."""

    def check(expected):
        result = capped("-c", ATTEMPT, *expected, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        for line, (call, pattern) in zip(result.stdout.splitlines(), expected.items(), strict=True):
            assert re.search(pattern, line), (call, line)

    return check


def bomb(path, head, piece, megabytes):
    """A small gzip file of many members."""
    member = gzip.compress(piece * (4_000_000 // len(piece)))
    path.write_bytes(gzip.compress(head) + member * (megabytes // 4))


def test_the_command_refuses_two_billion_variables(capped):
    result = capped("-m", "tollens", "count", "-", input="p cnf 2000000000 1\n1 0\n")
    assert (result.returncode, result.stdout) == (2, "")
    assert "line 1: the header declares 2,000,000,000 variables; the limit is 10,000,000" in result.stderr


def test_files_past_a_limit_are_refused(check, tmp_path):
    bomb(tmp_path / "long.gz", b"p cnf 1 0\n", b"c" * 9999 + b"\n", 4000)
    bomb(tmp_path / "line.gz", b"", b" ", 4000)
    bomb(tmp_path / "literals.gz", b"p cnf 1 1\n", b"1 " * 999 + b"\n", 1000)
    bomb(tmp_path / "surplus.gz", b"p cnf 1 1\n", b"0\n", 1000)
    bomb(tmp_path / "headless.gz", b"", b"0\n", 1000)
    bomb(tmp_path / "a.rules.gz", b"", b"a\n", 1000)
    (tmp_path / "clauses.cnf").write_text("p cnf 1 2000000000\n1 0\n")
    (tmp_path / "nodes.col").write_text("p edge 2000000000 0\n")
    check(
        {
            "Cnf.read('long.gz')": "over 1 GiB of text",
            "Cnf.read('line.gz')": "a line of over 100 MB",
            "Cnf.read('literals.gz')": "over 200,000,000 literals",
            "Cnf.read('surplus.gz')": "declares 1 clauses, but the file has more",
            "Cnf.read('headless.gz')": "no 'p cnf",
            "Cnf.read('a.rules.gz')": "over 20 MB of rule text",
            "Cnf.read('clauses.cnf')": "the limit is 100,000,000",
            "read_graph('nodes.col')": "the limit is 10,000,000",
            "read_graph('line.gz')": "a line of over 100 MB",
        }
    )


def test_requests_past_a_limit_are_refused_and_those_inside_it_fit(check):
    check(
        {
            "Cnf([[1]], 2 * 10**9)": "0 to 10,000,000 variables",
            "Cnf.from_rules(f'atmost 5000 ({names(10_000)})')": "over 10,000,000 variables",
            "random_cnf(10**30)": "0 to 10,000,000 variables",
            "random_cnf(10**6, 10**9)": "the limit is 200,000,000",
            "colouring_cnf(Graph(10, []), 10**5)": "the limit is 200,000,000",
            "random_clique_cnf(10**9, 10**6)": "the limit is 200,000,000",
            "flat_graph(5001, 1)": "1 to 5,000 nodes",
            "random_graph(10**9, 0.5)": "1 to 5,000 nodes",
            "sample(Cnf([[1]], 1000), 10**10)": "memory limit of 8 GB",
            "non_models(Cnf([[1]], 1000), 10**10)": "memory limit of 8 GB",
            "count(random_cnf(300, 600, seed=0), memory=0.02)": "memory limit of 0.02 GB",
            "count(random_cnf(300, 900, seed=0), timeout=0.2)": "time limit of 0.2 s",
            f"count(Cnf([[1, -{MAX_VARIABLES}]])) == 3 << {MAX_VARIABLES - 2}": "True",
            "len(morphed_graph(5000, 0.5, seed=0).edges)": "^20000$",
            "len(flat_graph(5000, 2_000_000, seed=0).edges)": "^2000000$",
        }
    )
