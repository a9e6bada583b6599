"""Rule text to trees, with errors that give the line and point at the place."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

from lark import Lark, UnexpectedCharacters, UnexpectedInput

from tollens.core.errors import InputError
from tollens.core.files import read_text
from tollens.syntax.builder import Builder, Misuse
from tollens.syntax.recipes import Recipe, recipe_of, skeleton_of
from tollens.syntax.tree import Formula, Node, Rule, parts_of

MAX_NESTING = 100
MAX_LENGTH = 20_000_000
_TOO_DEEP = f"the rule is nested more than {MAX_NESTING} levels deep, which is the limit"

_QUOTED = r"""`[^`\n]*`|"[^"\n]*"|'[^'\n]*'|[“„”][^”“„\n]*[”“]|‘[^‘’\n]*’"""
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|#.*")
_OPTIONS = re.compile(rf"\s*\[(?:{_QUOTED}|[^]])*+\]")


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, start="rule", parser="lalr", lexer="basic", transformer=Builder())


def parse_rules(rules: str | os.PathLike[str]) -> list[Rule]:
    """The rules of a text, or of the file that a `Path` names: one a line, continued on indented lines.

    Raises:
        InputError: a rule is malformed. The message gives its line and points at the place.
    """
    if isinstance(rules, str):
        return _parse_all(rules, None)
    with suppress(OSError):  # read_text names the cause
        check_length(Path(rules).stat().st_size, os.fspath(rules))
    return parse_file_text(read_text(rules), os.fspath(rules))


def parse_file_text(text: str, source: str) -> list[Rule]:
    """The rules of a file that has been read. An empty one is more likely an accident than a wish."""
    if not text.strip():
        raise InputError("the file is empty; if no rules are meant, write a # comment in it", source=source)
    return _parse_all(text, source)


def check_length(length: int, source: str | None) -> None:
    """Refuse rule text that is too long, before it is read."""
    if length > MAX_LENGTH:
        raise InputError(
            f"there is over {MAX_LENGTH // 10**6} MB of rule text, which is the limit", source=source
        )


def _parse_all(text: str, source: str | None) -> list[Rule]:
    check_length(len(text), source)
    parsed = [_parse(chunk, source, line) for line, chunk in _split(text)]
    lines: dict[str, int | None] = {}
    for rule in parsed:
        if rule.name and not rule.soft and _is_slip_for_soft(rule.name.lower()):
            raise rule.error(
                f"[{rule.name}] would be its name, and leave it a hard rule; did you mean [soft]?"
            )
        if rule.name in lines:
            raise rule.error(f"the rule on line {lines[rule.name]} has the same name")
        if rule.name is not None:
            lines[rule.name] = rule.line
    return parsed


def _is_slip_for_soft(name: str) -> bool:
    """Its letters swapped, or one dropped or doubled."""
    return name != "soft" and ((set(name) == set("soft") and len(name) < 6) or name in ("sof", "sft", "sot"))


def parse_rule(text: str) -> Rule:
    """One rule, with its options. It may run over several lines."""
    check_length(len(text), None)
    return _parse(text, None, None)


def parse_formula(text: str) -> Formula:
    """The formula of one rule."""
    return parse_rule(text).formula


def _split(text: str) -> Iterator[tuple[int, str]]:
    """Each rule's first line number and text. A line indented past a rule's first line continues it."""
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    start, margin = None, 0
    for number, line in enumerate(lines):
        content = line.lstrip()
        if not content or content[0] == "#":
            continue
        indent = len(line) - len(content)
        if start is None or indent <= margin:
            if start is not None:
                yield start + 1, "\n".join(lines[start:number])
            start, margin = number, indent
    if start is not None:
        yield start + 1, "\n".join(lines[start:])


def _parse(text: str, source: str | None, line: int | None) -> Rule:
    text = unicodedata.normalize("NFC", text)
    bare = _QUOTED_OR_COMMENT.sub(r"\1", text) if "#" in text else text
    head = match.group() if (match := _OPTIONS.match(bare)) else ""
    body = bare[len(head) :]
    try:
        options, formula = _from_recipe(head, body) or _build(text, bare)
    except UnexpectedInput as error:
        raise _located(error, text, source, line) from None
    except Misuse as error:
        raise InputError(f"{error}\n    {_clip(bare.strip(), 0)[0]}", source=source, line=line) from None
    written = " ".join(filter(None, map(str.strip, body.split("\n"))))
    return Rule(formula, **options, text=written, source=source, line=line)


def _from_recipe(head: str, body: str) -> tuple[dict[str, Any], Formula] | None:
    """The quick way. For a mistake it gives `None`, so that the error quotes the real text."""
    if len(body) > 1000 or (skeleton := skeleton_of(body)) is None:
        return None
    try:
        return _options(head), _recipe(skeleton[0])(skeleton[1])
    except (UnexpectedInput, Misuse):
        return None


@lru_cache(maxsize=256)
def _options(head: str) -> dict[str, Any]:
    return _build(f"{head} true", "")[0]


@lru_cache(maxsize=4096)
def _recipe(skeleton: str) -> Recipe:
    return recipe_of(_build(f"[soft] {skeleton}", skeleton)[1])  # with options in front, more are a mistake


def _build(text: str, bare: str) -> tuple[dict[str, Any], Formula]:
    if bare.count("(") > MAX_NESTING:
        brackets = re.findall("[()]", _QUOTED_OR_COMMENT.sub("", bare))
        if max(accumulate(1 if bracket == "(" else -1 for bracket in brackets), default=0) > MAX_NESTING:
            raise Misuse(_TOO_DEEP)
    try:
        options, formula = cast(tuple[dict[str, Any], Formula], _parser().parse(text))
    except RecursionError:
        raise Misuse(_TOO_DEEP) from None
    if len(bare) > MAX_NESTING and _depth(formula) > MAX_NESTING:
        raise Misuse(_TOO_DEEP)
    return options, formula


def _depth(node: Node) -> int:
    depth, level = 0, [node]
    while level := [part for node in level for part in parts_of(node)]:
        depth += 1
    return depth


def _clip(line: str, column: int) -> tuple[str, int]:
    """At most 120 characters around a column, and the column's place among them."""
    start = max(0, column - 80)
    return line[start : start + 120], column - start


def _located(error: UnexpectedInput, text: str, source: str | None, first: int | None) -> InputError:
    token = getattr(error, "token", None)
    ended = token is not None and token.type == "$END"
    row, column = error.line, error.column
    if ended and token is not None:
        row, column = token.end_line or 1, token.end_column or 1
    found = error.char if isinstance(error, UnexpectedCharacters) else str(token)
    cause = "the rule ends too early" if ended else f"unexpected {found[:40]!r}"
    line = text.split("\n")[row - 1]
    starts_line = row > 1 and not line[: column - 1].strip()
    hint = _typing_hint(text, line, column - 1) or _hint(error, found, starts_line=starts_line)
    shown, place = _clip(line.replace("\t", " "), column - 1)
    message = f"{cause}{hint}\n    {shown}\n    {' ' * place}^"
    return InputError(message, source=source, line=(first or 1) + row - 1)


def _typing_hint(text: str, line: str, column: int) -> str:
    """Advice on what people bring from other languages and programs."""
    if re.fullmatch(r"\s*[\w./\\:~-]+\.\w+\s*", text):
        return f"; to read a file, pass Path({text.strip()[:200]!r})"
    if column and re.match(r"\d,\d", line[column - 1 :]):
        return "; a number has a decimal point and no commas"
    if re.match(r"\s*(//|/\*|%|--|==|;)", line) or re.fullmatch(r"\s*\w+:\s*", line):
        return "; a title or a comment starts with #"
    if re.match(r"(?i)\s*(\[.*\]\s*)?if\s.*\sthen\s", line):
        return "; write 'if A then B' as 'A -> B'"
    if line[column:].strip() in (";", ".", ","):
        return "; a rule ends with its line, and needs no mark"
    return ""


def _hint(error: UnexpectedInput, found: str, *, starts_line: bool) -> str:
    if len(found) == 1 and found in "\"'`“„”‘":
        return "; this quote is never closed"
    accepted = set(getattr(error, "accepts", None) or ())
    if "NAME" in accepted:
        return "; expected a name or a formula"
    if starts_line and "$END" in accepted:
        return "; an indented line continues the rule above it, and a new rule is not indented"
    for terminal, what in (("COLON", "':' after the quantifier"), ("RPAR", "')'"), ("RSQB", "']'")):
        if terminal in accepted:
            return f"; expected {what}"
    if "NUMBER" in accepted:
        return "; expected a number"
    if "_AND" in accepted and found != ")":
        advice = "a name with spaces goes in `backticks`, and a title after #"
        return f"; expected a connective, such as 'and' or '->' ({advice})"
    return ""
