"""The errors that users see. Each names its place and its cause, and carries the command's exit code."""

from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike


class TollensError(Exception):
    """Base of every error that Tollens raises on purpose."""

    exit_code = 2


class InputError(TollensError, ValueError):
    """A file, rule, declaration or option is wrong."""

    def __init__(
        self, cause: str, *, source: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = [] if source is None else [str(source)]
        if line is not None:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {cause}" if place else cause)
        self.source = source
        self.line = line


class UnsatisfiableError(TollensError):
    """The answer is negative: the formula or the rules have no model."""

    exit_code = 1


class LimitError(TollensError):
    """The job needs more time, memory or work than its limit allows."""

    exit_code = 3


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"; did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    return f"; known: {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}" if names else ""
