"""With NUMBA_DISABLE_JIT=1, hot loops run as plain Python, so that a debugger can step through them."""

from typing import Any

import numba
import numpy as np

INTERPRETED = bool(numba.config.DISABLE_JIT)


class Row(np.void):  # type: ignore[misc]
    """A record whose fields are attributes, as in compiled code.

    np.record will not do, as its own attributes, such as `base` and `device`, hide fields of those names.
    """

    def __getattribute__(self, name: str) -> Any:
        if name not in (super().__getattribute__("dtype").names or ()):
            return super().__getattribute__(name)
        value = self[name]
        # Compiled code does arithmetic on narrow integers and on truth values in 64 bits.
        if isinstance(value, np.integer):
            return np.int64(value)
        return bool(value) if isinstance(value, np.bool) else value

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value
