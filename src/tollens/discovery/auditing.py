"""`audit`: whether a model has learned a formula, or a shortcut."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tollens.boolean import Cnf, non_models, sample, violations
from tollens.boolean.cnf import Rows
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.boolean.rows import Seed, generator, random_rows
from tollens.core.errors import LimitError
from tollens.core.estimates import Estimate, Z, proportion
from tollens.core.progress import progress
from tollens.discovery.exact import COUNTEREXAMPLES, compare
from tollens.discovery.findings import ALL_ROWS, Audit, ClauseTest, Reliance
from tollens.discovery.inputs import Variables, as_bits, as_formula, as_model
from tollens.discovery.judges import Judge, Output
from tollens.discovery.models import keeping_random_state
from tollens.discovery.proofs import Clause, lone_breakers, rules_of
from tollens.discovery.search import distinct, drawn, false_accepts, flipped
from tollens.discovery.wording import as_rule, atom, check_counts
from tollens.learners.examples import row_keys
from tollens.syntax import tree

MAX_CELLS = 500_000_000  # samples times variables
MAX_RELIANCE_VARIABLES = 2_000
_CLAUSE_WORK = 20_000_000  # clauses tested times the formula's literals
_RELIANCE_ROWS = 500


@keeping_random_state()
def audit(
    model: Any,
    formula: Any,
    *,
    samples: int = 1000,
    per_clause: int = 20,
    max_clauses: int | None = None,
    trained_on: Any = None,
    variables: Variables = None,
    output: Output = "auto",
    positive: Any = None,
    sampler: str = "auto",
    seed: Seed = 0,
    timeout: float | None = DEFAULT_TIMEOUT,
    show_progress: bool = True,
) -> Audit:
    """Test a trained model where a shortcut would fail: near the formula's models, and clause by clause.

    Args:
        model: a fitted scikit-learn estimator, a torch module, a `Cnf`, or a function of a Boolean row or
            of a table of them. A decision tree, `Valiant` and a `Cnf` are also compared exactly.
        formula: a `Cnf`, the `Path` of one, or rule text.
        samples: the rows behind each estimate.
        per_clause: how many rows that break only one clause to try, for each clause.
        max_clauses: how many clauses to test, chosen at random. By default all, unless there are thousands.
        trained_on: the training rows, which are then left out of recall and rejection.
        variables: the names of the model's inputs in its own order, or their number. A model that has
            no names otherwise takes the formula's variables in order; in rule text that is the order in
            which they first appear, except that x2 follows x1.
        output: whether a module's or function's one output is a "logit" or a "probability". By default it
            is a probability if it stays within 0 and 1 on random rows.
        positive: the class of a classifier that accepts a row. By default the larger of two numbers, or
            a word such as "yes", "valid" or "sat".
        sampler: as for `sample`.
        seed: the same seed gives the same audit.
        timeout: seconds, or None for no limit.
        show_progress: whether to draw a bar on a terminal.

    Returns:
        The verdict, the estimates and the counterexamples. The model is left as it was.
    """
    check_counts(samples=samples, per_clause=per_clause)
    model, rng, limits = as_model(model), generator(seed), Limits(timeout)
    formula = as_formula(formula, model, variables)
    if samples * formula.variables > MAX_CELLS:
        size = f"{samples:,} samples of {formula.variables:,} variables"
        raise LimitError(f"{size} are over the limit of {MAX_CELLS:,} values; take fewer samples")
    judge = Judge(model, formula.names, output, positive)
    seen = set() if trained_on is None else set(row_keys(as_bits(trained_on, formula.names, "trained_on")))
    with progress("Auditing", 4, show=show_progress) as advance:
        found = sample(formula, samples * (2 if seen else 1), seed=rng, sampler=sampler, timeout=timeout)
        probe = _Probe(judge, formula, found.rows, seen, rng, limits)
        fresh = distinct(found.rows, seen)[:samples]
        recall = probe.share_right(fresh, models=True)
        rejection = probe.rejection(fresh if len(fresh) else found.rows, samples)
        uniform = probe.share_right(probe.unseen(non_models(formula, samples, seed=rng, timeout=timeout)))
        advance()
        clauses = probe.clauses(per_clause, max_clauses)
        advance()
        exact = None if judge.formula is None else compare(judge.formula, formula, limits)
        if exact is None:
            probe.search()
        else:
            probe.right(exact.false_accepts)
            probe.right(exact.false_rejects, True)
        advance()
        reliance = probe.reliance()
    accepted, rejected = probe.counterexamples()
    return Audit(
        formula.names,
        recall,
        rejection,
        uniform,
        clauses,
        reliance,
        accepted,
        _broken_rules(formula, accepted),
        rejected,
        exact,
        judge.reading,
        found.guarantee,
        judge.assumptions(variables),
    )


@dataclass
class _Probe:
    """Puts rows to a model, and keeps some of those that it gets `wrong`."""

    judge: Judge
    formula: Cnf
    models: Rows
    seen: set[bytes]
    rng: np.random.Generator
    limits: Limits
    wrong: list[Rows] = field(default_factory=list)

    def right(self, rows: Rows, models: bool = False) -> int:
        return self._tallied(rows, self.judge.accepts(rows) == models)

    def _tallied(self, rows: Rows, correct: Rows) -> int:
        self.limits.check()
        self.wrong.append(rows[~correct][:COUNTEREXAMPLES])
        return int(correct.sum())

    def share_right(self, rows: Rows, *, models: bool = False) -> Estimate:
        return proportion(self.right(rows, models), len(rows))

    def unseen(self, rows: Rows) -> Rows:
        return rows[np.array([key not in self.seen for key in row_keys(rows)], bool)]

    def rejection(self, parents: Rows, samples: int) -> dict[int, Estimate]:
        """At 1, 2, 4... flips, up to the half of the bits that a uniform row has flipped."""
        shares = {}
        for power in range(max(self.formula.variables // 2, 1).bit_length()):
            rows = self.unseen(flipped(drawn(parents, samples, self.rng), 2**power, self.rng))
            shares[2**power] = self.share_right(rows[~self.formula.satisfied_by(rows)])
        return shares

    def clauses(self, each: int, most: int | None) -> tuple[ClauseTest, ...]:
        formula, rules = self.formula, rules_of(self.formula)
        most = max(_CLAUSE_WORK // (len(formula.literals) + 1), 50) if most is None else max(most, 0)
        chosen = sorted(self.rng.permutation(len(rules))[:most].tolist())
        breakers = lone_breakers(formula, chosen, each, self.models, self.rng, self.limits)
        counts = {}
        for rule, (rows, scores) in zip(chosen, self.judge.scores_of_each(breakers), strict=True):
            counts[rule] = len(rows), self._tallied(rows, scores <= 0)
        atoms = [atom(name) for name in formula.names]
        written = dict(enumerate(formula.rule_texts if formula.origins is not None else ()))
        return tuple(
            ClauseTest(
                rule + 1, written.get(rule) or _text(clauses, atoms, rule), *counts.get(rule, (None, 0))
            )
            for rule, clauses in enumerate(rules)
            if clauses
        )

    def search(self) -> None:
        """Uphill for non-models that it accepts, and next to the models for those that it rejects."""
        formula, variables = self.formula, self.formula.variables
        if variables <= ALL_ROWS:
            rows = (np.arange(1 << variables)[:, None] >> np.arange(variables) & 1).astype(bool)
        else:
            self.right(false_accepts(self.judge, formula, self.models, self.rng, self.limits))
            weakest = self.models[np.argsort(self.judge.scores(self.models))[:100]]
            rows = np.concatenate((self.models, flipped(drawn(weakest, 2000, self.rng), 1, self.rng)))
        is_model = formula.satisfied_by(rows)
        self.right(rows[is_model], True)
        self.right(rows[~is_model])

    def counterexamples(self) -> tuple[Rows, Rows]:
        """The false accepts and the false rejects. The model itself has answered so on each."""
        rows = distinct(np.concatenate(self.wrong))
        is_model = self.formula.satisfied_by(rows)
        return rows[~is_model][:COUNTEREXAMPLES], rows[is_model][:COUNTEREXAMPLES]

    def reliance(self) -> tuple[Reliance, ...]:
        """Permutation importance on half models and half uniform rows. It is taken from the score,
        since no one bit changes the answers of a network that has learned a shortcut."""
        formula, half = self.formula, _RELIANCE_ROWS // 2
        if formula.variables > MAX_RELIANCE_VARIABLES:
            return ()
        rows = np.concatenate(
            (drawn(self.models, half, self.rng), random_rows(half, formula.variables, self.rng))
        )
        before = self.judge.scores(rows)
        times = np.bincount(np.abs(formula.literals), minlength=formula.width + 1)
        found = []
        for column, name in enumerate(formula.names):
            self.limits.check()
            changing = np.flatnonzero(self.rng.permutation(rows[:, column]) != rows[:, column])
            shuffled, moves = rows[changing], np.zeros(len(rows))
            shuffled[:, column] ^= True
            moves[changing] = np.abs(self.judge.scores(shuffled) - before[changing]) / (np.ptp(before) or 1)
            mean, margin = float(moves.mean()), float(Z * moves.std() / len(rows) ** 0.5)
            importance = Estimate(mean, max(mean - margin, 0), mean + margin)
            found.append(Reliance(name, int(times[column + 1]), importance))
        return tuple(found)


def _broken_rules(formula: Cnf, rows: Rows) -> tuple[tuple[int, ...], ...]:
    groups = np.arange(len(formula) - formula.definitions) if formula.origins is None else formula.origins
    broken = violations(formula, rows, groups, int(groups.max(initial=0)) + 1)
    return tuple(tuple((np.flatnonzero(row) + 1).tolist()) for row in broken)


def _text(clauses: list[Clause], atoms: list[tree.Atom], rule: int) -> str:
    """A rule that needed auxiliaries, or many clauses, is known by its number."""
    if len(clauses) > 3 or any(abs(literal) > len(atoms) for clause in clauses for literal in clause):
        return f"rule {rule + 1}"
    return "; ".join(as_rule(clause, atoms).text for clause in clauses)
