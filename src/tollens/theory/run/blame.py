"""Lets an operation name a rule in its errors."""

from dataclasses import dataclass, field

from tollens.syntax import Rule


@dataclass(frozen=True)
class Blame:
    """All are equal, so that rules still share an operation; it names the first of them."""

    rule: Rule = field(compare=False)
