"""Formulas and rules as text that parses back to the same tree."""

import re

from tollens.syntax import tree
from tollens.syntax.tree import Binder, Node, Rule

_PLAIN = re.compile(r"[^\W\d]\w*")
KEYWORD = re.compile(
    r"and|or|xor|not|implies|iff|in|where|forall|exists?|exactly|at_?least|at_?most|true|false", re.I
)

# How tightly each kind of node binds. A part is bracketed when it is looser than its place allows.
_QUANTIFIED, _IFF, _IMPLIES, _XOR, _OR, _AND, _NOT, _SUM, _PRODUCT, _PRIMARY = range(10)
_JOINED = {tree.Xor: (" xor ", _XOR), tree.Or: (" or ", _OR), tree.And: (" and ", _AND)}


def show_name(name: str) -> str:
    """A name, in backticks if it needs them."""
    plain = _PLAIN.fullmatch(name) and not KEYWORD.fullmatch(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


def show(node: Node) -> str:
    """A formula or term as rule text."""
    return _layout(node)[0]


def show_rule(rule: Rule) -> str:
    """A rule with its options, as one line of a rules file."""
    options = []
    if rule.name is not None:
        options.append('"soft"' if rule.name.lower() == "soft" else show_name(rule.name))
    if rule.weight != 1:
        options.append(f"weight={rule.weight!r}")
    if rule.soft:
        options.append("soft")
    if rule.logic is not None:
        options.append(f"logic={show_name(rule.logic)}")
    return (f"[{', '.join(options)}] " if options else "") + show(rule.formula)


def _within(node: Node, level: int) -> str:
    text, own = _layout(node)
    return text if own >= level else f"({text})"


def _listed(nodes: tuple[Node, ...]) -> str:
    return f"({', '.join(map(show, nodes))})"


def _value(value: bool | int | float | str) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return repr(value).lower()


def _binders(binders: tuple[Binder, ...]) -> str:
    texts = []
    for binder in binders:
        names = ", ".join(map(show_name, binder.names))
        domain = "" if binder.domain is None else f" in {show_name(binder.domain)}"
        texts.append((f"({names})" if binder.aligned else names) + domain)
    return ", ".join(texts)


def _layout(node: Node) -> tuple[str, int]:
    match node:
        case tree.Name(name):
            return show_name(name), _PRIMARY
        case tree.Value(value) | tree.Truth(value):
            return _value(value), _PRIMARY
        case tree.Apply(name, terms) | tree.Atom(name, terms):
            return show_name(name) + (_listed(terms) if terms else ""), _PRIMARY
        case tree.Arithmetic(operator, (left, right)):
            level = _SUM if operator in "+-" else _PRODUCT
            return f"{_within(left, level)} {operator} {_within(right, level + 1)}", level
        case tree.Compare(operator, (left, right)):
            return f"{show(left)} {operator} {show(right)}", _NOT
        case tree.Member(terms):
            return f"{show(terms[0])} in {_listed(terms[1:])}", _NOT
        case tree.Missing((term,)):
            return f"{show(term)} is missing", _NOT
        case tree.Not((part,)):
            return f"not {_within(part, _NOT)}", _NOT
        case tree.Count(kind, k, parts):
            return f"{kind} {k} {_listed(parts)}", _NOT
        case tree.Implies((premise, conclusion)):
            return f"{_within(premise, _XOR)} -> {_within(conclusion, _IMPLIES)}", _IMPLIES
        case tree.Iff((first, second)):
            return f"{_within(first, _IFF)} <-> {_within(second, _IMPLIES)}", _IFF
        case tree.Quantified(word, number, binders, (guard, body)):
            head = word if number is None else f"{word} {number}"
            where = "" if guard == tree.TRUE else f" where {_within(guard, _IFF)}"
            return f"{head} {_binders(binders)}{where}: {show(body)}", _QUANTIFIED
    joint, level = _JOINED[type(node)]
    return joint.join(_within(part, level + 1) for part in tree.parts_of(node)), level
