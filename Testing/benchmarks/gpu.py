"""The CNN's commands with a CUDA GPU and with it hidden, on the phantom: wall time, and how far the maps differ."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gliomakit import read_volume
from gliomakit.phantom.cohort import write_case, write_cohort
from gliomakit.phantom.patient import make_patient

CONTRASTS = ("t1c", "t2", "rcbv", "md")
DEVICES = {"GPU": {}, "CPU": {"CUDA_VISIBLE_DEVICES": ""}}


def timed(device, *arguments):
    command, start = [sys.executable, "-m", "gliomakit", *arguments, "--json"], time.perf_counter()
    printed = subprocess.run(command, env=os.environ | DEVICES[device], stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, json.loads(printed)


with tempfile.TemporaryDirectory() as scratch:
    folder, maps = Path(scratch), []
    sheet = write_cohort(folder / "cohort", 20, contrasts=CONTRASTS)
    write_case(make_patient(0), folder / "case", CONTRASTS)
    print(f"20 synthetic patients, 200 biopsies; {len(os.sched_getaffinity(0))} cores")
    for device in DEVICES:
        options = ["--biopsies", sheet, "--method", "cnn", "--out", folder / device / "model"]
        train_s, result = timed(device, "train", sheet.parent, *options)
        map_s, _ = timed(
            device, "map", folder / "GPU/model", folder / "case", "--whole-brain", "--out", folder / device
        )
        maps.append(read_volume(folder / device / "probability.nii.gz").array)
        print(f"{device}: train {train_s:.0f} s, AUC {result['validation']['auc']:.3f}; whole-brain map {map_s:.1f} s")
    print(f"One model's two maps differ by at most {np.abs(maps[0] - maps[1]).max():.1e}")
