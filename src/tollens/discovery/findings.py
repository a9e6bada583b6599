"""What an audit found, and how it reads: as text, as JSON and as a page."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, final

import numpy as np

from tollens.boolean.cnf import Rows
from tollens.core.estimates import Estimate, proportion
from tollens.core.files import StrPath
from tollens.discovery.exact import Comparison
from tollens.discovery.wording import bit_strings, counted, plain, row_text, with_interval
from tollens.report import Block, Heading, Plot, Series, Table, Text, draw, write_page

Verdict = Literal["equivalent", "not equivalent", "no counterexample found"]
Status = Literal["enforced", "partly enforced", "ignored", "implied", "untested"]

ALL_ROWS = 16  # with at most this many variables, the search tries every assignment
_SHOWN, _WIDEST = 5, 600
_VERDICTS = {
    "equivalent": "Equivalent to the formula, by a SAT proof.",
    "not equivalent": "Not equivalent to the formula: there are counterexamples.",
    "no counterexample found": "No counterexample found. That is evidence, not a proof of equivalence.",
}
_STATUSES = {
    "enforced": "enforced on every row tried",
    "partly enforced": "partly enforced",
    "ignored": "mostly ignored",
    "implied": "implied by the others",
    "untested": "not tested",
}


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}... (in full with --json)"


class ClauseTest(NamedTuple):
    """How many rows that break only this clause, or rule, were `tried` (None: untested) and `rejected`."""

    number: int
    text: str
    tried: int | None
    rejected: int

    @property
    def share(self) -> Estimate:
        return proportion(self.rejected, self.tried or 0)

    @property
    def status(self) -> Status:
        if not self.tried:
            return "untested" if self.tried is None else "implied"
        if self.rejected == self.tried:
            return "enforced"
        return "partly enforced" if 2 * self.rejected >= self.tried else "ignored"


class Reliance(NamedTuple):
    """A variable's occurrences in the formula, and its permutation importance: how far shuffling it moves
    the model's score, on average, as a share of the score's range."""

    name: str
    occurrences: int
    importance: Estimate


@final
@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A model against a formula. Each `Estimate` has a 95% interval.

    Attributes:
        names: the variables, in the order of the columns of every row here.
        recall: the share of fresh models that it accepts.
        rejection: for each number of flips from a model, the share of such non-models that it rejects.
        uniform_rejected: the same for uniform non-models, which is all that the paper's test asks.
        clauses: for each clause or rule, how many rows that break only it were tried, and rejected.
        reliance: for each variable, its occurrences in the formula and its permutation importance.
        false_accepts: non-models that the model accepts, up to 20.
        false_rejects: models that it rejects, up to 20.
        broken: for each false accept, the numbers of the clauses that it breaks.
        exact: for a tree or a clause set, the comparison over all assignments.
        reading: how the model's output was read.
        guarantee: that of the sampler of the models.
        assumptions: what had to be assumed of the model's inputs and output, in sentences.
    """

    names: tuple[str, ...]
    recall: Estimate
    rejection: dict[int, Estimate]
    uniform_rejected: Estimate
    clauses: tuple[ClauseTest, ...]
    reliance: tuple[Reliance, ...]
    false_accepts: Rows
    broken: tuple[tuple[int, ...], ...]
    false_rejects: Rows
    exact: Comparison | None
    reading: str
    guarantee: str
    assumptions: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """Only a proof gives "equivalent"."""
        if len(self.false_accepts) or len(self.false_rejects):
            return "not equivalent"
        return "equivalent" if self.exact and self.exact.equivalent else "no counterexample found"

    @property
    def near_miss_rejected(self) -> Estimate:
        """The share rejected of the non-models one flip from a model."""
        return self.rejection.get(1, Estimate())

    def plot(self) -> Any:
        """A Matplotlib figure: rejection against flips, and reliance against occurrences."""
        return draw(*self._plots())

    def write(self, path: StrPath) -> None:
        """Write everything as one self-contained HTML page."""
        blocks: list[Block] = [*map(Text, self._headlines()), self._shares()]
        blocks += [plot for plot in self._plots() if len(plot.series[0].x)]
        blocks += [Heading("Clauses"), Text(self._clause_counts()), self._weakest(len(self.clauses))]
        if lines := self._counterexamples(len(self.false_accepts) + len(self.false_rejects)):
            blocks += [Heading("Counterexamples"), Table(["Kind", "Row"], lines)]
        if self.reliance:
            rows = [[name, times, with_interval(importance)] for name, times, importance in self.reliance]
            columns = ["Variable", "Occurrences", "Score moved by shuffling it"]
            blocks += [Heading("Variables"), Table(columns, rows, "Every variable", folded=True)]
        write_page(path, "Audit", [block for block in blocks if not isinstance(block, Table) or block.rows])

    def summary(self) -> dict[str, Any]:
        """Plain data, for JSON. A counterexample is a string of bits, in the order of `names`."""
        return {
            "verdict": self.verdict,
            "recall": plain(self.recall),
            "near_miss_rejected": plain(self.near_miss_rejected),
            "uniform_rejected": plain(self.uniform_rejected),
            "rejection": {flips: plain(share) for flips, share in self.rejection.items()},
            "exact": self.exact and self.exact.summary(),
            "clauses": [{**c._asdict(), "status": c.status, "share": plain(c.share)} for c in self.clauses],
            "reliance": [{**r._asdict(), "importance": plain(r.importance)} for r in self.reliance],
            "names": self.names,
            "false_accepts": bit_strings(self.false_accepts),
            "broken": self.broken,
            "false_rejects": bit_strings(self.false_rejects),
            "reading": self.reading,
            "guarantee": self.guarantee,
            "assumptions": self.assumptions,
        }

    def __repr__(self) -> str:
        parts = ["\n".join(self._headlines())]
        if (shares := self._shares()).rows:
            parts.append(shares.compact())
        parts.append(self._clause_counts())
        if (weakest := self._weakest(_SHOWN)).rows:
            parts.append(weakest.compact())
        if lines := self._counterexamples(2):
            parts.append("\n".join(f"{kind}:\n  {_shortened(row)}" for kind, row in lines))
        return "\n\n".join(parts)

    def _headlines(self) -> list[str]:
        lines = [_VERDICTS[self.verdict]]
        if self.verdict == "no counterexample found" and len(self.names) <= ALL_ROWS:
            lines = [f"No counterexample found, and all {2 ** len(self.names):,} assignments were tried."]
        if self.exact and not self.exact.equivalent:
            lines.append(str(self.exact))
        lines += self.assumptions
        if math.isnan(self.recall.value):
            lines.append("It was trained on every model that was drawn, so none is fresh.")
        if self.guarantee == "none":
            lines.append("The sampler has no guarantee: the models may be far from uniform.")
        return lines

    def _shares(self) -> Table:
        """Without the kinds of which there was no fresh row."""
        kinds = [("fresh models", "accepted", self.recall)]
        for flips, share in self.rejection.items():
            kinds.append((f"non-models {counted(flips, 'flip')} away", "rejected", share))
        kinds.append(("uniform non-models", "rejected", self.uniform_rejected))
        rows = [[*words, with_interval(share)] for *words, share in kinds if not math.isnan(share.value)]
        return Table(["Rows", "Rightly", "Share (95% interval)"], rows)

    def _clause_counts(self) -> str:
        statuses = [test.status for test in self.clauses]
        counts = (f"{statuses.count(s):,} {words}" for s, words in _STATUSES.items() if s in statuses)
        return f"Of {counted(len(statuses), 'clause')}: {', '.join(counts) or 'none'}."

    def _weakest(self, most: int) -> Table:
        weak = sorted((t for t in self.clauses if t.rejected < (t.tried or 0)), key=lambda t: t.share.high)
        rows = [[t.number, t.text, f"{t.rejected} of {t.tried}"] for t in weak[:most]]
        columns = ["No.", "Least enforced clauses", "Rejected"]
        return Table(columns, rows, "Tried on rows that break only that clause", folded=len(rows) > 20)

    def _counterexamples(self, most: int) -> list[list[str]]:
        texts, lines = {test.number: test.text for test in self.clauses}, []
        for row, (first, *others) in zip(self.false_accepts[:most], self.broken, strict=False):
            more = f" and {counted(len(others), 'other')}" if others else ""
            lines.append([f"Accepts a row that breaks '{texts[first]}'{more}", row_text(row, self.names)])
        return lines + [["Rejects a model", row_text(row, self.names)] for row in self.false_rejects[:most]]

    def _plots(self) -> list[Plot]:
        measured = {flips: share for flips, share in self.rejection.items() if not math.isnan(share.value)}
        shares = 100 * np.array(list(measured.values())).reshape(-1, 3)
        rejection = Plot(
            "Non-models rejected",
            [Series("rejected", list(measured), *shares.T)],
            x_label="flips from a model",
            y_label="%",
            x_scale="log2",
            y_limits=(0, 100),
        )
        if not self.reliance:
            return [rejection]
        times = np.array([variable.occurrences for variable in self.reliance])
        changed = 100 * np.array([variable.importance.value for variable in self.reliance])
        mean, low, high = [
            [f(changed[times == n]) for n in np.unique(times)] for f in (np.mean, np.min, np.max)
        ]
        reliance = Plot(
            "Variables relied on (mean and range)",
            [Series("importance", np.unique(times), mean, low, high)],
            x_label="occurrences in the formula",
            y_label="score moved by shuffling, % of range",
        )
        return [rejection, reliance]
