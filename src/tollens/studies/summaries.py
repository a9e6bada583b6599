"""Figures for a group of results, gathered one row at a time so that memory does not grow with them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from tollens.core.estimates import Estimate, proportion
from tollens.studies.results import Row, Status

if TYPE_CHECKING:
    import pandas as pd

# The column that counts the cases behind each share.
_CASES = {"accuracy": "tested", "recall": "tested_positives", "near_miss_rejected": "near_misses"}
_SCORES = ("accuracy", "balanced_accuracy", "f1", "recall", "near_miss_rejected")
_AVERAGED = (*_SCORES, "neurons", "pac_accuracy", "variables", "clauses", "positives", "tested_positives")


class Mean:
    """The running mean, spread and minimum of one column."""

    def __init__(self) -> None:
        self.count, self.cases = 0, 0
        self.value = self.least = math.nan
        self._squares = 0.0

    def add(self, value: float, cases: int = 0) -> None:
        self.count += 1
        self.cases += cases
        before = value if self.count == 1 else self.value
        self.value = before + (value - before) / self.count
        self._squares += (value - before) * (value - self.value)
        self.least = min(value, self.least)

    @property
    def deviation(self) -> float:
        return math.sqrt(self._squares / (self.count - 1)) if self.count > 1 else math.nan

    @property
    def estimate(self) -> Estimate:
        """Student's interval over the formulas. For a share, never narrower than Wilson's over its cases."""
        margin = math.nan
        if self.count > 1:
            margin = _student(self.count - 1) * self.deviation / math.sqrt(self.count)
        low, high = self.value - margin, self.value + margin
        if self.cases:
            pooled = proportion(self.value * self.cases, self.cases)
            low, high = max(min(pooled.low, low), 0), min(max(pooled.high, high), 1)
        return Estimate(self.value, low, high)


def _student(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def _known(value: Any) -> bool:
    return value is not None and value == value


class Summary:
    """What is reported for a family and a learner. `summary["accuracy"]` is that column's `Mean`."""

    def __init__(self) -> None:
        self.total = self.scored = self.perfect = 0
        self.samplers: Counter[str] = Counter()
        self._positives: Counter[int] = Counter()
        self._means: defaultdict[str, Mean] = defaultdict(Mean)

    def __getitem__(self, column: str) -> Mean:
        return self._means[column]

    def add(self, row: Row) -> None:
        self.total += 1
        if _known(row["positives"]):
            self._positives[int(row["positives"])] += 1
            self.samplers[row["sampler"]] += 1
        if _known(row["log2_models"]) and row["log2_models"] < 500:
            self["models"].add(2 ** row["log2_models"])
        if row["status"] != Status.OK:
            return
        self.scored += 1
        self.perfect += int(row["perfect"])
        for column in _AVERAGED:
            if _known(row[column]):
                self[column].add(row[column], row[_CASES[column]] if column in _CASES else 0)

    @property
    def perfect_of_all(self) -> Estimate:
        """A formula with no score counts as not learned, as in the paper."""
        return proportion(self.perfect, self.total)

    @property
    def perfect_of_scored(self) -> Estimate:
        return proportion(self.perfect, self.scored)

    @property
    def median_positives(self) -> float:
        """Over every formula that has a dataset, scored or not."""
        size, seen, middle = self._positives.total(), 0, []
        for value, count in sorted(self._positives.items()):
            middle += [value for place in ((size - 1) // 2, size // 2) if seen <= place < seen + count]
            seen += count
        return sum(middle) / 2 if middle else math.nan

    def record(self) -> Row:
        """The figures by name, with None for those that have no data."""
        figures = {
            "formulas": self.total,
            "scored": self.scored,
            "median_positives": self.median_positives,
            **{column: self[column].value for column in _SCORES},
            "accuracy_low": self["accuracy"].estimate.low,
            "accuracy_high": self["accuracy"].estimate.high,
            "min_accuracy": self["accuracy"].least,
            "perfect_of_all": self.perfect_of_all.value,
            "perfect_of_scored": self.perfect_of_scored.value,
            "neurons": self["neurons"].value,
            "pac_accuracy": self["pac_accuracy"].value,
            "heuristic": self.samplers["heuristic"],
        }
        return {name: value if _known(value) else None for name, value in figures.items()}


def grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> defaultdict[Any, Summary]:
    """A summary for each value of `key`, in order of appearance."""
    groups: defaultdict[Any, Summary] = defaultdict(Summary)
    for row in rows:
        groups[key(row)].add(row)
    return groups


class Group(NamedTuple):
    family: str
    learner: str
    train_size: int | None


def by_family(rows: Iterable[Row]) -> dict[Group, Summary]:
    """A summary for each family, learner and, on a learning curve, training size."""

    def group(row: Row) -> Group:
        return Group(
            row["family"], row["learner"], int(row["train_size"]) if _known(row["train_size"]) else None
        )

    return dict(grouped(rows, group))


def records(groups: dict[Group, Summary]) -> list[Row]:
    """The summaries as plain values."""
    return [group._asdict() | summary.record() for group, summary in groups.items()]


def summarise(results: "pd.DataFrame") -> "pd.DataFrame":
    """Sum up a study by family and learner and, on a learning curve, by training size.

    Args:
        results: what `study` returns, or `results.csv` as pandas reads it.

    Returns:
        A row for each group: the means of the scores, the lowest accuracy and the 95% interval of its mean,
        and the share of formulas that were learned perfectly. Columns with no data are left out.
    """
    import pandas as pd

    rows = (dict(zip(results.columns, row, strict=True)) for row in results.itertuples(index=False))
    return pd.DataFrame(records(by_family(rows))).dropna(axis="columns", how="all")
