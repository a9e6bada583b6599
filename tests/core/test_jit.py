"""The cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from tollens.core.jit import kernel
from sizes import SIZE
import numpy as np

@kernel
def total():
    return np.ones(SIZE).sum()

print(total(), len(total.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's result, and whether it came from the cache."""
    (tmp_path / "sizes.py").write_text("SIZE = 3")
    (tmp_path / "summing.py").write_text(KERNEL)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "user"), "NUMBA_CACHE_DIR": ""}

    def run(before=""):
        command = [sys.executable, "-Bc", f"{before}\nimport summing"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_a_kernel_is_compiled_again_only_if_its_folder_changed_or_its_cache_broke(run, tmp_path):
    assert [run(), run()] == [["3.0", "0"], ["3.0", "1"]]
    (tmp_path / "sizes.py").write_text("SIZE = 4")
    assert run() == ["4.0", "0"]
    for path in (tmp_path / "__pycache__").iterdir():
        path.write_bytes(b"")
    assert [run(), run()] == [["4.0", "0"], ["4.0", "1"]]


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is found another way")
def test_the_users_folder_serves_where_the_packages_cannot_be_written(run, tmp_path):
    (tmp_path / "__pycache__").write_text("a file, which stops even root")
    assert [run(), run()] == [["3.0", "0"], ["3.0", "1"]]
    assert list((tmp_path / "user").rglob("*.nbi"))


def test_a_full_disk_does_not_stop_a_kernel(run):
    assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))") == ["3.0", "0"]
