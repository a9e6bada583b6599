"""A branching order from a tree decomposition: decide separators first, so that the formula falls apart."""

import heapq
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from tollens.boolean.cnf import Cnf, Ints
from tollens.boolean.racing import Steps, metered
from tollens.boolean.symmetry import clause_tables, one_hot_groups

WIDEST = 100  # once every node has more neighbours than this, those that are left form one bag
_MOST_TRIES, _MOST_WORK, _HOPELESS = 100, 100_000_000, 1 << 36

Neighbours = dict[int, set[int]]
Scope = tuple[int, ...]


class Structure(NamedTuple):
    """A formula as constraints on nodes. A node is a variable, or a group of them with exactly one true."""

    nodes: Ints  # by variable: its node, or 0 if a unit clause fixes it
    scopes: list[Scope]  # by clause: its nodes
    values: int  # how many values a typical node has


class Decomposition(NamedTuple):
    """Each variable's depth in the tree of bags, and the most neighbours that a node has in one."""

    depths: Ints
    width: int
    states: int  # the assignments of all bags together


def structure_of(formula: Cnf) -> Steps[Structure]:
    """Find the nodes and each clause's scope."""
    yield 100 * len(formula.literals)
    tables = clause_tables(formula)
    groups, nodes = one_hot_groups(tables, formula.width), np.arange(formula.width + 1)
    nodes[groups] = groups[:, :1]
    units = tables.get(1, np.zeros(0, int)).ravel()
    nodes[np.isin(nodes, nodes[units[units > 0]])] = 0
    nodes[np.abs(units)] = 0
    scopes: list[Scope] = []
    for clause in formula.replace(literals=nodes[np.abs(formula.literals)]):
        scopes.append(tuple(sorted(set(clause) - {0})))
        if len(scopes) % 50_000 == 0:
            yield 0
    return Structure(nodes, scopes, groups.shape[1] if 2 * groups.size > formula.width else 2)


def neighbours_of(scopes: Iterable[Scope]) -> Neighbours:
    """The graph that joins nodes which share a scope. A very long scope counts as a path."""
    graph: Neighbours = {}
    for scope in scopes:
        for i, node in enumerate(scope):
            graph.setdefault(node, set()).update(
                scope if len(scope) <= WIDEST else scope[max(i - 1, 0) : i + 2]
            )
    for node, near in graph.items():
        near.discard(node)
    return graph


def decompose(
    structure: Structure, tallness: int = 128, widest: int = WIDEST, noise: Random | None = None
) -> Steps[Decomposition]:
    """Eliminate the node that adds the fewest edges, over and over.

    Each `tallness` levels under a node count as one more edge, which cuts a long chain into short pieces.
    """
    graph = neighbours_of(dict.fromkeys(structure.scopes))
    heights = dict.fromkeys(graph, 0)
    costs: dict[int, float | None] = {}
    queue: list[tuple[float, int]] = []
    bags: Neighbours = {}
    changed, work = list(graph), 100 * len(graph)
    while True:
        for node in changed:
            near, costs[node] = graph[node], None
            if len(near) <= widest:
                missing = len(near) * (len(near) - 1) - sum([len(near & graph[other]) for other in near])
                costs[node] = cost = (
                    missing // 2 + heights[node] // tallness + (noise.random() * len(near) if noise else 0)
                )
                heapq.heappush(queue, (cost, node))
                work += 400 + 5 * len(near) ** 2
            if work > 1_000_000:
                yield work
                work = 0
        while queue and costs[queue[0][1]] != queue[0][0]:
            heapq.heappop(queue)
        if not queue or len(graph[queue[0][1]]) == len(graph) - 1:
            break
        changed = _eliminate(queue[0][1], graph, bags, heights)
        costs[queue[0][1]] = None
    yield work
    sizes = [max(len(graph) - 1, 0), *map(len, bags.values())]
    depths = _depths(bags, len(structure.nodes))[structure.nodes]
    return Decomposition(depths, max(sizes), sum(structure.values ** min(size, WIDEST) for size in sizes))


def best_decomposition(structure: Structure) -> Steps[Decomposition]:
    """The best of several, if the search along it is likely to cost much more than they do."""
    best, work = yield from metered(decompose(structure))
    noise = Random(0)
    for tries in range(1, _MOST_TRIES):
        if best.states > _HOPELESS or tries * work > min(best.states, _MOST_WORK):
            break
        best = min(best, (yield from decompose(structure, noise=noise)), key=lambda tree: tree.states)
    return best


def _eliminate(node: int, graph: Neighbours, bags: Neighbours, heights: dict[int, int]) -> list[int]:
    """Replace a node by edges among its neighbours, and return them."""
    near = bags[node] = graph.pop(node)
    for other in near:
        graph[other] |= near
        graph[other] -= {other, node}
        heights[other] = max(heights[other], heights[node] + 1)
    return list(near)


def _depths(bags: Neighbours, size: int) -> Ints:
    """A node is one deeper than the next of its bag to go, unless the two make up one bag."""
    depths = [0] * size
    turn = {node: i for i, node in enumerate(bags)}
    continued = set()
    for node, bag in reversed(bags.items()):
        if bag:
            parent = min(bag, key=lambda other: turn.get(other, len(turn)))
            same = parent in bags and len(bag) == len(bags[parent]) + 1 and parent not in continued
            depths[node] = depths[parent] + (not same)
            continued.update([parent] * same)
    return np.array(depths)
