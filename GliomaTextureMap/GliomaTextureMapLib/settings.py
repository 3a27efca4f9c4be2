"""What the module keeps in its parameter node, besides nodes and results."""

from typing import Any

from gliomakit.core.labels import RICH_FROM
from gliomakit.mapping.catalog import DEFAULT_METHOD, DEFAULT_THRESHOLD_PERCENT
from gliomakit.scene.exporting import EXPORT_DEFAULTS

USUAL_CONTRASTS = ("t1c", "t1", "t2", "flair", "epic", "rcbv", "p", "q", "md", "fa")

DEFAULTS: dict[str, Any] = {
    "demo_patients": 14,
    # Import and Prepare
    "dicom_folder": "",
    "import_into": "",
    "case_folder": "",
    "n4": False,
    # Biopsies
    "patient": "",
    "add_to_cohort": "",
    # Train
    "cohort": "",
    "sheet": "",
    "pathology": "",
    "contrasts": "",
    "method": DEFAULT_METHOD,
    "classifier": "dlda",
    "threshold_percent": DEFAULT_THRESHOLD_PERCENT,
    "save_model_as": "",
    # Map
    "model": "",
    "whole_brain": False,
    "threshold": RICH_FROM,
    "contrast": "t1c",
    "feature": "glcm_contrast",
    **EXPORT_DEFAULTS,
}
