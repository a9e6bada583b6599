"""Which of a formula's variables is which input of a model, or which column of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.core.errors import InputError, suggest
from tollens.core.table.columns import Columns, Names
from tollens.discovery.models import input_size
from tollens.discovery.proofs import renumbered

Variables = int | Sequence[str] | None

_NUMBERED = re.compile(r"x[0-9]+")


def default_names(variables: int) -> tuple[str, ...]:
    """x1, x2 and so on."""
    return Cnf((), variables).names


def as_model(model: Any) -> Any:
    """Rule text or a path as its `Cnf`, and anything else as it is. Every assignment counts once."""
    if isinstance(model, PathLike):
        model = Cnf.read(model)
    elif isinstance(model, str):
        model = Cnf.from_rules(model)
    return model.replace(weights={}) if isinstance(model, Cnf) else model


def as_formula(given: Any, model: Any = None, variables: Variables = None) -> Cnf:
    """A `Cnf`, the path of one, or rule text, over the `variables` or over what the model takes."""
    formula = as_model(given)
    if not isinstance(formula, Cnf):
        raise InputError(f"a formula is a Cnf, a Path or rule text, not {type(formula).__name__}")
    if variables is not None:
        formula = _over_given(formula, variables)
    elif formula.origins is not None and not isinstance(given, Cnf):
        formula = in_likely_order(formula, model)
    if not formula.variables:
        raise InputError("the formula has no variables", source=formula.source)
    return formula


def _over_given(formula: Cnf, variables: int | Sequence[str]) -> Cnf:
    names = listed(variables)
    if (places := _places(formula.names, names)) is not None:
        return _moved(formula, places, names)
    counted_only = isinstance(variables, Integral)
    if not counted_only and formula.names != default_names(formula.variables):
        raise InputError(f"the formula's {_stranger(formula.names, names)}")
    if len(names) != formula.variables:
        raise InputError(f"variables= gives {len(names)} inputs, and the formula has {formula.variables}")
    return formula if counted_only else formula.replace(_names=names)


def in_likely_order(formula: Cnf, model: Any = None) -> Cnf:
    """Rules name their variables in any order, and need not name all. But x2 comes after x1."""
    choices = [] if isinstance(model, Cnf) else [names_of(model) or ()]
    if all(map(_NUMBERED.fullmatch, formula.names)):
        numbered = tuple(sorted(formula.names, key=lambda name: int(name[1:])))
        if numbered != default_names(len(numbered)):
            choices.append(default_names(input_size(model)))
        choices.append(numbered)
    for names in choices:
        if (places := _places(formula.names, names)) is not None:
            return _moved(formula, places, names)
    return formula


def _moved(formula: Cnf, places: Ints, names: tuple[str, ...]) -> Cnf:
    if names == formula.names:
        return formula
    moved = renumbered(formula, places + 1, len(names), len(names))
    return moved.replace(
        _names=names, origins=formula.origins, rule_texts=formula.rule_texts, source=formula.source
    )


def listed(variables: int | Sequence[str]) -> tuple[str, ...]:
    """The names that a user's `variables=` stands for."""
    if isinstance(variables, int | np.integer):
        return default_names(int(variables))
    if isinstance(variables, str) or not np.iterable(variables):
        raise InputError(f"variables= is a number of inputs or a list of their names, not {variables!r}")
    names = tuple(map(str, variables))
    if len(set(names)) < len(names):
        raise InputError(f"variables= lists {Counter(names).most_common(1)[0][0]!r} twice")
    return names


def names_of(model: Any) -> tuple[str, ...] | None:
    """The names of the inputs of a clause set or a fitted estimator."""
    if isinstance(model, Cnf):
        return model.names
    if hasattr(model, "feature_names_in_"):
        return tuple(map(str, model.feature_names_in_))
    return default_names(model.n_features_in_) if hasattr(model, "n_features_in_") else None


def places_by_name(model: Any, names: tuple[str, ...]) -> Ints | None:
    """Where a model's inputs are among the `names`; None if one side has no names, so they go in order."""
    if (own := names_of(model)) is None:
        return None
    named = isinstance(model, Cnf) or hasattr(model, "feature_names_in_")
    if named and (places := _places(own, names)) is not None:
        return places
    default = default_names(len(own))
    if default in (own, names) and len(own) == len(names):
        return None
    if own == default:
        raise InputError(f"the model takes {len(own)} inputs, and there are {len(names)} variables")
    raise InputError(f"the model's input {_stranger(own, names)}")


def as_bits(rows: Any, names: tuple[str, ...], what: str) -> Rows:
    """A user's array, data frame or file of 0 and 1, with its columns in the order of `names`."""
    if isinstance(rows, str | PathLike):
        from tollens.core.table.reading import read_table

        rows = read_table(rows)
    if hasattr(rows, "iloc") and rows.ndim == 2:
        rows = _truths(Columns(rows), names, what)
    table = np.asarray(getattr(rows, "rows", rows))
    if table.ndim != 2 or table.shape[1] != len(names) or not ((table == 0) | (table == 1)).all():
        raise InputError(f"{what} must be rows of {len(names)} values, each 0 or 1")
    return table.astype(bool)


def _truths(columns: Columns, names: tuple[str, ...], what: str) -> Any:
    """By name. Only where one side is merely numbered may the columns go in order."""
    header = tuple(columns)
    if _places(names, header) is None:
        numbered = all(_NUMBERED.fullmatch(name) or name.isdigit() for name in header)
        if len(header) != len(names) or not (numbered or names == default_names(len(names))):
            unknown = next((name for name in names if name not in columns), names[0])
            raise InputError(f"{what} has no column {unknown!r}{suggest(unknown, header)}")
        names = header
    return np.array([columns[name].truths() for name in names]).T


def _places(wanted: Sequence[str], names: Sequence[str]) -> Ints | None:
    """Where each wanted name is, as `check` would find it; None unless each has a place of its own."""
    numbers = {name: place for place, name in enumerate(names)}
    found = wanted if numbers.keys() >= set(wanted) else map(Names(names).find, wanted)
    places = [numbers[name] for name in found if name is not None]
    return np.array(places, np.intp) if len(set(places)) == len(wanted) else None


def _stranger(wanted: Sequence[str], names: Sequence[str]) -> str:
    known = Names(names)
    unknown = next((name for name in wanted if known.find(name) is None), wanted[0])
    return f"{unknown!r} is not among the variables{suggest(unknown, names)}"
