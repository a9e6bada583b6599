"""The two ways in which rules can leave nothing to predict."""

from collections.abc import Sequence

from tollens.core.errors import InputError


class ContradictionError(InputError):
    """The rules can never all hold. `clash` names a minimal set of them that cannot."""

    def __init__(self, cause: str, clash: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.clash = list(clash)


class NoValidOutputError(InputError):
    """What is known of some rows breaks the rules, whatever the rest. `rows` are their positions."""

    def __init__(self, cause: str, rows: Sequence[int] = ()) -> None:
        super().__init__(cause)
        self.rows = list(rows)


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
