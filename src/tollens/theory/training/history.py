"""What happened in training, epoch by epoch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

from tollens import report
from tollens.core.files import StrPath
from tollens.theory.display import Tabular

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Epoch:
    """Means over one epoch's steps. What was not computed is NaN.

    Attributes:
        epoch: Counted from 1, through all stages.
        stage: Counted from 1.
        weight: The constraint weight; with `Adaptive`, the mean multiplier.
    """

    epoch: int
    stage: int
    objective: float
    supervised: float
    penalty: float
    imbalance: float
    weight: float
    validation: float


@dataclass(repr=False)
class History(Tabular):
    """The `Epoch`s of a run. `history["penalty"]` lists one field, and `history[-1]` is the last epoch.

    Attributes:
        multipliers: Each rule's multiplier at the end of the last `Adaptive` stage.
    """

    epochs: list[Epoch] = field(default_factory=list)
    multipliers: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, key: int | str) -> Epoch | list[float]:
        return [getattr(epoch, key) for epoch in self.epochs] if isinstance(key, str) else self.epochs[key]

    def __iter__(self) -> Iterator[Epoch]:
        return iter(self.epochs)

    def __len__(self) -> int:
        return len(self.epochs)

    def frame(self) -> "pd.DataFrame":
        """One row for each epoch."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.epochs))

    def plot(self, path: StrPath | None = None) -> "Figure":
        """The losses and the penalty by epoch, with a line at each new stage; saved if given a path."""
        marks = [stage[0].epoch - 0.5 for stage in self._stages()[1:]]
        plots = []
        for title, fields in (("Loss", ("supervised", "validation")), ("Rules", ("penalty", "weight"))):
            series = [s for s in map(self._series, fields) if s is not None]
            if series:
                plots.append(report.Plot(title, series, x_label="epoch", marks=marks))
        figure = report.draw(*plots)
        if path is not None:
            report.save(figure, path)
        return figure

    def _series(self, name: str) -> report.Series | None:
        values = [getattr(epoch, name) for epoch in self.epochs]
        if all(map(math.isnan, values)) or (name == "weight" and len(set(values) - {0}) < 2):
            return None
        return report.Series(name, [epoch.epoch for epoch in self.epochs], values, dashed=name == "weight")

    def _stages(self) -> list[list[Epoch]]:
        return [list(epochs) for _, epochs in groupby(self.epochs, lambda epoch: epoch.stage)]

    def _header(self) -> Sequence[str]:
        return ">stage", ">epochs", ">supervised", ">penalty", ">weight", ">validation"

    def _lines(self) -> list[Sequence[str]]:
        lines: list[Sequence[str]] = []
        for stage in self._stages():
            last = stage[-1]
            values = (last.supervised, last.penalty, last.weight, last.validation)
            lines.append(
                (str(last.stage), str(len(stage)), *("-" if math.isnan(v) else f"{v:.4g}" for v in values))
            )
        return lines

    def _notes(self) -> list[str]:
        return []
