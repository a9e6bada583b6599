"""A page as a list of blocks. It is one HTML file that loads nothing and runs nothing."""

import base64
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from tollens.core.files import StrPath, write_text
from tollens.report.plots import Plot, draw, image, save, visible

_MISSING = "–"


@dataclass(frozen=True)
class Heading:
    """The start of a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Table:
    """Rows under a header; it prints as Markdown. None and NaN show as a dash. `folded` starts it closed."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    folded: bool = False

    @property
    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [[_cell(value) for value in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold figures, to align on the right."""
        cells = self.cells
        return [all(_is_figure(row[i]) for row in cells) for i in range(len(self.columns))]

    def __str__(self) -> str:
        lines = [
            [" ".join(c.split()).replace("|", r"\|") for c in row] for row in (self.columns, *self.cells)
        ]
        layout = [(max(3, *map(len, cs)), right) for *cs, right in zip(*lines, self.numeric, strict=True)]
        lines.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in layout])
        padded = (
            [
                f"{cell:{'>' if right else '<'}{width}}"
                for cell, (width, right) in zip(line, layout, strict=True)
            ]
            for line in lines
        )
        return "\n".join(f"| {' | '.join(line)} |" for line in padded)

    def compact(self) -> str:
        """For a terminal: no bars, and each column's name wrapped to the width that its cells need."""
        columns = []
        for name, right, *cells in zip(self.columns, self.numeric, *self.cells, strict=True):
            width = max(map(len, ["-", *name.split(), *cells]))
            lines = [*textwrap.wrap(name, width, break_on_hyphens=False), "-" * width, *cells]
            columns.append([f"{line:{'>' if right else '<'}{width}}" for line in lines])
        height = max(map(len, columns))
        stacked = ([" " * len(lines[-1])] * (height - len(lines)) + lines for lines in columns)
        return "\n".join("  ".join(line).rstrip() for line in zip(*stacked, strict=True))


Block = Heading | Text | Table | Plot


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, Real) and value != value):
        return _MISSING
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{value:,}"
    return f"{float(value):.4g}" if isinstance(value, float) else visible(str(value))


def _is_figure(cell: str) -> bool:
    return not cell.strip("0123456789.,%±()+-/e " + _MISSING)


def render_page(title: str, blocks: Iterable[Block], *, figures: StrPath | None = None) -> str:
    """The page's HTML. Plots in a row sit side by side where there is room.

    With `figures`, each plot is also written into that folder, as SVG and PNG.
    """
    import jinja2

    sections, count = [], 0
    for kind, run in groupby(blocks, key=lambda block: type(block).__name__):
        items: list[Any] = list(run)
        if kind == "Plot":
            items = [(plot, _picture(plot, count := count + 1, figures)) for plot in items]
        sections.append((kind, items))
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return environment.get_template("page.html").render(title=title, sections=sections)


def write_page(path: StrPath, title: str, blocks: Iterable[Block], *, figures: StrPath | None = None) -> None:
    """Write `render_page(...)` atomically."""
    write_text(path, render_page(title, blocks, figures=figures))


def _picture(plot: Plot, number: int, folder: StrPath | None) -> str:
    """The plot as base64 SVG."""
    figure = draw(plot)
    if folder is None:
        return base64.b64encode(image(figure, "svg")).decode()
    stem = "".join(c if c.isalnum() else "-" for c in plot.name[:100]) or f"figure-{number}"
    save(figure, Path(folder, f"{stem}.png"))
    figure.set_layout_engine("none")  # the layout is found, and is half the work of drawing
    return base64.b64encode(save(figure, Path(folder, f"{stem}.svg"))).decode()
