"""Collective inference: adjust a trained model's outputs so that they fit the rules together."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tollens.core.errors import InputError, suggest
from tollens.theory import balance as shares
from tollens.theory.declarations import as_names
from tollens.theory.domains import Sort
from tollens.theory.engine import Goal
from tollens.theory.logic.logarithms import logit
from tollens.theory.logic.logics import Logic, as_logic
from tollens.theory.plan.frames import over
from tollens.theory.plan.graph import Node
from tollens.theory.plan.planner import Planner
from tollens.theory.symbols import Fuzzy, Head
from tollens.theory.theory import Theory

STEP = 0.2
CONFIDENCE = 7.0
"""The largest logit to start from. A saturated output would have no gradient to be corrected by."""


def infer(
    theory: Theory,
    domain: str,
    data: Any = None,
    *,
    constraints: float = 1.0,
    balance: float = 3.0,
    only: str | Sequence[str] | None = None,
    logic: str | Logic | None = None,
    steps: int = 200,
) -> dict[str, Tensor]:
    """The truth of each predicate on a domain's elements, moved as little as the rules need.

    It minimises the mean divergence from the networks' outputs plus `constraints * penalty`. No parameter
    changes. The result has a vector for each predicate of one element, or a matrix for one with an `index`.

    Args:
        domain: The elements to predict.
        data: Replaces the domain's data: a test set, say.
        constraints: The weight of the rules against that of the networks.
        balance: The weight of the guard against collapse, relative to `constraints`.
        only: The predicates to adjust; by default all that a function computes on this domain. The classes
            of a softmax move together.
        logic: Replaces the theory's logic.
        steps: The steps of gradient descent.
    """
    engine = theory.engine
    sort = engine.vocabulary.sorts.named(domain, "infer")
    if sort.subset is not None:
        raise InputError(f"infer: {domain!r} is rows of another domain; adjust that one, and read these rows")
    chosen = _chosen(theory, sort, only)
    heads = list(chosen)
    request, given = engine.arguments.read(None, {} if data is None else {domain: data})

    def outputs(planner: Planner) -> list[Node]:
        elements = over(planner.context, sort, "element", None, batched=False)
        return [planner.outputs(head, [elements], domain) for head in heads]

    with torch.inference_mode(False), theory.evaluating():
        raws = engine.plan(("outputs", sort, *heads), request, outputs).run(given)
        priors = [_logits(head, raw) for head, raw in zip(heads, raws, strict=True)]
        bands = [
            _band(theory, head, prior) if balance else None for head, prior in zip(heads, priors, strict=True)
        ]
        request = request._replace(adjusted=frozenset((head, sort.source) for head in heads))
        penalty = engine.objective(Goal(as_logic(logic or theory.logic), ()), request)
        if request.adjusted.isdisjoint(penalty.keys):
            raise InputError(
                f"infer: no rule applies these predicates to {domain!r}; write 'forall x in {domain}', "
                "or pass the elements as the data of the domain that the rules run through"
            )
        free = [prior.clone().requires_grad_() for prior in priors]
        optimiser = torch.optim.Adam(free, lr=STEP, eps=1e-16)  # each row's gradient is about 1 / rows
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = STEP * min(1, 3 * (1 - step / steps))
            with torch.enable_grad():
                for head, logits in zip(heads, free, strict=True):
                    given[head, sort.source] = logits.sigmoid() if head.kind == "probability" else logits
                objective = constraints * penalty.run(given)[0][1]
                for head, logits, prior, band in zip(heads, free, priors, bands, strict=True):
                    objective = objective + _divergence(head, logits, prior)
                    if band is not None:
                        mean = shares.mean_shares(_truths(head, logits).t())
                        objective = objective + constraints * balance * shares.imbalance(mean, band, 1, 1)
                for logits, gradient, held in zip(
                    free, torch.autograd.grad(objective, free), chosen.values(), strict=True
                ):
                    logits.grad = gradient = gradient.contiguous()
                    if held:
                        gradient[:, held] = 0
            optimiser.step()
    results: dict[str, Tensor] = {}
    for head, logits in zip(heads, free, strict=True):
        truths = _truths(head, logits.detach())
        if head.known is not None and sort is head.sorts[0]:
            known = engine.store.tensor(head.known)
            truths = torch.where(known.isnan(), truths, known)
        whole = head.width is None or head.index is not None
        results |= {name: truths if whole else truths[:, column] for column, name in head.names.items()}
    return results


def _chosen(theory: Theory, sort: Sort, only: str | Sequence[str] | None) -> dict[Head, list[int]]:
    """The heads to adjust, each with the columns that must stay as they are."""
    heads = {
        name: symbol.head
        for name, symbol in theory.engine.vocabulary.predicates.items()
        if isinstance(symbol, Fuzzy) and symbol.head.callee and len(symbol.head.sorts) == 1
        if sort.fits(symbol.head.sorts[0])
    }
    names = list(heads) if only is None else as_names(only)
    for name in names:
        if name not in heads:
            raise InputError(f"infer: no function computes {name!r} on {sort.name!r}{suggest(name, heads)}")
    if not names:
        raise InputError(f"infer: no function computes a predicate of one element of {sort.name!r}")
    return {
        head: [column for column, name in head.names.items() if name not in names and head.kind != "softmax"]
        for head in map(heads.__getitem__, names)
    }


def _logits(head: Head, raw: Tensor) -> Tensor:
    if head.kind == "softmax":
        return raw.log_softmax(1).clamp(min=-2 * CONFIDENCE)
    if head.kind == "probability":
        raw = logit(raw if head.width is None else raw[:, : head.width], "sigmoid")
    return raw.clamp(-CONFIDENCE, CONFIDENCE)


def _truths(head: Head, logits: Tensor) -> Tensor:
    return logits.softmax(1) if head.kind == "softmax" else logits.sigmoid()


def _band(theory: Theory, head: Head, prior: Tensor) -> Tensor | None:
    if not theory.values.has(f"band:{head.name}"):
        return None
    return shares.widened(
        theory.values.tensor(f"band:{head.name}"), shares.mean_shares(_truths(head, prior).t()), head
    )


def _divergence(head: Head, logits: Tensor, prior: Tensor) -> Tensor:
    """The Kullback-Leibler divergence of the adjusted outputs from the prior ones, for each element."""
    if head.kind == "softmax":
        logs, prior_logs = logits.log_softmax(1), prior.log_softmax(1)
    else:
        logs, prior_logs = (functional.logsigmoid(torch.stack([side, -side])) for side in (logits, prior))
    return (logs.exp() * (logs - prior_logs)).sum() / max(len(logits), 1)
