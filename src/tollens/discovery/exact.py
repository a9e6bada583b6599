"""A clause set against a formula, over all assignments: a proof or counterexamples, and exact shares."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, final

from tollens.boolean import Cnf, count
from tollens.boolean.cnf import Rows
from tollens.boolean.limits import Limits
from tollens.boolean.output import number_text
from tollens.core.errors import LimitError
from tollens.discovery.proofs import conjunction, difference, shortened
from tollens.discovery.wording import percent

COUNTEREXAMPLES = 20
_COUNTING_SECONDS = 60.0


@final
@dataclass(frozen=True, eq=False)
class Comparison:
    """What a SAT solver and a model counter say.

    Attributes:
        false_accepts, false_rejects: some counterexamples. Where there are none, that is proved.
        models, accepted, both: how many assignments are models, are accepted, and are both. None where the
            count is not needed, or did not end in time.
    """

    false_accepts: Rows
    false_rejects: Rows
    models: int | None = None
    accepted: int | None = None
    both: int | None = None

    @property
    def equivalent(self) -> bool:
        """Proved, either way."""
        return not len(self.false_accepts) and not len(self.false_rejects)

    @property
    def precision(self) -> Fraction | None:
        """The share of the accepted assignments that are models; 1 if none is accepted."""
        return self._share(self.false_accepts, self.accepted)

    @property
    def recall(self) -> Fraction | None:
        """The share of the models that are accepted."""
        return self._share(self.false_rejects, self.models)

    def _share(self, wrong: Rows, whole: int | None) -> Fraction | None:
        if not len(wrong):
            return Fraction(1)
        return None if self.both is None or not whole else Fraction(self.both, whole)

    def summary(self) -> dict[str, Any]:
        """Plain data, for JSON. Counts are text, since they outgrow other programs' numbers."""
        shares = {"precision": self.precision, "recall": self.recall}
        counts = {"models": self.models, "accepted": self.accepted, "both": self.both}
        return {
            "equivalent": self.equivalent,
            **{name: None if share is None else float(share) for name, share in shares.items()},
            **{name: None if number is None else number_text(number) for name, number in counts.items()},
        }

    def __str__(self) -> str:
        precision, recall = (
            "not counted in time" if share is None else percent(float(share))
            for share in (self.precision, self.recall)
        )
        return f"Over all assignments, exactly: precision {precision}, recall {recall}."


def compare(model: Cnf, formula: Cnf, limits: Limits) -> Comparison:
    """Both are over the same variables. Every assignment counts once, whatever the projection."""
    model, formula = model.project(None), formula.project(None)
    extra = difference(model, formula, COUNTEREXAMPLES, limits)
    missed = difference(formula, model, COUNTEREXAMPLES, limits)
    counts: dict[str, int] = {}
    if len(extra) or len(missed):
        seconds = min(_COUNTING_SECONDS, limits.timeout / 4)
        with suppress(LimitError):
            if not model.auxiliaries:  # Valiant's hypothesis is mostly redundant, which slows the counter
                model = shortened(model, Limits(seconds))
            counts["models"] = count(formula, timeout=seconds)
            both = conjunction(formula, model) if len(extra) else model
            counts["both"] = count(both, timeout=seconds) if len(missed) else counts["models"]
            counts["accepted"] = count(model, timeout=seconds) if len(extra) else counts["both"]
    return Comparison(extra, missed, **counts)
