"""From what a function returned to truth values."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from tollens.core.errors import InputError
from tollens.core.precision import trimmed
from tollens.syntax import Rule
from tollens.theory.elements import Elements
from tollens.theory.logic.logarithms import ZERO, logit
from tollens.theory.run.blame import Blame
from tollens.theory.symbols import Head

ROUNDING = 1e-5
"""A truth value this far outside [0, 1] is rounding, and is clamped."""


@dataclass(eq=False)
class Check:
    """Checks a head's raw outputs. `users` has, for each column, the rule or supervision that reads it."""

    head: Head
    users: dict[int, Rule | str] = field(default_factory=dict)

    def __call__(self, raw: Elements, like: Tensor) -> Tensor:
        values = self._shaped(raw)
        if values.dtype is not like.dtype and values.dtype is not torch.float64:
            values = values.to(like.dtype)
        if not values.numel():
            return values
        low, high = values.detach().aminmax()
        if self.head.kind == "probability":
            return values if low.item() >= 0 and high.item() <= 1 else self._rounded(values)
        return values if low.item() >= ZERO and high.item() <= -ZERO else self._finite(values)

    def _shaped(self, raw: Elements) -> Tensor:
        width = self.head.width
        if not isinstance(raw, Tensor):
            raise InputError(f"{self._name(None)} returned a dict, where a tensor is needed")
        if raw.ndim == (1 if width is None else 2) and (width is None or raw.shape[1] == width):
            return raw
        if len(raw) == 0:
            return raw.reshape((0,) if width is None else (0, width))
        if raw.numel() == len(raw) and width in (None, 1):
            return raw.reshape((-1,) if width is None else (-1, 1))
        if self.head.kind == "probability" and width and raw.ndim == 2 and raw.shape[1] > width:
            return raw  # the network behind a Slice may have more columns than were declared
        wanted = f"({len(raw)},)" if width is None else f"({len(raw)}, {width})"
        hint = "; for several outputs use Slice, Labels or Classes" if width is None else ""
        raise InputError(f"{self._name(None)} returned shape {tuple(raw.shape)}, not {wanted}{hint}")

    def _rounded(self, values: Tensor) -> Tensor:
        wrong = ~((values >= -ROUNDING) & (values <= 1 + ROUNDING))
        if wrong.any():
            hint = "" if values.isnan().any() else "; declare logits with Labels or Classes"
            raise self._error(values, wrong, f"but a truth value is in [0, 1]{hint}")
        return trimmed(values, 0, 1)

    def _finite(self, logits: Tensor) -> Tensor:
        if (wrong := logits.isnan()).any():
            raise self._error(logits, wrong, "as a logit")
        return logits.clamp(ZERO, -ZERO)

    def _error(self, values: Tensor, wrong: Tensor, cause: str) -> InputError:
        place = wrong.nonzero()[0].tolist()
        value = values[tuple(place)].item()
        shown = "NaN" if math.isnan(value) else f"{value:g}"
        return InputError(f"{self._name(place[1] if len(place) > 1 else 0)} gave {shown}, {cause}")

    def _name(self, column: int | None) -> str:
        first = next(iter(self.users))
        column = first if column is None else column
        name = self.head.names.get(column, self.head.name)
        user = self.users.get(column, self.users[first])
        return f"{user if isinstance(user, str) else f'rule {user.label!r}'}: predicate {name!r}"


def crisp(truth: Tensor, name: str, blame: Blame) -> Tensor:
    """The values of a predicate that a guard reads."""
    if ((truth != 0) & (truth != 1)).any():
        raise blame.rule.error(f"'where' needs 0 or 1, and {name!r} is in between; put it before '->'")
    return truth.detach()


def complement(truth: Tensor) -> Tensor:
    return torch.rsub(truth, 1)


def log_complement(logits: Tensor) -> Tensor:
    return functional.logsigmoid(-logits)


def by_column(values: Tensor, width: int) -> Tensor:
    """The declared columns, along the first axis."""
    return (values if values.shape[1] == width else values[:, :width]).t().contiguous()


def known_outputs(known: Tensor, kind: str) -> tuple[Tensor, Tensor]:
    """Where values are known, and the raw outputs that give them."""
    truths = known.nan_to_num()
    return ~known.isnan(), truths if kind == "probability" else logit(truths, kind)


def classical(raw: Tensor, kind: str) -> Tensor:
    """Degrees that are above one half just where a prediction says true, and never at it.

    A probability says true above one half, and a softmax says true for its largest class alone.
    """
    raw = raw.detach()
    if kind == "softmax" and raw.shape[1] > 1:
        true = torch.zeros_like(raw, dtype=torch.bool).scatter_(1, raw.argmax(1, keepdim=True), True)
        best = raw.topk(2).values
        degree = (raw - torch.where(true, best[:, 1:], best[:, :1])).sigmoid()
    elif kind == "softmax":
        return torch.ones_like(raw)
    else:
        true, degree = (raw > 0.5, raw) if kind == "probability" else (raw > 0, raw.sigmoid())
    return torch.where(true, degree.clamp(min=0.5 + 1e-6), degree.clamp(max=0.5 - 1e-6))
