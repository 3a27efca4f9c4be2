"""Adapting a model to the biopsies of the patient who is being mapped."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.io.biopsies import read_biopsies
from gliomakit.io.cases import CaseFiles
from gliomakit.mapping.catalog import DEFAULT_THRESHOLD_PERCENT
from gliomakit.mapping.model import Model
from gliomakit.mapping.sampling import OTHER_FRAME, Place, check_frame, examples_of, features_at, places_of
from gliomakit.prepare.pipeline import PreparedCase


def adapted(model: Model, case: PreparedCase, files: CaseFiles, sheet: Path) -> tuple[Model, PreparedCase]:
    """The model for this patient alone, and the case with notes on what was used."""
    biopsies, left_out = read_biopsies(sheet, [files], model.threshold_percent or DEFAULT_THRESHOLD_PERCENT)
    if any(biopsy.virtual for biopsy in biopsies):
        raise InputError(f"{sheet} has virtual biopsies for {files.name}. A model adapts only to real ones.")
    ras = np.array([biopsy.ras for biopsy in biopsies])
    places, features = places_of(case, ras), features_at(case, model.method, ras)
    check_frame(places, places_of(case, ras * OTHER_FRAME))
    if case.lesion and (places == Place.LESION).mean() < 0.5:
        raise InputError(
            f"{sheet}: most of its {len(ras)} points lie outside the lesion of {files.name}. Give only this patient's "
            "biopsies, or name their column 'patient'."
        )
    usable = (places >= Place.BRAIN) & np.isfinite(features).all(axis=1)
    left_out += [f"{biopsies[n].title}: {Place(places[n]).problem}" for n in np.flatnonzero(~usable)]
    if not usable.any():
        raise InputError(f"{sheet} has no usable biopsy for {files.name}. " + "; ".join(left_out[-5:]))
    used = list(compress(biopsies, usable))
    arrays = model.method.adapt(model.arrays, examples_of(used, features[usable], np.full(len(used), files.patient)))
    notes = [
        f"Adapted to this patient's biopsies {', '.join(biopsy.name for biopsy in used)}.",
        *(f"Left out: {line}" for line in left_out),
    ]
    stamp = model.stamp.with_remark("before adapting to this patient")
    return replace(model, arrays=arrays, stamp=stamp), replace(case, notes=case.notes + notes)
