"""`RuleLayer`: the exact probability of rules under a network's outputs, and outputs that obey them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, final

import numpy as np
import torch
from torch import Tensor, nn

from tollens.core.errors import InputError, LimitError
from tollens.core.files import StrPath
from tollens.core.precision import trimmed, widest
from tollens.core.table.cells import Cells
from tollens.exact.arguments import given_columns, label_truths
from tollens.exact.arrays import Rules
from tollens.exact.engine import Engine
from tollens.exact.errors import NoValidOutputError, some
from tollens.exact.kernels import BEST, MARGINALS
from tollens.exact.knowledge import Knowledge, knowledge_of
from tollens.exact.storage import read_layer, write_layer
from tollens.exact.truth import truths_of
from tollens.exact.verdicts import UNKNOWN, Truths, Verdicts
from tollens.exact.wiring import CERTAIN, MAX_ITEMS, Wiring, impossible

Given = Mapping[str, Any] | None


class Evidence(NamedTuple):
    """Each row's `given` values, worked out. Pass it as `given=`, whole or by `rows`, to do that once."""

    known: Truths

    def rows(self, chosen: Any) -> "Evidence":
        """The evidence of some rows."""
        return Evidence(self.known[chosen])


@final
class RuleLayer(nn.Module):
    """Rules over a network's outputs, compiled once. It has no parameters.

    Args:
        rules: row rules as text, a `Path` or a list; a `Cnf`; or the allowed assignments, as rows of 0 and 1.
        labels: the name of each logit. By default, the names in the rules, in order of appearance.
        groups: labels of which exactly one is true, under a softmax. All others are independent sigmoids.
        inputs: the names that `given=` supplies. By default, every name in the rules that is not a label.
        max_items: the largest circuit to build. Past it, `predict` uses MaxSAT and probabilities raise.

    Logits have the shape `(..., labels)`. `given` maps each input to its value in each row, where NaN or
    None is missing, and every result is conditional on it. It may fix labels too.
    """

    def __init__(
        self,
        rules: Any,
        labels: Sequence[str] | None = None,
        *,
        groups: Mapping[str, Sequence[str]] | None = None,
        inputs: Sequence[str] | None = None,
        max_items: int = MAX_ITEMS,
    ) -> None:
        knowledge = knowledge_of(rules, labels, groups or {}, inputs)
        knowledge.refuse_contradiction()
        try:
            wiring = knowledge.compiled(max_items)
        except LimitError:
            wiring = None
        self._assemble(knowledge, wiring)

    def _assemble(self, knowledge: Knowledge, wiring: Wiring | None) -> None:
        super().__init__()
        outputs = knowledge.outputs
        self.labels, self.groups, self.inputs = outputs.labels, outputs.groups, knowledge.inputs
        self.knowledge, self.wiring = knowledge, wiring
        self._engine = None if wiring is None else Engine(wiring, outputs.sigmoids)
        by_size: dict[int, list[list[int]]] = {}
        for members in self.groups.values():
            by_size.setdefault(len(members), []).append([outputs.columns[member] for member in members])
        self._softmaxes = [torch.tensor(columns) for columns in by_size.values()]

    @property
    def compiled(self) -> bool:
        """Whether there is a circuit, which every method but `predict`, `check` and `feasible` needs."""
        return self._engine is not None

    def forward(self, logits: Tensor, given: Given | Evidence = None) -> Tensor:
        """The same as `marginals`."""
        return self.marginals(logits, given)

    def loss(self, logits: Tensor, given: Given | Evidence = None) -> Tensor:
        """-log P(the rules hold), for each row: the semantic loss."""
        scores, known = self._prepared(logits, given)
        cost = self._circuit().cost(scores, known, _result_type(logits))
        if known is not None:
            self._refuse(impossible(-cost.detach()), known, "given values")
        return cost if logits.ndim == 2 else cost.reshape(logits.shape[:-1])

    def nll(self, logits: Tensor, y: Any, given: Given | Evidence = None) -> Tensor:
        """-log P(y | the rules hold), for each row. Labels that are NaN or -1 in `y` are summed out."""
        scores, known = self._prepared(logits, given)
        if tuple(np.shape(y)) != logits.shape:
            raise InputError(f"y has the shape {tuple(np.shape(y))}, and the logits {tuple(logits.shape)}")
        observed = self._observed(label_truths(y, self.labels), known)
        engine, dtype = self._circuit(), widest(logits.device)
        joint = engine.cost(scores, observed, dtype)
        self._refuse(impossible(-joint.detach()), observed, "labels")
        nll = joint - engine.cost(scores, known, dtype)
        return trimmed(nll, 0).to(_result_type(logits)).reshape(logits.shape[:-1])

    def marginals(self, logits: Tensor, given: Given | Evidence = None) -> Tensor:
        """P(each label | the rules hold). Thresholding these can break rules: use `predict` to decide."""
        scores, known = self._prepared(logits, given)
        totals, marginals = self._circuit().sweep(scores, known, MARGINALS)
        self._refuse(impossible(totals), known, "given values")
        return trimmed(marginals, high=1).to(_result_type(logits)).reshape(logits.shape)

    @torch.no_grad()
    def predict(self, logits: Tensor, given: Given | Evidence = None) -> Tensor:
        """The most probable assignment that breaks no rule, as 0s and 1s."""
        scores, known = self._prepared(logits, given)
        if self._engine is None:
            arrays = scores.detach().cpu().numpy(), self._or_unknown(known, len(scores))
            valid, models = Rules(self.knowledge, None).best(*arrays)
            failed, best = torch.from_numpy(~valid), torch.from_numpy(models)
        else:
            totals, best = self._engine.sweep(scores, known, BEST)
            failed = impossible(totals)
        self._refuse(failed, known, "given values")
        return best.to(logits.device, _result_type(logits)).reshape(logits.shape)

    @torch.no_grad()
    def sample(
        self, logits: Tensor, n: int | None = None, given: Given | Evidence = None, *, seed: int | None = None
    ) -> Tensor:
        """Exact draws from P(labels | the rules hold): one for each row, or `n` along a new first axis.

        Without a `seed` they come from torch's own generator.
        """
        scores, known = self._prepared(logits, given)
        generator = None if seed is None else torch.Generator(logits.device).manual_seed(seed)

        def draw(chances: Tensor) -> Tensor:
            return torch.empty_like(chances).uniform_(generator=generator) < chances

        times = 1 if n is None else n
        repeated = None if known is None else np.tile(known, (times, 1))
        totals, drawn = self._circuit().sweep_in_torch(scores.repeat(times, 1), repeated, MARGINALS, draw)
        self._refuse(impossible(totals[: len(scores)]), known, "given values")
        return drawn.to(_result_type(logits)).reshape(logits.shape if n is None else (n, *logits.shape))

    def check(self, y: Any, given: Given = None) -> Verdicts:
        """Which rows of `y` break which rules. A rule that needs a missing value is undecided."""
        labels = label_truths(y, self.labels)
        return self.knowledge.verdicts(labels, self._columns(given, len(labels)))

    def feasible(self, y: Any, given: Given | Evidence = None) -> np.ndarray:
        """Which rows of `y` have a valid way to fill in their unknown labels."""
        labels = label_truths(y, self.labels)
        observed = self._observed(labels, self._known(given, len(labels)))
        return Rules(self.knowledge, self.wiring).feasible(observed)

    def clash(self, y: Any, given: Given | Evidence = None) -> list[str]:
        """For one row that is not `feasible`, a minimal set of rules that it cannot meet."""
        return self.knowledge.clash(self._observed(label_truths(y, self.labels), self._known(given, 1))[0])

    def evidence(self, given: Given, rows: int) -> Evidence:
        """Work out the rules' conditions on some rows' inputs."""
        columns = self._columns(given, rows)
        known = self._or_unknown(None, rows)
        known[:, len(self.labels) :] = self.knowledge.conditions(columns, rows)
        for name, cells in columns.items():
            if (place := self.knowledge.outputs.columns.get(name)) is not None:
                known[:, place] = truths_of(cells.truths())
        return Evidence(known)

    def save(self, path: StrPath) -> None:
        """Write the rules and their circuit to one safetensors file."""
        write_layer(path, self.knowledge, self.wiring)

    @staticmethod
    def load(path: StrPath) -> "RuleLayer":
        """Read what `save` wrote. Nothing is compiled."""
        layer = RuleLayer.__new__(RuleLayer)
        layer._assemble(*read_layer(path))
        return layer

    def extra_repr(self) -> str:
        size = "no circuit" if self.wiring is None else f"{self.wiring.nodes:,} nodes"
        return f"{len(self.knowledge.rules):,} rules, {len(self.labels):,} labels, {size}"

    def _circuit(self) -> Engine:
        if self._engine is None:
            raise LimitError(
                "the rules are too tangled to compile within max_items, and probabilities need a circuit; "
                "predict and check still work, and a Theory gives a fuzzy penalty to train with"
            )
        return self._engine

    def _prepared(self, logits: Tensor, given: Given | Evidence) -> tuple[Tensor, Truths | None]:
        """The logits as rows of scores for the engine, and what is known of each row's variables."""
        if not isinstance(logits, Tensor) or logits.shape[-1:] != (len(self.labels),):
            found = (
                f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            )
            raise InputError(f"logits are a tensor of the shape (batch, {len(self.labels)}), not {found}")
        scores = logits if logits.ndim == 2 else logits.reshape(-1, len(self.labels))
        scores = scores.to(_result_type(logits))
        if scores.numel() and (top := scores.detach().max().item()) != top:
            raise InputError(f"the logits of row {int(scores.isnan().any(dim=1).nonzero()[0])} hold NaN")
        known = self._known(given, len(scores))
        if known is not None and (fixed := known[:, : len(self.labels)]).any():
            signs = torch.as_tensor(fixed, device=scores.device)
            scores = torch.where(signs == UNKNOWN, scores, signs.to(scores.dtype) * CERTAIN)
        if self._softmaxes:
            scores = scores.to(widest(scores.device)).clamp(-CERTAIN, CERTAIN)
        for columns in self._softmaxes:
            columns = columns.to(scores.device)
            scores = scores.index_copy(1, columns.flatten(), scores[:, columns].log_softmax(2).flatten(1))
        return scores, known

    def _known(self, given: Given | Evidence, rows: int) -> Truths | None:
        if not isinstance(given, Evidence):
            plain = given is None and self.knowledge.variables == len(self.labels)
            return None if plain else self.evidence(given, rows).known
        if given.known.shape != (rows, self.knowledge.variables):
            raise InputError(f"the evidence is for {len(given.known)} rows, not {rows}, or for other rules")
        return given.known

    def _or_unknown(self, known: Truths | None, rows: int) -> Truths:
        return np.zeros((rows, self.knowledge.variables), np.int8) if known is None else known

    def _columns(self, given: Given, rows: int) -> dict[str, Cells]:
        return given_columns({} if given is None else given, rows, self.inputs, self.knowledge.outputs)

    def _observed(self, labels: Truths, known: Truths | None) -> Truths:
        """What is known of each row's variables, with its labels."""
        if known is None:
            return labels
        observed, fixed = known.copy(), known[:, : len(self.labels)]
        for row, column in np.argwhere(fixed * labels < 0)[:1] if fixed.any() else ():
            raise InputError(f"row {row}: y and given disagree on {self.labels[column]!r}")
        observed[:, : len(self.labels)] |= labels
        return observed

    def _refuse(self, failed: Tensor, known: Truths | None, what: str) -> None:
        if known is not None and failed.any():
            rows = failed.nonzero().flatten().tolist()
            others = f" (nor do those of rows {some(rows[1:])})" if rows[1:] else ""
            clash = "".join(f"\n    {rule}" for rule in self.knowledge.clash(known[rows[0]])[:20])
            cause = f"the {what} of row {rows[0]} allow no valid output{others}; they break:{clash}"
            raise NoValidOutputError(cause, rows)


def _result_type(logits: Tensor) -> torch.dtype:
    """At least single precision, also under autocast."""
    return torch.float64 if logits.dtype == torch.float64 else torch.float32
