"""Weaker formulas that are easy to compile. Their models are the candidates of the reject route."""

import math
from typing import Protocol

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.compiled import Numbered
from tollens.boolean.compiler import compiling
from tollens.boolean.extension import Extender
from tollens.boolean.limits import GiveUp, Limits
from tollens.boolean.ordering import Neighbours, Scope, Structure, decompose, neighbours_of
from tollens.boolean.racing import Steps, metered
from tollens.boolean.ranking import Ranking
from tollens.boolean.screen import Screen
from tollens.boolean.sieve import Sieve, sieve_for
from tollens.boolean.symmetry import Symmetry

_MOST_DROPPED = 150  # constraints; with more, no candidate would ever pass
_MOST_STATES = 1 << 26  # of one bag
_CELLS = 1 << 22  # of a batch of rows


class Relaxation(Protocol):
    """A numbered superset of the models' assignments of `given`, which can be made smaller at a price."""

    given: Ints
    candidates: Numbered

    def tighten(self) -> Steps[bool]:
        """Set `candidates`, first or anew, at the very end. Gives up when it can do no better."""

    def batch(self, wanted: int) -> int:
        """A good number of candidates to test at once."""

    def models_among(self, ranks: Ints) -> Steps[Rows]:
        """Whole rows for those of the candidates that are models. A rank may be AT_RANDOM."""


class Learned:
    """Starts from all assignments, and adds the reason why each of some candidates has no model."""

    candidates: Numbered

    def __init__(self, formula: Cnf, given: Ints, rng: np.random.Generator, limits: Limits) -> None:
        self.given, self._formula, self._rng, self._limits = given, formula, rng, limits
        self._solver = Extender(formula)
        self._reasons: dict[tuple[int, ...], None] | None = None
        self._sieve: Sieve | None = None
        self._wasted = 0  # work on batches in which the solver found nearly nothing

    def tighten(self) -> Steps[bool]:
        columns, reasons = np.arange(1, len(self.given) + 1), self._reasons or {}
        if self._reasons is not None:
            size = min(32 + len(reasons) // 2, 1 + 4 * _CELLS // (self._formula.width + 1))
            for row, core in (yield from self._refutations(self.candidates.draw(size, self._rng))):
                reasons[tuple(np.where(row, -columns, columns)[core].tolist())] = None
        self._reasons = reasons
        yield 50_000 + 1000 * len(reasons)
        circuit = yield from compiling(Cnf(reasons, len(columns)), columns, self._limits)
        self.candidates = Numbered(circuit, Ranking(circuit, self._limits), columns)
        return True

    def batch(self, wanted: int) -> int:
        if self._sieve:
            return min(max(wanted, 1024), 1 + _CELLS // (len(self.given) + 32))
        return min(wanted, 1 + _CELLS // (self._formula.width + 32))

    def models_among(self, ranks: Ints) -> Steps[Rows]:
        values = self.candidates.at(ranks, self._rng)
        yield 20_000 + 2 * values.size
        if self._sieve:
            values = values[(yield from self._sieve.survivors(values))]
        models = [np.zeros((0, self._formula.width), bool)]
        step = 1 + _CELLS // (self._formula.width + 1)
        for first in range(0, len(values), step):
            (rows, extended, _), work = yield from metered(
                self._solver.extend(values[first : first + step], self.given)
            )
            models.append(rows[extended])
            self._wasted += work if extended.mean() < 0.02 else 0
        if not self._sieve and self._wasted > 1000 * len(self._formula.literals):
            self._sieve = yield from sieve_for(self._formula, self.given)
        return np.concatenate(models)

    def _refutations(self, values: Rows) -> Steps[list[tuple[Rows, Rows]]]:
        """Each refuted candidate and its core, which shrinks when it is assumed in other orders."""
        _, extended, cores = yield from self._solver.extend(values, self.given)
        values, cores = values[~extended], cores[~extended]
        for order in (np.arange(len(self.given))[::-1], self._rng.permutation(len(self.given))):
            _, _, cores[:, order] = yield from self._solver.extend(
                values[:, order], self.given[order], cores[:, order]
            )
        return list(zip(values, cores, strict=True))


class Narrowed:
    """Keeps as many constraints as fit a small treewidth, those in tightly knit places first.

    This suits a formula that is a simple structure, such as a lattice, and a few dozen shortcuts. With a
    symmetry, the formula is the pinned one.
    """

    candidates: Numbered
    _screen: Screen

    def __init__(
        self,
        formula: Cnf,
        structure: Structure,
        symmetry: Symmetry | None,
        rng: np.random.Generator,
        limits: Limits,
    ) -> None:
        self.given, self._formula, self._rng, self._limits = formula.shown, formula, rng, limits
        self._structure, self._symmetry = structure, symmetry
        scopes = dict.fromkeys(structure.scopes)
        near = neighbours_of(scopes)
        self._kept: list[Scope] = []
        self._dropped = sorted(scopes, key=lambda scope: -_knit(scope, near))
        self._states = 1 << 7

    def tighten(self) -> Steps[bool]:
        if not self._kept and not (yield from self._fits(self._dropped[:-_MOST_DROPPED], _MOST_STATES)):
            self._states = _MOST_STATES
        while True:
            self._states *= max(self._structure.values, 4)
            if self._states > _MOST_STATES:
                raise GiveUp("no relaxation of the formula is both narrow and tight")
            if (yield from self._keep_more()):
                break
        dropped = set(self._dropped)
        is_dropped = np.array([scope in dropped for scope in self._structure.scopes], bool)
        tree = yield from decompose(self._structure._replace(scopes=self._kept))
        circuit = yield from compiling(
            self._formula.select(~is_dropped), self.given, self._limits, tree.depths, canonical=True
        )
        self.candidates = Numbered(circuit, Ranking(circuit, self._limits), self.given, self._symmetry)
        self._screen = Screen(self.candidates.ranking.tables, self._formula.select(is_dropped))
        return True

    def batch(self, wanted: int) -> int:
        return min(max(wanted, 256), 1 + 4 * _CELLS // (self._formula.width + 32))

    def models_among(self, ranks: Ints) -> Steps[Rows]:
        inner, classes = self.candidates.split(ranks, self._rng)
        seeds = self.candidates.ranking.seeds(len(ranks), self._rng)
        passed, work = self._screen.passing(inner, seeds)
        yield 20_000 + work
        rows = self.candidates.ranking.models(inner[passed], seeds[passed])
        return self._symmetry.spread(rows, classes[passed]) if self._symmetry else rows

    def _keep_more(self) -> Steps[bool]:
        """Try the dropped constraints in runs that grow while they fit. False if too many do not."""
        waiting, misfits, run = self._dropped, list[Scope](), len(self._dropped) // 2 + 1
        while waiting and len(misfits) <= _MOST_DROPPED:
            trial = self._kept + waiting[:run]
            if (yield from self._fits(trial, self._states)):
                self._kept, waiting, run = trial, waiting[run:], 2 * run
            elif run > 1:
                run //= 2
            else:
                misfits.append(waiting.pop(0))
        self._dropped = misfits + waiting
        return len(self._dropped) <= _MOST_DROPPED

    def _fits(self, scopes: list[Scope], states: int) -> Steps[bool]:
        width = int(math.log(states, self._structure.values))
        return (yield from decompose(self._structure._replace(scopes=scopes), widest=width)).width <= width


def _knit(scope: Scope, near: Neighbours) -> float:
    """How far the neighbourhoods of a constraint's nodes overlap."""
    if len(scope) < 2:
        return math.inf
    smallest, *others = sorted((near[node] for node in scope), key=len)
    return (len(smallest.intersection(*others)) + len(scope)) / (len(others[-1]) + len(smallest))
