"""Hu 2015: texture of axial 8×8 windows, PCA per contrast and algorithm, forward selection, and a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import title_of
from gliomakit.features.texture import ALGORITHM_OF, FEATURE_NAMES, WINDOW, block_features, check_levels
from gliomakit.learning.decisions import Arrays, probability
from gliomakit.mapping.catalog import CLASSIFIERS, HU_SPACING_MM
from gliomakit.mapping.lattice import Cells, tissue_on
from gliomakit.mapping.method import Examples, Extractor, Method, familiar_range, outside
from gliomakit.prepare.pipeline import PreparedCase


@dataclass(frozen=True)
class Hu2015(Method):
    """Its arrays: `mean` and `projection` take features to the selected components, named in `selected` with their
    leave-one-out `accuracies`; the classifier's terms follow `learning.decisions`; `familiar` is their usual range.
    """

    name = "hu2015"

    spacing_mm: tuple[float, ...] = HU_SPACING_MM
    classifier: str = "dlda"
    levels: int = 256

    def __post_init__(self) -> None:
        if self.classifier not in CLASSIFIERS:
            raise InputError(f"There is no classifier {self.classifier!r}. Choose one of: {', '.join(CLASSIFIERS)}.")
        check_levels(self.levels)

    def feature_names(self) -> list[str]:
        return [f"{role}_{feature}" for role in self.contrasts for feature in FEATURE_NAMES]

    def extractor(self, case: PreparedCase, cells: Cells, arrays: Arrays | None = None) -> Extractor:
        shape = (len(self.contrasts), len(FEATURE_NAMES))
        needed: np.ndarray = (
            np.ones(shape, bool) if arrays is None else np.reshape(arrays["projection"].any(axis=1), shape)
        )
        return texture_extractor(case, cells, self.contrasts, self.levels, needed)

    def fit(self, examples: Examples, progress: Progress = SILENT) -> Arrays:
        # Imported here because mapping needs no scikit-learn, which takes a second to load.
        from sklearn.pipeline import make_pipeline

        from gliomakit.learning.classifiers import CLASSIFIERS as ESTIMATORS
        from gliomakit.learning.selection import ForwardSelection, GroupedPCA

        if not np.ptp(examples.features, axis=0).any():
            raise InputError("All biopsies look the same in every image. Check their coordinates.")
        estimator = ESTIMATORS[self.classifier]
        pca, selection, classifier = GroupedPCA(self._groups()), ForwardSelection(estimator()), estimator()
        make_pipeline(pca, selection, classifier).fit(examples.features, examples.high)
        arrays = {
            "mean": pca.mean_,
            "projection": pca.projection_[:, selection.selected_],
            "selected": np.array(pca.names_)[selection.selected_],
            "accuracies": np.array(selection.accuracies_),
        }
        _, watched = self._project(arrays, examples.features)
        return arrays | classifier.decision_ | {"familiar": familiar_range(watched)}

    def predict(self, arrays: Arrays, features: np.ndarray) -> Arrays:
        components, watched = self._project(arrays, features)
        return {"probability": probability(arrays, components), "unfamiliar": outside(arrays["familiar"], watched)}

    def _groups(self) -> list[str]:
        """The PCA groups. The raw mean and SD each stand alone."""
        names = ["mean", "SD", *(algorithm.upper() for algorithm in ALGORITHM_OF[2:])]
        return [f"{title_of(role)} {name}" for role in self.contrasts for name in names]

    def _project(self, arrays: Arrays, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The components, and the same with every contrast's mean: texture alone cannot see a wrong brightness."""
        components = (features - arrays["mean"]) @ arrays["projection"]
        return components, np.hstack([components, features[:, :: len(FEATURE_NAMES)]])


METHOD = Hu2015


def texture_extractor(
    case: PreparedCase, cells: Cells, contrasts: Sequence[str], levels: int, needed: np.ndarray
) -> Extractor:
    """The 32 features of each contrast, or at least those that `needed` `(contrasts, 32)` marks.

    A window is centered on its cell. Where it reaches out of the brain, it is filled with the mean of the rest.
    """
    reach = ((WINDOW - 1) / 2, (WINDOW - 1) / 2, 0)
    share, images = tissue_on(case, contrasts, cells.grid.widened(reach, reach))

    def windows_of(array: np.ndarray) -> np.ndarray:
        return sliding_window_view(np.ascontiguousarray(array.transpose(2, 0, 1)), (WINDOW, WINDOW), axis=(1, 2))

    in_brain, windows = windows_of(share > 0), [windows_of(image) for image in images]

    def extract(indices: np.ndarray) -> np.ndarray:
        where = tuple(indices.T[[2, 0, 1]])
        inside = in_brain[where]
        counts = inside.sum(axis=(1, 2))
        edge = counts < WINDOW**2
        features = []
        for of_contrast, wanted in zip(windows, needed, strict=True):
            block = of_contrast[where]
            fill = block[edge].sum(axis=(1, 2)) / np.where(counts[edge], counts[edge], np.nan)
            block[edge] = np.where(inside[edge], block[edge], fill[:, None, None])
            features.append(block_features(block, levels, set(ALGORITHM_OF[wanted])))
        return np.hstack(features)

    return extract
