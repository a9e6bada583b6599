"""Results that print as a table, in a terminal and in a notebook."""

import io
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

MAX_LINES = 60
"""A longer table is cut when it is shown."""


class Tabular(ABC):
    """Shown as a table with notes under it. Users' text stays text."""

    @abstractmethod
    def _header(self) -> Sequence[str]:
        """The columns' titles. One that starts with ">" is aligned to the right."""

    @abstractmethod
    def _lines(self) -> list[Sequence[str]]: ...

    @abstractmethod
    def _notes(self) -> list[str]: ...

    def _console(self, width: int) -> "Console":
        from rich import box
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in self._header():
            right = title.startswith(">")
            table.add_column(
                title.lstrip(">"), justify="right" if right else "left", overflow="fold", no_wrap=right
            )
        lines = self._lines()
        for line in lines[:MAX_LINES]:
            table.add_row(*map(Text, line))
        console = Console(file=io.StringIO(), record=True, width=width, force_jupyter=False)
        console.print(table)
        more = [f"... and {len(lines) - MAX_LINES:,} more."] if len(lines) > MAX_LINES else []
        for note in more + self._notes():
            console.print(Text(note))
        return console

    def __repr__(self) -> str:
        text = self._console(shutil.get_terminal_size((120, 24)).columns).export_text()
        return "\n".join(line.rstrip() for line in text.splitlines())

    def _repr_html_(self) -> str:
        layout = '<pre style="font-family: monospace; line-height: 1.3; white-space: pre">{code}</pre>'
        return self._console(120).export_html(inline_styles=True, code_format=layout)
