"""The rule language: its grammar, formula tree (`tollens.syntax.tree`) and printer."""

from tollens.syntax.parser import MAX_NESTING, parse_formula, parse_rule, parse_rules
from tollens.syntax.printer import show, show_name, show_rule
from tollens.syntax.tree import Formula, Rule, Term

__all__ = [
    "MAX_NESTING",
    "Formula",
    "Rule",
    "Term",
    "parse_formula",
    "parse_rule",
    "parse_rules",
    "show",
    "show_name",
    "show_rule",
]
