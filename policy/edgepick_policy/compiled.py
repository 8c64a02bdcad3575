"""How edgepick compiles its hot loops."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one row of a numpy record array; compiled code reads its fields as attributes
Array = Any

# Compiled code in each of these packages may call the ones before it.
_LAYERS = ("edgepick_policy", "edgepick_simulator", "edgepick_training")


@cache
def _cache_folder(package: str) -> str:
    """Named after the sources, as numba does not notice an edit to a called function in another file."""
    digest = hashlib.sha256()
    for layer in _LAYERS[: _LAYERS.index(package) + 1]:
        for source in sorted(Path(str(files(layer))).glob("*.py")):
            text = source.read_bytes()
            if b"edgepick_policy.compiled" in text or source.name in ("compiled.py", "query.py"):
                digest.update(text)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(numba.config.CACHE_DIR or user_cache, "edgepick", digest.hexdigest()[:16])


def is_first_run() -> bool:
    """Whether the decision code has yet to be compiled on this machine."""
    return not any(Path(_cache_folder(_LAYERS[0])).glob("*/*.nbi"))


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        folder, original = _cache_folder(function.__module__.split(".")[0]), numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder
        try:
            # Without numba's runtime, code cannot allocate, and is spared counting references to arrays.
            return numba.njit(cache=True, _nrt=False, no_cfunc_wrapper=True, error_model="numpy", **options)(
                function
            )
        finally:
            numba.config.CACHE_DIR = original

    return compile_lazily


# Only entry points can be called from Python. Sparing the rest that glue halves the time to compile.
entry_point = _compiler()
entry_point_for_threads = _compiler(nogil=True)  # for loops long enough to be worth releasing the GIL
compiled = _compiler(no_cpython_wrapper=True)
compiled_inline = _compiler(no_cpython_wrapper=True, forceinline=True)  # where arguments are many arrays
# numba optimises a function again with each caller above it, so thin layers near the top are pasted in.
pasted = _compiler(no_cpython_wrapper=True, inline="always")
compiled_for_vectors = _compiler(
    no_cpython_wrapper=True, forceinline=True, fastmath={"contract", "reassoc", "nsz"}
)
