"""The child process for library calls that cannot be interrupted, or that may end the interpreter.

It is run as a script and imports nothing of Tollens, so that it starts quickly. It reads one JSON request
from standard input and writes one JSON answer.
"""

import ctypes
import json
import os
import signal
import sys
from typing import Any

_PR_SET_PDEATHSIG = 1


def preprocess(clauses: list[list[int]], keep: list[int]) -> list[list[int]]:
    """Simpler clauses with the same projection on `keep`, by CaDiCaL's preprocessor."""
    from pysat.process import Processor

    with Processor(bootstrap_with=clauses) as processor:
        result = processor.process(rounds=5, block=False, cover=False, condition=False, freeze=keep)
    return list(result.clauses) if result.status else [[]]


def unigen(clauses: list[list[int]], shown: list[int], n: int, seed: int) -> list[list[int]]:
    """`n` almost uniform assignments of `shown`, with replacement. The formula must be satisfiable."""
    from pyunigen import Sampler

    sampler = Sampler(seed=seed)
    for clause in clauses:
        sampler.add_clause(clause)
    return list(sampler.sample(num=n, sampling_set=shown)[2])


def _serve() -> None:
    if sys.platform == "linux":  # do not outlive a parent that is killed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    request: dict[str, Any] = json.load(sys.stdin)
    if os.getppid() == request.pop("parent") or sys.platform != "linux":
        with os.fdopen(os.dup(1), "w") as answer:
            os.dup2(2, 1)  # the libraries print
            job = preprocess if request.pop("job") == "preprocess" else unigen
            json.dump(job(**request), answer)


if __name__ == "__main__":
    _serve()
