"""Where the anatomy networks' weights are: in the package, or in a site's own directory."""

import os
from pathlib import Path

from gliomakit.core.errors import InputError

NETWORK_NAMES = ("brain", "contrast", "lesion_coarse", "lesion_fine")
WEIGHTS_VARIABLE = "GLIOMAKIT_WEIGHTS"
PACKAGED_DIRECTORY = Path(__file__).parents[1] / "weights"


def find_weights() -> dict[str, Path]:
    """Return each network's ONNX file. Those in the directory that `GLIOMAKIT_WEIGHTS` names replace the packaged."""
    return {name: PACKAGED_DIRECTORY / f"{name}.onnx" for name in NETWORK_NAMES} | find_site_weights()


def find_site_weights() -> dict[str, Path]:
    if not (directory := os.environ.get(WEIGHTS_VARIABLE)):
        return {}
    if not (paths := {name: path for name in NETWORK_NAMES if (path := Path(directory, f"{name}.onnx")).is_file()}):
        raise InputError(
            f"{WEIGHTS_VARIABLE} is {directory!r}, which has none of {', '.join(f'{n}.onnx' for n in NETWORK_NAMES)}. "
            "Set it to the output directory of `gliomakit train-anatomy`, or unset it."
        )
    return paths
