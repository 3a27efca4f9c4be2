"""The whole `map` command on real cases, against a process that only reads them."""

import subprocess
import sys
from functools import partial

import gliomakit
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.timing import cpu_seconds, data_folder

CASES = {"38 mL": "TCGA-02-0006", "231 mL": "TCGA-CS-5393"}  # the smallest and the largest lesion
READ = "import sys, SimpleITK as sitk; [sitk.ReadImage(path) for path in sys.argv[1:]]"


def python_seconds(*arguments, repeats=3):
    return cpu_seconds(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), repeats)


def compare(scratch):
    cohort = data_folder() / "glioma"
    reading = {name: python_seconds("-c", READ, *(cohort / case).iterdir()) for name, case in CASES.items()}
    for method in ("multiscale", "hu2015"):
        gliomakit.train(cohort, cohort / "biopsies.csv", scratch / method, method=method)
        for name, case in CASES.items():
            command = "map", scratch / method, cohort / case, "--out", scratch / "map", "--overwrite"
            ours = python_seconds("-m", "gliomakit", *command, repeats=2)
            yield Comparison(f"`map` with {method}, {name}", "SimpleITK reads the case", ours, reading[name], 1 / 15)
