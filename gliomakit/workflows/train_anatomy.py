"""`train-anatomy`: the brain, contrast and lesion networks from a site's own labelled cases."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.roles import ANATOMY
from gliomakit.io.cache import Cache, fingerprint
from gliomakit.io.cases import CaseFiles, find_cohort
from gliomakit.io.output import staged_output
from gliomakit.io.weights import NETWORK_NAMES
from gliomakit.network_training.volumes import build_brain_volume, build_lesion_volume
from gliomakit.prepare.network_inputs import FINE_SPACING_MM
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.prepare.tissue import STEP_MM
from gliomakit.workflows.loading import load_case

DEFAULT_STEP_COUNT = 12_000
_REQUIRED_MASKS = {"brain": "brain_mask", "lesion_coarse": "lesion", "lesion_fine": "lesion"}


def train_anatomy(
    cohort: str | Path,
    out: str | Path,
    *,
    networks: Sequence[str] = ("lesion_coarse", "lesion_fine"),
    steps: int = DEFAULT_STEP_COUNT,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Train anatomy networks from random weights, and write `<network>.onnx` for each.

    Args:
        cohort: Directory of cases. Each needs a `lesion` for the lesion networks, and a `brain_mask` for `brain`.
        out: Output directory, which `GLIOMAKIT_WEIGHTS` can then select.
        networks: Any of `brain`, `contrast`, `lesion_coarse` and `lesion_fine`.
        steps: Optimizer steps for each network.
        seed: Seed of the initial weights and of the augmentation.
        overwrite: Whether to replace existing weights in `out`.
        progress: Progress reports and cancellation. A cancelled run resumes from its checkpoint in the cache.

    Returns:
        `out`, the `weights` paths by network, and the names of the `cases`.

    Raises:
        InputError: If an argument is invalid, a case lacks a required mask, or PyTorch or onnx is not installed.
    """
    out, cases, networks = Path(out), find_cohort(Path(cohort)), list(dict.fromkeys(networks))
    if not networks or not set(networks) <= set(NETWORK_NAMES):
        raise InputError(f"networks is {networks}; choose from {', '.join(NETWORK_NAMES)}.")
    if steps < 1 or not 0 <= seed < 2**32:
        raise InputError(f"steps must be 1 or more and seed from 0 to 2³² − 1; got steps={steps}, seed={seed}.")
    if out.resolve().parent.is_relative_to(Path(cohort).resolve()):
        raise InputError(f"out={out} lies inside the cohort, where no checkpoint is kept. Choose another directory.")
    for name in networks:
        if (mask := _REQUIRED_MASKS.get(name)) and (names := [c.name for c in cases if mask not in c.paths]):
            raise InputError(f"The {name} network needs a {mask} in every case. It is missing in: {', '.join(names)}.")
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError('Training needs PyTorch and onnx. Install them with pip install ".[anatomy-training]".')
    from gliomakit.network_training.training import train_network

    input_paths = [path for case in cases for path in case.paths.values()]
    with staged_output(out, [f"{name}.onnx" for name in networks], overwrite, input_paths) as staging:
        volumes = in_parallel(lambda c: _build_volumes(c, networks), cases, progress.part(0, 0.05), "Reading the cases")
        key = hashlib.sha256(f"{fingerprint(case.folder for case in cases)} {steps} {seed}".encode()).hexdigest()[:16]
        cache = Cache(out.parent, cases)
        cache.folder.mkdir(parents=True, exist_ok=True)
        for index, name in enumerate(networks):
            subrange = progress.part(0.05, 1).part(index / len(networks), (index + 1) / len(networks))
            arrays = [array for case_volumes in volumes for array in case_volumes[name]]
            train_network(
                name, arrays, staging / f"{name}.onnx", cache.folder / f"{name}-{key}.pt", steps, seed, subrange
            )
    weights = {name: str(out / f"{name}.onnx") for name in networks}
    return {"out": str(out), "weights": weights, "cases": [case.name for case in cases]}


def _build_volumes(files: CaseFiles, networks: Sequence[str]) -> dict[str, list[np.ndarray]]:
    """Return each network's training volumes of one case. The brain network gets one for each contrast."""
    case = load_case(files, ANATOMY)
    prepared, volumes = prepare_case(case, Recipe()), {}
    for name in networks:
        if name.startswith("lesion") and prepared.lesion and (prepared.unzoned or "t1c" not in case.images):
            raise InputError(f"{case.name}: T1+C must cover the whole lesion, or its zones cannot be learned.")
        if name == "brain":
            images = (image.moved(prepared.transforms[role]) for role, image in case.images.items())
            volumes[name] = [build_brain_volume(image, prepared.brain) for image in images]
        else:
            spacing_mm = FINE_SPACING_MM if name == "lesion_fine" else STEP_MM
            volumes[name] = [build_lesion_volume(prepared.images, prepared.brain, prepared.zones_or_empty, spacing_mm)]
    return volumes
