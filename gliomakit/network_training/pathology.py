"""Simulated pathology, which multiplies the variety of a small cohort and adds the post-operative findings it lacks.

Intensities are in interquartile ranges from the brain's median, in the channel order T1+C, T1, T2, FLAIR.
"""

from dataclasses import dataclass

import numpy as np
import torch

from gliomakit.network_training.patches import PatchSampler


@dataclass(eq=False)
class LesionPatch:
    """`image` and `valid` (1 where a contrast has data) have four channels; the masks are one channel of fractions."""

    image: torch.Tensor
    valid: torch.Tensor
    brain: torch.Tensor
    lesion: torch.Tensor
    enhancing: torch.Tensor
    necrosis: torch.Tensor
    cavity: torch.Tensor

    @classmethod
    def from_channels(cls, channels: torch.Tensor) -> "LesionPatch":
        image, brain, lesion, enhancing, necrosis = channels.split((4, 1, 1, 1, 1))
        return cls(image.nan_to_num(), image.isfinite().float(), brain, lesion, enhancing, necrosis, brain * 0)

    @property
    def core(self) -> torch.Tensor:
        return (self.enhancing + self.necrosis).clamp(0, 1)


def transplant_lesion(sampler: PatchSampler, patch: LesionPatch, donor: LesionPatch) -> None:
    """Blend another patient's lesion, with a margin of its surroundings, into the brain."""
    margin = (sampler.blur(donor.lesion, sampler.rng.uniform(1, 3)) * 2.2).clamp(0, 1)
    weight = margin * donor.brain * patch.brain * (1 - patch.lesion)
    patch.image = torch.lerp(patch.image, donor.image, weight * donor.valid)
    patch.lesion = patch.lesion + weight * donor.lesion
    patch.enhancing = patch.enhancing + weight * donor.enhancing
    patch.necrosis = patch.necrosis + weight * donor.necrosis


def synthesize_lesion(sampler: PatchSampler, patch: LesionPatch, center_mm: np.ndarray) -> None:
    """Add a non-enhancing glioma, through which the brain's own structure shows, and in some a ring-enhancing core."""
    rng = sampler.rng
    radius_mm = rng.uniform(6, 11) if sampler.draw_event(0.45) else rng.uniform(11, 30)
    depth = sampler.draw_blob_depth(center_mm, radius_mm, rng.uniform(0.05, 0.22))
    available = patch.brain * (1 - patch.lesion)
    weight = sampler.to_fraction(depth, rng.uniform(0, 0.35 * radius_mm)) * available
    strength = rng.uniform(0.5 if radius_mm > 10 else 0.8, 1.3)  # a small, faint one cannot be told from cortex
    t1_level = rng.uniform(-1.7, -0.4)
    levels = np.array([t1_level + rng.uniform(-0.3, 0.3), t1_level, rng.uniform(1.5, 3.6), rng.uniform(1.8, 4)])
    texture = rng.uniform(0, 0.2) * (sampler.draw_field(rng.uniform(3, 8)) + sampler.draw_field(15))
    tissue = sampler.to_column(strength * levels) * (1 + texture) + rng.uniform(0.1, 0.55) * patch.image
    if sampler.draw_event(0.35):  # T2-FLAIR mismatch
        center = sampler.to_fraction(depth - rng.uniform(2, 5), 3)
        tissue = tissue + center * sampler.to_column(rng.uniform(0.3, 1) * np.array([-0.7, -0.7, 1, -levels[3]]))
    patch.image = torch.lerp(patch.image, tissue, weight)
    patch.lesion = patch.lesion + sampler.to_fraction(depth) * available
    if sampler.draw_event(0.3):
        depth = torch.minimum(depth, sampler.draw_blob_depth(center_mm, radius_mm * rng.uniform(0.4, 0.9), 0.15))
        wall_mm = sampler.draw_log_uniform(1.5, 10) * (0.35 * sampler.draw_field(8)).exp()
        core, necrosis = (sampler.to_fraction(value) * available for value in (depth, depth - wall_mm))
        rim = sampler.to_column(sampler.draw_uniform((1.8, -1, 0.3, 0.5), (7, 0, 2.5, 3), 4)) * (1 + texture)
        patch.image = torch.lerp(torch.lerp(patch.image, rim, core), _draw_necrotic_fluid(sampler), necrosis)
        patch.enhancing, patch.necrosis = patch.enhancing + core - necrosis, patch.necrosis + necrosis


def remove_enhancement(sampler: PatchSampler, patch: LesionPatch, partly: bool) -> None:
    """Replace T1+C by T1 in the whole core, which makes a non-enhancing tumor, or `partly`, which breaks the rim."""
    region = (3 * (sampler.draw_field(30) - 0.3)).clamp(0, 1) if partly else torch.ones_like(patch.brain)
    region = region * patch.valid[1:2]
    weight = (sampler.blur(patch.core, 2) * 3).clamp(0, 1) * region
    patch.image = torch.cat([torch.lerp(patch.image[:1], patch.image[1:2], weight), patch.image[1:]])
    patch.enhancing = patch.enhancing * (1 - region)
    if not partly:
        patch.necrosis = patch.necrosis * (1 - region)


def make_core_cystic(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Fill the core with homogeneous fluid, leaving a thin ring."""
    interior = ((sampler.blur(patch.core, sampler.rng.uniform(1.5, 3.5)) - 0.85) / 0.12).clamp(0, 1) * patch.core
    patch.image = torch.lerp(patch.image, _draw_necrotic_fluid(sampler), interior)
    patch.enhancing = patch.enhancing * (1 - interior)
    patch.necrosis = torch.maximum(patch.necrosis, interior)


def vary_lesion_contrast(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Scale and shift the lesion's and its core's departure from normal brain, separately in each contrast."""
    lesion, core = sampler.blur(torch.cat([patch.lesion, patch.core]), 1).split(1)
    factors = sampler.to_column(sampler.draw_uniform((-0.45, -0.4, -0.35, -0.4), (0.5, 0.5, 0.5, 0.3), 4))
    offsets = sampler.to_column(sampler.draw_uniform((-0.3, -0.4, -0.7, -0.8), (0.3, 0.4, 0.7, 0.6), 4))
    patch.image = patch.image * (1 + factors * lesion) + offsets * core


def add_cavity(sampler: PatchSampler, patch: LesionPatch, center_mm: np.ndarray, with_blood: bool) -> None:
    """Add a resection cavity of CSF-like fluid. Blood in it is bright on both T1 and T1+C."""
    rng = sampler.rng
    depth = sampler.draw_blob_depth(center_mm, rng.uniform(9, 26), rng.uniform(0.04, 0.14))
    weight = sampler.to_fraction(depth) * patch.brain
    t1_level = rng.uniform(-3.6, -1.9)
    levels = [t1_level + rng.uniform(-0.3, 0.3), t1_level, rng.uniform(3, 6), rng.uniform(-4.5, -1.2)]
    fluid = sampler.to_column(levels) + rng.uniform(0, 0.15) * sampler.draw_field(6, 4)
    if with_blood:
        lining = sampler.to_fraction(rng.uniform(0, 6) + 3 * sampler.draw_field(14) - depth)
        fluid = torch.lerp(fluid, _draw_blood(sampler), lining)
    patch.image = torch.lerp(patch.image, fluid, weight)
    patch.lesion, patch.enhancing = patch.lesion * (1 - weight), patch.enhancing * (1 - weight)
    patch.necrosis, patch.cavity = patch.necrosis * (1 - weight), weight


def add_hemorrhage(sampler: PatchSampler, patch: LesionPatch, center_mm: np.ndarray) -> None:
    """Add T1-bright blood to the lesion. It is not enhancing tumor."""
    weight = sampler.to_fraction(sampler.draw_blob_depth(center_mm, sampler.rng.uniform(4, 13), 0.2), 1) * patch.lesion
    patch.image = torch.lerp(patch.image, _draw_blood(sampler), weight)
    patch.necrosis = patch.necrosis + patch.enhancing * weight
    patch.enhancing = patch.enhancing * (1 - weight)


def add_vessels(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Add bright curves to T1+C, where two smooth fields both cross zero."""
    rng, radius_mm, scale_mm = sampler.rng, sampler.rng.uniform(0.7, 1.5), sampler.rng.uniform(28, 50)
    fields = sampler.draw_field(scale_mm, 2) + 0.15 * sampler.draw_field(10, 2)
    gradients = torch.stack(torch.gradient(fields, spacing=sampler.spacing_mm, dim=(1, 2, 3)))
    squared_mm = (fields.square() / (gradients.square().sum(0) + 1e-6)).sum(0, keepdim=True)
    width_mm = max(radius_mm, 0.6 * sampler.spacing_mm)
    vessels = (-squared_mm / width_mm**2).exp() * (1 - patch.core) * sampler.draw_field(40).clamp(0, 1)
    patch.image = patch.image + vessels * sampler.to_column([rng.uniform(3, 8) * (radius_mm / width_mm) ** 2, 0, 0, 0])


def add_sinuses(sampler: PatchSampler, patch: LesionPatch) -> None:
    """Add venous sinuses at the brain's surface, which enhance and can be bright on FLAIR too."""
    surface = (1 - (sampler.blur(patch.brain, 5) - 0.45).abs() / 0.3).clamp(0, 0.5) * 2
    weight = surface * (4 * (sampler.draw_field(sampler.rng.uniform(14, 24)) - 1.3)).clamp(0, 1) * (1 - patch.lesion)
    levels = sampler.to_column(sampler.draw_uniform((3, -1.5, -2, -2), (8, 1, 2, 5.5), 4))
    patch.image, patch.brain = torch.lerp(patch.image, levels, weight), torch.maximum(patch.brain, weight)


def _draw_necrotic_fluid(sampler: PatchSampler) -> torch.Tensor:
    t1_level = sampler.rng.uniform(-2.8, -0.6)
    levels = [t1_level + sampler.rng.uniform(-0.2, 0.4), t1_level, *sampler.draw_uniform((2, -2.5), (5.5, 4), 2)]
    return sampler.to_column(levels) + sampler.rng.uniform(0, 0.3) * sampler.draw_field(6, 4)


def _draw_blood(sampler: PatchSampler) -> torch.Tensor:
    t1_level = sampler.rng.uniform(1.5, 5)
    levels = [t1_level * sampler.rng.uniform(0.7, 1.15), t1_level, *sampler.draw_uniform(-1.5, 3.5, 2)]
    return sampler.to_column(levels) * (1 + 0.15 * sampler.draw_field(5))
