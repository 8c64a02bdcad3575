"""The policy file: one safetensors file with all that serving needs. The manual has the format."""

import hashlib
import json
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from edgepick_policy.errors import UserError
from edgepick_policy.files import replacing
from edgepick_policy.jit.compiled import Array
from edgepick_policy.learned.features import RENAMED_FEATURES
from edgepick_policy.learned.network import Networks
from edgepick_policy.learned.recipes import Layout, RecipeName, layout_of
from edgepick_policy.query import MAX_EDGES

FORMAT_VERSION = 1
MAX_FILE_BYTES = 64 << 20
_TENSORS = (*Networks._fields[:-1], "scaling")  # a served policy has no uncertainty networks


@dataclass(frozen=True)
class Model:
    recipe: RecipeName
    features: tuple[str, ...]  # those that it has weights for, in their order
    networks: Networks
    scaling: Array
    keeps_ledger: bool = True
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return layout_of(self.recipe, self.networks.biases_3.shape[1] - 1)

    @property
    def version(self) -> str:
        digest = hashlib.sha256(b"".join(array.tobytes() for array in (*self.networks, self.scaling)))
        return f"{self.recipe}-{digest.hexdigest()[:12]}"

    def with_current_features(self) -> "Model":
        """Matched by name. A feature that is newer than the model gets no weight."""
        names, (count, _, width) = self.layout.features, self.networks.weights_1.shape
        if names == self.features:
            return self
        rows = [names.index(name) for name in self.features]
        weights, scaling = np.zeros((count, len(names), width), np.float32), np.ones(len(names), np.float32)
        weights[:, rows], scaling[rows] = self.networks.weights_1, self.scaling
        return replace(
            self, features=names, networks=self.networks._replace(weights_1=weights), scaling=scaling
        )


class _Header(BaseModel):
    format_version: int
    recipe: RecipeName
    inputs: tuple[str, ...]
    keeps_ledger: bool
    checksum: int
    training: dict[str, Any]


def _checksum(tensors: dict[str, Array]) -> int:
    return zlib.crc32(b"".join(tensors[name].tobytes() for name in _TENSORS))


def write_model(model: Model, path: Path) -> None:
    tensors = dict(zip(_TENSORS, (*model.networks[:-1], model.scaling), strict=True))
    header = _Header(
        format_version=FORMAT_VERSION,
        recipe=model.recipe,
        inputs=model.features,
        keeps_ledger=model.keeps_ledger,
        checksum=_checksum(tensors),
        training=model.training,
    )
    with replacing(path) as draft:
        # One key, because safetensors writes several in no fixed order.
        draft.write_bytes(save(tensors, metadata={"edgepick": header.model_dump_json()}))


def read_model(path: Path) -> Model:
    try:
        return _checked_model(*_read(path))
    except OSError as error:
        raise UserError(f"cannot read the policy file {path}: {error.strerror or error}") from None
    except SafetensorError as error:
        raise UserError(f"{path} is not a whole safetensors file: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{path} has a damaged header: {first['loc']}: {first['msg']}") from None
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is not a usable policy file: {error}") from None


def _read(path: Path) -> tuple[_Header, dict[str, Array]]:
    size = path.stat().st_size
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if not 0 < size <= MAX_FILE_BYTES:
        raise ValueError("it is empty" if size == 0 else f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    with path.open("rb") as file:
        data = file.read(size)  # a mapped file would raise SIGBUS if it were cut short meanwhile, as by `cp`
    try:
        tensors = load(data)
    except KeyError as error:
        raise ValueError(f"it has a tensor of type {error}, and not float32") from None
    text = _metadata(data).get("edgepick")
    if text is None:
        raise ValueError("edgepick did not write it")
    fields = json.loads(text)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if version != FORMAT_VERSION:
        raise ValueError(f"its format version is {version}, and this edgepick reads {FORMAT_VERSION}")
    if set(tensors) != set(_TENSORS):
        raise ValueError(f"its tensors are not {', '.join(_TENSORS)}")
    return _Header.model_validate(fields), {name: np.array(tensors[name]) for name in _TENSORS}


def _metadata(data: bytes) -> dict[str, str]:
    """Of bytes that safetensors has checked. It gives the metadata only of a file."""
    start = 8  # after the header's length
    return json.loads(data[start : start + int.from_bytes(data[:start], "little")]).get("__metadata__") or {}


def _checked_model(header: _Header, tensors: dict[str, Array]) -> Model:
    """Compiled code checks no bounds, so every shape is checked here."""
    count, inputs = tensors["gains"].size, len(header.inputs)
    width = tensors["biases_1"].size // max(count, 1)
    edges = min(tensors["biases_3"].size // max(count, 1) - 1, MAX_EDGES)
    layout = layout_of(header.recipe, edges)
    outputs = layout.outputs
    layers = [(inputs, width), (width,), (width, width), (width,), (width, outputs), (outputs,), ()]
    for name, shape in zip(_TENSORS, [*((count, *layer) for layer in layers), (inputs,)], strict=True):
        tensor = tensors[name]
        if tensor.dtype != np.float32 or tensor.shape != shape or tensor.size == 0:
            raise ValueError(f"{name} is {tensor.dtype} {tensor.shape}, and not float32 {shape}")
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} holds NaN or infinite weights")
    if _checksum(tensors) != header.checksum:
        raise ValueError("its weights do not match their checksum")
    if not (tensors["scaling"] > 0 if layout.scales_features else tensors["scaling"] == 1).all():
        raise ValueError("its scaling is out of range")
    features = tuple(RENAMED_FEATURES.get(name, name) for name in header.inputs)
    if unknown := set(features) - set(layout.features):
        raise ValueError(
            f"recipe {header.recipe} has no input {min(unknown)!r:.60} in this version of edgepick"
        )
    if repeated := [name for name, times in Counter(features).items() if times > 1]:
        raise ValueError(f"it names the input {repeated[0]!r} twice")
    networks = Networks._make([*(tensors[name] for name in _TENSORS[:-1]), np.zeros(count, bool)])
    return Model(header.recipe, features, networks, tensors["scaling"], header.keeps_ledger, header.training)
