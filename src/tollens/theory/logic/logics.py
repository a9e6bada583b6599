"""A logic as data, and the presets."""

from dataclasses import dataclass, field
from typing import Literal

from tollens.core.errors import InputError, suggest
from tollens.theory.logic.aggregators import Aggregator, Extreme, PMean

TNORMS = ("product", "lukasiewicz", "godel")

# Each implication is a form, and the t-norm that it is built on (None for the logic's own).
IMPLICATIONS: dict[str, tuple[str, str | None]] = {
    "material": ("material", None),
    "residual": ("residual", None),
    "sigmoidal": ("sigmoidal", None),
    "reichenbach": ("material", "product"),
    "kleene_dienes": ("material", "godel"),
    "lukasiewicz": ("material", "lukasiewicz"),
    "goguen": ("residual", "product"),
    "godel": ("residual", "godel"),
}

Reading = Literal["fuzzy", "log", "exact", "classical", "crisp"]


def _choose(field: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise InputError(f"unknown {field} {value!r}{suggest(str(value), known)}")


@dataclass(frozen=True)
class Logic:
    """The meaning of the connectives and quantifiers. The defaults are the `"product"` preset.

    Args:
        tnorm: `and`: "product", "lukasiewicz" or "godel".
        implication: "material" is `not (a and not b)`; "residual" is the t-norm's residuum; "sigmoidal"
            passes the material one through a sigmoid of `slope`. For one that does not depend on `tnorm`:
            "reichenbach", "kleene_dienes", "lukasiewicz", "goguen" or "godel".
        forall: The leading `forall`s: "mean", "min", a `PMean` or a `LogMeanExp`.
        inner_forall: Every other `forall`, with the same choices.
        exists: "max", "mean", a `PMean` or a `LogMeanExp`.
        disjunction: The t-norm whose dual is `or`, if not `tnorm`.
        negation: "standard" is `1 - a`; "godel" is 1 at 0, and 0 elsewhere.
        slope: The steepness of the sigmoidal implication.
        reading: Tells the presets "log" and "exact" from the others. Choose those by name instead.
    """

    tnorm: str = "product"
    implication: str = "material"
    forall: str | Aggregator = "mean"
    inner_forall: str | Aggregator = "min"
    exists: str | Aggregator = "max"
    disjunction: str | None = None
    negation: str = "standard"
    slope: float = 9.0
    reading: Reading = field(default="fuzzy", repr=False, kw_only=True)

    def __post_init__(self) -> None:
        _choose("t-norm", self.tnorm, TNORMS)
        _choose("t-norm", self.disjunction or self.tnorm, TNORMS)
        _choose("implication", self.implication, tuple(IMPLICATIONS))
        _choose("negation", self.negation, ("standard", "godel"))
        for aggregator, extreme in ((self.forall, "min"), (self.inner_forall, "min"), (self.exists, "max")):
            if not isinstance(aggregator, Aggregator):
                _choose("aggregator", aggregator, ("mean", extreme))
        if not self.slope > 0:
            raise InputError(f"slope must be above 0, not {self.slope!r}")

    def __hash__(self) -> int:
        return hash((self.tnorm, self.reading))  # every step looks up its plan by this

    def __str__(self) -> str:
        return next((name for name, preset in PRESETS.items() if preset == self), repr(self))

    @property
    def in_log_space(self) -> bool:
        return self.reading in ("log", "exact")

    @property
    def arrow(self) -> tuple[str, str]:
        """The implication's form and t-norm. Łukasiewicz's residuum is its material implication."""
        form, tnorm = IMPLICATIONS[self.implication]
        tnorm = tnorm or self.tnorm
        return "material" if (form, tnorm) == ("residual", "lukasiewicz") else form, tnorm

    def aggregator(self, quantifier: str) -> Aggregator:
        """The aggregator of "forall", "inner_forall" or "exists"."""
        choice = getattr(self, quantifier)
        return choice if isinstance(choice, Aggregator) else PMean(1) if choice == "mean" else Extreme()


PRESETS = {
    **{tnorm: Logic(tnorm) for tnorm in TNORMS},
    "log": Logic(reading="log"),
    "exact": Logic(reading="exact"),
}

# Under min and max, a formula is above one half just when it holds for atoms rounded at one half.
CLASSICAL = Logic("godel", reading="classical")
CRISP = Logic("godel", reading="crisp")


def as_logic(logic: str | Logic) -> Logic:
    """A `Logic`, or the preset of that name."""
    if isinstance(logic, Logic):
        return logic
    if logic in PRESETS:
        return PRESETS[logic]
    name = str(logic).lower().replace("ł", "l").replace("ö", "o")
    _choose("logic", name, tuple(PRESETS))
    return PRESETS[name]
