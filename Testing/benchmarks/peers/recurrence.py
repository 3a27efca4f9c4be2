"""Radiomics of a real case's four contrasts, and the validation of a study of the abstract's size."""

from functools import partial

import numpy as np
from radiomics.featureextractor import RadiomicsFeatureExtractor

from gliomakit.core.itk import to_itk
from gliomakit.core.resample import average_onto, resample
from gliomakit.features.radiomics_settings import RadiomicsSettings
from gliomakit.io.cases import find_cohort
from gliomakit.response.recurrence_features import lesion_region, region_features
from gliomakit.response.recurrence_study import run_recurrence_study
from gliomakit.workflows.recurrence_case import measure_case
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.recurrence import MEASURING, noise_table
from Testing.benchmarks.timing import cpu_seconds, data_folder


def ours(lesion, images, settings):
    return region_features(lesion_region(lesion, images, settings), settings)


def plain(lesion, images, settings):
    """One call for each contrast, with the same feature classes, bands and bin width."""
    flat = settings.dimensions == 2
    extractor = RadiomicsFeatureExtractor(binWidth=settings.bin_widths["weighted"], force2D=flat, additionalInfo=False)
    extractor.enableImageTypeByName("Wavelet")
    extractor.enableFeatureClassByName("shape", not flat)
    areas = lesion.array.sum(axis=(0, 1))
    mask = lesion.with_array(lesion.array & (np.arange(len(areas)) == areas.argmax())) if flat else lesion
    return [extractor.execute(to_itk(image), to_itk(mask)) for image in images.values()]


def validate(table):
    study = run_recurrence_study(table)
    return study.results, study.differences


def compare(scratch):
    case = measure_case(find_cohort(data_folder() / "glioma")[2], MEASURING).case
    grid = case.reference.canonical().grid
    lesion = resample(case.zones.with_array(case.zones.array > 0), grid)
    images = {role: resample(case.images[role], grid, outside=0) for role in MEASURING.contrasts}
    coarse = grid.with_spacing(2)
    averaged = resample(lesion, coarse), {role: average_onto(image, coarse) for role, image in images.items()}
    seconds = {}
    for name, least, given in (
        ("2D", 2, (lesion, images, RadiomicsSettings(2))),
        ("3D", 2, (lesion, images, RadiomicsSettings(3))),
        ("3D, images already at 2 mm", 0, (*averaged, RadiomicsSettings(3))),
    ):
        seconds[name], theirs = cpu_seconds(partial(ours, *given)), cpu_seconds(partial(plain, *given), 1)
        yield Comparison(f"Radiomics in {name}", "plain pyradiomics calls", seconds[name], theirs, least)
    nested = cpu_seconds(partial(validate, noise_table(0)), 1)
    yield Comparison("Nested validation, 89 × 2,600", "our 89 extractions in 2D", nested, 89 * seconds["2D"], 1)
