import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import psutil
import pytest
from threadpoolctl import threadpool_info

from tollens.boolean import random_cnf
from tollens.core.errors import TollensError
from tollens.studies import HoldOut, Sampling, execution, study

# A tree that stops at a gate while the file that GATE names exists, so that a test can act in mid-run.
GATED = """
import ctypes, os, pathlib, time
from sklearn.tree import DecisionTreeClassifier

class Gated(DecisionTreeClassifier):
    def fit(self, X, y):
        gate = pathlib.Path(os.environ["GATE"])
        while X.shape[1] == 21 and gate.exists():
            gate.with_name(f"waiting-{os.getpid()}").touch()
            time.sleep(0.02)
            if "HOLD" in os.environ:
                ctypes.PyDLL(None).sleep(300)  # keeps the GIL, as a solver does
        return super().fit(X, y)
"""


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def query(run, text):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(run / "study.sqlite")) as connection:
        return connection.execute(text).fetchall()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start(tmp_path, folder):
    """Starts Python modules with a closed gate, at which the third formula stops, and ends them later."""
    random_cnf(21, 40, seed=0).write(folder / "f3.cnf")
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/gated.py").write_text(GATED)
    (tmp_path / "gate").touch()
    paths = os.pathsep.join(filter(None, [str(tmp_path / "modules"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"GATE": str(tmp_path / "gate"), "PYTHONPATH": paths}
    with ExitStack() as stack:

        def module(*arguments, cwd=tmp_path, **variables):
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, arguments)],
                cwd=cwd,
                env=environment | variables,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield module


def assert_complete(run, folder):
    expected = study(folder, "tree", workers=1)[["formula", "accuracy", "near_miss_rejected"]]
    stored = query(run, "SELECT formula, accuracy, near_miss_rejected FROM results")
    assert stored == list(expected.itertuples(index=False, name=None))


@pytest.mark.parametrize("stop", ["kill -9", "Ctrl-C"])
def test_a_stopped_run_leaves_its_outputs_and_no_worker_and_resumes(start, tmp_path, folder, stop):
    command = ["tollens", "study", "--learner", "gated:Gated", "-o", "run"]
    run = tmp_path / "run"
    assert start(*command, "family/f1.cnf").wait() == 0
    outputs = {path: path.read_bytes() for path in run.rglob("*.*") if path.suffix != ".sqlite"}
    stopped = start(*command, "family", "--workers", 2, **({"HOLD": "1"} if sys.platform == "linux" else {}))
    wait_until(
        lambda: query(run, "SELECT count(run) FROM formulas") == [(5,)] and any(tmp_path.glob("waiting-*"))
    )
    children = psutil.Process(stopped.pid).children(recursive=True)
    assert len(children) >= 2
    with pytest.raises(TollensError, match="another study is running"):
        study(folder, "tree", output=run)
    stopped.kill() if stop == "kill -9" else os.killpg(stopped.pid, signal.SIGINT)
    assert stopped.wait(100) == (-9 if stop == "kill -9" else 130)
    wait_until(lambda: all(map(has_ended, children)))
    assert len(outputs) > 8 and all(path.read_bytes() == content for path, content in outputs.items())
    (tmp_path / "gate").unlink()
    assert start(*command, "family").wait() == 0
    assert query(run, "SELECT formula FROM formulas WHERE run = 3") == [("f3.cnf",)]
    assert_complete(run, folder)


def test_a_dask_cluster_with_no_shared_disk_survives_the_death_of_a_worker(start, tmp_path, folder):
    pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start("dask", "scheduler", "--port", port, "--scheduler-file", tmp_path / "ready.json", *local)
    # In the workers' folder, the driver's relative paths lead nowhere.
    options = [address, "--nthreads", 1, "--no-nanny", *local]
    workers = {(w := start("dask", "worker", *options, cwd=tmp_path / "modules")).pid: w for _ in range(2)}
    wait_until((tmp_path / "ready.json").exists)
    saving = ["-o", "run", "--save-datasets", "npz"]
    driver = start("tollens", "study", "family", "--learner", "gated:Gated", "--scheduler", address, *saving)
    (waiting,) = wait_until(lambda: list(tmp_path.glob("waiting-*")))
    workers[int(waiting.name.removeprefix("waiting-"))].kill()
    (tmp_path / "gate").unlink()
    assert driver.wait(200) == 0
    assert_complete(tmp_path / "run", folder)
    assert len(list((tmp_path / "run/datasets/family").iterdir())) == 6


def test_processes_threads_and_one_worker_agree(folder):
    work = partial(study, folder, ["mlp", "valiant", "tree"], protocol=HoldOut(), sampling=Sampling(50, 50))
    alone = work(workers=1)
    with ThreadPoolExecutor(3) as threads:
        assert work(executor=threads).equals(alone)
    assert work(workers=2).equals(alone)


def test_only_the_job_that_kills_its_worker_has_no_result():
    jobs = [(number, partial(os._exit, 1) if number == 3 else partial(abs, -number)) for number in range(12)]
    finished = list(execution.run_locally(jobs, 2))
    assert sorted(finished) == [(number, None if number == 3 else number) for number in range(12)]


def test_learners_run_with_one_thread_each():
    class Probe:
        def fit(self, X, y):
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}

        def predict(self, X):
            return X[:, 0]

    assert study(random_cnf(20, 40, seed=0), Probe(), protocol=HoldOut()).status[0] == "ok"


def test_formulas_are_taken_only_as_fast_as_they_are_finished():
    alive, most = weakref.WeakSet(), []

    def formulas():
        for seed in range(80):
            alive.add(formula := random_cnf(10, 10, seed=seed))
            most.append(len(alive))
            yield formula

    with ThreadPoolExecutor(2) as threads:
        results = study(formulas(), "valiant", protocol=HoldOut(), sampling=Sampling(4, 4), executor=threads)
    assert len(results) == 80
    assert max(most) < 20


def test_a_job_that_cannot_reach_a_worker_stops_the_run_with_the_cause():
    with pytest.raises(TollensError, match="must pickle"):
        list(execution.run_locally([(0, partial(print, threading.Lock()))], 1))
