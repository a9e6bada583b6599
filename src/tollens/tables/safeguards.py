"""Catching slips that would otherwise pass silently: in the name of an output, and in a rule's values."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from tollens.core.errors import InputError, TollensError
from tollens.core.files import StrPath
from tollens.core.table.cells import Cells, key_of
from tollens.core.table.columns import Names
from tollens.core.table.reading import TableFile

_COMPARED = 2_000  # of a column's distinct values, in the search for a slip


def refuse_replacing_data(output: StrPath | None, reads: Collection[str], writes: Iterable[str]) -> None:
    """Raise if the output is a table like the input, such as the training table, and no earlier output.

    Such a table has every column that the command `reads`, and lacks one that it `writes`.
    """
    if output is None or not reads:
        return
    try:
        header = Names(TableFile(output).names if Path(output).is_file() else ())
    except (TollensError, OSError):
        return
    if all(map(header.find, reads)) and not all(map(header.find, writes)):
        cause = "the output would replace a table of data; choose another name, or delete it first"
        raise InputError(cause, source=output)


def own_name(name: str, others: Iterable[str]) -> str:
    """The name for a column of ours in an output that also has the user's."""
    return f"tollens_{name}" if name in map(str.casefold, others) else name


def has_value(cells: Cells, value: bool | float | str) -> bool:
    """Whether some cell equals a rule's value."""
    return bool(cells.equals(Cells.constant(value)).any())


def slip_note(cells: Cells, value: bool | float | str) -> str:
    """For a value that no cell has: a note if the column has one much like it, and otherwise nothing."""
    if isinstance(value, bool) and cells.words.any():
        word = cells.keys[cells.words.argmax()]
        return f"The rules compare {cells.name!r} with a truth value, and it holds words such as {word!r}."
    if not isinstance(value, str) or not Cells.constant(value).words[0]:
        return ""
    spellings = {key_of(own): str(own) for own in cells.distinct[1][:_COMPARED]}
    near = get_close_matches(key_of(value), spellings, 1, 0.75)
    return f"{_absence(cells, value)}; did you mean {spellings[near[0]]!r}?" if near else ""


def unseen_note(cells: Cells, value: bool | float | str) -> str:
    """A note if no cell has a rule's word, or if the value looks like a slip."""
    if has_value(cells, value):
        return ""
    return slip_note(cells, value) or (f"{_absence(cells, value)}." if isinstance(value, str) else "")


def _absence(cells: Cells, value: bool | float | str) -> str:
    return f"The rules name {value!r}, which no row of {cells.name!r} has"
