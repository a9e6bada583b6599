"""Runs a job of `worker` in a child process, under the limits of time and memory."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

from tollens.boolean import worker
from tollens.boolean.limits import GiveUp, Limits


def in_child(job: str, limits: Limits, **arguments: Any) -> Any:
    """The job's answer. Whatever ends the wait, Ctrl-C included, ends the child too."""
    import psutil

    with tempfile.TemporaryFile() as request:
        request.write(json.dumps({"job": job, "parent": os.getpid(), **arguments}).encode())
        request.seek(0)
        command = [sys.executable, "-P", worker.__file__]
        with subprocess.Popen(
            command, stdin=request, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        answer = child.communicate(timeout=0.1)[0]
                        break
                    limits.check()
                    with suppress(psutil.Error):
                        limits.require(psutil.Process(child.pid).memory_info().rss, job)
            finally:
                child.kill()
    if child.returncode or not answer:
        raise GiveUp(f"{job} ended without an answer (exit status {child.returncode})")
    return json.loads(answer)
