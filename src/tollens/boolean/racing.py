"""Runs several routes to one answer in turns. Counted work decides whose turn it is, so load cannot."""

from collections.abc import Generator, Mapping
from typing import TypeVar

from tollens.boolean.limits import Limits, OutOfRoom
from tollens.core.errors import LimitError

T = TypeVar("T")

# A route yields the work of each of its steps, and returns its answer.
Steps = Generator[int, None, T]


class GiveUp(LimitError):
    """This route does not suit the formula; another may."""


def finish(steps: Steps[T], limits: Limits) -> T:
    """Run one route to its end."""
    return race({"only": steps}, limits)[1]


def race(routes: Mapping[str, Steps[T]], limits: Limits) -> tuple[str, T]:
    """The name and answer of the first route to end. The one that has worked least goes next."""
    spent = dict.fromkeys(routes, 0)
    failures: list[LimitError] = []
    try:
        while spent:
            name = min(spent, key=spent.__getitem__)
            try:
                spent[name] += next(routes[name])
            except StopIteration as end:
                return name, end.value
            except (GiveUp, OutOfRoom) as failure:
                failures.append(failure.with_traceback(None))
                del spent[name]
            limits.check()
    finally:
        for steps in routes.values():
            steps.close()
    raise LimitError("; ".join(dict.fromkeys(map(str, failures))))


def after(work: int, steps: Steps[T]) -> Steps[T]:
    """A route that starts once the others have each done this much work."""
    yield work
    return (yield from steps)


def slowed(factor: float, steps: Steps[T]) -> Steps[T]:
    """A route that gets a smaller share of the work."""
    try:
        while True:
            yield int(factor * next(steps))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return, unused-ignore]
    finally:
        steps.close()


def within(budget: int, steps: Steps[T]) -> Steps[T]:
    """A route that gives up after this much work."""
    spent = 0
    try:
        while spent <= budget:
            work = next(steps)
            spent += work
            yield work
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return, unused-ignore]
    finally:
        steps.close()
    raise GiveUp(f"no answer within the limit of {budget:,} steps of work")
