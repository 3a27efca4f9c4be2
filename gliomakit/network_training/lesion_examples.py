"""Augmented examples for the lesion and contrast networks.

Training volumes hold the standardized T1+C, T1, T2 and FLAIR (NaN without data), then the masks of the brain, the
lesion, its enhancing zone and its necrosis.
"""

import numpy as np
import torch

from gliomakit.network_training import pathology
from gliomakit.network_training.patches import PatchSampler, TrainingVolume
from gliomakit.network_training.pathology import LesionPatch

_KEEP_PROBABILITIES = (0.9, 0.5, 0.82, 0.55)  # of T1+C, T1, T2 and FLAIR, in examples that drop contrasts
_WHOLE_BRAIN_MM = 140  # a patch at least this wide is centered on the brain; a smaller one nearer to a lesion


def draw_lesion_example(sampler: PatchSampler, volumes: list[TrainingVolume]) -> tuple[torch.Tensor, ...]:
    """Return the input (4 contrasts, 4 validity masks), the targets (`LESION_OUTPUTS`) and their loss weights."""
    is_kept = [True] * 4
    if sampler.draw_event(0.85):
        is_kept = [sampler.draw_event(probability) for probability in _KEEP_PROBABILITIES]
        is_kept[0] |= not any(is_kept)
    patch = _draw_patch(sampler, volumes, has_t1=is_kept[1])
    valid = patch.valid * sampler.to_column(is_kept)
    visible = valid.amax(0, keepdim=True)
    targets = torch.cat([patch.lesion, patch.enhancing, patch.necrosis, patch.cavity]).clamp(0, 1)
    return torch.cat([patch.image * valid, valid]), targets, torch.cat([visible, valid[:1], visible, visible])


def draw_contrast_example(sampler: PatchSampler, volumes: list[TrainingVolume]) -> tuple[torch.Tensor, ...]:
    """Return a case's four contrasts as `(4, 2, x, y, z)` inputs, their class indices, and 1 for those with data."""
    patch = _draw_patch(sampler, volumes, has_t1=True)
    inputs = torch.stack([patch.image * patch.valid, patch.valid], 1)
    return inputs, torch.arange(4, device=sampler.device), (patch.valid.mean((1, 2, 3)) > 0.02).float()


def _draw_patch(sampler: PatchSampler, volumes: list[TrainingVolume], has_t1: bool) -> LesionPatch:
    patch, lesion_mm = _draw_anatomy(sampler, volumes)
    if sampler.draw_event(0.14):
        pathology.remove_enhancement(sampler, patch, partly=False)
    elif sampler.draw_event(0.15):
        pathology.make_core_cystic(sampler, patch)
    if sampler.draw_event(0.12):
        pathology.remove_enhancement(sampler, patch, partly=True)
    if sampler.draw_event(0.6):
        pathology.vary_lesion_contrast(sampler, patch)
    if has_t1 and sampler.draw_event(0.12):
        pathology.add_hemorrhage(sampler, patch, lesion_mm)
    if sampler.draw_event(0.25):
        pathology.add_vessels(sampler, patch)
    if sampler.draw_event(0.12):
        center_mm = lesion_mm + sampler.draw_uniform(-12, 12)
        pathology.add_cavity(sampler, patch, center_mm, with_blood=has_t1 and sampler.draw_event(0.6))
    if sampler.draw_event(0.3):
        pathology.add_sinuses(sampler, patch)
    _vary_brain_mask(sampler, patch)
    _simulate_acquisition(sampler, patch)
    return patch


def _draw_anatomy(sampler: PatchSampler, volumes: list[TrainingVolume]) -> tuple[LesionPatch, np.ndarray]:
    """Return a brain with its own lesion, another one, both or neither, and a position in the last one."""
    host = sampler.draw_volume(volumes)
    matrix, brain_center = sampler.draw_matrix(sampler.draw_log_uniform(0.85, 1.25)), host.brain_indices.mean(0)
    has_lesion = len(host.lesion_indices) > 0
    mirror_sign = 0
    if has_lesion and sampler.draw_event(0.42):  # two copies of the healthier hemisphere
        mirror_sign = -1 if host.lesion_indices[:, 0].mean() > brain_center[0] else 1
    keeps_lesion = has_lesion and not mirror_sign
    indices = host.core_indices if len(host.core_indices) and sampler.draw_event(0.5) else host.lesion_indices
    focus = sampler.draw_index(indices) if keeps_lesion else _draw_brain_index(sampler, host)
    width_mm = sampler.extent_mm.min()
    center = focus + (brain_center - focus) * min(1, width_mm / _WHOLE_BRAIN_MM) ** 3
    center = center + sampler.draw_uniform(-1, 1) * min(14, width_mm / 6) / sampler.spacing_mm
    patch = LesionPatch.from_channels(sampler.sample(host, matrix, center, mirror_sign))
    if sampler.draw_event(0.2 if keeps_lesion else 0.85):
        focus = _draw_brain_index(sampler, host) if keeps_lesion else focus
        donor = sampler.draw_volume(volumes)
        if len(donor.lesion_indices) and sampler.draw_event(0.55):
            donor_matrix = sampler.draw_matrix(sampler.draw_log_uniform(0.85, 2.8), rotate_freely=True)
            offset = donor_matrix @ np.linalg.solve(matrix, focus - center)
            channels = sampler.sample(donor, donor_matrix, donor.lesion_indices.mean(0) - offset)
            pathology.transplant_lesion(sampler, patch, LesionPatch.from_channels(channels))
        else:
            pathology.synthesize_lesion(sampler, patch, np.linalg.solve(matrix, focus - center))
    return patch, np.linalg.solve(matrix, focus - center)


def _draw_brain_index(sampler: PatchSampler, host: TrainingVolume) -> np.ndarray:
    """Return a voxel of the brain, often near the cortex, where a small lesion resembles a sulcus."""
    indices = [sampler.draw_index(host.brain_indices) for _ in range(sampler.rng.choice((1, 1, 4)))]
    return max(indices, key=lambda index: float(np.linalg.norm(index - host.brain_indices.mean(0))))


def _vary_brain_mask(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Tighten the mask, or widen it over simulated CSF, dura and veins, which masks of unstripped heads include."""
    threshold = 0.5
    if sampler.draw_event(0.55):
        widens = sampler.draw_event(0.75)
        if widens:
            low, high = (-3, -3.2, -1.5, -4), (0.5, -0.8, 4.5, -0.5)
            texture = sampler.draw_field(sampler.rng.uniform(3, 8), 4) * sampler.to_column((1.1, 0.5, 1, 0.8))
            shell = sampler.to_column(sampler.draw_uniform(low, high, 4)) + texture
            veins = (sampler.draw_field(sampler.rng.uniform(6, 16)) - sampler.rng.uniform(0, 1.5)).clamp(0, 1)
            shell = shell + veins * sampler.to_column((sampler.rng.uniform(3, 8), 1, -1, sampler.rng.uniform(0, 3)))
            patch.image = torch.lerp(shell, patch.image, patch.brain)
        patch.brain = sampler.blur(patch.brain, 3) + 0.04 * sampler.draw_field(25).clamp(-1.5, 1.5)
        threshold = sampler.rng.uniform(0.1, 0.4) if widens else sampler.rng.uniform(0.55, 0.8)
    patch.valid = patch.valid * (patch.brain > threshold)


def _simulate_acquisition(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Vary slice thickness, alignment, coverage, contrast, shading and noise."""
    rng, channels = sampler.rng, list(patch.image.split(1))
    thick_probability, axis = rng.choice((0, 0.25, 0.25, 0.85)), sampler.draw_slice_axis()
    for index in range(4):
        if sampler.draw_event(thick_probability):
            axis = sampler.draw_slice_axis() if sampler.draw_event(0.2) else axis
            channels[index] = sampler.simulate_thick_slices(channels[index], rng.uniform(2.5, 7), axis)
        if index and sampler.draw_event(0.15):
            shifted = channels[index].roll([rng.randint(-1, 1) for _ in range(3)], (1, 2, 3))
            channels[index] = torch.lerp(channels[index], shifted, 1 / sampler.spacing_mm)
        if sampler.draw_event(0.03):
            patch.valid[index] *= sampler.draw_slab(5, 60)[0]
    if sampler.draw_event(0.06):
        patch.valid = patch.valid * sampler.draw_slab(15, 70)
    image = torch.cat(channels)
    gains = np.exp(sampler.draw_uniform(-0.25, 0.25, 4) + sampler.draw_uniform(-0.22, 0.22, 8).reshape(2, 4))
    image = image * torch.where(image > 0, sampler.to_column(gains[0]), sampler.to_column(gains[1]))
    if sampler.draw_event(0.6):  # shading multiplies the signal above black, and widens the interquartile range
        amplitudes, black = sampler.draw_uniform(0, 0.08, 4), sampler.draw_uniform((3, 3, 2, 3), (6, 6, 3.5, 6), 4)
        shading = sampler.draw_field(rng.uniform(50, 120), 4) * sampler.to_column(amplitudes)
        image = image + (image + sampler.to_column(black)) * shading.expm1()
        image = image / sampler.to_column(np.hypot(1, amplitudes * black))
    noise_sd = sampler.draw_uniform(0, 1, 4) ** 2 * 0.4 / sampler.spacing_mm
    noise = torch.randn_like(image) * sampler.to_column(noise_sd)
    patch.image = image + noise + sampler.to_column(sampler.draw_uniform(-0.2, 0.2, 4))
