"""A graph of operations in which equal operations are one node, and its schedule."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from tollens.theory.run.program import Program, Step


class Node:
    """An input (no `op`), an operation on nodes and constants, or a promise of a node (`later`).

    Attributes:
        varies: Whether its value may change from one run to the next. Final once it is `settled`.
        level: The length of the longest chain of function calls that its value waits for.
    """

    __slots__ = ("args", "later", "level", "op", "varies")

    def __init__(self, op: Callable[..., Any] | None, args: tuple, varies: bool, level: int = 0) -> None:
        self.op, self.args, self.varies, self.level = op, args, varies, level
        self.later: Callable[[], Node] | Node | None = None

    def operands(self) -> list["Node"]:
        return [] if self.op is None else [arg for arg in self.args if isinstance(arg, Node)]


def _pack(*items: Any) -> tuple:
    return items


def _item(items: Sequence[Any], *path: int) -> Any:
    for place in path:
        items = items[place]
    return items


def _unless_nan(otherwise: Program, values: Any, *inputs: Any) -> Any:
    return otherwise.run(*inputs)[0] if math.isnan(values.detach().sum()) else values


class Graph:
    """Makes nodes. Nothing is computed, so a node that no output needs costs nothing.

    Attributes:
        complements: For an input that is known to be 1 less another, that other.
    """

    def __init__(self) -> None:
        self.nodes: dict[Hashable, Node] = {}
        self.complements: dict[Node, Node] = {}

    def __call__(self, op: Callable[..., Any], *args: Any, varies: bool = False) -> Node:
        key = (op, args, tuple(map(type, args)))
        if (node := self.nodes.get(key)) is None:
            level = max((arg.level for arg in args if isinstance(arg, Node)), default=0)
            node = self.nodes[key] = Node(op, args, varies, level)
        return node

    def input(self, key: Hashable, *, varies: bool = True) -> Node:
        return self.nodes.setdefault(("input", key), Node(None, (key,), varies))

    def later(self, key: Hashable, make: Callable[[], Node], level: int) -> Node:
        """A node that is made only when the whole graph is known."""
        if (node := self.nodes.get(("later", key))) is None:
            node = self.nodes["later", key] = Node(None, (), False, level)
            node.later = make
        return node

    def unless_nan(self, first: Node, second: Node) -> Node:
        """The value of `first`. What only `second` needs is computed only if that holds a NaN."""

        def make() -> Node:
            tried, spare = settled([first, second])
            computed = set(_in_order([tried], Node.operands))
            inputs = frontier([spare], lambda node: node in computed or not node.varies)
            return self(partial(_unless_nan, schedule(inputs, [spare])), tried, *inputs)

        return self.later((first, second), make, first.level)

    def pack(self, items: Sequence[Any]) -> Node:
        """A tuple of nodes' values and constants."""
        return self(_pack, *items)

    def item(self, items: Node, *path: int) -> Node:
        return self(_item, items, *path)


def _kept(node: Node) -> Node:
    while node.later is not None:
        if not isinstance(node.later, Node):
            node.later = node.later()
        node = node.later
    return node


def _in_order(outputs: Sequence[Node], operands: Callable[[Node], list[Node]]) -> Iterator[Node]:
    """Each node once, after its operands. There is no recursion, as chains may be long."""
    seen: set[Node] = set()
    stack = [(node, False) for node in reversed(outputs)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((operand, False) for operand in reversed(operands(node)))


def settled(outputs: Sequence[Node]) -> list[Node]:
    """The outputs, with every promise below them kept and every node marked if it varies."""

    def operands(node: Node) -> list[Node]:
        if node.op is not None:
            node.args = tuple(_kept(arg) if isinstance(arg, Node) else arg for arg in node.args)
        return node.operands()

    outputs = [_kept(node) for node in outputs]
    for node in _in_order(outputs, operands):
        node.varies = node.varies or any(operand.varies for operand in node.operands())
    return outputs


def frontier(outputs: Sequence[Node], stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """The inputs below the outputs, counting as an input any node at which `stop` is true."""
    nodes = _in_order(outputs, lambda node: [] if stop(node) else node.operands())
    return [node for node in nodes if node.op is None or stop(node)]


def _reader(registers: Sequence[int]) -> Callable[[list[Any]], Any]:
    if len(registers) > 1:
        return itemgetter(*registers)
    return itemgetter(slice(registers[0], registers[0] + 1) if registers else slice(0))


def schedule(inputs: Sequence[Node], outputs: Sequence[Node]) -> Program:
    """The program that computes settled outputs, in their order, from the values of `inputs`."""
    registers = {node: number for number, node in enumerate(inputs)}
    preset: list[Any] = []

    def reserve(value: Any) -> int:
        preset.append(value)
        return len(inputs) + len(preset) - 1

    given = set(inputs)
    order = [n for n in _in_order(outputs, lambda n: [] if n in given else n.operands()) if n not in given]
    last_use = {operand: node for node in order for operand in node.operands()}
    last_use.update((node, node) for node in outputs)
    steps = []
    for node in order:
        assert node.op is not None
        read = [registers[arg] if isinstance(arg, Node) else reserve(arg) for arg in node.args]
        dead = {registers[arg] for arg in node.operands() if last_use[arg] is node and arg not in given}
        registers[node] = reserve(None)
        steps.append(Step(node.op, _reader(read), registers[node], tuple(dead)))
    return Program(tuple(preset), tuple(steps), _reader([registers[node] for node in outputs]))
