"""The anatomy networks on real images, against deepbet and against a process that only reads the case."""

import sys
from importlib.util import find_spec

from gliomakit import import_dicom
from Testing.benchmarks.__main__ import measure
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.peers.map import CASES, READ, python_seconds
from Testing.benchmarks.timing import data_folder

EXTRACT_BRAIN = """import sys, gliomakit
from gliomakit.prepare.brain import find_brain
gliomakit.write_volume(find_brain(gliomakit.read_volume(sys.argv[1]).canonical()), sys.argv[2])"""
RUN_DEEPBET = """import sys, deepbet
deepbet.run_bet([sys.argv[1]], None, [sys.argv[2]], None, no_gpu=True)"""
SEGMENT = """import sys, gliomakit
from gliomakit.prepare.brain import find_brain
from gliomakit.prepare.lesion import LesionSegmenter
from gliomakit.prepare.tissue import Survey, coarse_brain, coarse_values
images = {r: gliomakit.read_volume(p).canonical() for r, p in zip(("t1c", "t1", "t2", "flair"), sys.argv[1:])}
coarse = coarse_brain(brain := find_brain(images["t1c"]))
survey = Survey(coarse, {role: coarse_values(image, coarse.grid) for role, image in images.items()}, "t1c")
assert LesionSegmenter(survey, images, brain).segment()"""


def compare(scratch):
    if find_spec("deepbet"):
        import_dicom(data_folder() / "remind/c0008", scratch / "cohort")
        paths = next((scratch / "cohort").glob("*/t1c.nii.gz")), scratch / "brain.nii.gz"
        seconds = (python_seconds("-c", code, *paths) for code in (EXTRACT_BRAIN, RUN_DEEPBET))
        yield Comparison("Brain extraction of a 3D T1+C, from file to file", "deepbet", *seconds)
    for name, case in CASES.items():
        paths = [str(data_folder() / "glioma" / case / f"{role}.nii.gz") for role in ("t1ce", "t1", "t2", "flair")]
        seconds = (python_seconds("-c", code, *paths) for code in (SEGMENT, READ))
        yield Comparison(f"Brain and lesion networks, {name}", "SimpleITK reads the case", *seconds, 1 / 10)
        peak_gb, baseline_gb = (measure(["-c", code, *paths]).peak_gb for code in (SEGMENT, READ))
        print(f"Peak memory, {name}: {peak_gb:.2f} GB, against {baseline_gb:.2f} GB for reading", file=sys.stderr)
