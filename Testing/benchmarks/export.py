"""The anatomy check of export, on every pair of real patients."""

import logging
import re
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.export.plan import Plan
from gliomakit.export.safety import align
from gliomakit.io.images import read_volume
from gliomakit.prepare.coarse import trimmed
from Testing.benchmarks.timing import data_folder, use_one_core


def pairs(scratch):
    """Export's decision on each patient's T1+C against their own series, their mirror image and all other patients."""
    patients = sorted(path for path in (data_folder() / "glioma").iterdir() if path.is_dir())
    t1c = {patient: trimmed(read_volume(patient / "t1ce.nii.gz"), 10) for patient in patients}
    others = ((p, read_volume(p / f"{role}.nii.gz")) for p in patients for role in ("t1", "t2", "flair"))

    def decide(patient, reference):
        center = Points(["center"], t1c[patient].grid.corners_ras.mean(axis=0, keepdims=True))
        try:
            return True, align(
                Plan("case", t1c[patient], [], center, None, None, Origin()), reference, scratch
            ).agreement
        except InputError as error:
            share = re.search(r"(\d+)% of the brain", str(error))
            return False, int(share[1]) / 100 if share else np.nan

    for name, cases in {
        "own T1+C": t1c.items(),
        "own T1, T2 and FLAIR": others,
        "own mirror image": ((p, t1c[p].moved(np.diag([-1.0, 1, 1, 1]))) for p in patients),
        "other patients": ((p, t1c[q]) for p, q in permutations(patients, 2)),
    }.items():
        accepted, shares = np.transpose([decide(*case) for case in cases])
        low, median, high = np.nanpercentile(shares, (0, 50, 100))
        print(f"{name}: {accepted.sum():.0f} of {len(shares)} accepted; {low:.0%} to {high:.0%}, median {median:.0%}")


if __name__ == "__main__":
    use_one_core()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        pairs(Path(folder))
