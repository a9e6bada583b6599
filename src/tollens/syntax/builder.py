"""Turns the grammar's reductions into tree nodes, and tells formulas from terms."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any, cast

from lark import Token, Transformer

from tollens.core.errors import suggest
from tollens.syntax import tree
from tollens.syntax.printer import show
from tollens.syntax.tree import Binder, Formula, Node, Term

_OPERATORS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "−": "-", "–": "-"}


class Misuse(Exception):
    """The text fits the grammar and means nothing. The parser adds its place."""


def _formula(node: Node) -> Formula:
    match node:
        case tree.Apply(function, parts):
            return tree.Atom(function, parts)
        case tree.Name(name):
            return tree.Atom(name)
        case tree.Value(bool(value)):
            return tree.Truth(value)
        case tree.Value() | tree.Arithmetic():
            raise Misuse(f"{show(node)} is a value, where a formula is needed; compare it with something")
    return node


def _term(node: Node) -> Term:
    if not isinstance(node, Term):
        raise Misuse(f"'{show(node)}' is a formula, where a value is needed")
    return node


def _formulas(nodes: list[Node]) -> Any:
    return tuple(map(_formula, nodes))


def _terms(nodes: list[Node]) -> Any:
    return tuple(map(_term, nodes))


def _number(token: str) -> int | float:
    if not math.isfinite(float(token)):
        raise Misuse(f"the number {token[:20]} is too large")
    return int(token.lstrip("0") or "0") if token.isdigit() else float(token)


def _whole(token: str) -> int:
    if not isinstance(number := _number(token), int):
        raise Misuse(f"a count is a whole number, not {token}")
    return number


def _unquote(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def _spread(binders: list[Binder]) -> tuple[Binder, ...]:
    """In `a, b in Digits`, the domain is `a`'s too."""
    spread, domain = [], None
    for binder in reversed(binders):
        if binder.domain is not None:
            domain = None if binder.aligned else binder.domain
        spread.append(binder if binder.domain is not None else replace(binder, domain=domain))
    return tuple(reversed(spread))


def _restrict(formula: Formula, binders: list[Binder]) -> Formula:
    """Apply LYRICS' trailing `[x in Subdomain]` to the quantifiers that bind `x`."""
    wanted = {binder.names: binder for binder in binders}
    found = set()

    def restricted(binder: Binder) -> Binder:
        found.add(binder.names)
        return wanted.get(binder.names, binder)

    def change(node: Node) -> Node:
        if isinstance(node, tree.Quantified):
            return replace(node, binders=tuple(map(restricted, node.binders)))
        return node

    formula = tree.rewrite(formula, change)
    for names, binder in wanted.items():
        if binder.domain is None:
            raise Misuse(f"options such as [{names[0]}] go before the rule")
        if names not in found:
            raise Misuse(f"no quantifier binds {', '.join(names)}, which the closing [...] restricts")
    return formula


def _option(key: Term, value: Any) -> tuple[str, Any]:
    word = key.name if isinstance(key, tree.Name) else str(cast(tree.Value, key).value)
    option = word.lower() if isinstance(key, tree.Name) else None
    if value is None:
        return ("soft", True) if option == "soft" else ("name", word)
    if option == "weight":
        if not isinstance(value, Token):
            raise Misuse(f"a weight is a number, not {show(value)}")
        return option, float(_number(value))
    if option in ("logic", "name") and not isinstance(value, Token):
        text = value.name if isinstance(value, tree.Name) else value.value
        return option, text.lower() if option == "logic" else text
    if option in ("logic", "name", "soft"):
        raise Misuse("write options as [a_name, weight=2, soft, logic=product]")
    raise Misuse(f"unknown option {word!r}{suggest(word, ['weight', 'logic', 'soft', 'name'])}")


class Builder(Transformer):
    """One method for each named reduction of `grammar.lark`."""

    def rule(self, items: list) -> tuple[dict[str, Any], Formula]:
        options, node, *restrictions = items
        formula = _formula(node)
        if restrictions:
            formula = _restrict(formula, [binder for binders in restrictions for binder in binders])
        return options or {}, formula

    def options(self, items: list) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for key, value in items:
            if key in options:
                raise Misuse(f"the rule has two of the option {key!r}: {options[key]!r} and {value!r}")
            options[key] = value
        return options

    def option(self, items: list) -> tuple[str, Any]:
        return _option(*items)

    def subdomains(self, items: list) -> tuple[Binder, ...]:
        return _spread(items)

    def iff(self, items: list) -> Node:
        return tree.Iff(_formulas(items))

    def implies(self, items: list) -> Node:
        return tree.Implies(_formulas(items))

    def parity(self, items: list) -> Node:
        return tree.Xor(_formulas(items))

    def disjunction(self, items: list) -> Node:
        return tree.Or(_formulas(items))

    def conjunction(self, items: list) -> Node:
        return tree.And(_formulas(items))

    def negation(self, items: list) -> Node:
        return tree.Not(_formulas(items))

    def comparator(self, items: list) -> str:
        return _OPERATORS.get(items[0], str(items[0]))

    def comparison(self, items: list) -> Node:
        """`a < b < c` is `a < b and b < c`."""
        links = [tree.Compare(items[i], _terms(items[i - 1 : i + 2 : 2])) for i in range(1, len(items), 2)]
        return links[0] if len(links) == 1 else tree.And(tuple(links))

    def member(self, items: list) -> Node:
        return tree.Member(_terms([items[0], *items[1]]))

    def not_member(self, items: list) -> Node:
        return self.negation([self.member(items)])

    def missing(self, items: list) -> Node:
        return tree.Missing(_terms(items))

    def not_missing(self, items: list) -> Node:
        return self.negation([self.missing(items)])

    def count(self, items: list) -> Node:
        (kind, k), parts = items
        return tree.Count(kind, k, _formulas(parts))

    def quantified(self, items: list) -> Node:
        (kind, k), *binders, guard, body = items
        names = [name for binder in binders for name in binder.names]
        if len(set(names)) < len(names):
            raise Misuse(f"one quantifier binds {Counter(names).most_common(1)[0][0]!r} twice")
        parts = (tree.TRUE if guard is None else _formula(guard), _formula(body))
        return tree.Quantified(kind, k, _spread(binders), parts)

    def forall(self, items: list) -> tuple[str, None]:
        return "forall", None

    def exists(self, items: list) -> tuple[str, None]:
        return "exists", None

    def counter(self, items: list) -> tuple[str, int]:
        return re.sub("[ _]", "", items[0].casefold()), _whole(items[1])

    def exist(self, items: list) -> tuple[str, int]:
        return "atleast", _whole(items[0])

    def binder(self, items: list) -> Binder:
        bound, domain = items
        names = bound if isinstance(bound, list) else [bound]
        for name in names:
            if not isinstance(name, tree.Name):
                raise Misuse(f"a quantifier binds names, not {show(name)}")
        return Binder(tuple(name.name for name in names), domain and domain.name, names is bound)

    def arithmetic(self, items: list) -> Node:
        return tree.Arithmetic(_OPERATORS.get(items[1], str(items[1])), _terms(items[::2]))

    def number(self, items: list) -> Node:
        return tree.Value(_number(items[0]))

    def date(self, items: list) -> Node:
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", items[0]):
            raise Misuse(f"write the date {items[0]} as YYYY-MM-DD; if it is arithmetic, put spaces in it")
        return tree.Value(str(items[0]))

    def truth(self, items: list) -> Node:
        return tree.Value(items[0].lower() == "true")

    def minus(self, items: list) -> Node:
        term = _term(items[1])
        if isinstance(term, tree.Value) and not isinstance(term.value, str | bool):
            return tree.Value(-term.value)
        return tree.Arithmetic("-", (tree.Value(0), term))

    def call(self, items: list) -> Node:
        return tree.Apply(items[0].name, _terms(items[1]))

    def brackets(self, items: list) -> Node:
        if len(items[0]) > 1:
            raise Misuse("a list in brackets follows a name, 'in' or a count such as 'exactly 1'")
        return items[0][0]

    def group(self, items: list) -> list:
        return items

    def name(self, items: list) -> Node:
        word = items[0].value
        return tree.Name(_unquote(word) if word[0] == "`" else word)

    def text(self, items: list) -> Node:
        return tree.Value(_unquote(items[0]))
