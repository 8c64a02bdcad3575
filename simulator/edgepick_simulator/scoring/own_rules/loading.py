"""Finds a rule by the name of its module or file."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.scoring.own_rules.playing import OwnRule
from edgepick_simulator.scoring.own_rules.seeding import ONE_RULE_AT_A_TIME, seeded_modules

IMPORT_SEED = 0  # for what a module draws as it is imported, which may be once for runs of several seeds


def load_rule(source: str, attribute: str) -> OwnRule:
    """`source` is a module's name or a .py file. What the module's own code raises is passed on."""
    module = _run_file(Path(source)) if source.endswith(".py") else _import(source)
    rule = getattr(module, attribute, None)
    if not callable(rule):
        own = [
            name
            for name, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        raise UserError(
            f"{source} has no function or class named {attribute!r}: {suggestion(attribute, own)}"
        )
    return rule


def rule_file(source: str) -> Path | None:
    file = source if source.endswith(".py") else getattr(_import(source), "__file__", None)
    return Path(file) if file else None


@contextmanager
def forgetting_modules(source: str) -> Iterator[None]:
    """Unloads the user's modules that were imported meanwhile, so that their globals reach no later job.

    Those are the rule's own package, and the modules and packages in the folder that it is looked for in.
    """
    is_file = source.endswith(".py")
    folder = Path(source).resolve().parent if is_file else Path.cwd()

    def is_own(name: str) -> bool:
        top, module = name.partition(".")[0], sys.modules[name]
        # A folder with no __init__.py is a package too, and has a path but no file.
        where = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
        path = Path(where)
        is_beside = path == folder / f"{top}.py" or path.is_relative_to(folder / top)
        can_reload = path.suffix == ".py" or (bool(where) and path.is_dir())
        return can_reload and (is_beside or (not is_file and top == source.partition(".")[0]))

    with ONE_RULE_AT_A_TIME:
        before = set(sys.modules)
        try:
            yield
        finally:
            for name in list(filter(is_own, set(sys.modules) - before)):
                del sys.modules[name]


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    invalidate_caches()


def _import(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"{name!r} is neither a module's name nor a path that ends in .py")
    _search(Path.cwd())
    try:
        with seeded_modules(IMPORT_SEED):
            return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that the module itself imports
            raise
        raise UserError(f"there is no module {name!r} in the current folder, or installed") from None


def _run_file(path: Path) -> ModuleType:
    # Named by its whole path, so that it takes no other module's place.
    spec = spec_from_file_location(str(path.resolve().with_suffix("")).replace(".", "_"), path)
    if not (os.path.isfile(path) and spec and spec.loader):
        raise UserError(f"there is no file {path}")
    _search(path.resolve().parent)
    module = sys.modules[spec.name] = module_from_spec(spec)
    with seeded_modules(IMPORT_SEED):
        spec.loader.exec_module(module)
    return module
