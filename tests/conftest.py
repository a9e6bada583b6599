import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test processes already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party data sets."""
    folder = os.environ.get("TOLLENS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs third-party data: set TOLLENS_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def tollens():
    """Runs the command in a child process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "tollens", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run
