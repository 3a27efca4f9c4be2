"""A plan drawn on the voxels of its destination, which is what every writer takes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.stamp import NOTICE
from gliomakit.core.volume import Box, Grid, Volume
from gliomakit.export.destination import Destination
from gliomakit.export.plan import TARGET_GRAY, Plan, Region, occupied
from gliomakit.io.dicom_study import plain_text

TARGET_RADIUS_MM = 2.5
MOST_TARGETS = 100

_TARGET_COLOR = (255, 225, 0)
_MOST_CUT_OFF = 0.01  # of a region


@dataclass(frozen=True, eq=False)
class Bundle:
    """`regions`, `spheres` and `probability` lie on boxes cut from `grid`, in the order of the plan's."""

    plan: Plan
    destination: Destination
    regions: list[Region]
    spheres: list[Region]
    probability: Volume | None

    @property
    def grid(self) -> Grid:
        return self.destination.anatomy.grid

    @property
    def objects(self) -> list[Region]:
        return self.regions + self.spheres

    @property
    def notice(self) -> str:
        return f"{self.plan.stamp.text}. {NOTICE}" if self.plan.stamp else NOTICE

    def description(self, content: str) -> str:
        """What a receiver's list of series shows."""
        return " ".join(["Research", *(self.plan.stamp.flags if self.plan.stamp else []), content])

    def box_of(self, part: Volume) -> Box:
        starts = self.grid.nearest_voxel(part.affine[:3, 3]).tolist()
        return tuple(slice(start, start + size) for start, size in zip(starts, part.grid.shape, strict=True))

    def frames_of(self, part: Volume) -> tuple[range, np.ndarray]:
        """The slices that a box touches, and their pixels by slice, row and column."""
        columns, rows, slices = self.box_of(part)
        frames = np.zeros((part.grid.shape[2], *self.grid.shape[1::-1]), part.array.dtype)
        frames[:, rows, columns] = part.array.T
        return range(slices.start, slices.stop), frames


def draw(plan: Plan, destination: Destination) -> Bundle:
    grid = destination.anatomy.grid
    regions = [replace(region, mask=_drawn(region, grid)) for region in plan.regions]
    spheres = [
        Region(name, number, _sphere(ras, grid), _TARGET_COLOR, TARGET_GRAY)
        for number, (name, ras) in enumerate(zip(_names(plan.targets.labels), plan.targets.ras, strict=True), 1)
    ]
    probability = plan.probability and resample(
        plan.probability, _around(plan.probability.grid, grid), nearest=True, outside=0
    )
    return Bundle(plan, destination, regions, spheres, probability)


def check_coverage(plan: Plan, grid: Grid, source: str) -> None:
    """Refuse a plan that the anatomy would cut off, or that has nothing in it."""
    if not plan.regions and not plan.targets.labels:
        raise InputError(f"The map of {plan.case} has no region and no target, so there is nothing to export.")
    if len(plan.targets.labels) > MOST_TARGETS:
        raise InputError(f"There are {len(plan.targets.labels)} targets; the limit is {MOST_TARGETS}. Delete some.")
    for label, inside in zip(plan.targets.labels, grid.contains(plan.targets.ras), strict=True):
        if not inside:
            raise InputError(f"The target {label!r} lies outside {source}. Move it, or give a series that covers it.")
    for region in plan.regions:
        if not grid.contains(region.mask.grid.corners_ras).all():
            share = 1 - grid.contains(region.points_ras).mean()
            if share > _MOST_CUT_OFF:
                raise InputError(
                    f"{share:.0%} of the region {region.name!r} lies outside {source}, and would be cut off. "
                    "Give a series that covers the whole lesion."
                )


def _around(part: Grid, grid: Grid) -> Grid:
    """The box of `grid` that holds all of `part`."""
    corners = grid.to_index(part.corners_ras)
    reach = np.abs(np.linalg.solve(grid.affine[:3, :3], part.affine[:3, :3])).sum(axis=1)
    low = np.clip(np.floor(corners.min(axis=0) - reach), 0, np.array(grid.shape) - 1).astype(int)
    high = np.maximum(np.ceil(corners.max(axis=0) + reach), low).astype(int)
    return grid.crop(tuple(map(slice, low, high + 1)))


def _drawn(region: Region, grid: Grid) -> Volume:
    """A region on another grid: as many of the fullest voxels as make up its volume, so that a thin rim survives.

    Specks lose to solid parts in that choice. Where it moves the center more, each voxel goes by its own center.
    """
    box = _around(region.mask.grid, grid)
    sampled = occupied(resample(region.mask, box))
    if sampled is not None and _coincide(region.mask.grid, box):
        return sampled
    source = Volume(np.pad(region.mask.array, 1).astype(np.float32), region.mask.grid.widened(1, 1).affine)
    share = np.nan_to_num(average_onto(source, box, max(1.0, region.mask.grid.spacing_mm.min())).array)
    share += 0.01 * ndimage.uniform_filter(share, 3, mode="constant")  # equal shares: those among fuller neighbors
    count = int(np.clip(round(region.volume_ml / grid.voxel_ml), 1, share.size))
    least = np.partition(share, -count, axis=None)[-count]
    fullest = occupied(Volume((share >= least - 1e-6) & (share > 1e-4), box.affine))
    center = region.center_ras
    choices = [mask for mask in (fullest, sampled) if mask is not None] or [_sphere(center, grid, radius_mm=0)]
    shifts_mm = [float(np.linalg.norm(replace(region, mask=mask).center_ras - center)) for mask in choices]
    return choices[0 if shifts_mm[0] < 0.25 else np.argmin(shifts_mm)]


def _coincide(one: Grid, other: Grid) -> bool:
    """Whether two grids have the same voxels, in whatever order."""
    corners = other.to_index(one.corners_ras)
    steps = np.abs(np.linalg.solve(other.affine[:3, :3], one.affine[:3, :3]))
    return bool(np.abs(corners - np.rint(corners)).max() < 0.02 and np.allclose(np.sort(steps), (0, 0, 1), atol=1e-3))


def _sphere(ras: np.ndarray, grid: Grid, radius_mm: float = TARGET_RADIUS_MM) -> Volume:
    """A ball whose center of mass is within half a voxel of a point, on coarse voxels and at the edge of the image too.

    Of the radii within a fifth of the nominal one, it has that which centers best. Failing those, it is smaller.
    """
    box = _around(Grid((1, 1, 1), np.block([[1.2 * radius_mm * np.eye(3), ras[:, None]], [0, 0, 0, 1]])), grid)
    offsets = np.moveaxis(np.indices(box.shape), 0, -1) - box.to_index(ras)
    distances_mm = np.linalg.norm(offsets @ box.affine[:3, :3].T, axis=-1)
    balls = [distances_mm <= max(share * radius_mm, distances_mm.min()) for share in np.linspace(1.2, 0, 25)]
    errors = np.array([np.abs(offsets[ball].mean(axis=0)).max() for ball in balls])
    best = errors[:9].argmin() if errors[:9].min() < 0.5 else np.argmax(errors <= max(errors[-1], 0.499))
    sphere = occupied(Volume(balls[best], box.affine))
    assert sphere is not None
    return sphere


def _names(labels: list[str]) -> list[str]:
    """Distinct names for the targets, in characters that any receiver shows."""
    names = [plain_text(label if label.lower().startswith("target") else f"Target {label}")[:56] for label in labels]
    if len(set(names)) < len(names):
        return [f"{name} #{number}" for number, name in enumerate(names, 1)]
    return names
