"""How a module of the matrix declares its cases.

    @case("count", covers=["count"], unit="nodes", sizes=(20, 50, 500), peer="pyganak")
    def _(size, seed):
        formula = ...  # not timed; the working folder is empty, and is deleted afterwards
        return Job(lambda: count(formula), lambda: ganak(formula), agree=operator.eq)

    @case("tollens count", covers=["tollens count"], unit="nodes", sizes=(20, 50, 500), peer="pyganak")
    def _(size, seed):
        ...  # write f.cnf
        return Job(tollens("count", "f.cnf"), script("..."), agree=operator.eq)

Import a peer inside the case, so that the cases can be listed without it.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Program(NamedTuple):
    """Work in a process of its own, start-up included. Its result is what it prints."""

    arguments: list[str]
    exit_code: int = 0
    clears: str | None = None  # a folder to delete before each run, which would otherwise be resumed


def tollens(*arguments: object, exit_code: int = 0, clears: str | None = None) -> Program:
    """The installed command."""
    return Program([str(Path(sys.executable).with_name("tollens")), *map(str, arguments)], exit_code, clears)


def script(code: str) -> Program:
    """A Python program, as the peer's user would write it."""
    return Program([sys.executable, "-c", code])


Work = Callable[[], Any] | Program


class Job(NamedTuple):
    """One input, done by each side. `agree` gets our result and the peer's; both must be picklable."""

    ours: Work
    peer: Work | None = None
    agree: Callable[[Any, Any], bool] | None = None


class Case(NamedTuple):
    name: str
    make: Callable[[int, int], Job]
    covers: Sequence[str]
    unit: str
    sizes: Sequence[int]
    peer: str
    peer_limit: float


CASES: list[Case] = []


def case(
    name: str,
    *,
    covers: Sequence[str],
    unit: str,
    sizes: Sequence[int],
    peer: str = "",
    peer_limit: float = 10,
) -> Callable[[Callable[[int, int], Job]], None]:
    """Add a case.

    `covers` has the public names and the commands that it times. `sizes` are a small one, a usual one and
    ten times that. A peer is stopped after `peer_limit` seconds, and then skips the larger sizes.
    """
    return lambda make: CASES.append(Case(name, make, covers, unit, sizes, peer, peer_limit))
