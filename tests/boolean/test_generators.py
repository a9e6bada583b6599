from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from tollens.boolean import (
    Cnf,
    Graph,
    clique_cnf,
    clique_probability,
    colouring_cnf,
    count,
    flat_graph,
    generators,
    morphed_colouring_cnf,
    morphed_graph,
    phase_clauses,
    random_clique_cnf,
    random_cnf,
    random_graph,
    read_graph,
)
from tollens.core.errors import InputError, LimitError


def clause_set(clauses):
    return set(map(frozenset, clauses))


def edge_set(graph):
    return set(map(tuple, graph.edges.tolist()))


def test_random_formulas_are_satisfiable_seeded_and_without_repeats():
    for seed in range(20):
        formula = random_cnf(10, offset=0.5, seed=seed)
        assert count(formula) > 0
        assert len(clause_set(formula)) == 60
        assert {len(set(map(abs, clause))) for clause in formula} == {3}
        assert formula.clauses == random_cnf(10, 60, seed=seed).clauses
    assert len(clause_set(random_cnf(4, 32, satisfiable=False))) == 32


def test_random_clauses_are_uniform():
    clauses = [random_cnf(5, 4, seed=seed, satisfiable=False).clauses for seed in range(600)]
    _, seen = np.unique(np.reshape(clauses, (-1, 3)), axis=0, return_counts=True)
    assert len(seen) == 80
    assert stats.chisquare(seen).pvalue > 1e-3


def test_sizes_and_probabilities_are_the_papers():
    assert [phase_clauses(n) for n in (10, 20, 50, 100)] == [55, 91, 218, 431]
    assert phase_clauses(100, -0.5) == 381
    assert [round(clique_probability(n), 4) for n in (50, 100, 150)] == [0.2944, 0.1457, 0.0968]


def test_a_hopeless_request_ends(monkeypatch):
    monkeypatch.setattr(generators, "MAX_ATTEMPTS", 20)
    with pytest.raises(LimitError, match="satisfiable"):
        random_cnf(20, 900)


@pytest.mark.parametrize(("nodes", "k", "seed"), [(12, 3, 0), (10, 4, 1), (7, 2, 2)])
def test_the_clique_encoding_is_cnfgens_and_counts_cliques(nodes, k, seed):
    cnfgen = pytest.importorskip("cnfgen")
    graph, theirs = random_graph(nodes, 0.6, seed=seed), cnfgen.Graph(nodes)
    for a, b in graph.edges.tolist():
        theirs.add_edge(a + 1, b + 1)
    formula, expected = clique_cnf(graph, k), list(cnfgen.CliqueFormula(theirs, k, symbreak=True))
    assert clause_set(formula) == clause_set(expected)
    cliques = [c for c in combinations(range(nodes), k) if set(combinations(c, 2)) <= edge_set(graph)]
    assert count(formula) == len(cliques) > 0


def test_clique_formulas_have_about_the_wanted_models():
    assert 400 < np.mean([count(random_clique_cnf(50, seed=seed)) for seed in range(10)]) < 600


def test_flat_graphs_have_satlibs_sizes_and_a_colouring():
    for nodes, edges, clauses in [(30, 60, 300), (50, 115, 545), (100, 239, 1117)]:
        graph = flat_graph(nodes, edges, seed=0)
        formula = colouring_cnf(graph, 3)
        assert (len(edge_set(graph)), formula.variables, len(formula)) == (edges, 3 * nodes, clauses)
        assert np.ptp(np.bincount(graph.edges.ravel())) <= 2
        assert count(formula) > 0
    assert len(flat_graph(7, 16, seed=0).edges) == 16


def test_morphing_swaps_a_share_of_the_rings_edges():
    ring = edge_set(morphed_graph(100, 0, seed=0))
    assert ring == {tuple(sorted((i, (i + gap) % 100))) for i in range(100) for gap in range(1, 5)}
    morphed = edge_set(morphed_graph(100, 0.25, seed=0))
    assert len(morphed) == 400
    assert 85 < len(morphed - ring) <= 100
    formula = morphed_colouring_cnf(100, 2**-7, seed=0)
    assert (formula.variables, len(formula), count(formula) % 120) == (500, 3100, 0)


def test_the_colouring_encoding_is_satlibs(data):
    theirs = Cnf.read(data / "cnf/satlib/flat30-60/flat30-1.cnf")
    edges = (-np.array(theirs.clauses[120::3]) - 1) // 3
    assert colouring_cnf(Graph(30, edges), 3).clauses == theirs.clauses
    myciel = read_graph(data / "cnf/graphs/myciel3.col")
    assert [count(colouring_cnf(myciel, colours)) for colours in (3, 4)] == [0, 12480]
    assert len(read_graph(data / "cnf/graphs/huck.col").edges) == 301


def test_a_graph_saved_on_windows_reads_the_same(tmp_path):
    text = "c caf\u00e9\x85 two\r\nP EDGE 3 4\r\n\r\ne\u00a01\t2\r\ne 2 1 \r\nE 3 2\r\ne 2 3"
    (tmp_path / "g.col").write_bytes(text.encode("utf-8-sig"))
    assert read_graph(tmp_path / "g.col").edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p edge 2 1\ne 1 3", "line 2"),
        ("e 1 2", "before"),
        ("p edge 3 3\ne 1 2", "declares 3"),
        ("hi", "line 1"),
        ("p edge 2 1\np edge 3 1", "line 2: this header disagrees"),
    ],
)
def test_a_bad_graph_is_refused(tmp_path, text, message):
    (tmp_path / "g.col").write_text(text)
    with pytest.raises(InputError, match=message):
        read_graph(tmp_path / "g.col")


@pytest.mark.parametrize(
    "make",
    [
        lambda: random_cnf(2, 1),
        lambda: random_cnf(3, 9),
        lambda: random_cnf(9, 9, offset=0.1),
        lambda: random_cnf(9, k=4),
        lambda: random_cnf(10**6, 10**9),
        lambda: flat_graph(6, 13),
        lambda: Graph(3, [[0, 3]]),
        lambda: Graph(3, [[0.5, 1]]),
        lambda: morphed_graph(100, 2),
        lambda: random_clique_cnf(5),
    ],
)
def test_impossible_requests_are_refused(make):
    with pytest.raises(InputError):
        make()
