"""What the module keeps in its parameter node, besides nodes and results."""

from typing import Any

from gliomakit.scene.exporting import EXPORT_DEFAULTS
from gliomakit.scene.models import ModelChoice

MODEL, RECURRENCE_MODEL = ModelChoice("model", "sRANO"), ModelChoice("recurrence_model", "recurrence")
USUAL_CONTRASTS = ("t1c", "t1", "flair", "t2", "aptw")

# What belongs to one scan, and is forgotten when another case is opened. A number of 0 is not given.
SCAN_NODES = ("dce", "vfa", "t1_map", "aif_mask", "tissues")
SCAN_DEFAULTS: dict[str, Any] = {
    "dce_file": "",
    "frame_time_s": 0.0,
    "tr_ms": 0.0,
    "flip_deg": 0.0,
    "vfa_file": "",
    "vfa_angles": "",
    "vfa_tr_ms": 0.0,
    "patient": "",
    "date": "",
    "spectra": "",
}

DEFAULTS: dict[str, Any] = {
    **SCAN_DEFAULTS,
    "demo_patients": 16,
    # Import and Prepare
    "dicom_folder": "",
    "import_into": "",
    "n4": False,
    # DCE
    "t1_source": "vfa",
    "t1_ms": 1400.0,
    "aif": "auto",
    "relaxivity": 3.6,
    "hematocrit": 0.42,
    "motion_correction": True,
    # Add to a cohort
    "add_to_cohort": "",
    # Train
    "cohort": "",
    "parameters": "paper",
    "save_model_as": "",
    # Classify and Timeline
    "model": "",
    "follow_up": "",
    "visit_sheet": "",
    "results": "",
    "criteria": "2.0",
    "plot": "volumes",
    # Recurrence
    "recurrence_model": "",
    "outcome_cohort": "",
    "outcomes": "",
    "recurrence_contrasts": "",
    "in_3d": False,
    "save_recurrence_model_as": "",
    **EXPORT_DEFAULTS,
}
