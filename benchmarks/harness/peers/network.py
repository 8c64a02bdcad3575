"""The bundled policy's networks in plain numpy. It runs in the peers' environments too."""

import numpy as np


def values(weights: dict[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """A value for each row of `inputs`. The stacked networks go through each product together."""
    hidden = np.maximum(inputs @ weights["weights_1"] + weights["biases_1"][:, None], 0)
    hidden = np.maximum(hidden @ weights["weights_2"] + weights["biases_2"][:, None], 0)
    return weights["gains"] @ ((hidden @ weights["weights_3"])[..., 0] + weights["biases_3"])
