"""Keeps a run's best checkpoint on disk as it goes, without touching the policy that it is to replace."""

from itertools import count
from pathlib import Path

from edgepick_policy.files import FileKind, is_vacant, starts_with
from edgepick_policy.learned.file import Model, write_model

POLICY_FILE = FileKind("a policy file", starts_with(rb'.{8}\{"__metadata__":\{"edgepick":'))


class Saver:
    def __init__(self, out: Path) -> None:
        self._out = out
        self.path: Path | None = None  # where the checkpoint is now
        self.model: Model | None = None

    def keep(self, model: Model) -> None:
        """Writes it beside `out`, where it outlasts even a process that is killed."""
        if model is not self.model:
            self._write(model, self.path or self._unused_name())

    def finish(self, model: Model) -> None:
        unfinished = self.path
        self._write(model, self._out)
        if unfinished:
            unfinished.unlink(missing_ok=True)

    def _write(self, model: Model, path: Path) -> None:
        write_model(model, path)
        self.path, self.model = path, model

    def _unused_name(self) -> Path:
        names = (self._out.with_stem(f"{self._out.stem}.unfinished-{number}") for number in count(1))
        return next(filter(is_vacant, names))
