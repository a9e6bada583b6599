"""Runs several routes to one answer in turns. Counted work decides whose turn it is, so load cannot."""

from collections.abc import Callable, Generator, Mapping
from typing import TypeVar

from tollens.boolean.limits import GiveUp, Limits

T = TypeVar("T")

# A route yields the work of each of its steps, and returns its answer.
Steps = Generator[int, None, T]


def finish(steps: Steps[T], limits: Limits) -> T:
    """Run a route to its end, or to a limit."""
    try:
        while True:
            next(steps)
            limits.check()
    except StopIteration as end:
        answer: T = end.value
        return answer


def racing(routes: Mapping[str, Steps[T]]) -> Steps[tuple[str, T]]:
    """The name and answer of the first route to end. The one that has worked least goes next."""
    spent, failures = dict.fromkeys(routes, 0), []
    while spent:
        name = min(spent, key=spent.__getitem__)
        try:
            work = next(routes[name])
        except StopIteration as end:
            for steps in routes.values():  # frees their memory
                steps.close()
            return name, end.value
        except GiveUp as failure:
            failures.append(str(failure))
            del spent[name]
        else:
            spent[name] += work
            yield work
    raise GiveUp("; ".join(dict.fromkeys(failures)))


def after(work: int, steps: Steps[T]) -> Steps[T]:
    """A route that starts once the others have each done this much work."""
    yield work
    return (yield from steps)


def weighed(factor: float, steps: Steps[T]) -> Steps[T]:
    """A route whose work counts `factor` times, so that it gets fewer turns, or more."""
    return _charged(steps, lambda work: int(factor * work))


def metered(steps: Steps[T]) -> Steps[tuple[T, int]]:
    """A route's answer, and all the work that it took."""
    bill: list[int] = []

    def record(work: int) -> int:
        bill.append(work)
        return work

    return (yield from _charged(steps, record)), sum(bill)


def for_a_while(work: float, steps: Steps[T]) -> Steps[T | None]:
    """A route's answer, or None once it has done this much work without one; it can then be resumed."""
    while work >= 0:
        try:
            step = next(steps)
        except StopIteration as end:
            answer: T = end.value
            return answer
        work -= step
        yield step
    return None


def _charged(steps: Steps[T], charge: Callable[[int], int]) -> Steps[T]:
    while True:
        try:
            work = next(steps)
        except StopIteration as end:
            answer: T = end.value
            return answer
        yield charge(work)
