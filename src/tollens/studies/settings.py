"""A study's settings as JSON, by which a resumed run knows that it is the same study."""

import hashlib
import inspect
import re
import site
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

CODE = "code"  # the setting that holds a hash for each learner with code of the user's own

_DEEPEST = 12
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


def settings_of(kind: str, design: Any) -> dict[str, Any]:
    """Everything in a `Design` that decides a result."""
    code = {}
    for name, estimator in design.learners.items():
        met: list[Any] = []
        describe(estimator, met, depth=2)
        if parts := [part for value in met for part in _unnamed(value)]:
            code[name] = _hash(repr(parts).encode())
    return {"kind": kind, **describe(vars(design), []), CODE: code}


def describe(value: Any, met: list[Any], depth: int = 0) -> Any:
    """JSON that is the same in every process. `met` gains each object that it gives only by name."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | np.generic):
        return value if isinstance(value, float) and np.isfinite(value) else str(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return _hash(value.tobytes())
    met.append(value)
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if depth > _DEEPEST:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): describe(item, met, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item, met, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((describe(item, [], depth + 1) for item in value), key=str)
    if hasattr(value, "get_params"):
        return {"type": type(value).__name__, **describe(value.get_params(deep=False), met, depth)}
    if hasattr(value, "__dict__") and not isinstance(value, partial):
        return {"type": type(value).__name__, **describe(vars(value), met, depth + 4)}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _unnamed(value: Any) -> Iterator[Any]:
    """What a name leaves unsaid: a generator's state, a function's body, or the methods of a class."""
    value = value.func if isinstance(value, partial) else value
    if isinstance(value, np.random.RandomState):
        yield describe(value.get_state(legacy=False), [])
    elif _is_users(value):
        captured = inspect.getclosurevars(value).nonlocals.values()
        yield _instructions(value.__code__), describe([value.__defaults__, value.__kwdefaults__], [])
        yield [item for item in captured if isinstance(item, int | float | str)]
    else:
        for kind in (value if isinstance(value, type) else type(value)).__mro__:
            yield from (_instructions(method.__code__) for method in vars(kind).values() if _is_users(method))


def _is_users(function: Any) -> bool:
    """Generated methods, such as a dataclass's, carry the module of their class but no file."""
    if not isinstance(function, FunctionType):
        return False
    module = inspect.getmodule(function)
    places = (function.__code__.co_filename, getattr(module, "__file__", None) or "")
    return not any(place.startswith(_LIBRARIES) for place in places)


def _instructions(code: CodeType) -> list[Any]:
    """Compiled code, so that a comment or a moved file changes nothing."""
    constants = [_instructions(c) if isinstance(c, CodeType) else describe(c, []) for c in code.co_consts]
    return [code.co_code, code.co_names, constants]


def difference(stored: dict[str, Any], given: dict[str, Any], *, upgraded: bool) -> str | None:
    """The first setting that differs, in words.

    Where scikit-learn was `upgraded`, its estimators may have gained or lost parameters. A store need not
    have the hashes of code.
    """
    named = ({name: value for name, value in side.items() if name != CODE} for side in (stored, given))
    if change := _difference(*named, name="", upgraded=upgraded):
        return change
    before, now = stored.get(CODE, given.get(CODE, {})), given.get(CODE, {})
    edited = (name for name in before | now if before.get(name) != now.get(name))
    return next(
        (f"the code or the random_state of the learner {name!r} has changed" for name in edited), None
    )


def _difference(stored: Any, given: Any, *, name: str, upgraded: bool) -> str | None:
    if stored == given:
        return None
    if isinstance(stored, dict) and isinstance(given, dict):
        alike = stored.get("type") == given.get("type")
        if alike and (stored.keys() == given.keys() or (upgraded and isinstance(stored.get("type"), str))):
            changes = (
                _difference(stored[key], given[key], name=f"{name} {key}".strip(), upgraded=upgraded)
                for key in stored
                if key in given
            )
            return next(filter(None, changes), None)
        stored, given = (list(side) if alike else side.get("type") for side in (stored, given))
    return f"{name or 'settings'}: {stored}, not {given}"
