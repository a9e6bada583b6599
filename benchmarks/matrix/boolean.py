"""Formulas: reading, writing, generating, counting and sampling them, in Python and from the shell."""

import operator
from pathlib import Path

import numpy as np

from benchmarks.matrix.cases import Job, case, script, tollens
from tollens import boolean, syntax

ROWS = 500
NODES = (15, 30, 300)
PEER_READS = """
from pysat.formula import CNF
formula = CNF(from_file="f.cnf")
"""


def random_formula(clauses, seed):
    return boolean.random_cnf(max(clauses // 4, 10), clauses, satisfiable=False, seed=seed)


def colouring(nodes, seed):
    """Colourings of a ring with a few shortcuts, which stay countable at ten times the size."""
    return boolean.morphed_colouring_cnf(nodes, min(0.1, 3 / nodes), colours=4, neighbours=4, seed=seed)


def hierarchy(rules, seed):
    """Each label implies one of two earlier ones."""
    parents = (np.random.default_rng(seed).random((rules, 2)) * np.arange(1, rules + 1)[:, None]).astype(int)
    return [(child, *pair) for child, pair in enumerate(parents.tolist(), 1)]


def tree(labels, seed):
    return boolean.Cnf([[-child - 1, parent + 1] for child, parent, _ in hierarchy(labels - 1, seed)])


def as_text(rules):
    return "\n".join(f"y{child} -> y{first} or y{second}" for child, first, second in rules)


def clause_set(clauses):
    return set(map(frozenset, clauses))


def lines_of(text):
    return [line for line in text.splitlines() if not line.startswith("c")]


def ganak(clauses, variables):
    import pyganak

    counter = pyganak.Counter()
    counter.add_clauses(clauses)
    counter.set_sampling_set(list(range(1, variables + 1)))
    return counter.count()


def unigen(clauses, variables):
    import pyunigen

    sampler = pyunigen.Sampler(seed=1)
    for clause in clauses:
        sampler.add_clause(clause)
    return np.array(sampler.sample(num=ROWS, sampling_set=list(range(1, variables + 1)))[2]) > 0


def counting_job(formula):
    clauses = formula.clauses
    return Job(lambda: boolean.count(formula), lambda: ganak(clauses, formula.variables), operator.eq)


def sampling_job(formula):
    clauses = formula.clauses
    return Job(
        lambda: boolean.sample(formula, ROWS, seed=0, replace=True).rows,
        lambda: unigen(clauses, formula.variables),
        lambda *sides: all(len(rows) == ROWS and formula.satisfied_by(rows).all() for rows in sides),
    )


@case("Cnf.read", covers=["Cnf"], unit="clauses", sizes=(400, 50_000, 500_000), peer="PySAT")
def _(size, seed):
    from pysat.formula import CNF

    random_formula(size, seed).write("f.cnf")
    return Job(
        lambda: boolean.Cnf.read("f.cnf"),
        lambda: CNF(from_file="f.cnf").clauses,
        lambda ours, theirs: ours.clauses == theirs,
    )


@case("Cnf.write", covers=["Cnf"], unit="clauses", sizes=(400, 50_000, 500_000), peer="PySAT")
def _(size, seed):
    from pysat.formula import CNF

    ours = random_formula(size, seed)
    theirs = CNF(from_clauses=ours.clauses)
    theirs.nv = ours.variables
    return Job(
        lambda: ours.write("ours.cnf") or "ours.cnf",
        lambda: theirs.to_file("theirs.cnf") or "theirs.cnf",
        lambda first, second: Path(first).read_text() == Path(second).read_text(),
    )


@case("parse_rules", covers=[], unit="rules", sizes=(20, 2_000, 20_000))
def _(size, seed):
    text = as_text(hierarchy(size, seed))
    return Job(lambda: len(syntax.parse_rules(text)))


@case("Cnf.from_rules", covers=["Cnf"], unit="rules", sizes=(20, 2_000, 20_000), peer="PySAT")
def _(size, seed):
    """PySAT has no rule text, so it is spared the parsing."""
    from pysat.formula import And, Atom, Formula, Implies, Or

    rules = hierarchy(size, seed)
    text, names = as_text(rules), [f"y{label}" for label in range(size + 1)]

    def peer():
        Formula.cleanup()
        atoms = [Atom(label + 1) for label in range(size + 1)]
        return list(And(*(Implies(atoms[child], Or(atoms[a], atoms[b])) for child, a, b in rules)))

    def agree(ours, theirs):
        from pysat.solvers import Glucose4

        rows = np.random.default_rng(0).random((20, size + 1)) > 2 / size**0.5 / 3
        literals = np.where(rows, 1, -1) * np.arange(1, size + 2)
        with Glucose4(bootstrap_with=theirs) as solver:
            return ours.satisfied_by(rows).tolist() == [solver.solve(row) for row in literals.tolist()]

    return Job(lambda: boolean.Cnf.from_rules(text, names), peer, agree)


@case("Cnf.satisfied_by, 2,000 rows", covers=["Cnf"], unit="nodes", sizes=NODES, peer="NumPy")
def _(size, seed):
    formula = colouring(size, seed)
    rows = boolean.sample(formula, 2000, seed=seed, replace=True).rows
    rows[::2, 0] ^= True
    columns = [
        np.where(np.array(c) > 0, np.array(c) - 1, formula.variables - 1 - np.array(c)) for c in formula
    ]

    def peer():
        planes = np.packbits(np.vstack((rows.T, ~rows.T)), axis=1)
        return np.unpackbits(np.bitwise_and.reduce([np.bitwise_or.reduce(planes[c]) for c in columns]))

    return Job(lambda: formula.satisfied_by(rows), peer, np.array_equal)


@case("count, colourings", covers=["count"], unit="nodes", sizes=NODES, peer="pyganak", peer_limit=4)
def _(size, seed):
    return counting_job(colouring(size, seed))


@case("count, 3-CNF", covers=["count"], unit="variables", sizes=(20, 75, 150), peer="pyganak", peer_limit=4)
def _(size, seed):
    """The work is exponential, so twice the variables are more than ten times the job."""
    return counting_job(boolean.random_cnf(size, 4 * size, seed=seed))


@case(
    "count, a tree", covers=["count"], unit="labels", sizes=(50, 2_000, 20_000), peer="pyganak", peer_limit=4
)
def _(size, seed):
    return counting_job(tree(size, seed))


@case(
    "count, exactly 10 of", covers=["count"], unit="names", sizes=(20, 50, 500), peer="pyganak", peer_limit=4
)
def _(size, seed):
    formula = boolean.Cnf.from_rules(f"exactly 10 ({', '.join(f'y{i}' for i in range(size))})")
    return counting_job(formula)


@case("sample, colourings", covers=["sample"], unit="nodes", sizes=NODES, peer="pyunigen", peer_limit=4)
def _(size, seed):
    return sampling_job(colouring(size, seed))


@case(
    "sample, 3-CNF", covers=["sample"], unit="variables", sizes=(20, 75, 150), peer="pyunigen", peer_limit=4
)
def _(size, seed):
    return sampling_job(boolean.random_cnf(size, 4 * size, seed=seed))


@case("sample, many rows", covers=["sample"], unit="rows", sizes=(100, 50_000, 500_000))
def _(size, seed):
    formula = colouring(60, seed)
    return Job(lambda: len(boolean.sample(formula, size, seed=seed)))


@case("non_models", covers=[], unit="rows", sizes=(100, 50_000, 500_000))
def _(size, seed):
    formula = colouring(60, seed)
    return Job(lambda: len(boolean.non_models(formula, size, seed=seed)))


@case("compile_cnf", covers=[], unit="labels", sizes=(50, 2_000, 20_000))
def _(size, seed):
    formula = tree(size, seed)
    return Job(lambda: boolean.compile_cnf(formula).nodes)


@case("random_cnf", covers=[], unit="clauses", sizes=(400, 20_000, 200_000), peer="CNFgen")
def _(size, seed):
    import cnfgen

    return Job(
        lambda: random_formula(size, seed),
        lambda: list(cnfgen.RandomKCNF(3, size // 4, size, seed=seed)),
        lambda ours, theirs: len(clause_set(ours)) == len(clause_set(theirs)),
    )


def cnfgen_graph(graph):
    import cnfgen

    theirs = cnfgen.Graph(graph.nodes)
    theirs.add_edges_from((graph.edges + 1).tolist())
    return theirs


def same_clauses(ours, theirs):
    return clause_set(ours) == clause_set(theirs)


@case("colouring_cnf", covers=[], unit="nodes", sizes=(50, 500, 5_000), peer="CNFgen")
def _(size, seed):
    import cnfgen

    ours = boolean.flat_graph(size, 2 * size, seed=seed)
    theirs = cnfgen_graph(ours)
    return Job(
        lambda: boolean.colouring_cnf(ours, 3),
        lambda: list(cnfgen.GraphColoringFormula(theirs, 3)),
        same_clauses,
    )


@case("clique_cnf", covers=[], unit="nodes", sizes=(20, 80, 250), peer="CNFgen")
def _(size, seed):
    """The formula grows with the square of the nodes."""
    import cnfgen

    ours = boolean.random_graph(size, boolean.clique_probability(size), seed=seed)
    theirs = cnfgen_graph(ours)
    return Job(
        lambda: boolean.clique_cnf(ours, 3),
        lambda: list(cnfgen.CliqueFormula(theirs, 3, symbreak=True)),
        same_clauses,
    )


@case("tollens count", covers=["tollens count"], unit="nodes", sizes=NODES, peer="pyganak", peer_limit=4)
def _(size, seed):
    colouring(size, seed).write("f.cnf")
    peer = """
import pyganak
counter = pyganak.Counter()
counter.add_clauses(formula.clauses)
print(counter.count())
"""
    return Job(
        tollens("count", "f.cnf"),
        script(PEER_READS + peer),
        lambda ours, theirs: ours.strip() == theirs.split()[-1],
    )


@case("tollens sample", covers=["tollens sample"], unit="nodes", sizes=NODES, peer="pyunigen", peer_limit=4)
def _(size, seed):
    formula = colouring(size, seed)
    formula.write("f.cnf")
    peer = f"""
import pyunigen
sampler = pyunigen.Sampler(seed=1)
for clause in formula.clauses:
    sampler.add_clause(clause)
for row in sampler.sample(num={ROWS}, sampling_set=list(range(1, formula.nv + 1)))[2]:
    print(",".join("01"[literal > 0] for literal in row))
"""

    def are_models(text):
        return formula.satisfied_by(np.loadtxt(text.splitlines()[-ROWS:], delimiter=",")).sum() == ROWS

    return Job(
        tollens("sample", "f.cnf", "--seed", 0, "--with-replacement"),
        script(PEER_READS + peer),
        lambda ours, theirs: are_models(ours) and are_models(theirs),
    )


def generating(family, unit, sizes, options, peer):
    """Both sides draw their own formula, so their variables must be equal and their clauses about as many."""

    def agree(*texts):
        (variables, clauses), theirs = (list(map(int, lines_of(text)[0].split()[2:])) for text in texts)
        return variables == theirs[0] and abs(clauses / theirs[1] - 1) < 0.05

    command = f"tollens generate {family}"

    @case(command, covers=["tollens generate", command], unit=unit, sizes=sizes, peer="CNFgen")
    def _(size, seed):
        arguments = ["cnfgen", "-q", "--seed", str(seed), *peer(size).split()]
        code = f"from cnfgen.clitools.cnfgen import cli; cli({arguments})"
        return Job(tollens("generate", family, *options(size).split(), "--seed", seed), script(code), agree)


generating(
    "random",
    "clauses",
    (300, 30_000, 300_000),
    lambda size: f"--variables {size // 3} --clauses {size}",
    lambda size: f"randkcnf 3 {size // 3} {size}",
)
generating(
    "colouring",
    "nodes",
    (50, 500, 5_000),
    lambda size: f"--nodes {size} --edges {2 * size}",
    lambda size: f"kcolor 3 gnm {size} {2 * size}",
)
generating(
    "clique",
    "nodes",
    (50, 150, 470),
    lambda size: f"--nodes {size}",
    lambda size: f"kclique 3 gnp {size} {boolean.clique_probability(size)}",
)
