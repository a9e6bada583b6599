"""The fuzzy cost of rules that a circuit does not hold. It is the one part of `fit` that loads torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import final

import numpy as np
import torch

from tollens.core.table.columns import Columns
from tollens.exact.lowering import Conditions, Outputs
from tollens.exact.truth import Evaluator, each_rule
from tollens.exact.verdicts import TRUE
from tollens.syntax import Rule
from tollens.tables.targets import Targets
from tollens.theory import Classes, Constraints, Domain, Labels, Theory


@final
class Penalty:
    """For soft rules, and those too tangled to compile."""

    def __init__(self, rules: Sequence[Rule], targets: Targets, columns: Columns) -> None:
        outputs = Outputs(targets.labels, targets.groups)
        conditions = Conditions(outputs)
        formulas = each_rule(rules, lambda formula: conditions.lowered(outputs.expanded(formula)))
        evaluator = Evaluator(columns, len(columns.frame))
        holds = evaluator.stack([evaluator.truth(formula) for formula in conditions.formulas]) == TRUE
        self._conditions = torch.from_numpy(holds)
        self._booleans = torch.from_numpy(targets.booleans)
        names = [target.name for target in targets.each if target.boolean] + conditions.names
        chosen = torch.from_numpy(np.flatnonzero(np.append(targets.booleans, [True] * holds.shape[1])))
        self._theory = Theory(
            Domain("Rows"),
            [Labels(names, "Rows", lambda logits: logits[:, chosen])] if names else [],
            [
                Classes(t.labels, "Rows", lambda logits, at=at: logits[:, at])
                for t, at in targets
                if not t.boolean
            ],
            Constraints([replace(rule, formula=f) for rule, f in zip(rules, formulas, strict=True)]),
        )

    @torch.enable_grad()
    def __call__(self, marginals: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost at the marginals under the hard rules, and its slopes along their log odds.

        These move one for one with the label's own logit, so the slopes serve for that.
        """
        chances = torch.from_numpy(np.ascontiguousarray(marginals, np.float32))
        odds = torch.where(self._booleans, torch.logit(chances, 1e-6), chances.clamp(min=1e-12).log())
        certain = torch.where(self._conditions[rows], 50.0, -50.0)
        cost = self._theory.penalty(Rows=torch.cat((odds.requires_grad_(), certain), dim=1))
        if cost.requires_grad:
            cost.backward()
        return cost.item(), np.zeros_like(marginals) if odds.grad is None else odds.grad.numpy()
