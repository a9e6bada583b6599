"""The graphs behind the colouring and clique formulas."""

from array import array
from dataclasses import dataclass
from itertools import chain
from typing import final

import numpy as np

from tollens.boolean.cnf import MAX_VARIABLES, Ints
from tollens.boolean.rows import Seed, generator
from tollens.boolean.streams import read_blocks, source_of
from tollens.core.errors import InputError
from tollens.core.files import StrPath

MAX_NODES = 5_000  # of a generated graph, whose pairs of nodes are listed


@final
@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes 0 to `nodes - 1`, and an array with a row of two nodes for each edge."""

    nodes: int
    edges: Ints

    def __post_init__(self) -> None:
        edges = np.asarray(self.edges)
        if edges.size and (edges.shape[1:] != (2,) or edges.dtype.kind not in "iu"):
            raise InputError("edges are pairs of node numbers, such as [[0, 1], [1, 2]]")
        if edges.size and not 0 <= edges.min() <= edges.max() < self.nodes:
            raise InputError(f"an edge is not within nodes 0 to {self.nodes - 1}")
        object.__setattr__(self, "edges", edges.astype(np.int64).reshape(-1, 2))


def read_graph(path: StrPath) -> Graph:
    """A DIMACS `.col` graph. An edge that is listed twice, or in both directions, counts once."""
    header, ends, lines = None, array("q"), chain.from_iterable(map(bytes.splitlines, read_blocks(path)))
    for number, line in enumerate(lines, 1):
        try:
            header = _read_line(line.decode(errors="replace").lower().split(), header, ends)
        except InputError as error:
            raise InputError(str(error), source=source_of(path), line=number) from None
    if header is None:
        raise InputError("it needs a line 'p edge NODES EDGES'", source=source_of(path))
    (nodes, promised), listed = header, len(ends) // 2
    edges = _distinct(np.asarray(ends).reshape(-1, 2) - 1, nodes)
    if promised not in (listed, len(edges), 2 * len(edges)):
        raise InputError(
            f"the header declares {promised} edges, but the file has {listed}", source=source_of(path)
        )
    return Graph(nodes, edges)


def _read_line(words: list[str], header: tuple[int, int] | None, ends: array) -> tuple[int, int] | None:
    """Add an edge's nodes to `ends`, and return the numbers of nodes and edges declared so far."""
    match words:
        case ["e", first, second] if _are_numbers(first, second):
            if header is None:
                raise InputError("this edge comes before the 'p edge' line")
            ends.extend(edge := (int(first), int(second)))
            if min(edge) < 1 or max(edge) > header[0]:
                raise InputError(f"this edge is not within nodes 1 to {header[0]}")
        case ["p", "edge" | "edges" | "col", nodes, edges] if _are_numbers(nodes, edges):
            if int(nodes) > MAX_VARIABLES:
                raise InputError(f"the header declares {int(nodes):,} nodes; the limit is {MAX_VARIABLES:,}")
            if header not in (None, declared := (int(nodes), int(edges))):
                raise InputError("this header disagrees with an earlier one")
            return declared
        case [first, *_] if first[0] not in "cn":
            raise InputError("expected 'p edge NODES EDGES', 'e NODE NODE' or a comment that starts with 'c'")
    return header


def _are_numbers(first: str, second: str) -> bool:
    return (first + second).isdecimal() and len(first) <= 18 and len(second) <= 18


def _distinct(edges: Ints, nodes: int) -> Ints:
    """Each edge once, in order, with its smaller node first."""
    keys = np.sort(np.minimum(*edges.T) * nodes + np.maximum(*edges.T))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], nodes))


def random_graph(nodes: int, probability: float, *, seed: Seed = None) -> Graph:
    """G(n, p): each pair of nodes is an edge with this probability."""
    if not 0 <= probability <= 1:
        raise InputError(f"an edge probability is from 0 to 1, not {probability}")
    pairs = _pairs(nodes)
    return Graph(nodes, pairs[generator(seed).random(len(pairs)) < probability])


def flat_graph(nodes: int, edges: int, colours: int = 3, *, seed: Seed = None) -> Graph:
    """A graph with a hidden colouring that degrees do not give away, like SATLIB's flat graphs.

    The colour classes are of equal size and the edges are shared equally among the pairs of classes.
    Between two classes, the degrees within each differ by at most one.
    """
    _check_nodes(nodes)
    if not 2 <= colours <= nodes:
        raise InputError(f"a flat graph of {nodes} nodes has 2 to {nodes} colours, not {colours}")
    rng = generator(seed)
    classes = np.array_split(rng.permutation(nodes), colours)
    blocks = [(classes[a], classes[b]) for a, b in _pairs(colours)]
    blocks.sort(key=lambda block: len(block[0]) * len(block[1]))
    most = sum(len(a) * len(b) for a, b in blocks)
    if not 0 <= edges <= most:
        raise InputError(f"{nodes} nodes in {colours} colours have 0 to {most} edges, not {edges}")
    chosen = [np.zeros((0, 2), np.int64)]
    for done, (a, b) in enumerate(blocks):
        share = min(edges // (len(blocks) - done), len(a) * len(b))
        chosen.append(_even_edges(a, b, share, rng))
        edges -= share
    return Graph(nodes, _distinct(np.concatenate(chosen), nodes))


def _even_edges(left: Ints, right: Ints, edges: int, rng: np.random.Generator) -> Ints:
    """Each left node in turn takes the right nodes that have the fewest edges, with ties at random."""
    degrees, order, partners = np.zeros(len(right)), rng.permutation(left), []
    wanted = edges // len(left) + (np.arange(len(left)) < edges % len(left))
    for number in wanted.tolist():
        partners.append(np.argpartition(degrees + rng.random(len(right)), number - 1)[:number].copy())
        degrees[partners[-1]] += 1
    return np.column_stack((np.repeat(order, wanted), right[np.concatenate(partners)]))


def morphed_graph(nodes: int, ratio: float, neighbours: int = 8, *, seed: Seed = None) -> Graph:
    """A ring lattice, morphed towards a random graph with as many edges, like SATLIB's sw graphs.

    It keeps the edges that the two share. Of the rest, the share `ratio` comes from the random graph.
    """
    pairs = _pairs(nodes)
    if not 0 <= ratio <= 1:
        raise InputError(f"a morph ratio is from 0 to 1, not {ratio}")
    if neighbours % 2 or not 0 < neighbours < nodes:
        raise InputError(
            f"a ring of {nodes} nodes needs an even number of neighbours below that, not {neighbours}"
        )
    rng = generator(seed)
    gaps = pairs[:, 1] - pairs[:, 0]
    ring = np.flatnonzero(np.minimum(gaps, nodes - gaps) <= neighbours // 2)
    random = rng.choice(len(pairs), len(ring), replace=False)
    leaving, entering = np.setdiff1d(ring, random), np.setdiff1d(random, ring)
    moved = round(ratio * len(leaving))
    kept = np.setdiff1d(ring, rng.permutation(leaving)[:moved])
    return Graph(nodes, pairs[np.union1d(kept, rng.permutation(entering)[:moved])])


def _pairs(nodes: int) -> Ints:
    _check_nodes(nodes)
    return np.column_stack(np.triu_indices(nodes, 1))


def _check_nodes(nodes: int) -> None:
    if not 1 <= nodes <= MAX_NODES:
        raise InputError(f"a generated graph has 1 to {MAX_NODES:,} nodes, not {nodes:,}")
