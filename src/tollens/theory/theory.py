"""`Theory`: networks, data and rules as one torch module."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from tollens.core.errors import InputError
from tollens.syntax import Rule, tree
from tollens.theory.declarations import Declaration
from tollens.theory.elements import is_amount
from tollens.theory.engine import Engine, Goal
from tollens.theory.explanation import Explanation, explain
from tollens.theory.logic.logics import PRESETS, Logic, as_logic
from tollens.theory.plan.context import Request
from tollens.theory.plan.graph import Node
from tollens.theory.plan.planner import Planner
from tollens.theory.reporting import Report, report

RowNumbers = Mapping[str, Any] | None

MAX_WORK = 1e11
"""The default limit on the operations of one rule in one step: a few minutes on one core."""


def _flattened(declarations: Iterable[Any]) -> list[Declaration]:
    flat: list[Declaration] = []
    for declaration in declarations:
        if isinstance(declaration, Declaration):
            flat.append(declaration)
        elif isinstance(declaration, Iterable) and not isinstance(declaration, str | Tensor):
            flat += _flattened(declaration)
        else:
            hint = "; rule text goes in Constraint(...)" if isinstance(declaration, str) else ""
            raise InputError(f"a Theory takes declarations, and got a {type(declaration).__name__}{hint}")
    return flat


@contextmanager
def _without_collection() -> Iterator[None]:
    """Thousands of small trees would set off full garbage collections, which take longer than the work."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Theory(nn.Module):
    """Declarations and rules, as a module whose output is the training objective.

    Every method that computes takes the same two ways to choose a batch. `rows={"Images": indices}` gives
    the rows that the variables of leading `forall`s run through; other quantifiers see the whole domain.
    `Images=batch` replaces a domain's data altogether.

    Args:
        declarations: Domains, predicates, constraints and so on, in any order, singly or in lists.
        logic: The logic of the rules that name none: a preset's name or a `Logic`.
        modules: Modules to train that the theory cannot see, such as those inside a lambda.
        max_work: A rule that needs more operations than this in one step is refused.
    """

    def __init__(
        self,
        *declarations: Declaration | Iterable[Declaration],
        logic: str | Logic = "product",
        modules: nn.Module | Iterable[nn.Module] = (),
        max_work: float = MAX_WORK,
    ) -> None:
        super().__init__()
        extra = [modules] if isinstance(modules, nn.Module) else list(modules)
        if wrong := [module for module in extra if not isinstance(module, nn.Module)]:
            hint = "; put parameters in an nn.ParameterList" if isinstance(wrong[0], Tensor) else ""
            raise InputError(f"modules= takes torch modules, not a {type(wrong[0]).__name__}{hint}")
        self.logic = as_logic(logic)
        with _without_collection():
            self.engine = engine = Engine(_flattened(declarations), extra, self.parameters, max_work)
            # Planning now brings out the mistakes in rules. A domain with no data is taken as given.
            empty = frozenset(sort.source for sort in engine.vocabulary.sorts.values() if sort.size is None)
            engine.objective(Goal(self.logic, ()), Request(empty))
        self.values = engine.store
        self.functions = nn.ModuleDict()
        for name, module in engine.vocabulary.modules.items():
            self.functions._modules[name.replace(".", "·")] = module  # any name will do, "train" too
        self.others = nn.ModuleList(extra)

    @property
    def rules(self) -> list[Rule]:
        """The rules, in the order in which they were declared."""
        return [checked.rule for checked in self.engine.rules]

    def forward(
        self,
        *,
        constraints: float | Tensor = 1.0,
        regularisation: float = 0.0,
        balance: float = 0.0,
        logic: str | Logic | None = None,
        rows: RowNumbers = None,
        **data: Any,
    ) -> Tensor:
        """The objective: `supervised + regularisation * Σw² + constraints * penalty`.

        Args:
            constraints: The weight of the penalty, or a tensor with one weight for each rule. At 0 the
                rules are not computed.
            regularisation: The weight of the sum of squares of the trainable parameters.
            balance: The weight of the guard against collapse, which `train` turns on by default.
            logic: Replaces the theory's logic for this call.
        """
        if not isinstance(constraints, float | Tensor) and not is_amount(constraints):
            raise InputError("constraints= is a number or a tensor; a Ramp or Adaptive goes in a Stage")
        each = isinstance(constraints, Tensor) and constraints.ndim > 0
        skipped = not isinstance(constraints, Tensor) and constraints == 0
        goal = Goal(None if skipped else self._logic(logic), None, each, balance != 0)
        return self.combine(self.engine.terms(goal, rows, data), constraints, regularisation, balance)

    def combine(
        self,
        terms: tuple[Tensor | None, ...],
        constraints: float | Tensor,
        regularisation: float,
        balance: float,
    ) -> Tensor:
        """The objective, from the `terms`: the supervised loss, the rules' cost and the imbalance."""
        total, cost, imbalance = terms
        if cost is not None and cost.ndim:
            if not isinstance(constraints, Tensor) or constraints.shape != cost.shape:
                raise InputError(f"constraints= needs one weight for each of the {len(cost)} rules")
            cost, constraints = (cost * self.weights() * constraints).sum(), 1.0
        squares = None
        if regularisation:
            sums = [parameter.square().sum() for parameter in self.parameters() if parameter.requires_grad]
            squares = torch.stack(sums).sum() if sums else None
        for term, weight in ((cost, constraints), (squares, regularisation), (imbalance, balance)):
            if term is not None:
                if total is None:
                    total = term * weight
                else:
                    total = (
                        total + term * weight if isinstance(weight, Tensor) else total.add(term, alpha=weight)
                    )
        return self.values.like.new_zeros(()) if total is None else total

    def penalty(self, *, logic: str | Logic | None = None, rows: RowNumbers = None, **data: Any) -> Tensor:
        """The sum of the rules' weighted costs: a scalar to add to your own loss."""
        penalty = self.engine.terms(Goal(self._logic(logic), ()), rows, data)[1]
        assert penalty is not None
        return penalty if penalty.requires_grad else penalty.clone()  # it may be a value that the plan keeps

    def costs(self, *, logic: str | Logic | None = None, rows: RowNumbers = None, **data: Any) -> Tensor:
        """Each rule's cost before its weight: `1 - truth`, or in log space the mean of `-log truth`."""
        costs = self.engine.terms(Goal(self._logic(logic), (), each=True), rows, data)[1]
        assert costs is not None
        return costs.clone()

    def weights(self) -> Tensor:
        """Each rule's weight."""
        return self.values.tensor("weights")

    def query(
        self,
        formula: str,
        *,
        log: bool = False,
        logic: str | Logic | None = None,
        rows: RowNumbers = None,
        **data: Any,
    ) -> Tensor:
        """A formula's truth in [0, 1], with one axis for each free variable in order of appearance.

        With `log`, its logarithm. In the `"log"` logic that stays exact where the truth would round to 0.
        Like a network's output, the result carries gradients unless it is asked under `torch.no_grad()`.
        """
        default = self._logic(logic)

        def build(planner: Planner) -> list[Node]:
            checked = self.engine.checked_query(formula)
            chosen = checked.logic or default
            if log and chosen == PRESETS["product"] and _same_in_log_space(checked.formula):
                chosen = PRESETS["log"]
            return [planner.query(checked, chosen, log=log)]

        request, given = self.engine.arguments.read(rows, data)
        return self.engine.plan((formula, log, default), request, build).run(given)[0]

    def report(self, *, worst: int = 3, rows: RowNumbers = None, **data: Any) -> Report:
        """For each rule: its truth, the share of its rows that break it classically, and the `worst` of them.

        It also names the rules that hold only vacuously, and the predicates that have become constant.
        The networks run in evaluation mode.
        """
        with self.evaluating():
            return report(self.engine, self._logic(None), max(worst, 0), rows, data)

    def explain(
        self, *, logic: str | Logic | None = None, rows: RowNumbers = None, **data: Any
    ) -> Explanation:
        """How each rule will be computed, and its cost in time and memory. Only the guards are run."""
        with self.evaluating():
            return explain(self.engine, self._logic(logic), rows, data)

    def individual(self, name: str) -> Any:
        """The value of an `Individual`; a parameter, if it is learned."""
        return self.engine.vocabulary.value_of(name)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """For a while, no gradients, and every module in evaluation mode."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for module, mode in modes.items():
                module.training = mode

    def extra_repr(self) -> str:
        return f"{len(self.engine.rules)} rules, logic={self.logic}"

    def _logic(self, logic: str | Logic | None) -> Logic:
        return (
            self.logic if logic is None and isinstance(self.logic, Logic) else as_logic(logic or self.logic)
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.engine.forget()
        return super()._apply(fn, recurse)


def _same_in_log_space(formula: tree.Formula) -> bool:
    """Without quantifiers and counts, the product logic and the log logic agree, and one cannot underflow."""
    return not any(isinstance(node, tree.Quantified | tree.Count) for node in tree.walk(formula))
