"""MobileNetV3-Small as a list of stages, from the weights of timm/mobilenetv3_small_100.lamb_in1k.

Its activations shrink early, so a cut can save most of the upload for under half of the work.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

BLOCKS = ["0.0", "1.0", "1.1", "2.0", "2.1", "2.2", "3.0", "3.1", "4.0", "4.1", "4.2"]
STAGES = ["stem", *(f"blocks.{block}" for block in BLOCKS), "head"]
HALVING = {"blocks.0.0", "blocks.1.0", "blocks.2.0", "blocks.4.0"}
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)


def make_image(seed: int) -> Tensor:
    """Noise, in 8-bit colour. The model takes as long over it as over a photograph."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (1, 3, 224, 224), dtype=torch.uint8, generator=generator)


class Model:
    """A split is named for the last stage that runs on the device. An empty name leaves none there."""

    def __init__(self, weights: Path) -> None:
        self._weights = load_file(weights)

    def up_to(self, split: str, value: Tensor) -> Tensor:
        for name in STAGES[: STAGES.index(split) + 1]:
            value = self.stage(name, value)
        return value

    def after(self, split: str, value: Tensor) -> Tensor:
        for name in STAGES[STAGES.index(split) + 1 if split else 0 :]:
            value = self.stage(name, value)
        return value

    def stage(self, name: str, value: Tensor) -> Tensor:
        if name == "stem":
            return functional.hardswish(
                self._convolve("conv_stem", "bn1", (value / 255 - MEAN) / DEVIATION, 2)
            )
        if name == "head":
            value = functional.hardswish(self._convolve("blocks.5.0.conv", "blocks.5.0.bn1", value))
            return self._dense(
                "classifier", functional.hardswish(self._dense("conv_head", value.mean((2, 3))))
            )
        return self._block(name, value)

    def _block(self, name: str, given: Tensor) -> Tensor:
        """An inverted residual: expand, filter each channel, weigh the channels, and project."""
        activate = functional.relu if name < "blocks.2" else functional.hardswish
        norms = (f"{name}.bn{number}" for number in (1, 2, 3))
        expands = f"{name}.conv_pwl.weight" in self._weights
        value = activate(self._convolve(f"{name}.conv_pw", next(norms), given)) if expands else given
        value = activate(self._convolve(f"{name}.conv_dw", next(norms), value, 2 if name in HALVING else 1))
        if f"{name}.se.conv_reduce.weight" in self._weights:
            squeezed = functional.relu(self._dense(f"{name}.se.conv_reduce", value.mean((2, 3))))
            value = (
                value
                * functional.hardsigmoid(self._dense(f"{name}.se.conv_expand", squeezed))[..., None, None]
            )
        value = self._convolve(f"{name}.conv_pwl" if expands else f"{name}.conv_pw", next(norms), value)
        return value + given if value.shape == given.shape else value

    def _convolve(self, name: str, norm: str, value: Tensor, stride: int = 1) -> Tensor:
        kernel = self._weights[f"{name}.weight"]
        groups = value.shape[1] // kernel.shape[1]
        value = functional.conv2d(value, kernel, stride=stride, padding=kernel.shape[-1] // 2, groups=groups)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(value, *(self._weights[f"{norm}.{part}"] for part in parts))

    def _dense(self, name: str, value: Tensor) -> Tensor:
        return functional.linear(
            value, self._weights[f"{name}.weight"].flatten(1), self._weights[f"{name}.bias"]
        )
