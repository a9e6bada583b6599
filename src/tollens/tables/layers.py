"""The layers that `fit` builds from the rules."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tollens.core.table_columns import Columns
from tollens.exact import ContradictionError, RuleLayer
from tollens.exact.layer import Evidence
from tollens.exact.truth import names_in
from tollens.syntax import Rule, tree
from tollens.tables.decoder import Rules
from tollens.tables.targets import Targets

# If none of this many fully labelled rows is without a true label, predictions avoid that too.
_ENOUGH_TO_EXPECT_A_LABEL = 50


def evidence_of(layer: RuleLayer, columns: Columns) -> Evidence:
    """The rules' conditions on each row's inputs."""
    known = Rules(layer.knowledge, layer.wiring).known(columns, len(columns.frame))
    return Evidence(np.ascontiguousarray(known))


def possible(layer: RuleLayer, evidence: Evidence) -> np.ndarray:
    """Which rows have a valid output."""
    rows = len(evidence.known)
    if not layer.inputs:
        return np.ones(rows, bool)
    return layer.feasible(np.full((rows, len(layer.labels)), np.nan, np.float32), evidence)


def layer_of(rules: Sequence[Rule], targets: Targets, **options: Any) -> RuleLayer:
    """The rules over the targets' labels."""
    return RuleLayer(list(rules), targets.labels, groups=targets.groups, **options)


def relaxation(rules: Sequence[Rule], targets: Targets) -> tuple[RuleLayer, list[Rule]]:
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
    return (layer, rest) if layer.compiled else (layer_of([], targets), list(rules))


def expects_a_label(targets: Targets, y: Tensor) -> bool:
    """Whether there are several labels, and the labelled rows show that some label is always true."""
    complete = y[~y.isnan().any(dim=1)]
    plenty = len(complete) >= _ENOUGH_TO_EXPECT_A_LABEL
    return len(targets.labels) > 2 and not targets.groups and plenty and bool(complete.any(dim=1).all())


def nonempty_layer(rules: Sequence[Rule], targets: Targets) -> RuleLayer | None:
    """The rules, and that some label is true; None if they forbid that."""
    with suppress(ContradictionError):
        some_label = Rule(tree.Or(tuple(map(tree.Atom, targets.labels))), text="some label is true")
        return layer_of([*rules, some_label], targets)
    return None


@torch.no_grad()
def base_logits(layer: RuleLayer, y: Tensor, evidence: Evidence) -> Tensor:
    """Logits whose marginals under the rules are about the labels' frequencies: where training starts."""
    wanted = torch.logit((y.nansum(0) + 0.1) / ((~y.isnan()).sum(0) + 0.2))
    logits, rows = wanted.clone(), min(len(y), 64 if layer.inputs else 1)
    sample = evidence.rows(np.linspace(0, len(y) - 1, rows).astype(int))
    for _ in range(60):
        found = layer.marginals(logits.expand(rows, -1), sample).mean(0)
        settled = (found < 1e-30) | (found == 1)  # by the rules alone
        logits += 0.3 * (wanted - torch.logit(found, 1e-6)).clamp(-3, 3) * ~settled
    return logits.clamp(-30, 10)
