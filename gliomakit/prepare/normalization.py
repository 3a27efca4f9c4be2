"""White-matter normalization of weighted images."""

from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.errors import InputError, naming
from gliomakit.core.roles import WEIGHTED
from gliomakit.core.volume import Volume
from gliomakit.prepare.bias import bias_field, corrected
from gliomakit.prepare.tissue import NormalTissue, Survey, mode_of, normal_values


@dataclass(frozen=True)
class Scale:
    """A weighted image's gray values: of no signal (`black`), of white matter, and the spread of normal brain."""

    black: float
    white: float
    spread: float

    def normalized(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """(I − white-matter mode) / spread, after Goetz 2014."""
        normalized = np.subtract(values, np.float32(self.white), out=out)
        normalized /= np.float32(self.spread)
        return normalized

    def relative(self, normalized: np.ndarray) -> np.ndarray:
        """Normalized values as multiples of white matter's signal."""
        return 1 + normalized * np.float32(self.spread / (self.white - self.black))


def scales_and_bias(
    name: str, n4: bool, survey: Survey, tissue: NormalTissue
) -> tuple[dict[str, Scale], dict[str, Volume]]:
    """Of the weighted images."""
    scales, bias = {}, {}
    for role in (role for role in survey.values if role in WEIGHTED):
        coarse = survey.brain.with_array(survey.values[role])
        if n4 and (shading := bias_field(coarse, tissue.brain)):
            coarse, bias[role] = corrected(coarse, shading), shading
        with naming(f"{name}: {role}"):
            scales[role] = _scale_of(*normal_values(replace(survey, values={role: coarse.array}), role, tissue))
    return scales, bias


def normalize_in_place(images: dict[str, Volume], scales: dict[str, Scale], bias: dict[str, Volume]) -> None:
    """Of large images there is no room for a second copy."""
    for role, scale in scales.items():
        if role in bias:
            images[role] = corrected(images[role], bias[role])
        scale.normalized(images[role].array, out=images[role].array)


def _scale_of(normal: np.ndarray, white: np.ndarray) -> Scale:
    """From an image's values in normal brain and in white matter. The spread is half the 10–90% range of the first."""
    darkest, low, high = np.percentile(normal, (2, 10, 90))
    spread = float(high - low) / 2
    if spread <= 1e-6 * abs(high):
        raise InputError("has one value throughout the brain. Is it a mask?")
    # An image that was standardized before has lost its zero, which is then put just below its darkest tissue.
    return Scale(float(darkest) - spread if darkest < 0 else 0.0, mode_of(white), spread)
