"""Results on disk, each named by a hash of all that it depends on."""

import hashlib
import inspect
import json
import os
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_policy.files import check_writable, replacing

Job = dict[str, Any]
JobFunction = Callable[[Job], Any]

_PACKAGES = ("edgepick_policy", "edgepick_simulator", "edgepick_training", "edgepick_cli")
_SUFFIXES = (".py", ".toml")


def usual_store() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EDGEPICK_RESULTS") or user_cache / "edgepick" / "results")


@cache
def code_digest() -> str:
    """Covers the sources, the built-in scenarios, and numpy, whose draws may change.

    The bundled policy is one of the "files" of the jobs that play it, so a new one spares all the others.
    """
    digest = hashlib.sha256(version("numpy").encode())
    for spec in filter(None, map(find_spec, _PACKAGES)):
        for path in sorted(Path(str(spec.origin)).parent.rglob("*")):
            if path.suffix in _SUFFIXES:
                digest.update(path.read_bytes())
    return digest.hexdigest()


def file_digest(path: str) -> str:
    try:
        status = os.stat(path)
        return _contents_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


@cache
def _contents_digest(path: str, *_state: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot keep results in {folder}: {error.strerror}") from None
        check_writable(folder / "result.json")

    def key(self, function: JobFunction, job: Job) -> str:
        files = [file_digest(path) for path in (inspect.getfile(function), *job.get("files", ()))]
        text = json.dumps([code_digest(), function.__module__, function.__qualname__, job, files])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def read(self, key: str) -> str | None:
        """The result as JSON, or None if it is absent or damaged."""
        try:
            text = (self._folder / f"{key}.json").read_text(encoding="utf-8")
            json.loads(text)
        except (OSError, ValueError):
            return None
        return text

    def write(self, key: str, text: str) -> None:
        with replacing(self._folder / f"{key}.json", private=True) as draft:  # it may name devices
            draft.write_text(text, encoding="utf-8")

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self._folder / f"{key}.json").unlink(missing_ok=True)
