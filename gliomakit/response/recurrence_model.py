"""A trained recurrence model: its place in the model file, and what it says of a patient. It needs no scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.roles import title_of
from gliomakit.core.stamp import Stamp
from gliomakit.features.radiomics_settings import RadiomicsSettings
from gliomakit.io.model_file import ModelFile, opened_model, write_model
from gliomakit.learning.decisions import Arrays, logistic
from gliomakit.learning.radiomics_decision import radiomics_log_odds
from gliomakit.learning.unlikeness import unlikeness
from gliomakit.prepare.pipeline import Recipe

_KIND = "recurrence"
_CHOSEN = "the features that the model uses"


@dataclass(frozen=True)
class Measuring:
    """All that decides a case's features."""

    contrasts: tuple[str, ...]
    settings: RadiomicsSettings
    recipe: Recipe
    pyradiomics: str  # its version


@dataclass(frozen=True, eq=False)
class RecurrenceModel:
    """`arrays` hold the classifier and the cohort's profile; `recurrence_rate` is the prior in its probabilities."""

    measuring: Measuring
    names: Sequence[str]
    recurrence_rate: float
    stamp: Stamp
    arrays: Arrays

    def assess(self, features: Mapping[str, float]) -> tuple[float, list[str]]:
        """The probability of recurrence, and the groups of features in which the patient is unlike the cohort."""
        if absent := [name for name in self.names if name not in features]:
            raise InputError(f"This pyradiomics does not give {absent[0]}. Install {self.measuring.pyradiomics}.")
        values = np.array([[features[name] for name in self.names]])
        distances = zip(feature_groups(self.names, self.arrays), unlikeness(self.arrays, values)[0], strict=True)
        return float(logistic(radiomics_log_odds(self.arrays, values))[0]), [g for g, far in distances if far > 1]

    def save(self, path: Path) -> None:
        settings = asdict(self.measuring) | {"recurrence_rate": self.recurrence_rate}
        write_model(ModelFile(_KIND, self.stamp, settings, self.arrays | {"names": np.array(self.names)}), path)

    @staticmethod
    def load(path: Path) -> "RecurrenceModel":
        with opened_model(path, _KIND) as file:
            stored = file.settings
            settings, recipe = RadiomicsSettings(**stored["settings"]), Recipe(**stored["recipe"])
            measuring = Measuring(tuple(stored["contrasts"]), settings, recipe, stored["pyradiomics"])
            names = file.arrays["names"].tolist()
            model = RecurrenceModel(measuring, names, stored["recurrence_rate"], file.stamp, file.arrays)
            model.assess(dict.fromkeys(names, 1.0))  # so that an array that does not fit is blamed on the file
            return model


def feature_groups(names: Sequence[str], decision: Arrays) -> dict[str, np.ndarray]:
    """Which features belong to shape, to each contrast's intensity and texture, and to the classifier."""

    def group_of(name: str) -> str:
        role, feature = name.split()
        if role == "lesion":
            return "the lesion's size and shape"
        return f"{title_of(role)} {'intensity' if feature.startswith('original_firstorder') else 'texture'}"

    owners = np.array([group_of(name) for name in names])
    groups = {group: owners == group for group in dict.fromkeys(owners.tolist())}
    return groups | {_CHOSEN: np.isin(np.arange(len(names)), decision["columns"])}
