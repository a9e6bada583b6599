"""What every part of one plan shares: its graph, its inputs and its limits."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor, nn

from tollens.core.errors import LimitError
from tollens.syntax import Rule
from tollens.theory.elements import MAX_CELLS, length, tensors
from tollens.theory.plan.graph import Graph, Node
from tollens.theory.plan.grids import Grids
from tollens.theory.run.blocks import Cost
from tollens.theory.symbols import Head
from tollens.theory.vocabulary import Vocabulary


class Request(NamedTuple):
    """What a call brings, other than the values themselves.

    Attributes:
        replaced: The store's keys for which it brings other data.
        batched: The names for which it brings row numbers.
        adjusted: The heads, each with the key of a domain's data, for which it brings the outputs.
    """

    replaced: frozenset[str] = frozenset()
    batched: frozenset[str] = frozenset()
    adjusted: frozenset[tuple[Head, str]] = frozenset()


class Source(NamedTuple):
    """A batch of elements that indexes point into. `key` is the store's, if they are kept there."""

    data: Node
    size: Node
    key: str | None = None


class Limit(NamedTuple):
    """Refuses a cost that is too high, before the work is done."""

    rule: Rule
    max_work: float

    def enforce(self, cost: Cost) -> None:
        if cost.work > self.max_work:
            excess = f"about {cost.work:.1e} operations, and max_work is {self.max_work:.1e}"
        elif cost.held > MAX_CELLS:
            excess = f"{cost.held:.1e} numbers at once, and the limit is {MAX_CELLS:.1e}"
        else:
            return
        advice = "Use batches, or narrow its variables with 'where' and a Relation"
        raise LimitError(f"rule {self.rule.label!r}: to {cost.method} takes {excess}. {advice}.")


class Context(Grids):
    """One plan in the making.

    Attributes:
        checks: Nodes that raise if a limit is passed. They run first.
        costs: The nodes that give a `Cost`.
        guard_checks: The checks that protect the guards, which must run before a cost is known.
        streams: The names whose rows a batch may choose.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        request: Request,
        parameters: Callable[[], Iterable[Tensor]],
        max_work: float,
    ) -> None:
        graph = Graph()
        super().__init__(graph, graph.input("like", varies=False))
        self.vocabulary = vocabulary
        self.request = request
        self.parameters = parameters
        self.max_work = max_work
        self.checks: dict[Node, None] = {}
        self.costs: dict[Node, None] = {}
        self.guard_checks: set[Node] = set()
        self.streams: dict[str, int] = {}

    def data(self, key: str) -> Node:
        """What the store has under `key`, or what the call brings in its place."""
        if key in self.request.replaced:
            return self.graph.input(key)
        parts = tensors(self.vocabulary.store.get(key))
        learned = any(isinstance(part, nn.Parameter) or part.requires_grad for part in parts)
        return self.graph.input(key, varies=learned)

    def source(self, key: str) -> Source:
        if key in self.request.replaced:
            return Source(self.data(key), self.graph(length, self.data(key)), key)
        return Source(self.data(key), self.graph(int, length(self.vocabulary.store.get(key))), key)

    def batch(self, name: str) -> Node | None:
        """The row numbers that the call brings for `name`."""
        return self.graph.input(("rows", name)) if name in self.request.batched else None

    def spend(self, rule: Rule, cost: Node, *, check: bool) -> None:
        """Record a cost, and with `check`, hold it to the limits."""
        self.costs[cost] = None
        if check:
            self.checks[self.graph(Limit(rule, self.max_work).enforce, cost)] = None
