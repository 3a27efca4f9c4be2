"""Writing a receiver's forms, each followed by its check."""

from dataclasses import replace
from pathlib import Path

from gliomakit.core.progress import Progress
from gliomakit.export import files, gray_series, multiframe, readback, receivers, rtstruct
from gliomakit.export.bundle import Bundle

_FORMS = {
    receivers.REFERENCE: (gray_series.copy_reference, readback.check_reference),
    receivers.SEGMENTATION: (multiframe.write_segmentation, readback.check_segmentation),
    receivers.PARAMETRIC_MAP: (multiframe.write_parametric_map, readback.check_parametric_map),
    receivers.PROBABILITY: (gray_series.write_probability, readback.check_probability),
    receivers.BURN_IN: (gray_series.write_burn_in, readback.check_burn_in),
    receivers.STRUCTURES: (rtstruct.write_structures, readback.check_structures),
    receivers.FILES: (files.write_files, readback.check_files),
}
_REFER_TO_ANATOMY = {receivers.SEGMENTATION, receivers.PARAMETRIC_MAP, receivers.STRUCTURES}


def write_forms(
    bundle: Bundle, receiver: receivers.Receiver, folder: Path, new_study: bool, outline: bool, progress: Progress
) -> None:
    """Raises InputError if anything reads back otherwise than it was meant."""
    readback.check_drawing(bundle)
    bundle = gray_series.outlined(bundle) if outline else bundle
    skipped = set() if bundle.probability else {receivers.PROBABILITY, receivers.PARAMETRIC_MAP}
    if not bundle.destination.slices and (_REFER_TO_ANATOMY & set(receiver.forms) or (new_study and receiver.dicom)):
        progress(0, "Writing the anatomy")
        slices = gray_series.write_anatomy(bundle, folder / receivers.ANATOMY)
        readback.check_anatomy(bundle, folder / receivers.ANATOMY)
        bundle = replace(bundle, destination=replace(bundle.destination, slices=slices))
        skipped.add(receivers.REFERENCE)
    forms = [form for form in receiver.forms if form not in skipped]
    for done, form in enumerate(forms):
        progress(done / len(forms), f"Writing {form} and reading it back")
        for step in _FORMS[form]:
            step(bundle, folder / form)
