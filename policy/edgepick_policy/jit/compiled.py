"""How edgepick compiles its hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from edgepick_policy.jit.code_cache import CodeCache
from edgepick_policy.jit.interpreted import INTERPRETED, Row

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one row of a numpy record array; compiled code reads its fields as attributes
Array = Any


def record(**fields: object) -> np.dtype[np.void]:
    dtype = np.dtype(list(fields.items()), align=True)
    return np.dtype((Row, dtype)) if INTERPRETED else dtype


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        if INTERPRETED:  # compiled code overflows and divides by zero in silence
            return function if options.get("no_cpython_wrapper") else np.errstate(all="ignore")(function)
        # Without numba's runtime, code cannot allocate, and is spared counting references to arrays.
        dispatcher = numba.njit(_nrt=False, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
        dispatcher._cache = CodeCache(function)
        return dispatcher

    return compile_lazily


def bound_to_types(function: Any, *arguments: object) -> Callable[..., Any]:
    """An entry point that no longer works out its arguments' types. They must be those of `arguments`."""
    return function if INTERPRETED else function.compile(tuple(map(numba.typeof, arguments)))


# Only entry points can be called from Python. Sparing the rest that glue halves the time to compile.
entry_point = _compiler()
entry_point_for_threads = _compiler(nogil=True)  # for loops long enough to be worth releasing the GIL
compiled = _compiler(no_cpython_wrapper=True)
compiled_inline = _compiler(no_cpython_wrapper=True, forceinline=True)  # where arguments are many arrays
# numba optimises a function again with each caller above it, so thin layers near the top are inlined.
inlined = _compiler(no_cpython_wrapper=True, inline="always")
compiled_for_vectors = _compiler(
    no_cpython_wrapper=True, forceinline=True, fastmath={"contract", "reassoc", "nsz"}
)
