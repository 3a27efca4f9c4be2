"""Running the anatomy networks with ONNX Runtime, on the CPU."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import core_count
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.io.weights import find_weights

SIZE_MULTIPLE = 16  # each network halves its input at most four times


def run_network(name: str, channels: np.ndarray) -> np.ndarray:
    """Return the logits of network `name` for `(c, x, y, z)` channels: one for each class, or for each voxel too."""
    shape = channels.shape[1:]
    padded = np.pad(channels.astype(np.float32, copy=False), [(0, 0), *((0, -size % SIZE_MULTIPLE) for size in shape)])
    path = find_weights()[name]
    session = _open_session(path, path.stat().st_mtime_ns)
    logits = session.run(None, {"image": padded[None]})[0][0]
    return np.asarray(logits if logits.ndim == 1 else logits[(..., *map(slice, shape))])


def interpolate_mask(mask: Volume, logits: np.ndarray, grid: Grid) -> Volume:
    """Return `mask` on `grid`, with its border where the interpolated `logits`, on the mask's grid, cross zero."""
    result = np.zeros(grid.shape, bool)
    if mask.array.any():
        signed = mask.with_array(np.where(mask.array, np.abs(logits), -np.abs(logits))).crop(
            bounding_box(mask.array, 1)
        )
        corners = grid.nearest_voxel(signed.grid.widened(1, 1).corners_ras)
        box = tuple(map(slice, corners.min(axis=0).clip(0), corners.max(axis=0) + 1))
        result[box] = resample(signed, grid.crop(box), outside=-1).array > 0
    return Volume(result, grid.affine)


@cache
def _open_session(path: Path, modified_ns: int) -> Any:
    """`modified_ns` is part of the cache key, so that weights that were trained again are read again."""
    import onnxruntime  # slow to import

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both would keep the peak memory allocated
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other patients share the cores
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no other common base class
        raise InputError(f"{path} is not a readable ONNX network. Copy it again, or train it again.") from error
