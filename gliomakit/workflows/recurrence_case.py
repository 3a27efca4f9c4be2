"""From a case folder to its radiomic features, for training and prediction alike."""

from dataclasses import dataclass

from gliomakit.core.errors import naming
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import WEIGHTED
from gliomakit.io.cases import CaseFiles
from gliomakit.prepare.pipeline import PreparedCase, prepare_case
from gliomakit.response.recurrence_features import Region, lesion_region, region_features
from gliomakit.response.recurrence_model import Measuring
from gliomakit.workflows.loading import load_case


@dataclass(frozen=True, eq=False)
class Measured:
    case: PreparedCase
    region: Region
    features: dict[str, float]

    @property
    def notes(self) -> list[str]:
        return [*self.case.notes, *self.region.notes]


def measure_case(files: CaseFiles, measuring: Measuring, progress: Progress = SILENT) -> Measured:
    progress(0, "Reading the images")
    roles = {*measuring.contrasts, *WEIGHTED}  # finding a lesion, or a cavity in it, uses every weighted image
    case = prepare_case(load_case(files, roles), measuring.recipe, progress.part(0.1, 0.8))
    progress(0.8, "Extracting radiomic features")
    with naming(f"{files.name}:"):
        region = lesion_region(
            case.lesion, {role: case.images[role] for role in measuring.contrasts}, measuring.settings
        )
        return Measured(case, region, region_features(region, measuring.settings))
