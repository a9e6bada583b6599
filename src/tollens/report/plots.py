"""Plots as values, and their drawing. Nothing here touches pyplot or its list of open figures."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tollens.core.files import StrPath, atomic_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Scale = Literal["linear", "log", "log2"]

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")  # Okabe and Ito's
_MARKERS = "osD^vP"
_WIDTH, _HEIGHT = 4.8, 3.6  # inches: text stays legible when a phone shrinks the plot
_MOST_MARKERS, _LONGEST_LABEL = 30, 32
# Labels stay text: in an SVG, so that every script shows, and away from TeX, which would run them.
_SETTINGS: Any = {"svg.hashsalt": "tollens", "svg.fonttype": "none", "text.usetex": False}


@dataclass(frozen=True)
class Series:
    """Values `y` at `x`, each within `low` and `high` if given. NaN leaves a gap.

    Numbers as `x` give a line with a band. Names give a dot and a bar for each, with the names down the side.
    """

    label: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    dashed: bool = False


@dataclass(frozen=True)
class Plot:
    """One pair of axes. `name` is the stem of its files, and `marks` are values of x to draw a rule at."""

    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    y_limits: tuple[float, float] | None = None
    marks: Sequence[float] = ()
    legend_title: str = ""
    ordered: bool = False  # the series form a scale, so their colours do too
    caption: str = ""
    name: str = ""

    @property
    def categories(self) -> list[str]:
        """The names among the x values, in order of appearance."""
        return list(dict.fromkeys(x for series in self.series for x in series.x if isinstance(x, str)))


def draw(*plots: Plot, columns: int = 2) -> "Figure":
    """A new Matplotlib figure with the plots in a grid."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    columns = min(columns, len(plots))
    rows = -(-len(plots) // columns)
    figure = Figure((_WIDTH * columns, max(map(_height, plots)) * rows), layout="constrained")
    with rc_context(_SETTINGS):
        for place, plot in enumerate(plots, start=1):
            _draw_plot(figure.add_subplot(rows, columns, place), plot)
    return figure


def image(figure: "Figure", kind: str) -> bytes:
    """The figure as a file of this kind ("svg", "png", "pdf"); the same plots give the same SVG or PNG."""
    from matplotlib import rc_context

    file = io.BytesIO()
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer has its own fonts
        figure.savefig(file, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def save(figure: "Figure", path: StrPath) -> bytes:
    """Write the figure atomically, in the format that the suffix names, and return what was written."""
    content = image(figure, Path(path).suffix[1:].lower() or "png")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
    return content


def _height(plot: Plot) -> float:
    rows = len(plot.categories)
    return min(1.6 + rows * (0.16 + 0.07 * len(plot.series)), 40) if rows else _HEIGHT


def _draw_plot(axes: "Axes", plot: Plot) -> None:
    names = plot.categories
    handles = [(_draw_dots if names else _draw_line)(axes, plot, index) for index in range(len(plot.series))]
    along, values = (axes.yaxis, axes.xaxis) if names else (axes.xaxis, axes.yaxis)
    for axis, label, scale in ((along, plot.x_label, plot.x_scale), (values, plot.y_label, plot.y_scale)):
        axis.set_label_text(_plain(label))
        _set_scale(axes, axis, scale)
    if names:
        axes.set_yticks(range(len(names)), _shortened(names), fontsize=9)
        axes.set_ylim(len(names) - 0.5, -0.5)
    elif plot.x_scale == "linear" and all(float(x).is_integer() for s in plot.series for x in s.x):
        axes.locator_params(axis="x", integer=True)
    if plot.y_limits:
        low, high = plot.y_limits
        margin = 0.03 * (high - low) if plot.y_scale == "linear" else 0
        (axes.set_xlim if names else axes.set_ylim)(low - margin, high + margin)
    for mark in plot.marks:
        axes.axvline(mark, color="0.5", linewidth=0.8, linestyle=":")
    axes.set_title(_plain(plot.title), loc="left", fontsize=11, wrap=True)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    _add_legend(axes, plot, handles)


def _add_legend(axes: "Axes", plot: Plot, handles: list[Any]) -> None:
    """Below the axes, where it hides no data."""
    from matplotlib.transforms import offset_copy

    labelled = {s.label: handle for s, handle in zip(plot.series, handles, strict=True) if s.label}
    if not labelled:
        return
    labels = [f" {label}" for label in _shortened(list(labelled))]  # one that starts with _ would be hidden
    axes.legend(
        labelled.values(),
        labels,
        title=_plain(plot.legend_title) or None,
        loc="upper right" if plot.categories else "upper center",
        bbox_to_anchor=(1 if plot.categories else 0.5, 0),
        bbox_transform=offset_copy(axes.transAxes, axes.figure.figure, y=-30, units="points"),
        ncols=max(1, 52 // (max(map(len, labels)) + 6)),
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        handletextpad=0.2,
        columnspacing=1.0,
    )


def _shortened(labels: list[str]) -> list[str]:
    """Long labels lose their middle. Those that then look alike are numbered."""
    short = [s if len(s) <= _LONGEST_LABEL else f"{s[:12]}…{s[13 - _LONGEST_LABEL :]}" for s in labels]
    return [_plain(s if short.count(s) == 1 else f"{s} ({i})") for i, s in enumerate(short, start=1)]


def visible(text: str) -> str:
    """Without control characters, which a terminal would obey and an SVG cannot hold."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _plain(text: str) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    return visible(text).replace("$", r"\$")


def _set_scale(axes: "Axes", axis: Any, scale: Scale) -> None:
    from matplotlib import ticker

    if scale != "linear":
        axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(2 if scale == "log2" else 10))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_locator(ticker.NullLocator() if scale == "log2" else ticker.LogLocator(subs="auto"))
        axis.set_minor_formatter(ticker.LogFormatter())


def _style(plot: Plot, index: int) -> dict[str, Any]:
    from matplotlib import colormaps

    ramp = colormaps["viridis"](0.9 * index / max(len(plot.series) - 1, 1))
    colour = ramp if plot.ordered else _COLOURS[index % len(_COLOURS)]
    marker = _MARKERS[index % len(_MARKERS)] if len(plot.series[index].x) <= _MOST_MARKERS else ""
    return {"color": colour, "marker": marker, "markersize": 4}


def _draw_line(axes: "Axes", plot: Plot, index: int) -> Any:
    series, style = plot.series[index], _style(plot, index)
    if series.low is not None:
        axes.fill_between(series.x, series.low, series.high, color=style["color"], alpha=0.15, linewidth=0)
    return axes.plot(series.x, series.y, linestyle="--" if series.dashed else "-", **style)[0]


def _draw_dots(axes: "Axes", plot: Plot, index: int) -> Any:
    series, style = plot.series[index], _style(plot, index)
    shift = 0.7 * ((index + 0.5) / len(plot.series) - 0.5)
    row_of = {name: row + shift for row, name in enumerate(plot.categories)}
    rows = [row_of[name] for name in series.x]
    if series.low is not None:
        axes.hlines(rows, series.low, series.high, color=style["color"], linewidth=1.2)
    style["marker"] = style["marker"] or "o"
    return axes.plot(series.y, rows, linestyle="", **style)[0]
