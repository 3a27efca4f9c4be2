"""The recipe of each network, and the optimizer loop."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from gliomakit.network_training.architectures import Classifier, UNet, export_onnx
from gliomakit.network_training.brain_examples import draw_brain_example
from gliomakit.network_training.lesion_examples import draw_contrast_example, draw_lesion_example
from gliomakit.network_training.optimizer import KernelMuon
from gliomakit.network_training.patches import PatchSampler, TrainingVolume
from gliomakit.prepare.network_inputs import FINE_SPACING_MM
from gliomakit.prepare.tissue import STEP_MM

_PEAK_LEARNING_RATE, _WARMUP_FRACTION, _WEIGHT_DECAY = 4e-3, 0.02, 0.08
_AVERAGE_DECAY = 0.99
_DICE_SMOOTHING_ML = 0.3
_POOL_SIZE = 300  # augmentation costs as much as a step, so each example is used about `batch_size` times
_PHANTOM_FRACTION = 0.05  # of the examples


def compute_mask_loss(
    logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, spacing_mm: float
) -> torch.Tensor:
    """Return cross entropy plus one minus the soft Dice coefficient, averaged over examples and outputs."""
    axes, smoothing = (2, 3, 4), 1000 * _DICE_SMOOTHING_ML / spacing_mm**3
    cross_entropy = F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") / (weights.sum() + 1)
    predicted, expected = logits.sigmoid() * weights, targets * weights
    dice = (2 * (predicted * expected).sum(axes) + smoothing) / ((predicted**2 + expected**2).sum(axes) + smoothing)
    output_weights = torch.ones(logits.shape[1], device=logits.device)
    output_weights[:2] = 2  # the whole lesion and its enhancing zone
    return 6 * cross_entropy + ((1 - dice) * output_weights).mean()


def compute_class_loss(
    logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, spacing_mm: float
) -> torch.Tensor:
    losses = F.cross_entropy(logits, targets.flatten(), reduction="none", label_smoothing=0.01)
    return (losses * weights.flatten()).sum() / (weights.sum() + 1e-3)


@dataclass(frozen=True)
class NetworkRecipe:
    build_network: Callable[[int], nn.Module]
    input_count: int
    draw_example: Callable[[PatchSampler, list[TrainingVolume]], tuple[torch.Tensor, ...]]
    patch_shape: tuple[int, int, int]
    batch_size: int
    spacing_mm: float = STEP_MM
    compute_loss: Callable[[torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor] = compute_mask_loss


RECIPES = {
    "brain": NetworkRecipe(
        partial(UNet, output_count=1, widths=(16, 32, 48, 64), depths=(0, 1, 1, 1)),
        input_count=1,
        draw_example=draw_brain_example,
        patch_shape=(64, 64, 64),
        batch_size=3,
    ),
    "contrast": NetworkRecipe(
        partial(Classifier, output_count=4, widths=(16, 32, 48), depths=(0, 1, 1)),
        input_count=2,
        draw_example=draw_contrast_example,
        patch_shape=(48, 48, 48),
        batch_size=3,
        compute_loss=compute_class_loss,
    ),
    "lesion_coarse": NetworkRecipe(
        partial(UNet, output_count=4, widths=(16, 32, 48, 64), depths=(1, 1, 2, 1)),
        input_count=8,
        draw_example=draw_lesion_example,
        patch_shape=(48, 48, 48),
        batch_size=4,
    ),
    "lesion_fine": NetworkRecipe(
        partial(UNet, output_count=4, widths=(16, 32, 48, 64), depths=(1, 1, 2, 2)),
        input_count=8,
        draw_example=draw_lesion_example,
        patch_shape=(48, 48, 48),
        batch_size=4,
        spacing_mm=FINE_SPACING_MM,
    ),
}


class Trainer:
    """Muon and AdamW on one network, on a GPU if there is one. The exported weights are an exponential moving average.

    A step's examples depend only on `seed` and `step_index`, so a resumed run draws those of an uninterrupted one.
    """

    def __init__(self, recipe: NetworkRecipe, volumes: list[np.ndarray], phantoms: list[np.ndarray], seed: int) -> None:
        """`volumes` and `phantoms` come from `network_training.volumes`, at the recipe's `spacing_mm`."""
        self.recipe, self.seed, self.step_index = recipe, seed, 0
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.sampler = PatchSampler(recipe.patch_shape, recipe.spacing_mm, self.device)
        self.volumes = [
            self._load_volume(channels, fraction / len(group))
            for group, fraction in ((volumes, 1 - _PHANTOM_FRACTION), (phantoms, _PHANTOM_FRACTION))
            for channels in group
        ]
        self._pool: dict[int, tuple[torch.Tensor, ...]] = {}
        torch.manual_seed(seed)
        self.network = recipe.build_network(recipe.input_count).to(self.device, memory_format=torch.channels_last_3d)
        update_average = torch.optim.swa_utils.get_ema_multi_avg_fn(_AVERAGE_DECAY)
        self.average = torch.optim.swa_utils.AveragedModel(self.network, multi_avg_fn=update_average, use_buffers=True)
        kernels = [weights for weights in self.network.parameters() if weights.shape[2:] == (3, 3, 3)]
        others = [weights for weights in self.network.parameters() if weights.shape[2:] != (3, 3, 3)]
        self.muon = KernelMuon(kernels, _WEIGHT_DECAY)
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01)

    def run_step(self, completed_fraction: float) -> torch.Tensor:
        """Update the weights from one batch, and return its loss."""
        inputs, targets, weights = self.draw_batch()
        inputs = inputs.flatten(0, -5).contiguous(memory_format=torch.channels_last_3d)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda"):
            logits = self.network(inputs)
        loss = self.recipe.compute_loss(logits.float().contiguous(), targets, weights, self.sampler.spacing_mm)
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        schedule = min((completed_fraction + 1e-3) / _WARMUP_FRACTION, 1 - completed_fraction)
        for optimizer in (self.muon, self.adam):
            optimizer.param_groups[0]["lr"] = _PEAK_LEARNING_RATE * schedule
            optimizer.step()
        self.average.update_parameters(self.network)
        self.step_index += 1
        return loss.detach()

    def draw_batch(self) -> list[torch.Tensor]:
        """Return a batch from the latest `_POOL_SIZE` examples, of which each step adds one. Half are mirrored."""
        rng = random.Random(f"batch {self.seed} {self.step_index}")
        end = self.step_index + self.recipe.batch_size
        indices = rng.sample(range(max(0, end - _POOL_SIZE), end), self.recipe.batch_size)
        self._pool = {index: example for index, example in self._pool.items() if index >= end - _POOL_SIZE}
        examples = []
        for index in indices:
            if index not in self._pool:
                torch.manual_seed(example_seed := 10**9 * self.seed + index)
                self.sampler.rng.seed(example_seed)
                self._pool[index] = self.recipe.draw_example(self.sampler, self.volumes)
            is_mirrored = rng.random() < 0.5
            examples.append([part.flip(-3) if is_mirrored and part.ndim > 3 else part for part in self._pool[index]])
        return [torch.stack(parts) for parts in zip(*examples, strict=True)]

    def save_checkpoint(self, path: Path) -> None:
        states = {name: getattr(self, name).state_dict() for name in ("network", "average", "muon", "adam")}
        torch.save({"step_index": self.step_index, **states}, temporary := path.with_suffix(".partial"))
        temporary.replace(path)

    def load_checkpoint(self, path: Path) -> None:
        states = torch.load(path, map_location=self.device, weights_only=True)
        self.step_index = states.pop("step_index")
        for name, state in states.items():
            getattr(self, name).load_state_dict(state)

    def export(self, path: Path) -> None:
        network = self.recipe.build_network(self.recipe.input_count)
        network.load_state_dict(self.average.module.state_dict())
        export_onnx(network, self.recipe.input_count, path)

    def _load_volume(self, channels: np.ndarray, weight: float) -> TrainingVolume:
        masks = (channels[4], channels[5], channels[6] + channels[7]) if len(channels) > 2 else (channels[1],)
        indices = [np.argwhere(mask > 0.5) for mask in masks] + [np.empty((0, 3))] * (3 - len(masks))
        brain, lesion, core = (rows[:: 1 + len(rows) // 2000] for rows in indices)
        tensor = torch.tensor(channels, dtype=torch.float16, device=self.device)
        return TrainingVolume(tensor, brain, lesion, core, weight)
