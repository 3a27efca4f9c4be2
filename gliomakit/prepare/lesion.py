"""The lesion and its zones by two networks: one finds it in the whole brain, and one delineates it at 1 mm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import expit

from gliomakit.core.labels import Zone
from gliomakit.core.progress import in_parallel
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.prepare.inference import SIZE_MULTIPLE, interpolate_mask, run_network
from gliomakit.prepare.network_inputs import (
    FINE_SPACING_MM,
    LESION_OUTPUTS,
    compute_intensity_scales,
    standardize_contrasts,
)
from gliomakit.prepare.orientation import find_upright_rotation, rotate_channels
from gliomakit.prepare.tissue import Survey

_MIN_LESION_ML = 0.25
_CONFIDENT_LOGIT, _POSSIBLE_LOGIT = 2.2, -1.4  # probabilities of 0.9 and 0.2
_NO_DATA_LOGIT, _ABSENT_LOGIT = -1.5, -20
_MAX_UNCERTAIN_FOCI = 4
_MIN_FINE_SIZE = 48  # that of the training patches
_CONNECTIVITY = np.ones((3, 3, 3))
_MIN_FOCUS_FRACTION = 0.05  # of the largest component's volume, for a focus that does not enhance
_CONTEXT_MM = 6  # around the region that the fine network sees, before it is widened to a multiple of 16 voxels
_NONVIABLE_LOGIT = -1.0  # a probability of 0.27: a target avoids even possible necrosis


@dataclass(frozen=True, eq=False)
class LesionLogits:
    """A network's logits on `grid`, by the names of `LESION_OUTPUTS`."""

    grid: Grid
    channels: dict[str, np.ndarray]

    def resample_channel(self, name: str, grid: Grid) -> np.ndarray:
        return resample(Volume(self.channels[name], self.grid.affine), grid, outside=_ABSENT_LOGIT).array

    def assign_zones(self, grid: Grid) -> np.ndarray:
        """Return a `Zone` for every voxel of `grid`. A cavity counts as necrosis, since neither is viable tissue."""
        enhancing, necrosis, cavity = (expit(self.resample_channel(name, grid)) for name in LESION_OUTPUTS[1:])
        necrosis = np.maximum(necrosis, cavity)
        core_zones = np.where(enhancing > necrosis, np.int8(Zone.ENHANCING), np.int8(Zone.NECROSIS))
        return np.where(enhancing + necrosis > 0.5, core_zones, np.int8(Zone.NON_ENHANCING))

    def find_nonviable(self) -> Volume:
        """Return the voxels that may be necrosis or a resection cavity."""
        logits = np.maximum(self.channels["necrosis"], self.channels["cavity"])
        return Volume(logits > _NONVIABLE_LOGIT, self.grid.affine)


class LesionSegmenter:
    """Runs the networks on one case's aligned `images`, whose intensities must be those that `survey` averages."""

    def __init__(self, survey: Survey, images: dict[str, Volume], brain: Volume) -> None:
        self.survey, self.images, self.brain = survey, images, brain
        self.scales = compute_intensity_scales(survey)
        self._rotation = find_upright_rotation(survey.brain)

    @cached_property
    def coarse_logits(self) -> LesionLogits:
        """The mean over the brain and its mirror image."""
        inputs = self._build_inputs(self.survey.values, self.survey.brain)
        logits = np.mean([self._run_upright("lesion_coarse", inputs, x_sign) for x_sign in (1, -1)], axis=0)
        channels = _mask_logits(logits, inputs)
        return LesionLogits(self.survey.brain.grid, dict(zip(LESION_OUTPUTS, channels, strict=True)))

    @cached_property
    def detected(self) -> Volume | None:
        """The lesion on the survey's grid, or None if the network detects none."""
        logits = self.coarse_logits.channels
        mask = self.survey.brain.with_array(logits["lesion"] > 0)
        foci = _select_foci(mask, logits["lesion"] > _CONFIDENT_LOGIT, logits["enhancing"] > 0)
        return foci if foci.array.any() else None

    def interpolate_detected(self) -> Volume | None:
        """Return the detected lesion on the brain's grid, from the coarse network alone."""
        if not self.detected:
            return None
        return self._interpolate_mask(self.detected, self.coarse_logits.channels["lesion"])

    def predict_fine(self, region: Volume) -> LesionLogits:
        """Return logits at 1 mm around each connected component of the mask `region`, which may lie on any grid."""
        lattice, region = self.brain.grid.with_spacing(FINE_SPACING_MM), region.crop(bounding_box(region.array))
        boxes: list[np.ndarray] = []  # start and stop indices in the lattice
        components = ndimage.find_objects(ndimage.label(region.array, _CONNECTIVITY)[0])
        for component in sorted(components, key=lambda box: -region.array[box].size):
            corners = lattice.to_index(region.grid.crop(component).corners_ras)
            start, stop = np.floor(corners.min(axis=0) - _CONTEXT_MM), np.ceil(corners.max(axis=0) + _CONTEXT_MM) + 1
            if not any((start >= box[0]).all() and (stop <= box[1]).all() for box in boxes):
                extra = (np.maximum(stop - start, _MIN_FINE_SIZE) - (stop - start)) // 2
                extra += (start - stop - 2 * extra) % SIZE_MULTIPLE // 2
                boxes.append(np.array([start - extra, stop + extra], int))
        origin, end = np.min(boxes, axis=0)[0], np.max(boxes, axis=0)[1]
        grid = lattice.widened(-origin, end - lattice.shape)
        logits = np.full((len(LESION_OUTPUTS), *grid.shape), _ABSENT_LOGIT, np.float32)
        for start, stop in boxes:
            box = tuple(map(slice, start - origin, stop - origin))
            np.maximum(logits[:, *box], self._predict_patch(grid.crop(box)), out=logits[:, *box])
        return LesionLogits(grid, dict(zip(LESION_OUTPUTS, logits, strict=True)))

    def segment(self) -> tuple[Volume, LesionLogits] | None:
        """Return the lesion on the brain's grid and the fine logits, or None if no lesion is found.

        The coarse network proposes foci, and the fine one must confirm each. If the coarse network is confident of
        none, as with a small lesion, its best components are tried, and the fine network alone draws the border.
        """
        if not (proposals := self.detected or self._propose_uncertain_foci()):
            return None
        fine = self.predict_fine(proposals)
        logits = fine.channels["lesion"]
        if self.detected:
            logits = (logits + self.coarse_logits.resample_channel("lesion", fine.grid)) / 2
        is_confirmed = resample(proposals, fine.grid).array & (fine.channels["lesion"] > _CONFIDENT_LOGIT)
        foci = _select_foci(Volume(logits > 0, fine.grid.affine), is_confirmed, fine.channels["enhancing"] > 0)
        lesion = self._interpolate_mask(foci, logits)
        return (lesion, fine) if lesion else None

    def _propose_uncertain_foci(self) -> Volume | None:
        logits = self.coarse_logits.channels["lesion"]
        labels, _ = ndimage.label(logits > _POSSIBLE_LOGIT, _CONNECTIVITY)
        scores = np.bincount(labels[logits > 0], logits[logits > 0])
        best_labels = np.argsort(-scores)[: min(_MAX_UNCERTAIN_FOCI, np.count_nonzero(scores))]
        return self.survey.brain.with_array(np.isin(labels, best_labels)) if len(best_labels) else None

    def _predict_patch(self, grid: Grid) -> np.ndarray:
        arrays = in_parallel(lambda role: average_onto(self.images[role], grid).array, list(self.scales))
        inputs = self._build_inputs(dict(zip(self.scales, arrays, strict=True)), resample(self.brain, grid))
        return _mask_logits(self._run_upright("lesion_fine", inputs), inputs)

    def _run_upright(self, name: str, inputs: np.ndarray, x_sign: int = 1) -> np.ndarray:
        matrix = np.diag([x_sign, 1, 1]) @ self._rotation
        return rotate_channels(run_network(name, rotate_channels(inputs, matrix)), matrix.T)

    def _interpolate_mask(self, mask: Volume, logits: np.ndarray) -> Volume | None:
        lesion = interpolate_mask(mask, logits, self.brain.grid).array & self.brain.array
        return self.brain.with_array(lesion) if lesion.any() else None

    def _build_inputs(self, values: dict[str, np.ndarray], brain: Volume) -> np.ndarray:
        contrasts = standardize_contrasts(values, self.scales, brain.grid)
        is_valid = np.isfinite(contrasts) & brain.array
        return np.concatenate([np.where(is_valid, contrasts, 0), is_valid], dtype=np.float32)


def _select_foci(mask: Volume, is_confident: np.ndarray, is_enhancing: np.ndarray) -> Volume:
    """Return the components of `mask` with a confident voxel that are not tiny, nor small beside the largest."""
    labels, count = ndimage.label(mask.array, _CONNECTIVITY)
    sizes_ml, confident_ml, enhancing_ml = (
        np.bincount(labels[mask.array & part], minlength=count + 1) * mask.grid.voxel_ml
        for part in (mask.array, is_confident, is_enhancing)
    )
    is_focus = (sizes_ml >= _MIN_LESION_ML) & (confident_ml > 0)
    is_focus &= (sizes_ml >= _MIN_FOCUS_FRACTION * sizes_ml[is_focus].max(initial=0)) | (enhancing_ml > 0)
    return mask.with_array(is_focus[labels])


def _mask_logits(logits: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Training has no loss where no contrast has data, so logits there are limited to a negative value."""
    logits = np.where(inputs[4:].any(axis=0), logits, np.minimum(logits, _NO_DATA_LOGIT))
    logits[1] = np.where(inputs[4], logits[1], np.minimum(logits[1], _NO_DATA_LOGIT))  # enhancement needs T1+C
    return logits
