"""The one decorator for Numba code: cached on disk, free of the GIL, and honest about the first run."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event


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
        _keep_on_disk(dispatcher, Path(function.__code__.co_filename).parent)
    return dispatcher


def _keep_on_disk(dispatcher: Any, folder: Path) -> None:
    """Cache beside the source or, where that is read-only, in the user's cache folder."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return
    # Numba watches only the kernel's own file, and would keep stale code when a kernel that it calls changes.
    index = dispatcher._cache._cache_file
    index._source_stamp = (index._source_stamp, _fingerprint(folder))


@cache
def _fingerprint(folder: Path) -> bytes:
    """A hash of the modules in `folder` that hold kernels."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"\n@kernel" in source)).digest()


def _is_ours(dispatcher: Any) -> bool:
    return str(dispatcher.py_func.__module__).startswith("tollens.")


class _FirstRunNotice(event.Listener):
    """Numba raises its compile event only after a miss in the cache."""

    said = False

    def on_start(self, happening: Any) -> None:
        if not self.said and _is_ours(happening.data["dispatcher"]):
            self.said = True
            print("tollens: compiling kernels; only the first run does this", file=sys.stderr, flush=True)

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
