"""The learners. The only package that imports torch. docs/simulating/python.md describes `train`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgepick_training.api import train

__all__ = ["train"]


def __getattr__(name: str) -> Any:
    # On first use, so that importing one module of the package does not load the simulator.
    if name == "train":
        from edgepick_training.api import train

        return train
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
