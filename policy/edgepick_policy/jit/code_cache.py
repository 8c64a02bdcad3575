"""Keeps compiled functions on disk.

numba's own cache cannot be read from a read-only folder, fits one CPU model and one install path, does not
notice an edit to a called function in another file, and imports its whole compiler before it loads anything.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba.core import caching, compiler, serialize, sigutils

from edgepick_policy.errors import UserError
from edgepick_policy.files import replacing
from edgepick_policy.jit.interpreted import INTERPRETED

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
# LLVM's names for whole families of CPUs, fastest first, and the features that each needs.
_FAMILIES: dict[str, set[str]] = {"x86-64-v4": _V4, "x86-64-v3": _V3, "generic": set()}
# numba's settings that change the code it makes, apart from those that describe the CPU.
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DISABLE_INTEL_SVML",
    "EXTEND_VARIABLE_LIFETIMES",
    "FULL_TRACEBACKS",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)
_IMPORTS_DECORATORS = re.compile(rb"^from edgepick_policy\.jit\.compiled import", re.MULTILINE)
_IMPORT = re.compile(rb"^from (edgepick[\w.]*) import ([\w, ]*)", re.MULTILINE)
_LATE_SYMBOLS = (b"NRT_", b"_numba_hashsecret_")  # numba defines these only once its compiler is loaded
_log = logging.getLogger("edgepick")


def cpu_families() -> list[str]:
    """Those that this CPU belongs to, fastest first."""
    features = {name for name, present in binding.get_host_cpu_features().items() if present}
    return [family for family, needs in _FAMILIES.items() if needs <= features]


def cache_root() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(numba.config.CACHE_DIR or user_cache, "edgepick")


def is_writable() -> bool:
    """Whether the cache's folder, or the nearest one above it that exists, takes new files."""
    root = cache_root().absolute()
    nearest = next(folder for folder in (root, *root.parents) if os.path.exists(folder))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def is_first_run() -> bool:
    """Whether the decision code has yet to be compiled for this machine."""
    return not INTERPRETED and not any(os.path.isdir(folder) for folder in _folders("edgepick_policy"))


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """One function's compiled forms, a file for each, so that processes can fill it side by side."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._folders = _folders(function.__module__.partition(".")[0])

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature)
        for folder in self._folders:
            try:
                stored = (folder / name).read_bytes()
            except OSError:
                continue
            if any(symbol in stored for symbol in _LATE_SYMBOLS):
                context.refresh()
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, "code that holds an address cannot be kept"
        try:
            self._folders[0].mkdir(parents=True, exist_ok=True)
            with replacing(self._folders[0] / self._file_name(signature)) as draft:
                draft.write_bytes(serialize.dumps(result._reduce()))
        except (OSError, UserError):
            _warn_of_unwritable_cache()

    def _file_name(self, signature: Any) -> str:
        function = self._function
        arguments, _ = sigutils.normalize_signature(signature)
        enclosed = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        source = Path(function.__code__.co_filename).read_bytes()
        form = _digest([str(argument) for argument in arguments], source, enclosed)
        return f"{function.__module__}.{function.__name__}-{function.__code__.co_firstlineno}-{form}"


@cache
def _warn_of_unwritable_cache() -> None:
    _log.warning(
        "cannot write to %s, so every start compiles again: set NUMBA_CACHE_DIR to a folder of your own",
        cache_root(),
    )


@cache
def _folders(package: str) -> list[Path]:
    """Where code that runs here may be, best first. New code goes in the first."""
    tools = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)
    settings = [getattr(numba.config, name) for name in _SETTINGS]
    folder = cache_root() / _digest(binding.get_process_triple(), tools, settings, _compiled_sources(package))
    return [folder / cpu for cpu in _cpus()]


@cache
def _cpus() -> list[str]:
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    if name in _FAMILIES and features == "":
        return [name]
    if features is None:
        features = numba.core.codegen.get_host_cpu_features()
    families = cpu_families() if numba.config.ENABLE_AVX else ["generic"]
    return [f"{name or binding.get_host_cpu_name()}-{_digest(features)}", *families]


def _compiled_sources(package: str) -> str:
    """A digest of the package's compiled modules and all that they import, as constants are compiled in."""
    pending = [file for file in _folder_of(package).rglob("*.py") if _IMPORTS_DECORATORS.search(_text(file))]
    found = set(pending)
    while pending:
        for module, names in _IMPORT.findall(_text(pending.pop())):
            top, *parts = module.decode().split(".")
            path = _folder_of(top).joinpath(*parts)
            submodules = (path / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
            for file in (path.with_suffix(".py"), path / "__init__.py", *submodules):
                if file not in found and file.is_file():
                    found.add(file)
                    pending.append(file)
    return hashlib.sha256(b"".join(sorted(map(_text, found)))).hexdigest()


@cache
def _folder_of(package: str) -> Path:
    spec = find_spec(package)
    assert spec is not None
    return Path(str(spec.origin)).parent


@cache
def _text(file: Path) -> bytes:
    return file.read_bytes()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
