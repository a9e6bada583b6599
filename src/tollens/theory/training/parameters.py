"""Which parameters a stage trains."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from tollens.core.errors import InputError
from tollens.theory.run.chunking import leaves_below
from tollens.theory.theory import Theory
from tollens.theory.vocabulary import module_of


@contextmanager
def frozen(theory: Theory, freeze: Any) -> Iterator[list[nn.Parameter]]:
    """Freeze modules and parameters for a while, and yield the parameters that are left to train.

    The theory is put in training mode, but for the modules that are frozen here or were handed over frozen,
    whose running statistics and dropout should rest too.
    """
    things = [freeze] if isinstance(freeze, nn.Module | Tensor) else list(freeze)
    modules = [module for module in map(module_of, things) if module is not None]
    parameters = [thing for thing in things if isinstance(thing, Tensor)]
    if len(modules) + len(parameters) < len(things):
        raise InputError("Stage: freeze= takes a list of torch modules and parameters")
    parameters += [parameter for module in modules for parameter in module.parameters()]
    thawed = [parameter for parameter in parameters if parameter.requires_grad]
    try:
        for parameter in thawed:
            parameter.requires_grad_(False).grad = None
        theory.train()
        for module in list(theory.modules())[1:]:
            own = list(module.parameters())
            if own and not any(parameter.requires_grad for parameter in own):
                module.eval()
        for module in modules:
            module.eval()
        yield [parameter for parameter in theory.parameters() if parameter.requires_grad]
    finally:
        for parameter in thawed:
            parameter.requires_grad_(True)


def untrained(objective: Tensor, trained: Iterable[Tensor]) -> set[Tensor]:
    """The tensors that the objective has gradients for, and that no optimiser will change."""
    return {leaf for leaf in leaves_below([objective]) if leaf.numel()}.difference(trained)
