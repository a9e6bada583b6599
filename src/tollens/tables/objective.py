"""What training minimises: the labels' likelihood under the rules, and a penalty for the other rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import final

import numpy as np
import torch
from torch import Tensor

from tollens.core.table_columns import Columns
from tollens.exact import RuleLayer
from tollens.exact.lowering import Conditions, Outputs
from tollens.exact.truth import Evaluator, each_rule
from tollens.exact.verdicts import TRUE
from tollens.syntax import Rule
from tollens.tables.layers import base_logits, evidence_of
from tollens.tables.targets import Targets

# A Boolean target with no labels at all is drawn gently to this logit: false, unless a rule says otherwise.
_DEFAULT_LOGIT, _DEFAULT_WEIGHT = -4.0, 0.01


@final
class Penalty:
    """The fuzzy cost of rules that the circuit does not hold: soft ones, and those too tangled to compile."""

    def __init__(self, rules: Sequence[Rule], targets: Targets, columns: Columns) -> None:
        from tollens.theory import Classes, Constraints, Domain, Labels, Theory

        outputs = Outputs(targets.labels, targets.groups)
        conditions = Conditions(outputs)
        formulas = each_rule(rules, lambda formula: conditions.possibly(outputs.expanded(formula)))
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

    def __call__(self, logits: Tensor, marginals: Tensor, rows: np.ndarray) -> Tensor:
        """The cost at the marginals under the hard rules.

        A marginal's log odds move one for one with the label's own logit, so gradients go straight to that.
        """
        odds = torch.where(self._booleans, torch.logit(marginals, 1e-6), marginals.clamp(min=1e-12).log())
        certain = torch.where(self._conditions[rows], 50.0, -50.0)
        return self._theory.penalty(Rows=torch.cat((logits + (odds - logits).detach(), certain), dim=1))


@final
class Objective:
    """The losses on rows of one table. `x` holds its inputs, and `y` its labels with NaN for unknown."""

    def __init__(
        self,
        x: Tensor,
        y: Tensor,
        columns: Columns,
        targets: Targets,
        layer: RuleLayer,
        fuzzy: Sequence[Rule],
    ) -> None:
        self.x, self.y, self.layer = x, y, layer
        self.evidence = evidence_of(layer, columns)
        self.penalty = Penalty(fuzzy, targets, columns) if fuzzy else None
        self.unlabelled = np.flatnonzero(y.isnan().all(dim=1).numpy())
        self._never_labelled = np.flatnonzero(y.isnan().all(dim=0).numpy() & targets.booleans)

    def biases(self, rows: np.ndarray) -> Tensor:
        """The logits to start from."""
        logits = base_logits(self.layer, self.y[rows], self.evidence.rows(rows))
        logits[self._never_labelled] = _DEFAULT_LOGIT
        return logits

    def marginals(self, logits: Tensor, rows: np.ndarray) -> Tensor:
        """Each label's probability under the rules."""
        return self.layer.marginals(logits.detach(), self.evidence.rows(rows))

    def supervised(self, logits: Tensor, rows: np.ndarray) -> Tensor:
        """The loss on labelled rows."""
        loss = self.layer.nll(logits, self.y[rows], self.evidence.rows(rows)).mean()
        return loss + self._unsupervised(logits, rows)

    def self_taught(self, logits: Tensor, teacher: Tensor, rows: np.ndarray) -> Tensor:
        """The loss on unlabelled rows: the teacher's best valid labels, each weighted by its probability."""
        evidence = self.evidence.rows(rows)
        guess = self.layer.predict(teacher, evidence)
        trust = self.layer.nll(teacher, guess, evidence).neg().exp()
        return (trust * self.layer.nll(logits, guess, evidence)).mean() + self._unsupervised(logits, rows)

    def _unsupervised(self, logits: Tensor, rows: np.ndarray) -> Tensor | float:
        loss = 0.0 if self.penalty is None else self.penalty(logits, self.marginals(logits, rows), rows)
        if len(self._never_labelled):
            drift = (logits[:, self._never_labelled] - _DEFAULT_LOGIT).square().sum(1).mean()
            loss = loss + _DEFAULT_WEIGHT * drift
        return loss

    def brier(self, logits: Tensor, rows: np.ndarray) -> float:
        """The squared error of the probabilities, summed over the known labels, for a mean row.

        Labels cannot judge a target that has none, so then the rules' cost counts too.
        """
        error = float((self.marginals(logits, rows) - self.y[rows]).square().nansum()) / len(rows)
        return error + (float(self._unsupervised(logits, rows)) if len(self._never_labelled) else 0)
