"""`extract`: a short CNF from a trained model, by Valiant's procedure with the model as the teacher."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import numpy as np

from tollens.boolean import Cnf, sample
from tollens.boolean.cnf import Rows
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.boolean.rows import Seed, generator, random_rows
from tollens.core.errors import InputError, LimitError
from tollens.core.estimates import Estimate, proportion
from tollens.core.files import StrPath, write_text
from tollens.core.progress import progress
from tollens.discovery.exact import Comparison, compare
from tollens.discovery.inputs import (
    Variables,
    as_bits,
    as_formula,
    as_model,
    default_names,
    in_likely_order,
    listed,
    names_of,
)
from tollens.discovery.judges import Judge, Output
from tollens.discovery.models import input_size, keeping_random_state
from tollens.discovery.proofs import difference, lone_breakers, shortened
from tollens.discovery.search import accepted_rows, distinct, drawn, flipped, steps_for, wandered
from tollens.discovery.wording import check_counts, clause_texts, counted, on_one_line, plain, with_interval
from tollens.learners.clauses import MAX_CANDIDATES, candidate_clauses, consistent_clauses
from tollens.report import Table

MAX_VARIABLES = 2_000
MAX_HYPOTHESIS = 3_000_000  # clauses that fit the rows, before those that the others imply are removed
_WALKERS, _SEARCHES = 32, 4
_QUERIES = 8  # for each clause, in a round
_MOST = 0.5  # of those
_SURE = 0.65  # of the typical score of an accepted row
_TESTS = 2_000
_PLACES = {
    "models": "models of the CNF",
    "flips": "one flip from those",
    "accepted": "rows that a new search finds accepted",
    "uniform": "uniform rows",
}


@final
@dataclass(frozen=True, eq=False, repr=False)
class Extraction:
    """The clauses that a model enforces.

    Attributes:
        formula: the CNF. None of its clauses follows from the others.
        fidelity: the share of rows on which it agrees with the model, for four kinds of fresh rows.
        to_model: for a tree or a clause set, the exact comparison of the CNF with it.
        to_truth: the exact comparison with the true formula, if that was given.
        settled: whether the queries had stopped changing the CNF when the rounds ran out.
        assumptions: what had to be assumed of the model's inputs and output, in sentences.
    """

    formula: Cnf
    fidelity: dict[str, Estimate]
    to_model: Comparison | None
    to_truth: Comparison | None
    settled: bool
    assumptions: tuple[str, ...] = ()

    def to_rules(self) -> str:
        """The text of a rules file, with one rule for each clause."""
        texts = clause_texts(self.formula) or ["# No clause was found: every row is accepted."]
        return "".join(f"{text}\n" for text in texts)

    def write(self, path: StrPath) -> None:
        """Write rule text if the name ends in `.rules`, and otherwise DIMACS."""
        if Path(path).suffix.lower() == ".rules":
            write_text(path, self.to_rules())
            return
        formula = in_likely_order(self.formula)  # DIMACS has no names, and its variable 2 is read as x2
        names = formula.names
        named = names != default_names(len(names))
        comments = [f"{number} {on_one_line(name)}" for number, name in enumerate(names, 1) if named]
        formula.write(path, comments)

    def summary(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        return {
            "names": self.formula.names,
            "clauses": self.formula.clauses,
            "rules": clause_texts(self.formula),
            "settled": self.settled,
            "assumptions": self.assumptions,
            "fidelity": {kind: plain(estimate) for kind, estimate in self.fidelity.items()},
            "to_model": self.to_model and self.to_model.summary(),
            "to_truth": self.to_truth and self.to_truth.summary(),
        }

    def __repr__(self) -> str:
        rows = [[_PLACES[kind], with_interval(estimate)] for kind, estimate in self.fidelity.items()]
        size = f"{counted(len(self.formula), 'clause')} over {counted(self.formula.variables, 'variable')}"
        ending = "." if self.settled else "; more rounds would still change them."
        lines = [
            "\n".join((size + ending, *self.assumptions)),
            Table(["On", "Agreement with the model (95% interval)"], rows).compact(),
        ]
        for other, found in (("the model", self.to_model), ("the true formula", self.to_truth)):
            if found is not None:
                lines.append(
                    f"Proved equivalent to {other}."
                    if found.equivalent
                    else f"Not equivalent to {other}. {found}"
                )
        return "\n\n".join(lines)


@keeping_random_state()
def extract(
    model: Any,
    truth: Any = None,
    *,
    k: int = 3,
    variables: Variables = None,
    examples: Any = None,
    rounds: int = 30,
    output: Output = "auto",
    positive: Any = None,
    seed: Seed = 0,
    timeout: float | None = DEFAULT_TIMEOUT,
    show_progress: bool = True,
) -> Extraction:
    """A short CNF that says what a trained model accepts.

    It keeps the clauses that all of some accepted rows satisfy. It then asks the model
    about rows that break one clause alone, and drops each clause that the model does not enforce.

    Args:
        model: as for `audit`.
        truth: the true formula. It gives the variables their names, and the result is compared with it.
        k: the most literals in a clause.
        variables: as for `audit`. It is needed if neither the model nor `truth` shows the inputs.
        examples: rows to start from, such as some positive examples. Only those that the model accepts
            are used. Without them a search must find accepted rows, and may find mostly mistakes.
        rounds: the most rounds of queries.
        output: as for `audit`.
        positive: as for `audit`.
        seed: the same seed gives the same clauses.
        timeout: seconds, or None for no limit.
        show_progress: whether to draw a bar on a terminal.

    Returns:
        The CNF, with its fidelity to the model. The model is left as it was.
    """
    check_counts(k=k, rounds=rounds)
    model, rng, limits = as_model(model), generator(seed), Limits(timeout)
    truth = None if truth is None else as_formula(truth, model, variables)
    names = _names(model, variables) if truth is None else truth.names
    _check_size(len(names), k)
    judge = Judge(model, names, output, positive)
    given = np.zeros((0, len(names)), bool) if examples is None else as_bits(examples, names, "examples")
    if judge.formula is None:
        formula, settled = _by_queries(judge, given, k, rounds, rng, limits, show_progress)
    else:
        formula, settled = _by_proofs(judge, judge.formula, k, rng, limits), True
    return Extraction(
        formula,
        _fidelity(judge, formula, rng, limits),
        None if judge.formula is None else compare(formula, judge.formula, limits),
        None if truth is None else compare(formula, truth, limits),
        settled,
        (*judge.assumptions(variables), *_too_short(truth, k)),
    )


def _too_short(truth: Cnf | None, k: int) -> list[str]:
    longest = 0 if truth is None else int(np.diff(truth.starts).max(initial=0))
    note = f"Only clauses of up to k={k} literals were tried, and the true formula has some of {longest}."
    return [note] if longest > k else []


def _names(model: Any, variables: Variables) -> tuple[str, ...]:
    names = (names_of(model) or default_names(input_size(model))) if variables is None else listed(variables)
    if not names:
        raise InputError("the model does not show its inputs; give their number or names as variables")
    return names


def _check_size(variables: int, k: int) -> None:
    if variables > MAX_VARIABLES:
        raise LimitError(f"extract takes up to {MAX_VARIABLES:,} variables, not {variables:,}")
    if candidate_clauses(variables, k) > MAX_CANDIDATES:
        cause = f"{variables:,} variables have over {MAX_CANDIDATES:,} clauses of up to {k} literals"
        raise LimitError(f"{cause}; lower k")


def _hypothesis(rows: Rows, k: int, names: Sequence[str], limits: Limits) -> Cnf:
    return shortened(_fitting(rows, k), limits).replace(_names=tuple(names))


def _fitting(rows: Rows, k: int) -> Cnf:
    if len(clauses := consistent_clauses(rows, k)) > MAX_HYPOTHESIS:
        cause = f"{len(clauses):,} clauses fit the accepted rows, and the limit is {MAX_HYPOTHESIS:,}"
        raise LimitError(f"{cause}; lower k, or give more examples")
    return clauses


def _by_proofs(judge: Judge, own: Cnf, k: int, rng: np.random.Generator, limits: Limits) -> Cnf:
    """The tightest k-CNF around a tree or a clause set: a solver supplies the rows that it still lacks."""
    rows = difference(own, Cnf([[]], own.variables), 1, limits)
    if len(rows):
        rows = sample(own, 500, seed=rng, sampler="heuristic", timeout=limits.timeout).rows
    while len(missed := difference(own, _fitting(rows, k), _TESTS, limits)):
        rows = np.concatenate((rows, missed))
    return _hypothesis(rows, k, judge.names, limits)


def _searched(judge: Judge, starts: Rows, rng: np.random.Generator, limits: Limits) -> Rows:
    variables = len(judge.names)
    starts = np.concatenate((random_rows(_WALKERS, variables, rng), starts))
    return accepted_rows(judge, starts, 2 * steps_for(variables), rng, limits)


def _from_nothing(judge: Judge, rng: np.random.Generator, limits: Limits) -> Rows:
    rows = random_rows(_TESTS, len(judge.names), rng)
    rows = rows[judge.accepts(rows)]
    for _ in range(_SEARCHES):
        rows = distinct(
            np.concatenate((rows, _searched(judge, drawn(rows, _WALKERS // 4, rng), rng, limits)))
        )
        if len(rows) >= _TESTS:
            break
    if not len(rows):
        raise InputError("the search found no row that the model accepts; give some as examples")
    return rows


def _by_queries(
    judge: Judge, given: Rows, k: int, rounds: int, rng: np.random.Generator, limits: Limits, show: bool
) -> tuple[Cnf, bool]:
    """One wrongly accepted row would cost a clause for good. So a row counts only if it is accepted with a
    margin, and a clause falls only if most of the rows that break it alone are so accepted."""
    rows = distinct(given[judge.accepts(given)])
    searched = not len(rows)
    if searched:
        rows = _from_nothing(judge, rng, limits)
    scores = judge.scores(rows)
    margin = _SURE * float(np.median(scores))
    most = 0 if len(rows) > 1 and not np.ptp(scores) else _MOST  # a plain yes or no is taken at its word
    rows = rows[scores >= margin] if searched else rows
    if not most:
        rows = distinct(
            np.concatenate((rows, wandered(judge, drawn(rows, _TESTS, rng), margin, rng, limits)))
        )
    with progress("Querying", None, show=show) as advance:
        for _ in range(rounds):
            formula = _hypothesis(rows, k, judge.names, limits)
            advance(note=counted(len(formula), "clause"))
            found = [rows[:0]]
            breakers = lone_breakers(formula, range(len(formula)), _QUERIES, rows, rng, limits)
            for asked, answers in judge.scores_of_each(breakers):
                if len(accepted := asked[answers >= margin]) > most * len(asked):
                    found.append(accepted)
            if not len(more := np.concatenate(found)):
                return formula, True
            rows = np.concatenate((rows, more))
    return _hypothesis(rows, k, judge.names, limits), False


def _fidelity(judge: Judge, formula: Cnf, rng: np.random.Generator, limits: Limits) -> dict[str, Estimate]:
    """Uniform rows alone would flatter: where models are rare, both reject nearly all of them."""
    uniform = random_rows(_TESTS, formula.variables, rng)
    models = uniform[:0]
    if all(formula):  # with no empty clause, it holds the rows that it was made from
        models = sample(formula, _TESTS, seed=rng, replace=True, timeout=limits.timeout).rows
    kinds = {
        "models": models,
        "flips": flipped(models, 1, rng),
        "accepted": rng.permutation(_searched(judge, models[:0], rng, limits))[:_TESTS],
        "uniform": uniform,
    }
    return {
        kind: proportion(int((judge.accepts(rows) == formula.satisfied_by(rows)).sum()), len(rows))
        for kind, rows in kinds.items()
    }
