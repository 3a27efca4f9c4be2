"""A model's predictions for every voxel of a region."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.labels import RICH_FROM, MapLabel
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.features.texture import BLOCK, FEATURE_NAMES
from gliomakit.mapping.catalog import HU_SPACING_MM
from gliomakit.mapping.hu2015 import texture_extractor
from gliomakit.mapping.lattice import cells_of
from gliomakit.mapping.model import Model
from gliomakit.prepare.pipeline import PreparedCase

_MARGIN_MM = 6  # around the region, for the neighborhoods of targets


@dataclass(frozen=True, eq=False)
class TumorMap:
    """On the brain's voxels around the region. `values`: `probability` and any further maps, 0 where not mapped."""

    region: Volume
    labels: Volume
    values: dict[str, Volume]


def region_of(case: PreparedCase, whole_brain: bool) -> Volume:
    """The lesion; or the brain, on request and when there is no lesion."""
    return case.brain if whole_brain else case.lesion or case.brain


def map_region(model: Model, case: PreparedCase, region: Volume, progress: Progress = SILENT) -> TumorMap:
    """Each voxel takes its cell's prediction, unsmoothed: the value that a biopsy there would be given."""
    cells = cells_of(case, model.method.spacing_mm, region.array)
    box = bounding_box(region.array, _MARGIN_MM / region.grid.spacing_mm + 2)
    region = region.crop(box)
    predicted = model.method.predict_cells(model.arrays, case, cells, progress)
    mapped = np.isfinite(predicted["probability"])
    labels = np.select(
        [~mapped, predicted.pop("unfamiliar"), predicted["probability"] >= RICH_FROM],
        [MapLabel.NOT_MAPPED, MapLabel.OUTSIDE_TRAINING_RANGE, MapLabel.TUMOR_RICH],
        MapLabel.TUMOR_POOR,
    )
    values = {name: np.where(mapped, value, 0).astype(np.float32) for name, value in predicted.items()}
    labels = labels.astype(np.uint8)[cells.of_voxel]
    if not model.beyond_lesion:  # no biopsy supports calling such tissue tumor-rich
        beyond = ~case.lesion.array[box][region.array] if case.lesion else True
        labels[beyond & (labels == MapLabel.TUMOR_RICH)] = MapLabel.OUTSIDE_TRAINING_RANGE
    return TumorMap(
        region,
        _spread(labels, region),
        {name: _spread(value[cells.of_voxel], region) for name, value in values.items()},
    )


def feature_map(case: PreparedCase, role: str, feature: str, region: Volume) -> Volume:
    """One of Hu's features over a region, NaN elsewhere."""
    cells = cells_of(case, HU_SPACING_MM, region.array)
    wanted = np.array(FEATURE_NAMES) == feature
    extract = texture_extractor(case, cells, [role], 256, wanted[None])
    blocks = np.split(cells.indices, range(BLOCK, len(cells.indices), BLOCK))
    values = np.concatenate([extract(block)[:, wanted.argmax()] for block in blocks])
    return _spread(values.astype(np.float32)[cells.of_voxel], region, np.nan)


def _spread(values: np.ndarray, region: Volume, elsewhere: float = 0) -> Volume:
    array = np.full(region.grid.shape, elsewhere, values.dtype)
    array[region.array] = values
    return region.with_array(array)
