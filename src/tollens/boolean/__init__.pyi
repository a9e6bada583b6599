from .circuit import Circuit
from .cnf import Cnf
from .counting import count
from .evaluate import satisfies, violations
from .generators import (
    PHASE_RATIOS,
    clique_cnf,
    clique_probability,
    colouring_cnf,
    morphed_colouring_cnf,
    phase_clauses,
    random_clique_cnf,
    random_cnf,
)
from .graphs import Graph, flat_graph, morphed_graph, random_graph, read_graph
from .negatives import non_models
from .planning import compile_cnf
from .samples import Samples
from .sampling import sample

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
