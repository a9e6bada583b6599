"""Boolean formulas: reading, generating, compiling, counting and sampling them."""

from tollens.boolean.circuit import Circuit
from tollens.boolean.cnf import Cnf
from tollens.boolean.compiled import compile_cnf
from tollens.boolean.evaluate import satisfies, violations
from tollens.boolean.generators import (
    PHASE_RATIOS,
    clique_cnf,
    clique_probability,
    colouring_cnf,
    morphed_colouring_cnf,
    phase_clauses,
    random_clique_cnf,
    random_cnf,
)
from tollens.boolean.graphs import Graph, flat_graph, morphed_graph, random_graph, read_graph
from tollens.boolean.negatives import non_models
from tollens.boolean.sampling import Samples, count, sample

__all__ = [
    "PHASE_RATIOS",
    "Circuit",
    "Cnf",
    "Graph",
    "Samples",
    "clique_cnf",
    "clique_probability",
    "colouring_cnf",
    "compile_cnf",
    "count",
    "flat_graph",
    "morphed_colouring_cnf",
    "morphed_graph",
    "non_models",
    "phase_clauses",
    "random_clique_cnf",
    "random_cnf",
    "random_graph",
    "read_graph",
    "sample",
    "satisfies",
    "violations",
]
