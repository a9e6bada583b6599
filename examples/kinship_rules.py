"""Which first-order rules hold among the Alyawarra kinship terms?

The training triples become relations. `rank_rules` tries every `r(x, y) -> s(y, x)` and every chain
`r(x, z) and s(z, y) -> t(x, y)`. The test triples, which it never saw, then judge the best chains.
"""

import torch
from common import options
from kinship import PEOPLE, TERMS, load

import tollens as tl


def theory_of(triples):
    """Each term as a relation, and `known`, which holds of the pairs that have any."""
    relations = {f"term{term}": triples[triples[:, 0] == term, 1:] for term in range(TERMS)}
    relations = {name: pairs for name, pairs in relations.items() if len(pairs)} | {"known": triples[:, 1:]}
    declared = [tl.Relation(name, ("People", "People"), pairs) for name, pairs in relations.items()]
    return tl.Theory(tl.Domain("People", range(PEOPLE)), declared), list(relations)[:-1]


def by_pair(theory, formula):
    """The truth for each x and y, summed over z. A query's axes follow its variables' first appearance."""
    truth = theory.query(f"known(x, y) and false or {formula}")
    return truth.sum(2) if truth.ndim == 3 else truth


def on_unseen_pairs(rule, train, test):
    """The confidence, with the premises on the training triples and the conclusion on the test ones."""
    premise, conclusion = rule.split(": ")[1].split(" -> ")
    paths = by_pair(train, premise)
    tested = by_pair(test, "known" + conclusion[conclusion.index("(") :])
    return float((paths * by_pair(test, conclusion)).sum() / (paths * tested).sum())


@torch.no_grad()
def main(quick=False, **_):
    (train, terms), (test, _) = theory_of(load("train")), theory_of(load("test"))
    results = []
    for chains, support in ((False, 50), (True, 1000)):
        names = terms[:12] if quick else terms
        ranking = tl.rank_rules(
            train, predicates=names, chains=chains, min_support=support / (1 + 4 * quick), top=5
        )
        for found in ranking:
            results.append((found.rule, found.confidence, on_unseen_pairs(found.rule, train, test)))
            print("{}: confidence {:.2f}; on the test pairs {:.2f}".format(*results[-1]))
    return results


if __name__ == "__main__":
    main(**options(__doc__))
