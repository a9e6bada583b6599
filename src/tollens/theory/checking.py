"""Checks a rule against the vocabulary, and finds the domain of each variable."""

from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from tollens.core.errors import suggest
from tollens.syntax import show, tree
from tollens.syntax.tree import Binder, Formula, Rule, Term
from tollens.theory.domains import Sort
from tollens.theory.logic.logics import Logic
from tollens.theory.symbols import Sparse
from tollens.theory.vocabulary import Vocabulary

MAX_VARIABLES = 48
_ROW = "row"
_NUMBERED = [tree.Name(str(number)) for number in range(16)]


class Checked(NamedTuple):
    """A rule whose names are resolved.

    In `formula` every `Name` is a variable, called by its number so that rules of one shape look alike. An
    individual is an `Apply` with no arguments, and a named element is the `Value` of its row.

    Attributes:
        logic: The rule's own logic, if it has one.
        names: What the user called each variable.
        sorts: The domain of each variable.
        free: The variables that no quantifier binds, in order of appearance.
    """

    rule: Rule
    logic: Logic | None
    formula: Formula
    names: tuple[str, ...]
    sorts: tuple[Sort, ...]
    free: tuple[str, ...]


def check(rule: Rule, logic: Logic | None, vocabulary: Vocabulary, *, query: bool = False) -> Checked:
    """Resolve a rule. Only a query may have free variables; bare names speak of every element."""
    checker = _Checker(rule, vocabulary, query)
    formula = checker.formula(rule.formula, {})
    free = tuple(map(str, checker.free.values()))
    if free and not query:
        formula, free = tree.Quantified("forall", None, (Binder(free),), (tree.TRUE, formula)), ()
    for comparison in checker.comparisons:
        checker.compare(*comparison)
    for name, sort in zip(checker.names, checker.sorts, strict=True):
        if sort is None:
            raise rule.error(f"no predicate tells the domain of {name!r}; write '{name} in DOMAIN'")
    return Checked(rule, logic, formula, tuple(checker.names), tuple(checker.sorts), free)  # type: ignore[arg-type]


def _variable(number: int) -> tree.Name:
    return _NUMBERED[number] if number < len(_NUMBERED) else tree.Name(str(number))


class _Checker:
    def __init__(self, rule: Rule, vocabulary: Vocabulary, query: bool) -> None:
        self.error = rule.error
        self.vocabulary = vocabulary
        self.query = query
        self.names: list[str] = []
        self.sorts: list[Sort | None] = []
        self.reasons: list[str | None] = []  # who gave each variable its domain; None for `in`
        self.free: dict[str, int] = {}
        self.comparisons: list[tuple[str, list[int], list[Sort]]] = []  # with their variables and constants
        self._compared: list[Sort] = []

    def formula(self, node: Formula, scope: dict[str, int]) -> Formula:
        match node:
            case tree.Atom():
                return self._atom(node, scope)
            case tree.Implies() | tree.And() | tree.Not() | tree.Or() | tree.Iff() | tree.Xor():
                return type(node)(tuple([self.formula(part, scope) for part in node.parts]))  # type: ignore[arg-type]
            case tree.Quantified(kind, k, binders, (guard, body)):
                scope = dict(scope)
                binders = tuple([self._bind(binder, scope) for binder in binders])
                return tree.Quantified(
                    kind, k, binders, (self.formula(guard, scope), self.formula(body, scope))
                )
            case tree.Count(kind, k, parts):
                return tree.Count(kind, k, tuple([self.formula(part, scope) for part in parts]))
            case tree.Compare() | tree.Member():
                self._compared = []
                terms = tuple(self._term(part, None, show(node), scope) for part in node.parts)
                variables = [int(term.name) for term in terms if isinstance(term, tree.Name)]
                self.comparisons.append((show(node), variables, self._compared))
                return replace(node, parts=terms)  # type: ignore[arg-type]
            case tree.Missing():
                raise self.error("'is missing' is for the columns of a table")
        return node

    def compare(self, text: str, variables: list[int], constants: list[Sort]) -> None:
        """A variable that is only compared takes the other side's domain. Names of two domains never meet."""
        sorts = [sort for sort in (*(self.sorts[number] for number in variables), *constants) if sort]
        for number in variables:
            self.sorts[number] = self.sorts[number] or next(iter(sorts), None)
        roots = list(dict.fromkeys(list(sort.lineage())[-1] for sort in sorts))
        if len(roots) > 1 and any(root.names for root in roots):
            raise self.error(f"the domains in {text!r} clash: {roots[0].name!r} and {roots[1].name!r}")

    def _new(self, name: str, sort: Sort | None) -> int:
        self.names.append(name)
        self.sorts.append(sort)
        self.reasons.append(None)
        return len(self.names) - 1

    def _bind(self, binder: Binder, scope: dict[str, int]) -> Binder:
        """Number the variables. The result names a domain only for aligned tuples."""
        sorts: tuple[Sort | None, ...] = (None,)
        aligned = False
        if binder.domain is not None:
            sorts, aligned = self._range(binder.domain)
            if len(sorts) != len(binder.names):
                wanted = f"a tuple of {len(sorts)} variables" if len(sorts) > 1 else "one variable"
                raise self.error(f"'in {binder.domain}' binds {wanted}, not {len(binder.names)}")
        for name, sort in zip(binder.names, sorts, strict=True):
            scope[name] = self._new(name, sort)
        if len(scope) > MAX_VARIABLES:
            raise self.error(f"it has more than {MAX_VARIABLES} variables at once, which is the limit")
        numbers = tuple([str(scope[name]) for name in binder.names])
        return Binder(numbers, binder.domain if aligned else None, aligned)

    def _range(self, name: str) -> tuple[tuple[Sort, ...], bool]:
        words = self.vocabulary
        if name in words.sorts:
            return (words.sorts[name],), False
        tuples = words.aligned.get(name) or words.predicates.get(name)
        if name in words.aligned or isinstance(tuples, Sparse):
            return tuples.sorts, True  # type: ignore[union-attr]
        raise self.error(f"unknown domain {name!r}{suggest(name, [*words.sorts, *words.aligned])}")

    def _atom(self, atom: tree.Atom, scope: dict[str, int]) -> Formula:
        name, words = atom.predicate, self.vocabulary
        symbol = words.predicates.get(name)
        if symbol is None:
            if name in words.functions:
                raise self.error(f"{name!r} is a function, where a predicate is needed")
            raise self.error(f"unknown predicate {name!r}{suggest(name, words.predicates)}")
        if not atom.parts and len(symbol.sorts) == 1 and not scope:
            return tree.Atom(name, (self._use(self._free(_ROW), symbol.sorts[0], name),))
        return tree.Atom(name, self._arguments(name, atom.parts, symbol.sorts, scope))

    def _arguments(
        self, name: str, terms: tuple[Term, ...], sorts: tuple[Sort, ...], scope: dict[str, int]
    ) -> tuple[Term, ...]:
        if len(terms) != len(sorts):
            takes = (
                f"{len(sorts)} argument{'s' * (len(sorts) > 1)} ({', '.join(sort.name for sort in sorts)})"
            )
            raise self.error(f"{name!r} takes {takes}, not {len(terms)}")
        return tuple([self._term(term, sort, name, scope) for term, sort in zip(terms, sorts, strict=True)])

    def _term(self, term: Term, wanted: Sort | None, user: str, scope: dict[str, int]) -> Term:
        words = self.vocabulary
        match term:
            case tree.Name(name) if name in scope:
                return self._use(scope[name], wanted, user)
            case tree.Name(name) if name in words.constants:
                self._expect(words.constants[name].sort, wanted, name, user)
                return tree.Apply(name, ())
            case tree.Name(name) if name not in words.elements:
                # In a query any other name is a free variable, but not one that looks like a slip.
                if self.query and not (
                    len(name) > 2 and get_close_matches(name, [*words.constants, *words.elements], 1, 0.85)
                ):
                    return self._use(self._free(name), wanted, user)
                hint = suggest(name, [*scope, *words.constants, *words.elements])
                raise self.error(
                    f"{name!r}, in {user!r}, is bound by no quantifier and is no individual{hint}"
                )
            case tree.Name(name) | tree.Value(str(name)):
                return self._element(name, wanted, user)
            case tree.Apply(name, parts):
                if name not in words.functions:
                    if name in words.predicates:
                        raise self.error(f"{name!r} is a predicate, where {user!r} needs an element")
                    raise self.error(f"unknown function {name!r}{suggest(name, words.functions)}")
                self._expect(words.functions[name].returns, wanted, f"{name}(...)", user)
                return tree.Apply(name, self._arguments(name, parts, words.functions[name].sorts, scope))
            case tree.Arithmetic(operator, (left, right)):
                terms = (self._term(left, None, user, scope), self._term(right, None, user, scope))
                return tree.Arithmetic(operator, terms)
        return term

    def _element(self, name: str, wanted: Sort | None, user: str) -> Term:
        homes = self.vocabulary.elements.get(name, [])
        if not homes:
            raise self.error(f"no element is named {name!r}{suggest(name, self.vocabulary.elements)}")
        if wanted is None and len(homes) > 1:
            raise self.error(
                f"{name!r} is in both {homes[0].name!r} and {homes[1].name!r}: use an Individual"
            )
        home = next((home for home in homes if home is wanted), homes[0])
        self._expect(home, wanted, name, user)
        return tree.Value(home.names[name])

    def _expect(self, found: Sort, wanted: Sort | None, what: str, user: str) -> None:
        if wanted is None:
            self._compared.append(found)
        elif not found.fits(wanted):
            raise self.error(
                f"{user!r} takes {wanted.name!r}, but {what!r} is in {found.name!r} "
                f"(a subdomain is declared with within={wanted.name!r})"
            )

    def _free(self, name: str) -> int:
        if name not in self.free:
            self.free[name] = self._new(name, None)
        return self.free[name]

    def _use(self, number: int, wanted: Sort | None, user: str) -> Term:
        """Narrow a variable's domain to one that all of its users accept."""
        found, reason = self.sorts[number], self.reasons[number]
        if wanted is None or found is wanted:
            pass
        elif found is None or (reason is not None and wanted.fits(found)):
            self.sorts[number], self.reasons[number] = wanted, user
        elif reason is None:
            self._expect(found, wanted, self.names[number], user)
        elif not found.fits(wanted):
            clash = f"{reason!r} takes it from {found.name!r}, and {user!r} from {wanted.name!r}"
            raise self.error(f"the domains of {self.names[number]!r} clash: {clash}")
        return _variable(number)
