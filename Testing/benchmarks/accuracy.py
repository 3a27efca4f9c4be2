"""The mapping methods on held-out patients' voxels: the mean and SD over 20 draws of eight biopsies a patient.

Arguments name the methods to compare; by default, all.
"""

import sys
import warnings
from dataclasses import replace

from gliomakit.io.cases import find_cohort, read_case
from Testing.benchmarks.timing import data_folder, use_one_core
from Testing.proxy_tasks import (
    METHODS,
    PAPER_CONTRASTS,
    REAL_CONTRASTS,
    compare,
    fit_without_patient,
    is_core,
    is_enhancing,
    is_rich,
    measure_outline_agreement,
    phantom_patients,
    real_patients,
)

use_one_core()
warnings.simplefilter("ignore", RuntimeWarning)
real, phantom = real_patients(data_folder()), phantom_patients("core")
flat = [
    replace(p, features={k: v * (not k.startswith(("depth", "distance"))) for k, v in p.features.items()}) for p in real
]
TASKS = {
    "real: core against edema": (real, REAL_CONTRASTS, is_core),
    "real: the six patients that the lesion networks never saw": (real[:6], REAL_CONTRASTS, is_core),
    "real: the same six, without depth": (flat[:6], REAL_CONTRASTS, is_core),
    "real: core against edema, without depth": (flat, REAL_CONTRASTS, is_core),
    "real: core against edema, without T1+C": (real, REAL_CONTRASTS[1:], is_core),
    "real: enhancing against the rest": (real, REAL_CONTRASTS, is_enhancing),
    "real: enhancing against the rest, without T1+C": (real, REAL_CONTRASTS[1:], is_enhancing),
    "phantom": (phantom, PAPER_CONTRASTS, is_rich),
    "phantom: texture alone": (phantom, ("epic",), is_rich),
    "phantom: hotspots at the edge": (phantom_patients("edge"), PAPER_CONTRASTS, is_rich),
}
for task, (patients, contrasts, is_high) in TASKS.items():
    print(task)
    for method in sys.argv[1:] or METHODS:
        figures = compare(patients, method, contrasts, is_high, draws=20)
        print(f"  {method}:", ", ".join(f"{key} {v.mean():.3f} ± {v.std():.3f}" for key, v in figures.items()))

print("real: fraction of lesion voxels that keep their class with an outline 5 mm wider")
for index, files in enumerate(find_cohort(data_folder() / "glioma")):
    agreement = measure_outline_agreement(fit_without_patient(real, index), read_case(files, REAL_CONTRASTS))
    print(f"  {files.name}: {agreement:.4f}")
