"""Rules that differ only in their names are parsed once.

A rule's skeleton has a numbered blank for each name. Its tree becomes a recipe, which fills the blanks
several times faster than the parser would build the tree again.
"""

import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

from tollens.syntax.printer import KEYWORD

_NUMBER = r"(?:\d+\.\d*|\.?\d+)(?:[eE][+-]?\d+)?"
_WORD = re.compile(rf"""("[^"\n]*"|'[^'\n]*'|`[^`\n]+`|{_NUMBER}|[A-Za-z_]\w*)""")
_KEPT = re.compile(rf"""{KEYWORD.pattern}|at|least|most|is|missing|["'.\d].*""", re.I)

Recipe = Callable[[list[str]], Any]


def skeleton_of(text: str) -> tuple[str, list[str]] | None:
    """The text with `_0`, `_1`, ... for its names, and the names. Only plain ASCII text has one."""
    if not text.isascii() or "``" in text or '"_' in text or "'_" in text:
        return None
    parts = _WORD.split(text)
    blanks: dict[str, str] = {}
    for place in range(1, len(parts), 2):
        if not _KEPT.fullmatch(word := parts[place]):
            parts[place] = blanks.setdefault(word.strip("`"), f" _{len(blanks)} ")
    return "".join(parts), list(blanks)


def recipe_of(template: Any) -> Recipe:
    """A function from the names to a copy of a skeleton's tree that has them in its blanks."""
    if isinstance(template, str) and template.startswith("_"):
        number = int(template[1:])
        return lambda names: names[number]
    if isinstance(template, tuple):
        parts = [recipe_of(part) for part in template]
        return lambda names: tuple([part(names) for part in parts])
    if is_dataclass(template):
        kind: Any = type(template)
        parts = [recipe_of(getattr(template, field.name)) for field in fields(template)]
        return lambda names: kind(*[part(names) for part in parts])
    return lambda names: template
