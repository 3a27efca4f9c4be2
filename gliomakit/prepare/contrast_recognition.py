"""Which anatomical contrast an image shows, by a network."""

import numpy as np
from scipy.special import log_softmax

from gliomakit.core.roles import ANATOMY
from gliomakit.core.volume import Volume
from gliomakit.prepare.brain import NoBrainError, find_brain
from gliomakit.prepare.inference import run_network
from gliomakit.prepare.network_inputs import compute_intensity_scales, standardize_contrasts
from gliomakit.prepare.tissue import Survey, coarse_brain, coarse_values

_MIN_COVERED_ML = 200  # a thinner slab may lack the ventricles and sinuses that tell contrasts apart


def classify_contrasts(survey: Survey) -> dict[str, dict[str, float]]:
    """Return, for each anatomical image that covers enough brain, the log probability of each role in `ANATOMY`."""
    channels = standardize_contrasts(survey.values, compute_intensity_scales(survey), survey.brain.grid)
    log_probabilities = {}
    for role, values in zip(ANATOMY, channels, strict=True):
        is_valid = np.isfinite(values) & survey.brain.array
        if is_valid.sum() * survey.brain.grid.voxel_ml >= _MIN_COVERED_ML:
            logits = run_network("contrast", np.stack([np.where(is_valid, values, 0), is_valid]))
            log_probabilities[role] = dict(zip(ANATOMY, log_softmax(logits).tolist(), strict=True))
    return log_probabilities


def compute_enhancement_log_odds(t1: Volume) -> float:
    """Return the log odds that a T1-weighted image is T1+C and not native; 0 if it shows too little brain to tell."""
    try:
        brain = coarse_brain(find_brain(t1.canonical()))
    except NoBrainError:
        return 0.0
    log_probabilities = classify_contrasts(Survey(brain, {"t1": coarse_values(t1, brain.grid)}, "t1")).get("t1")
    return log_probabilities["t1c"] - log_probabilities["t1"] if log_probabilities else 0.0
