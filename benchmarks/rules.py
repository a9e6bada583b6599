"""Training steps with rules, forward and backward, beside LTNtorch and hand-written torch.

Each case first checks that all three give the same value and the same gradient.
"""

import argparse
import gzip
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import ltn
import torch
from torch import Tensor, nn

from benchmarks.harness import awaited, data_folder, duration, median_seconds, print_table
from tollens import (
    Classes,
    Cnf,
    Constraint,
    Constraints,
    Domain,
    Labels,
    Predicate,
    Relation,
    Theory,
    TruthTable,
)

ops = ltn.fuzzy_ops
NOT = ltn.Connective(ops.NotStandard())
AND = ltn.Connective(ops.AndProd(stable=False))
OR = ltn.Connective(ops.OrProbSum(stable=False))
IMPLIES = ltn.Connective(ops.ImpliesReichenbach(stable=False))
FORALL = ltn.Quantifier(ops.AggregMean(), quantifier="f")


class Case(NamedTuple):
    """Three ways to compute one penalty, and a parameter that it depends on."""

    parameters: list[Tensor]
    ours: Callable[[], Tensor]
    peer: Callable[[], Tensor]
    by_hand: Callable[[], Tensor]


def road_r() -> Case:
    """ROAD-R's 243 clauses on a batch of 256, with a 128-256-41 network that runs once."""
    clauses = Cnf.read(data_folder() / "road_r" / "requirements_dimacs.txt").clauses
    network, batch = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 41)), torch.randn(256, 128)
    rules = [" or ".join(f"{'not ' * (lit < 0)}y{abs(lit)}(x)" for lit in clause) for clause in clauses]
    theory = Theory(
        Domain("Scenes"),
        Labels([f"y{label}" for label in range(1, 42)], "Scenes", network),
        Constraints([f"forall x: {rule}" for rule in rules]),
    )
    x = ltn.Variable("x", batch)

    def peer() -> Tensor:
        outputs = network(batch).sigmoid().unbind(1)
        literals = {label + 1: ltn.LTNObject(output, ["x"]) for label, output in enumerate(outputs)}
        literals |= {-label: NOT(atom) for label, atom in literals.items()}
        truths = [FORALL(x, reduce(OR, map(literals.get, clause))).value for clause in clauses]
        return (1 - torch.stack(truths)).sum()

    columns = [[abs(lit) - 1 + 41 * (lit < 0) for lit in clause] for clause in clauses]
    pairs = torch.tensor([clause for clause in columns if len(clause) == 2])
    width = max(map(len, columns))
    longer = torch.tensor(
        [[*clause, *[82] * (width - len(clause))] for clause in columns if len(clause) != 2]
    )

    def by_hand() -> Tensor:
        p = network(batch).sigmoid().T
        false = torch.cat([1 - p, p, p.new_ones(1, len(batch))])
        short = false.index_select(0, pairs[:, 0]) * false.index_select(0, pairs[:, 1])
        long = false.index_select(0, longer.flatten()).unflatten(0, longer.shape).prod(1)
        return (short.sum() + long.sum()) / len(batch)

    return Case(list(network.parameters()), lambda: theory.penalty(Scenes=batch), peer, by_hand)


def _transitivity(theory: Theory, entities: Tensor, predicate: Callable, table: Callable[[], Tensor]) -> Case:
    related = ltn.Predicate(func=predicate)

    def peer() -> Tensor:
        x, y, z = (ltn.Variable(name, entities, add_batch_dim=False) for name in "xyz")
        truths = related(x, y).value  # computed once, and read under each pair of names
        xy, yz, xz = (ltn.LTNObject(truths, list(names)) for names in ("xy", "yz", "xz"))
        return 1 - FORALL([x, y, z], IMPLIES(AND(xy, yz), xz)).value

    def by_hand() -> Tensor:
        r = table()
        return ((r @ r) * (1 - r)).sum() / len(r) ** 3

    return Case(list(theory.parameters()), theory.penalty, peer, by_hand)


TRANSITIVE = Constraint("forall x, y, z: r(x, y) and r(y, z) -> r(x, z)")


def transitivity() -> Case:
    """Transitivity over 300 entities, with one learned truth value for each pair."""
    theory = Theory(Domain("E", range(300)), TruthTable("r", ("E", "E")), TRANSITIVE)
    (logits,) = theory.parameters()
    nn.init.normal_(logits)
    return _transitivity(theory, torch.arange(300), lambda a, b: logits[a, b].sigmoid(), logits.sigmoid)


def transitivity_embedded() -> Case:
    """The same, where the truth is the sigmoid of the dot product of two embeddings of length 16."""
    vectors = nn.Parameter(torch.randn(300, 16) / 2)

    def related(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(-1).sigmoid()

    theory = Theory(Domain("E", vectors), Predicate("r", ("E", "E"), related), TRANSITIVE)
    return _transitivity(theory, vectors, related, lambda: related(vectors[:, None], vectors))


def link_rule() -> Case:
    """CiteSeer's link rule for six classes over 4,591 citations, from logits."""
    folder = data_folder() / "citeseer"
    pairs = [line.split() for line in (folder / "citeseer.cites").read_text().splitlines()]
    with gzip.open(folder / "citeseer.content.gz", "rt") as lines:
        row = {line.split(maxsplit=1)[0]: number for number, line in enumerate(lines)}
    edges = torch.tensor([(row[a], row[b]) for a, b in pairs if a != b and a in row and b in row]).unique(
        dim=0
    )
    logits, topics = nn.Parameter(torch.randn(len(row), 6)), [f"topic{number}" for number in range(6)]
    theory = Theory(
        Domain("Papers", logits),
        Classes(topics, "Papers", nn.Identity()),
        Relation("cites", ("Papers", "Papers"), edges),
        Constraints([f"forall p, q where cites(p, q): {topic}(p) -> {topic}(q)" for topic in topics]),
    )
    first, second = edges.T.contiguous()
    columns = [ltn.Predicate(func=lambda truths, column=column: truths[:, column]) for column in range(6)]

    def peer() -> Tensor:
        truths = logits.softmax(1)
        p, q = (
            ltn.Variable("p", truths.index_select(0, first)),
            ltn.Variable("q", truths.index_select(0, second)),
        )
        return sum(1 - FORALL(ltn.diag(p, q), IMPLIES(topic(p), topic(q))).value for topic in columns)

    def by_hand() -> Tensor:
        truths = logits.softmax(1)
        return (truths.index_select(0, first) * (1 - truths.index_select(0, second))).sum() / len(edges)

    return Case([logits], theory.penalty, peer, by_hand)


CASES = {case.__name__: case for case in (road_r, transitivity, transitivity_embedded, link_rule)}


def measure(device: str, name: str) -> list[str]:
    torch.manual_seed(0)
    with torch.device(device):
        parameters, *ways = CASES[name]()
    for way in ways[1:]:
        ours, other = ways[0](), way()
        torch.testing.assert_close(ours, other.float(), rtol=1e-4, atol=0)
        gradients = [torch.autograd.grad(value, parameters)[0] for value in (ours, other)]
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4 * float(gradients[0].abs().max()))
    ours, peer, by_hand = median_seconds(
        *(awaited(lambda way=way: torch.autograd.grad(way(), parameters), device) for way in ways)
    )
    return [
        name,
        duration(ours),
        duration(peer),
        f"{peer / ours:.1f}x",
        duration(by_hand),
        f"{ours / by_hand:.2f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    ltn.device = torch.device(arguments.device)
    torch.set_num_threads(arguments.threads)
    header = ["Step", "Tollens", "LTNtorch", "Faster by", "By hand", "Ours / by hand"]
    print_table(header, map(partial(measure, arguments.device), arguments.cases))
