"""Which files a command may replace, and writing them so that a reader never sees a part."""

import os
import re
import stat
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from edgepick_policy.errors import UserError

_HEAD_BYTES = 1 << 16


class FileKind(NamedTuple):
    """What a command writes, and may therefore write again."""

    name: str  # completes "it is not ..."
    recognises: Callable[[Path], bool]


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL))

    return recognises


def check_outputs(outputs: Iterable[tuple[Path | None, FileKind]], inputs: Iterable[Path | None]) -> None:
    """Call it before the work. An output may replace only an empty file, or an earlier one of its kind."""
    taken = {_identity(path): f"it is an input, {path}" for path in set(inputs) if path}
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            taken[status.st_dev, status.st_ino] = "the command prints to it"
    in_the_way = []
    for path, kind in outputs:
        if path is None:
            continue
        check_writable(path)
        if reason := taken.get(identity := _identity(path)):
            raise UserError(f"will not write {path}: {reason}. Name another file.")
        taken[identity] = f"it is the same file as another output, {path}"
        if not _is_replaceable(path, kind):
            in_the_way.append(f"{path}: it exists, and is not {kind.name}")
    if in_the_way:
        them = "it" if len(in_the_way) == 1 else "them"
        raise UserError(
            f"will not write {'; or '.join(in_the_way)}. Write somewhere else, or move or delete {them}."
        )


def _identity(path: Path) -> Hashable:
    """The same for every link to a file, and for every spelling of one that does not exist yet."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path).casefold()  # as some file systems do
    return status.st_dev, status.st_ino


def _is_replaceable(path: Path, kind: FileKind) -> bool:
    try:
        return is_vacant(path) or kind.recognises(path)
    except OSError:
        return False


def is_vacant(path: Path) -> bool:
    """Whether writing there loses nothing. `mktemp` leaves an empty file."""
    return not os.path.lexists(path) or (path.is_file() and path.stat().st_size == 0)


def check_writable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            what = "a folder" if path.is_dir() else "not a regular file"
            raise UserError(f"cannot write {path}: it is {what}")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"cannot write {path}: its folder is read-only")


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds.

    Only its owner can read a `private` file. Any other keeps the permissions of the file that it replaces.
    """
    check_writable(path)
    draft = path.with_name(f".{token_hex(8)}.draft")
    try:
        old = path.stat() if path.exists() and not private else None
        draft.touch(0o600 if private or old else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if old:
            _copy_permissions(old, draft)
        draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    mode, new = old.st_mode & 0o777, draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        except OSError:  # the draft stays in another group, which gets what everyone had
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(mode)
