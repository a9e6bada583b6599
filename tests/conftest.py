import os
import resource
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


@pytest.fixture(scope="session")
def capped():
    """Runs `python ARGUMENTS` in a child process with 2 GB of memory and a minute of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, **options)

    return run
