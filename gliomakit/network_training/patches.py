"""Random patches of training volumes, and the random fields and acquisition effects that augment them."""

import math
import random
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_MAX_ROTATION_DEG = 22
_ARBITRARY_ROTATION_PROBABILITY = 0.1
_MAX_WARP_MM, _WARP_SCALE_MM = 4.0, 28


@dataclass(frozen=True, eq=False)
class TrainingVolume:
    """One case as `channels`, a `(c, x, y, z)` tensor with isotropic voxels, and its relative sampling `weight`.

    The indices are `(n, 3)` samples of the voxels of the brain, the lesion and its core.
    """

    channels: torch.Tensor
    brain_indices: np.ndarray
    lesion_indices: np.ndarray
    core_indices: np.ndarray
    weight: float = 1.0


class PatchSampler:
    """Draws tensors of one `shape`, with voxels of `spacing_mm`. Positions are in mm from the patch's center.

    Scalars come from `rng` and fields from PyTorch's generator. No method waits for the GPU.
    """

    def __init__(self, shape: tuple[int, int, int], spacing_mm: float, device: torch.device) -> None:
        self.shape, self.spacing_mm, self.device = shape, spacing_mm, device
        self.rng = random.Random(0)
        self.extent_mm = np.array(shape) * spacing_mm
        axes = [(torch.arange(size, device=device) - (size - 1) / 2) * spacing_mm for size in shape]
        self.positions = torch.stack(torch.meshgrid(*axes, indexing="ij"))

    def to_column(self, values: ArrayLike) -> torch.Tensor:
        """Return one value for each channel as a `(c, 1, 1, 1)` tensor."""
        return torch.tensor(np.asarray(values, np.float32)).to(self.device, non_blocking=True).view(-1, 1, 1, 1)

    def draw_event(self, probability: float) -> bool:
        return self.rng.random() < probability

    def draw_uniform(self, low: ArrayLike, high: ArrayLike, count: int = 3) -> np.ndarray:
        return np.add(low, np.subtract(high, low) * np.array([self.rng.random() for _ in range(count)]))

    def draw_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def draw_volume(self, volumes: list[TrainingVolume]) -> TrainingVolume:
        return self.rng.choices(volumes, [volume.weight for volume in volumes])[0]

    def draw_index(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(indices[self.rng.randrange(len(indices))], float)

    def draw_field(self, scale_mm: float, channel_count: int = 1) -> torch.Tensor:
        """Return a smooth field with mean 0, an SD of about 1 and a correlation length of `scale_mm`."""
        knot_counts = np.maximum(2, np.rint(self.extent_mm / scale_mm).astype(int) + 1).tolist()
        knots = torch.randn(1, channel_count, *knot_counts, device=self.device) * 1.8
        return F.interpolate(knots, self.shape, mode="trilinear", align_corners=True)[0]

    def draw_blob_depth(self, center_mm: ArrayLike, radius_mm: float, roughness: float) -> torch.Tensor:
        """Return the approximate depth in mm inside an irregular ellipsoid; negative outside."""
        offsets = (self.positions - self.to_column(center_mm)) * self.to_column(self.draw_uniform(0.7, 1.4))
        lobes = self.draw_field(1.1 * radius_mm) + 0.45 * self.draw_field(max(0.4 * radius_mm, 3))
        return radius_mm - offsets.square().sum(0, keepdim=True).sqrt() + roughness * radius_mm * lobes

    def draw_matrix(self, scale: float, rotate_freely: bool = False) -> np.ndarray:
        """Return a map from patch mm to source voxels, with rotation, anisotropic scaling and left-right flips."""
        if rotate_freely or self.draw_event(_ARBITRARY_ROTATION_PROBABILITY):
            rotation = Rotation.from_quat([self.rng.gauss(0, 1) for _ in range(4)])
        else:
            rotation = Rotation.from_rotvec(self.draw_uniform(-_MAX_ROTATION_DEG, _MAX_ROTATION_DEG), degrees=True)
        factors = self.draw_uniform(0.9, 1.1) * (self.rng.choice((-1, 1)), 1, 1)
        return np.asarray(rotation.as_matrix() * factors * scale / self.spacing_mm)

    def sample(
        self, volume: TrainingVolume, matrix: np.ndarray, center_index: np.ndarray, mirror_sign: int = 0
    ) -> torch.Tensor:
        """Return the warped patch at `center_index`. With `mirror_sign` ±1, that side in x replaces the other."""
        positions = self.positions + self.rng.uniform(0, _MAX_WARP_MM) / 1.8 * self.draw_field(_WARP_SCALE_MM, 3)
        indices = torch.einsum("ij,jxyz->ixyz", self.to_column(matrix.ravel()).view(3, 3), positions)
        indices = indices + self.to_column(center_index)
        if mirror_sign:
            midline = float(volume.brain_indices[:, 0].mean())
            indices[0] = midline + mirror_sign * (indices[0] - midline).abs()
        grid = indices * self.to_column(2 / (np.array(volume.channels.shape[1:]) - 1)) - 1
        source = volume.channels[None].float()
        return F.grid_sample(source, grid.flip(0).movedim(0, -1)[None], padding_mode="border", align_corners=True)[0]

    def blur(self, volume: torch.Tensor, radius_mm: float) -> torch.Tensor:
        """Return the mean over a cube that extends `radius_mm`, and at least one voxel, from each voxel."""
        radius = max(1, round(radius_mm / self.spacing_mm))
        for padding in np.eye(3, dtype=int) * radius:
            volume = F.avg_pool3d(volume, (2 * padding + 1).tolist(), 1, padding.tolist(), count_include_pad=False)
        return volume

    def to_fraction(self, depth_mm: torch.Tensor, edge_mm: float = 0) -> torch.Tensor:
        """Return each voxel's fraction inside a border that is blurred over `edge_mm` beyond the voxel size."""
        return (depth_mm / (self.spacing_mm + edge_mm) + 0.5).clamp(0, 1)

    def simulate_thick_slices(self, volume: torch.Tensor, thickness_mm: float, axis: int) -> torch.Tensor:
        slice_counts = list(self.shape)
        slice_counts[axis] = min(self.shape[axis], round(self.extent_mm[axis] / thickness_mm))
        return F.interpolate(F.adaptive_avg_pool3d(volume[None], slice_counts), self.shape, mode="trilinear")[0]

    def draw_slice_axis(self) -> int:
        return self.rng.choice((0, 1, 2, 2, 2, 2))

    def draw_slab(self, min_half_width_mm: float, max_half_width_mm: float) -> torch.Tensor:
        """Return the mask of a field of view that is limited along one tilted axis."""
        normal = np.eye(3)[self.draw_slice_axis()] + self.draw_uniform(-0.2, 0.2) * self.rng.choice((0, 1))
        heights = (self.positions * self.to_column(normal)).sum(0, keepdim=True)
        below, above = self.draw_uniform(min_half_width_mm, max_half_width_mm, 2).tolist()
        return ((heights > -below) & (heights < above)).float()
