"""The layers that `fit` builds from the rules."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tollens.core.errors import LimitError
from tollens.exact.arrays import Rules
from tollens.exact.errors import ContradictionError
from tollens.exact.knowledge import knowledge_of
from tollens.exact.truth import names_in
from tollens.exact.wiring import MAX_ITEMS
from tollens.syntax import Rule, tree
from tollens.tables.targets import Targets

# If none of this many fully labelled rows is without a true label, predictions avoid that too.
_ENOUGH_TO_EXPECT_A_LABEL = 50


def layer_of(rules: Sequence[Rule], targets: Targets) -> Rules:
    """The rules over the targets' labels, with a circuit if one fits."""
    knowledge = knowledge_of(list(rules), targets.labels, targets.groups, None)
    knowledge.refuse_contradiction()
    with suppress(LimitError):
        return Rules(knowledge, knowledge.compiled(MAX_ITEMS))
    return Rules(knowledge, None)


def relaxation(rules: Sequence[Rule], targets: Targets) -> tuple[Rules, list[Rule]]:
    """A layer of rules that tie the targets together in no cycle, and so compile; and the other rules."""
    from scipy.cluster.hierarchy import DisjointSet

    joined, kept, rest = DisjointSet(targets.names), [], []
    for rule in rules:
        names = [name for name in names_in(rule.formula) if name in joined]
        if len({joined[name] for name in names}) < len(names):
            rest.append(rule)
            continue
        kept.append(rule)
        for name in names[1:]:
            joined.merge(names[0], name)
    layer = layer_of(kept, targets)
    return (layer, rest) if layer.wiring else (layer_of([], targets), list(rules))


def expects_a_label(targets: Targets, y: np.ndarray) -> bool:
    """Whether there are several labels, and the labelled rows show that some label is always true."""
    complete = y[~np.isnan(y).any(axis=1)]
    plenty = len(complete) >= _ENOUGH_TO_EXPECT_A_LABEL
    return len(targets.labels) > 2 and not targets.groups and plenty and bool(complete.any(axis=1).all())


def nonempty_layer(rules: Sequence[Rule], targets: Targets) -> Rules | None:
    """The rules, and that some label is true; None if they forbid that."""
    with suppress(ContradictionError):
        some_label = Rule(tree.Or(tuple(map(tree.Atom, targets.labels))), text="some label is true")
        return layer_of([*rules, some_label], targets)
    return None
