"""The systems that a bundle can be made for. This file imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Receiver:
    """`forms` name the bundle's folders; `steps` tell the user how to import them. The rest are its demands.

    `axial`: untilted slices at most 2 mm apart, in a square matrix. `classic_only`: no enhanced images.
    """

    title: str
    forms: tuple[str, ...]
    steps: tuple[str, ...]
    square_pixels: bool = False
    axial: bool = False
    classic_only: bool = False

    @property
    def dicom(self) -> bool:
        return FILES not in self.forms

    def shows(self, gray: int | None) -> bool:
        """Whether it gets a region with this burn-in value."""
        return gray is not None or BURN_IN not in self.forms


REFERENCE, ANATOMY = "series-reference", "series-anatomy"
SEGMENTATION, STRUCTURES = "series-segmentation", "series-rtstruct"
BURN_IN, PROBABILITY, PARAMETRIC_MAP = "series-burn-in", "series-probability", "series-parametric-map"
FILES = "navigation-files"
FOLDERS = (REFERENCE, ANATOMY, SEGMENTATION, STRUCTURES, BURN_IN, PROBABILITY, PARAMETRIC_MAP, FILES)

RECEIVERS = {
    "brainlab": Receiver(
        "Brainlab Elements",
        (REFERENCE, SEGMENTATION, PROBABILITY),
        (
            "Import all the series folders together, into the patient named on this sheet.",
            "The regions and the target spheres appear as objects on the anatomical series.",
            "Review and accept the fusion of the probability series (0 to 1000) with the anatomical series.",
            "Plan each trajectory to the center of its target sphere.",
        ),
        square_pixels=True,
    ),
    "stealth": Receiver(
        "Medtronic StealthStation",
        (BURN_IN,),
        (
            f"Import {BURN_IN} as an MR exam of the patient named on this sheet.",
            "Merge it with the navigation exam and review the merge. Register the patient on the original exam.",
            "Build a model of each region by thresholding at its gray value, give or take 50. Targets are 4000.",
            "Plan each trajectory to the center of its target sphere.",
        ),
        axial=True,
    ),
    "radiotherapy": Receiver(
        "Radiotherapy planning",
        (STRUCTURES,),
        (
            f"Import the anatomical series named on this sheet, and then {STRUCTURES}.",
            "Compare each structure's volume with this sheet, and check that the holes in a ring are still open.",
            "Register the anatomical series to the planning CT, and copy the structures across.",
        ),
        classic_only=True,
    ),
    "archive": Receiver(
        "Image archive",
        (SEGMENTATION, PARAMETRIC_MAP),
        (
            "Send the series folders to the archive. They join the study named on this sheet.",
            "Use a viewer that reads SEG and Parametric Map. No navigation system is known to read the latter.",
        ),
    ),
    "files": Receiver(
        "Research navigation (IBIS, CustusX, OpenIGTLink)",
        (FILES,),
        (
            "Load anatomy, labels and probability, as NRRD or as NIfTI.",
            "Load the targets: .mrk.json and the STL surfaces are in LPS; .tag and the CSV are in RAS.",
        ),
    ),
}
