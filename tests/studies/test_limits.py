"""Input past a limit is refused at once, in little memory, and stops no other formula."""

import json
import zipfile

import numpy as np

from tollens.boolean import Cnf
from tollens.core.table.layout import MAX_COLUMNS


def test_datasets_and_clauses_past_their_limits_are_refused(capped, tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("table.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (10**6, 2001)}
        )
    (tmp_path / "wide.csv").write_text("x," * MAX_COLUMNS + "label\n" + "0," * MAX_COLUMNS + "1\n")
    Cnf([[1]], 3000).write(tmp_path / "candidates.cnf")
    (tmp_path / "variables.cnf").write_text("p cnf 2000000000 1\n1 0\n")
    Cnf([[1]], 8).write(tmp_path / "fine.cnf")
    files = sorted(tmp_path.iterdir())
    done = capped("-m", "tollens", "study", *files, "--learner", "valiant", "--json", "-j", 1)
    assert json.loads(done.stdout)["statuses"]["ok"] == 1
    for name, limit in [
        ("huge.npz: too_large", "2,000,000,000 bytes"),
        ("wide.csv: too_large", f"{MAX_COLUMNS:,}"),
        ("candidates.cnf: too_large", "20,000,000,000 clauses"),
        ("variables.cnf", "10,000,000"),
    ]:
        assert any(name in line and limit in line for line in done.stderr.splitlines()), done.stderr


def test_too_many_kept_clauses_are_refused(capped):
    program = """
import numpy as np
from tollens import Valiant
Valiant().fit(np.random.default_rng(0).random((10, 1500)) < 0.5, np.ones(10, int))
"""
    assert "LimitError: over 30,000,000 clauses" in capped("-c", program).stderr
