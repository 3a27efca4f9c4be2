"""Augmented examples for the brain network. Training volumes hold one image of a head, and its brain mask."""

import torch

from gliomakit.network_training.patches import PatchSampler, TrainingVolume


def draw_brain_example(sampler: PatchSampler, volumes: list[TrainingVolume]) -> tuple[torch.Tensor, ...]:
    """Return the network's input, its target, and the loss weight of each voxel."""
    volume, rng = sampler.draw_volume(volumes), sampler.rng
    offset_mm = sampler.draw_uniform((-30, -35, -55), (30, 35, 30)) * rng.choice((1, 1, 2.2))  # also air and neck
    center = volume.brain_indices.mean(0) + offset_mm / sampler.spacing_mm
    matrix = sampler.draw_matrix(sampler.draw_log_uniform(0.87, 1.2))
    image, brain = sampler.sample(volume, matrix, center).split(1)
    image = _randomize_contrast(sampler, image, brain)
    for _ in range(rng.choice((0, 0, 1, 1, 1, 2))):
        offset = sampler.draw_index(volume.brain_indices) - center
        center_mm = 1.1 * matrix.T @ offset * sampler.spacing_mm**2  # biased toward the brain's surface
        image = _add_tumor(sampler, image, brain, center_mm.tolist())
    if sampler.draw_event(0.1):  # skull-stripped
        image = image * brain
    elif sampler.draw_event(0.2):  # the gray, noisy background of MP2RAGE
        air = (1 - image * rng.uniform(1.5, 8)).clamp(0, 1) * (1 - brain)
        image = image + air * rng.uniform(0.4, 1) * (1 + rng.uniform(0.03, 0.2) * torch.randn_like(image))
    if sampler.draw_event(0.02):  # no head at all
        image, brain = sampler.draw_field(sampler.draw_log_uniform(2.5, 60)).abs(), brain * 0
    shading = rng.uniform(0, 0.25) * sampler.draw_field(rng.uniform(60, 150))
    image = image.clamp(min=1e-6) ** sampler.draw_log_uniform(0.65, 1.5) * shading.exp()
    if sampler.draw_event(0.35):
        image = sampler.simulate_thick_slices(image, rng.uniform(3, 8), sampler.draw_slice_axis())
    if sampler.draw_event(0.7):
        image = (image + rng.uniform(0, 0.06) * torch.randn_like(image)).abs()
    for _ in range(rng.choice((0, 0, 1, 1, 2))):
        slab = sampler.draw_slab(12, 110)
        image, brain = image * slab, brain * slab
    is_bright = image > image.mean()  # as in `prepare.network_inputs.scale_head`
    image = image * (is_bright.sum() / ((image * is_bright).sum() + 1e-6) * sampler.draw_log_uniform(0.8, 1.25))
    return image, brain, torch.ones_like(brain)


def _randomize_contrast(sampler: PatchSampler, image: torch.Tensor, brain: torch.Tensor) -> torch.Tensor:
    def remap_intensities() -> torch.Tensor:
        table = 1.5 * torch.rand(sampler.rng.randint(3, 8), device=sampler.device)
        position = (image / 1.8).clamp(0, 0.999) * (len(table) - 1)
        return torch.lerp(table[position.long()], table[position.long() + 1], position.frac())

    if sampler.draw_event(0.25):
        outside = remap_intensities() * (image * sampler.rng.uniform(2, 10)).clamp(0, 1)
        return torch.lerp(outside, remap_intensities() + 0.15, brain)
    return image * (brain + (1 - brain) * sampler.draw_log_uniform(0.5, 1.7)) if sampler.draw_event(0.6) else image


def _add_tumor(sampler: PatchSampler, image: torch.Tensor, brain: torch.Tensor, center_mm: list[float]) -> torch.Tensor:
    """Add up to three nested layers of random intensity, as of edema, an enhancing rim and a cyst or cavity."""
    rng, radius_mm = sampler.rng, sampler.rng.uniform(10, 42)
    depth = sampler.draw_blob_depth(center_mm, radius_mm, rng.uniform(0.03, 0.15))
    texture = (image * brain).sum() / (brain.sum() + 1) * (1 + rng.uniform(0, 0.2) * sampler.draw_field(6))
    border_mm = 0.0
    for _ in range(rng.randint(1, 3)):
        fraction = sampler.to_fraction(depth - border_mm, rng.uniform(0, 3)) * brain
        image = torch.lerp(image, texture * rng.choice((rng.uniform(0.1, 1), rng.uniform(1, 2.6))), fraction)
        border_mm += rng.uniform(1.5, 0.4 * radius_mm)
    return image
