"""Large theories: the time and the peak memory of one step, each in a process of its own."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch
from torch import nn

from benchmarks.harness import duration, print_table
from tollens import Classes, Constraint, Constraints, Domain, Labels, Predicate, Relation, Theory, TruthTable

TRANSITIVE = Constraint("forall x, y, z: r(x, y) and r(y, z) -> r(x, z)")


def table(entities: int, logic: str) -> Callable[[], Theory]:
    pairs = TruthTable("r", ("E", "E"), initial=0.8)
    return partial(Theory, Domain("E", range(entities)), pairs, TRANSITIVE, logic=logic)


def embedded(entities: int) -> Callable[[], Theory]:
    related = Predicate("r", ("E", "E"), lambda first, second: (first * second).sum(-1).sigmoid())
    return partial(Theory, Domain("E", nn.Parameter(torch.randn(entities, 16))), related, TRANSITIVE)


def sparse(nodes: int, edges: int) -> Callable[[], Theory]:
    return partial(
        Theory,
        Domain("Nodes", nn.Parameter(torch.randn(nodes, 2))),
        Classes(["red", "blue"], "Nodes", nn.Identity()),
        Relation("edge", ("Nodes", "Nodes"), torch.randint(nodes, (edges, 2))),
        Constraint("forall x, y where edge(x, y): red(x) -> red(y)"),
    )


def many(rules: int) -> Callable[[], Theory]:
    """Random rules of one to four premises, with random signs, on 500 labels."""

    def rule(labels: list[int], signs: list[int], length: int) -> str:
        literals = [f"{'not ' * sign}label{label}(x)" for label, sign in zip(labels, signs, strict=True)]
        return f"forall x: {' and '.join(literals[1 : length + 1])} -> {literals[0]}"

    parts = torch.randint(500, (rules, 5)), torch.randint(2, (rules, 5)), torch.randint(1, 5, (rules,))
    text = "\n".join(map(rule, *(part.tolist() for part in parts)))
    labels = Labels([f"label{label}" for label in range(500)], "Rows", nn.Linear(32, 500))
    return partial(Theory, Domain("Rows", torch.randn(256, 32)), labels, Constraints(text))


CASES = {
    "transitivity, 3,000 entities, a table": partial(table, 3000, "product"),
    "transitivity, 3,000 entities, embeddings": partial(embedded, 3000),
    "Łukasiewicz transitivity, 1,000 entities": partial(table, 1000, "lukasiewicz"),
    "sparse rule, 1,000,000 nodes, 1,000,000 edges": partial(sparse, 10**6, 10**6),
    "sparse rule, 1,000,000 nodes, 10,000,000 edges": partial(sparse, 10**6, 10**7),
    "10,000 rules, batch 256": partial(many, 10_000),
}


def measure(name: str) -> list[str]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    make, times = CASES[name](), [time.perf_counter()]
    theory = make()
    for _ in range(2):
        times.append(time.perf_counter())
        theory.penalty().backward()
    times.append(time.perf_counter())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [name, *(duration(times[i + 1] - times[i]) for i in range(3)), f"{peak / 1e9:.2f} GB"]


if __name__ == "__main__":
    chosen = [name for name in CASES if all(word in name for word in sys.argv[1:])]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        header = ["Theory", "Parse and plan", "First step", "Second step", "Peak memory of the process"]
        print_table(header, pool.map(measure, chosen))
