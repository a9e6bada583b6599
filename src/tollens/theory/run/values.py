"""Terms as numbers: arithmetic, comparisons, and finding a number's row in its domain."""

import operator
from collections.abc import Callable

import torch
from torch import Tensor

from tollens.core.precision import widest
from tollens.theory.elements import Elements
from tollens.theory.run.blame import Blame

OPERATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "or": operator.or_,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def is_numbers(elements: Elements) -> bool:
    """Whether each element is one number."""
    return isinstance(elements, Tensor) and elements.shape[1:].numel() == 1


def numbers(elements: Elements, what: str, blame: Blame) -> Tensor:
    """Elements as a vector of numbers, wide enough that arithmetic does not wrap around."""
    if not (isinstance(elements, Tensor) and is_numbers(elements)):
        raise blame.rule.error(
            f"the elements of {what!r} are not single numbers, so they have no order or sum"
        )
    if elements.is_floating_point() and elements.isnan().any():
        raise blame.rule.error(f"an element of {what!r} is NaN")
    return (elements if elements.is_floating_point() else elements.long()).reshape(-1)


def identities(elements: Elements, rows: Tensor) -> Tensor:
    """What `=` compares: the values of single numbers, and the row numbers of anything else."""
    return elements.reshape(-1)[rows] if isinstance(elements, Tensor) and is_numbers(elements) else rows


def constant(value: float, like: Tensor) -> Tensor:
    """A number from a rule. With no axes, it takes the precision of whatever it is compared with."""
    whole = isinstance(value, int) and abs(value) < 2**63
    return torch.tensor(
        value if whole else float(value),
        dtype=torch.long if whole else widest(like.device),
        device=like.device,
    )


def calculate(sign: str, left: Tensor, right: Tensor, blame: Blame) -> Tensor:
    if sign in "/%" and (right == 0).any():
        raise blame.rule.error("it divides by zero; keep such rows out with 'where'")
    return OPERATORS[sign](left, right)


def rows_of(values: Tensor, domain: Tensor, name: str, blame: Blame) -> Tensor:
    """The row of each value in a domain of numbers."""
    values = values.detach().reshape(-1)
    values = values.to(domain.dtype) if domain.is_floating_point() else values
    ordered, order = domain.sort(stable=True)
    places = torch.searchsorted(ordered, values.contiguous()).clamp_(max=len(domain) - 1)
    missing = ordered[places] != values if len(domain) else torch.ones_like(values, dtype=torch.bool)
    if missing.any():
        raise blame.rule.error(f"{values[missing][0].item():g} is not in {name!r}; keep it out with 'where'")
    return order[places]


def as_batch(values: Tensor, domain: Elements | None, name: str, blame: Blame) -> Tensor:
    """Computed numbers, as a batch that looks like the elements of their domain."""
    if domain is None:
        return values.reshape(-1)
    if not (isinstance(domain, Tensor) and is_numbers(domain)):
        raise blame.rule.error(
            f"a number stands where an element of {name!r} is needed; declare an Individual"
        )
    batch = values.reshape(-1, *domain.shape[1:])
    exact = domain.is_floating_point() or not batch.is_floating_point() or bool((batch % 1 == 0).all())
    return batch.to(domain.dtype) if exact else batch
