"""A full disk, an interrupt, a kill, and runs that overlap."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tests.tables.conftest import MODEL_V1, RULES, claims
from tollens import InputError
from tollens.tables import folder, predict_file, swapping

TOLLENS = [sys.executable, "-m", "tollens"]
PREDICT = [*TOLLENS, "predict", "model", "new.csv", "-o", "out.csv"]
# Saves a model again and again, each time in a child that is killed at one more step on the file system.
KILLED_AT_EACH_STEP = """
import dataclasses, itertools, os, sys
from tollens.tables.folder import load_model, save_model
for last in itertools.count():
    old = load_model("model")
    if not os.fork():
        steps = itertools.count()
        sys.addaudithook(lambda *_: next(steps) == last and os.kill(os.getpid(), 9))
        save_model(dataclasses.replace(old, ids=(str(last),)), "model", overwrite=True, report=str(last))
        os._exit(0)
    status, found = os.wait()[1], load_model("model")
    assert not found.ids or found.ids == (open("model/report.html").read(),)
    print(found.ids == old.ids)
    if not status:
        break
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(MODEL_V1, "model")
    Path("new.csv").write_text("size,colour\n" + "9,red\n1,blue\n" * 500)
    Path("out.csv").write_text("old")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def two_models():
    first = folder.load_model("model")
    return first, replace(first, ids=("other",), networks=([-array for array in first.networks[0]],))


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))


def fit_command():
    claims(15, 0).to_csv("train.csv", index=False)
    Path("r.rules").write_text(RULES.partition("[soft]")[0])
    return [
        *TOLLENS,
        "fit",
        "train.csv",
        "--rules",
        "r.rules",
        "--target",
        "tier",
        "-o",
        "model",
        "--overwrite",
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.csv.gz"])
def test_a_full_disk_during_predict(name):
    Path("new.csv").write_text("size,colour\n" + "".join(f"{n / 500},red\n" for n in range(5_000)))
    Path(name).write_text("old")
    before = contents()
    done = subprocess.run([*PREDICT[:-1], name], capture_output=True, text=True, preexec_fn=small_disk)
    assert (done.returncode, contents()) == (2, before)
    assert done.stderr.startswith(f"tollens: {name}: cannot write it") and "Traceback" not in done.stderr


def test_a_full_disk_during_fit():
    command = fit_command()
    subprocess.run(command, check=True, capture_output=True)
    before = contents()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_disk)
    assert (done.returncode, contents()) == (2, before)
    assert "model: cannot write it" in done.stderr


def stopped(command, ready, how):
    """The exit code of a command that gets a signal once it is ready, if it leaves no process behind."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, preexec_fn=restore, **options) as process:
        while not ready(process):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate()[1]
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    return process.returncode


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_predict_keeps_the_old_output(how):
    Path("new.csv").write_text("size,colour\n" + "9,red\n1,blue\n" * 3_000_000)
    assert stopped(PREDICT, lambda _: any(path.stat().st_size for path in Path().glob(".out*")), how)
    assert Path("out.csv").read_text() == "old"
    assert how == signal.SIGKILL or not list(Path().glob(".out*"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fit_keeps_the_old_model(how):
    command = fit_command()
    claims(3_000, 0).to_csv("train.csv", index=False)
    before = contents()
    assert stopped(command, lambda process: process.stdout.readline(), how)
    assert contents() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps two folders in one step")
def test_a_kill_at_any_step_of_saving_leaves_a_whole_model():
    done = subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split().count("True") > 10 and done.stdout.split().count("False") > 1


def test_overlapping_runs_never_mix_two_models():
    models, outputs = two_models(), set()
    for model in models:
        folder.save_model(model, "model", overwrite=True)
        predict_file("model", "new.csv", "out.csv")
        outputs.add(Path("out.csv").read_text())

    def predict():
        predict_file("model", "new.csv", "out.csv")
        assert Path("out.csv").read_text() in outputs

    with ThreadPoolExecutor(4) as pool:
        jobs = []
        for turn in range(40):
            jobs += [
                pool.submit(folder.save_model, models[turn % 2], "model", overwrite=True),
                pool.submit(predict),
            ]
    assert [job.exception() for job in jobs] == [None] * 80
    assert len(outputs) == 2 and not list(Path().glob(".*"))


def test_a_model_that_is_replaced_while_it_loads_is_read_again(monkeypatch):
    waiting, read = [two_models()[1]], folder.read_layer

    def interrupted(path):
        while waiting:
            folder.save_model(waiting.pop(), "model", overwrite=True)
        return read(path)

    monkeypatch.setattr(folder, "read_layer", interrupted)
    assert folder.load_model("model").ids == ("other",)


def test_a_model_that_is_replaced_and_put_back_while_it_loads_is_not_mixed(monkeypatch):
    (first, second), read = two_models(), Path.read_bytes
    folder.save_model(first, "model", overwrite=True)
    turns = iter([False, True])

    def interrupted(path):
        if path != Path("model", folder.WEIGHTS) or not next(turns, False):
            return read(path)
        folder.save_model(second, "model", overwrite=True)
        weights = read(path)
        time.sleep(0.02)  # past a tick of the file system's clock
        folder.save_model(first, "model", overwrite=True)
        return weights

    monkeypatch.setattr(Path, "read_bytes", interrupted)
    assert (folder.load_model("model").networks[0][0] == first.networks[0][0]).all()


def test_of_two_runs_on_a_new_folder_one_wins():
    def save(model):
        with suppress(InputError):
            folder.save_model(model, "fresh")
            return model.ids

    with ThreadPoolExecutor(2) as pool:
        winners = [ids for ids in pool.map(save, two_models()) if ids is not None]
    assert winners == [folder.load_model("fresh").ids]


@pytest.mark.parametrize("exchange", [True, False])
def test_a_replaced_model_keeps_its_permissions(monkeypatch, exchange):
    if not exchange:
        monkeypatch.setattr(swapping, "_exchange", lambda *_: False)
    Path("model").chmod(0o700)
    Path("model/model.json").chmod(0o600)
    Path("model/.DS_Store").touch()
    folder.save_model(two_models()[1], "model", overwrite=True)
    assert [Path(name).stat().st_mode & 0o777 for name in ("model", "model/model.json")] == [0o700, 0o600]
    assert folder.load_model("model").ids == ("other",) and not list(Path().glob(".*"))


def test_another_programs_model_is_not_replaced():
    Path("theirs").mkdir()
    Path("theirs/model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(InputError, match="no part of a model"):
        folder.save_model(two_models()[0], "theirs", overwrite=True)


def test_the_working_folder_is_refused_before_training(monkeypatch):
    monkeypatch.chdir("model")
    with pytest.raises(InputError, match="name a new folder inside it"):
        folder.check_free(".", overwrite=True)


def test_a_folder_with_only_a_file_managers_note_is_empty():
    Path("new").mkdir()
    Path("new/.DS_Store").touch()
    folder.save_model(two_models()[1], "new")
    assert folder.load_model("new").ids == ("other",)


def test_a_closed_standard_output_is_no_failure():
    done = subprocess.run(PREDICT, preexec_fn=lambda: os.close(1), stderr=subprocess.PIPE)
    assert done.returncode == 0 and Path("out.csv").exists(), done.stderr
