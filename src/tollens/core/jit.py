"""The one decorator for Numba code: cached on disk, free of the GIL, and honest about the first run."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted


def kernel(function: Callable[..., Any] | None = None, /, *, inner: bool = False, **options: Any) -> Any:
    """Compile `function` on first use. Write `@kernel`, or `@kernel(fastmath=True)` with Numba's options.

    `inner=True` is for kernels that only other kernels call. They get no entry point for Python and no
    cache file, which spares about half of their compilation. `_nrt=False` suits a kernel that allocates
    no array: it drops the reference counting on every array that is passed around.
    """
    if function is None:
        return partial(kernel, inner=inner, **options)
    defaults = {"nogil": not inner, "no_cpython_wrapper": inner, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**(defaults | options))(function)
    if not inner and not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """Numba's cache: beside the source or, where that is read-only, in the user's cache folder.

    It builds on Numba's private parts, so `pyproject.toml` names the releases that it is tested with.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only the kernel's own file, and would miss a change in what the kernel uses.
        used = [function, *(value.py_func for value in function.__globals__.values() if is_jitted(value))]
        folders = sorted({Path(own.__code__.co_filename).parent for own in used})
        self._cache_file._source_stamp = tuple(map(_fingerprint, folders))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import all that it needs to compile, which doubles the start-up."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (EOFError, UnpicklingError):  # cut short by a crash
            self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk only costs another compilation
            super().save_overload(signature, compiled)


@cache
def _fingerprint(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).digest()


def _is_ours(dispatcher: Any) -> bool:
    return str(dispatcher.py_func.__module__).startswith("tollens.")


class _FirstRunNotice(event.Listener):
    """Numba raises its compile event only after a miss in the cache."""

    said = False

    def on_start(self, happening: Any) -> None:
        if not self.said and _is_ours(dispatcher := happening.data["dispatcher"]):
            self.said, kept = True, isinstance(dispatcher._cache, _Cache)
            ending = (
                "only the first run does this" if kept else "to keep them, set NUMBA_CACHE_DIR to a folder"
            )
            print(f"tollens: compiling kernels; {ending}", file=sys.stderr, flush=True)

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
