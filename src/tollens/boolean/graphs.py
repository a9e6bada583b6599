"""The graphs behind the colouring and clique formulas."""

import re
from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.boolean.cnf import MAX_VARIABLES, Ints
from tollens.boolean.dimacs import read_bytes
from tollens.boolean.rows import Seed, generator
from tollens.core.errors import InputError
from tollens.core.files import StrPath

MAX_NODES = 5_000  # of a generated graph, whose pairs of nodes are listed


@final
@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes 0 to `nodes - 1`, and an array with a row of two nodes for each edge."""

    nodes: int
    edges: Ints


def read_graph(path: StrPath) -> Graph:
    """A DIMACS `.col` graph. An edge that is listed twice, or in both directions, counts once."""
    nodes, promised, edges = -1, 0, []
    for number, line in enumerate(read_bytes(path).decode(errors="replace").lower().splitlines(), 1):
        if found := re.fullmatch(r"\s*e\s+(\d{1,18})\s+(\d{1,18})\s*", line):
            edges.append(sorted(int(node) - 1 for node in found.groups()))
            if edges[-1][0] < 0 or edges[-1][1] >= nodes:
                cause = "comes before the 'p edge' line" if nodes < 0 else f"is not within nodes 1 to {nodes}"
                raise InputError(f"this edge {cause}", source=path, line=number)
        elif found := re.fullmatch(r"\s*p\s+(?:edges?|col)\s+(\d{1,18})\s+(\d{1,18})\s*", line):
            nodes, promised = int(found[1]), int(found[2])
        elif line.strip() and line.strip()[0] not in "cn":
            raise InputError(
                "expected 'p edge NODES EDGES', 'e NODE NODE' or a comment", source=path, line=number
            )
    if not 0 <= nodes <= MAX_VARIABLES:
        raise InputError(
            f"it needs a line 'p edge NODES EDGES', with at most {MAX_VARIABLES:,} nodes", source=path
        )
    distinct = np.unique(np.array(edges, np.int64).reshape(-1, 2), axis=0)
    if promised not in (len(edges), len(distinct), 2 * len(distinct)):
        raise InputError(f"the header declares {promised} edges, but the file has {len(edges)}", source=path)
    return Graph(nodes, distinct)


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
    chosen: list[list[int]] = []
    for done, (a, b) in enumerate(blocks):
        share = min((edges - len(chosen)) // (len(blocks) - done), len(a) * len(b))
        chosen += _even_edges(a, b, share, rng)
    return Graph(nodes, np.unique(np.sort(np.array(chosen, np.int64).reshape(-1, 2)), axis=0))


def _even_edges(left: Ints, right: Ints, edges: int, rng: np.random.Generator) -> list[list[int]]:
    """Each left node in turn takes the right nodes that have the fewest edges, with ties at random."""
    degrees, chosen = np.zeros(len(right)), []
    for turn, node in enumerate(rng.permutation(left).tolist()):
        wanted = edges // len(left) + (turn < edges % len(left))
        partners = np.argsort(degrees + rng.random(len(right)))[:wanted]
        degrees[partners] += 1
        chosen += [[node, partner] for partner in right[partners].tolist()]
    return chosen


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
