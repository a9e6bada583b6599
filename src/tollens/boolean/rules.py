"""Propositional rules to CNF. What is already a clause stays one; the rest goes through gates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from os import PathLike

import numpy as np

from tollens.boolean.cnf import Cnf
from tollens.boolean.gates import FALSE, TRUE, Gates, without_constants
from tollens.core.errors import InputError, suggest
from tollens.syntax import Formula, Rule, parse_rule, parse_rules, show, tree
from tollens.syntax.parser import check_length, parse_file_text

# Up to this many parts, "at most one" is a clause for each pair, with no auxiliary.
_PAIRWISE = 24


def read_rules(blocks: Iterable[bytes], source: str) -> Cnf:
    """The formula of the rule text in a file, of which no more is read than the parser would take."""
    data = bytearray()
    for block in blocks:
        data += block
        check_length(len(data), source)
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save it as UTF-8", source=source, line=line) from None
    return from_rules(parse_file_text(text, source), None).replace(source=source)


def from_rules(
    rules: str | PathLike[str] | Iterable[Rule | Formula | str], names: Sequence[str] | None
) -> Cnf:
    """The conjunction of the rules that are not soft. `origins` counts all of them, soft ones too."""
    if isinstance(rules, str | PathLike):
        rules = parse_rules(rules)
    listed = list(map(_as_rule, rules))
    if names is None:
        nodes = (node for rule in listed for node in tree.walk(rule.formula))
        names = list(dict.fromkeys(node.predicate for node in nodes if isinstance(node, tree.Atom)))
    if len(set(names)) < len(names):
        raise InputError(f"the name {Counter(names).most_common(1)[0][0]!r} is listed twice")
    encoder = _Encoder(names)
    clauses: list[list[int]] = []
    origins: list[int] = []
    for index, rule in enumerate(listed):
        try:
            found = [] if rule.soft else without_constants(encoder.clauses(rule.formula, True))
        except InputError as error:
            raise replace(rule, text=rule.text or show(rule.formula)).error(str(error)) from None
        clauses += found
        origins += [index] * len(found)
    formula = encoder.gates.attach(Cnf(names=names), clauses)
    return formula.replace(origins=np.array(origins, np.int64), rule_texts=[rule.text for rule in listed])


def _as_rule(rule: Rule | Formula | str) -> Rule:
    if isinstance(rule, str):
        return parse_rule(rule)
    if not isinstance(rule, Rule | Formula):
        raise InputError(f"expected a rule, not {type(rule).__name__}; for clauses use Cnf(clauses)")
    return rule if isinstance(rule, Rule) else Rule(rule)


class _Encoder:
    def __init__(self, names: Sequence[str]) -> None:
        self.numbers = {name: number for number, name in enumerate(names, 1)}
        self.gates = Gates(len(names))

    def clauses(self, formula: Formula, holds: bool) -> Iterator[list[int]]:
        """Clauses that say that the formula holds, or that it does not."""
        match formula, holds:
            case tree.Not((part,)), _:
                yield from self.clauses(part, not holds)
            case (tree.And(parts), True) | (tree.Or(parts), False):
                for part in parts:
                    yield from self.clauses(part, holds)
            case tree.Implies((premise, conclusion)), False:
                yield from self.clauses(tree.And((premise, tree.Not((conclusion,)))), True)
            case tree.Implies((premise, conclusion)), True:
                yield from self._implication(premise, conclusion)
            case tree.Xor(parts), _:
                yield from self._parity([self.literal(part) for part in parts], holds)
            case tree.Iff(parts), _:
                yield from self._parity([self.literal(part) for part in parts], not holds)
            case tree.Count("atleast", 1, parts), True:
                yield [self.literal(part) for part in parts]
            case tree.Count(("exactly" | "atmost") as kind, 1, parts), True if len(parts) <= _PAIRWISE:
                literals = [self.literal(part) for part in parts]
                yield from ([-a, -b] for a, b in combinations(literals, 2))
                yield literals if kind == "exactly" else [TRUE]
            case _:
                yield self._alternatives(formula, holds)

    def literal(self, formula: Formula) -> int:
        """A literal that is equivalent to the formula."""
        match formula:
            case tree.Truth(value):
                return TRUE if value else FALSE
            case tree.Atom(name, ()):
                if name not in self.numbers:
                    raise InputError(f"unknown name {name!r}{suggest(name, self.numbers)}")
                return self.numbers[name]
            case tree.Not((part,)):
                return -self.literal(part)
            case tree.And():
                return -self.gates.any_of(self._alternatives(formula, False))
            case tree.Or() | tree.Implies():
                return self.gates.any_of(self._alternatives(formula, True))
            case tree.Xor(parts):
                return reduce(self.gates.differ, map(self.literal, parts), FALSE)
            case tree.Iff((left, right)):
                return -self.gates.differ(self.literal(left), self.literal(right))
            case tree.Count(kind, k, parts):
                low, high = (0 if kind == "atmost" else k), (len(parts) if kind == "atleast" else k)
                return self._between(low, min(high, len(parts)), [self.literal(part) for part in parts])
        raise InputError(
            f"{show(formula)[:200]!r} is not propositional; a formula's rules join bare names only"
        )

    def _alternatives(self, formula: Formula, holds: bool) -> list[int]:
        """Literals of which one is true exactly when the formula holds, or when it does not."""
        match formula, holds:
            case tree.Not((part,)), _:
                return self._alternatives(part, not holds)
            case (tree.Or(parts), True) | (tree.And(parts), False):
                return [literal for part in parts for literal in self._alternatives(part, holds)]
            case tree.Implies((premise, conclusion)), True:
                return self._alternatives(premise, False) + self._alternatives(conclusion, True)
        return [self.literal(formula) if holds else -self.literal(formula)]

    def _implication(self, premise: Formula, conclusion: Formula) -> Iterator[list[int]]:
        """`a or b -> c and d` multiplied out, unless that would be much longer than naming one side."""
        escapes, results = list(self.clauses(premise, False)), list(self.clauses(conclusion, True))
        left, right = sum(map(len, escapes)), sum(map(len, results))
        size = left + right
        if len(escapes) > 1 and len(results) > 1:  # measured by the text, or nested ones would double in turn
            size = min(size, sum(1 for side in (premise, conclusion) for _ in tree.walk(side)))
        if left * len(results) + right * len(escapes) > 4 * size + 16:
            escapes = [[self.gates.all_of(map(self.gates.any_of, escapes))]]
        return (escape + result for escape in escapes for result in results)

    def _parity(self, literals: list[int], odd: bool) -> list[list[int]]:
        odd ^= literals.count(TRUE) % 2 == 1
        inputs = [literal for literal in literals if abs(literal) != TRUE]
        if not inputs:
            return [[]] if odd else []
        return self.gates.odd([inputs[0] if odd else -inputs[0], *inputs[1:]])

    def _between(self, low: int, high: int, literals: list[int]) -> int:
        """From `low` to `high` of the literals hold. Counts the false ones if that takes fewer gates."""
        size = len(literals)
        if low > high:
            return FALSE
        if (size - low + 1 if low else size - high) < (high + 1 if high < size else low):
            low, high, literals = size - high, size - low, [-literal for literal in literals]
        reached = self.gates.at_least(literals, high + 1 if high < size else low)
        return self.gates.all_of((reached[low], -reached[high + 1] if high < size else TRUE))
