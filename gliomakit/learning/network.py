"""A small 3D network that classifies the center of a patch, or every voxel of a volume in one pass. Needs PyTorch.

    13³ patch → convolution 3³ → mean of 3³, stride 2 → convolution 3³ → fully connected → fully connected → 2 classes

A ReLU follows all layers but the last. The fully connected layers are written as convolutions that span their input.
Over a volume, the stride becomes a dilation of the later layers, which gives each voxel just what its own patch would.
The weights are the plain arrays `weight0`, `bias0`, `weight1`, … in PyTorch's axis order.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gliomakit.core.progress import SILENT, Progress
from gliomakit.learning.decisions import Arrays

_BATCH = 20
_LAYERS = ((8, 3), (8, 3), (16, 3), (2, 1))  # channels and kernel size
_STRIDE = 2
_NAMES = [f"{kind}{layer}" for layer in range(len(_LAYERS)) for kind in ("weight", "bias")]
_L2 = 1e-4
_MOST_STARTS = 4
_TYPICAL_LOG_ODDS = float(np.log(9))
_GPU = threading.Lock()  # its settings hold for the whole process


def train(patches: np.ndarray, positive: np.ndarray, epochs: int, seed: int, progress: Progress = SILENT) -> Arrays:
    """Weights from patches `(n, channels, 13, 13, 13)`. An epoch shows each in its eight axial flips and turns.

    The loss is softmax cross-entropy + 1e-4·½Σw², minimized by RMSProp (rate 1e-3, decay 0.9, momentum 0.9).
    Those steps can silence a layer's ReLUs for good, so that all patches get one answer. Training then starts anew.
    """
    rng = np.random.default_rng(seed)
    for _ in range(_MOST_STARTS):
        weights = _descend(patches, positive, epochs, rng, progress)
        log_odds = patch_log_odds(weights, patches)
        if np.ptp(log_odds) > 1e-3:
            break
    return _tempered(weights, log_odds)


def _descend(
    patches: np.ndarray, positive: np.ndarray, epochs: int, rng: np.random.Generator, progress: Progress
) -> Arrays:
    count, on_gpu = len(patches), torch.cuda.is_available()
    with _repeatable():
        parameters = [_tensor(array).requires_grad_() for array in _initial(patches.shape[1], rng)]
        groups = [{"params": parameters[::2], "weight_decay": _L2}, {"params": parameters[1::2]}]
        options: dict[str, Any] = {"capturable": True} if on_gpu else {}
        optimizer = torch.optim.RMSprop(groups, lr=1e-3, alpha=0.9, momentum=0.9, foreach=True, **options)
        inputs, targets = _tensor(patches).flatten(2), _tensor(positive).long()
        voxels = np.arange(inputs.shape[2]).reshape(1, 1, *patches.shape[2:])
        turns = _tensor(augmented(voxels)).flatten(2).long()  # applied to each batch, to spare eight copies of all

        def step(rows: torch.Tensor) -> None:
            batch = inputs[rows % count].gather(2, turns[rows // count].expand(-1, inputs.shape[1], -1))
            logits = _logits(parameters, batch.unflatten(2, patches.shape[2:]))
            optimizer.zero_grad()
            functional.cross_entropy(logits.flatten(1), targets[rows % count]).backward()
            optimizer.step()

        take = _replayed(step) if on_gpu else step
        for epoch in range(epochs):
            progress(epoch / epochs, "Training the network")
            for rows in _tensor(rng.permutation(len(turns) * count)).long().split(_BATCH):
                take(rows)
        return {name: _array(value) for name, value in zip(_NAMES, parameters, strict=True)}


def augmented(patches: np.ndarray) -> np.ndarray:
    """All patches in each of four quarter turns about the last axis, then the same of their mirror images."""
    return np.concatenate([np.rot90(side, n, (2, 3)) for side in (patches, patches[:, :, ::-1]) for n in range(4)])


def patch_log_odds(weights: Arrays, patches: np.ndarray) -> np.ndarray:
    """The log odds of the positive class for each of `(n, channels, 13, 13, 13)` patches."""
    return _log_odds(weights, patches, dense=False).reshape(len(patches))


def dense_log_odds(weights: Arrays, volume: np.ndarray) -> np.ndarray:
    """The same for every patch that fits in a volume `(channels, x, y, z)`, as `(x − 12, y − 12, z − 12)`."""
    return _log_odds(weights, volume[None], dense=True)[0]


def _tempered(weights: Arrays, log_odds: np.ndarray) -> Arrays:
    """Scale the last layer down until the median training patch has a probability of 0.1 or 0.9.

    The network learns a few hundred biopsies by heart, and would give most voxels a probability of 0 or 1, right or
    wrong. Scaling changes neither the class of a voxel nor their order.
    """
    excess = max(float(np.median(np.abs(log_odds))) / _TYPICAL_LOG_ODDS, 1)
    return weights | {name: weights[name] / excess for name in _NAMES[-2:]}


def _log_odds(weights: Arrays, inputs: np.ndarray, dense: bool) -> np.ndarray:
    with _repeatable():
        logits = _logits([_tensor(weights[name]) for name in _NAMES], _tensor(inputs), dense)
        return _array(logits[..., 1] - logits[..., 0])


def _logits(parameters: Sequence[torch.Tensor], inputs: torch.Tensor, dense: bool = False) -> torch.Tensor:
    """Both classes' scores, `(n, x, y, z, 2)`."""
    first, *later, last = zip(parameters[::2], parameters[1::2], strict=True)
    values = _convolved(inputs.contiguous(memory_format=torch.channels_last_3d), *first).relu_()
    stride, dilation = (1, _STRIDE) if dense else (_STRIDE, 1)
    means = values.new_full((values.shape[1], 1, 3, 3, 3), 1 / 27)  # `avg_pool3d` takes four times as long
    values = functional.conv3d(values, means, stride=stride, groups=len(means))
    for weight, bias in later:
        values = _convolved(values, weight, bias, dilation).relu_()
    return functional.linear(values.movedim(1, -1), last[0].flatten(1), last[1])


def _convolved(values: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, dilation: int = 1) -> torch.Tensor:
    if values.is_cpu and torch.backends.mkldnn.is_available():
        # For one small volume, `conv3d` would choose a routine that takes several times as long.
        return torch.mkldnn_convolution(values, weight, bias, [0] * 3, [1] * 3, [dilation] * 3, 1)
    return functional.conv3d(values, weight, bias, dilation=dilation)


def _initial(channels: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for width, size in _LAYERS:
        yield rng.normal(0, (channels * size**3) ** -0.5, (width, channels, size, size, size))
        yield np.zeros(width)
        channels = width


def _replayed(step: Callable[[torch.Tensor], None]) -> Callable[[torch.Tensor], None]:
    """`step`, recorded once for each size of batch: launching its kernels one by one takes longer than they run."""
    recorded: dict[int, tuple[torch.cuda.CUDAGraph, torch.Tensor]] = {}

    def replay(rows: torch.Tensor) -> None:
        if len(rows) in recorded:
            graph, slot = recorded[len(rows)]
            slot.copy_(rows)
            graph.replay()
        else:
            step(rows)
            graph, slot = recorded[len(rows)] = torch.cuda.CUDAGraph(), rows.clone()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                step(slot)

    return replay


@contextmanager
def _repeatable() -> Iterator[None]:
    """Sums in a fixed order and in full precision, because training magnifies the last digit.

    That takes one thread, or a GPU without its defaults, which round a convolution's inputs to three digits.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        if torch.cuda.is_available():
            with _GPU, torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
                yield
        else:
            yield
    finally:
        torch.set_num_threads(before)


def _tensor(array: np.ndarray) -> torch.Tensor:
    """Through a buffer, because the last PyTorch for Intel macOS (2.2) cannot exchange arrays with numpy 2."""
    tensor = torch.frombuffer(np.require(array, np.float32, ["C", "W"]), dtype=torch.float32).reshape(array.shape)
    return tensor.cuda() if torch.cuda.is_available() else tensor


def _array(tensor: torch.Tensor) -> np.ndarray:
    array = np.empty(tuple(tensor.shape), np.float32)
    torch.frombuffer(array, dtype=torch.float32).copy_(tensor.detach().flatten())
    return array
