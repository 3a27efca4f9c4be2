"""Bundles as other people's programs read them. Each reader gives masks by name, or a gray volume."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

from gliomakit.core.itk import from_itk
from gliomakit.io.images import read_volume
from Testing.export_cases import run


def program(name):
    """A program of this environment or of the system. Outside CI, a test that needs an absent one is skipped."""
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def validator_errors(bundle):
    """What dciodvfy says of the first, middle and last file of each series we made, and dcentvfy of them all."""
    made = [sorted(folder.iterdir()) for folder in bundle.glob("series-*") if folder.name != "series-reference"]
    assert made
    reports = [run(program("dciodvfy"), path) for f in made for path in {f[0], f[len(f) // 2], f[-1]}]
    assert all(
        any(name in report for name in ("MRImage", "Segmentation", "RTStr", "ParametricMap")) for report in reports
    )
    reports.append(run(program("dcentvfy"), *(path for files in made for path in files)))
    return [line for report in reports for line in report.splitlines() if "Error" in line]


def with_dcm2niix(series, scratch):
    scratch.mkdir()
    run(program("dcm2niix"), "-z", "n", "-p", "n", "-f", "%s", "-o", scratch, series)
    return read_volume(next(scratch.glob("*.nii")))


def segments_with_dcmqi(series, scratch):
    scratch.mkdir()
    run(program("segimage2itkimage"), "--inputDICOM", next(series.iterdir()), "--outputDirectory", scratch)
    segments = [group[0] for group in json.loads((scratch / "meta.json").read_text())["segmentAttributes"]]
    return {item["SegmentLabel"]: _mask(scratch / f"{item['labelID']}.nrrd") for item in segments}


def map_with_dcmqi(series, scratch):
    scratch.mkdir()
    run(program("paramap2itkimage"), "--inputDICOM", next(series.iterdir()), "--outputDirectory", scratch)
    return read_volume(next(scratch.glob("*.nrrd")))


def structures_with_plastimatch(series, anatomy, scratch, *options):
    arguments = ["--input", next(series.iterdir()), "--referenced-ct", anatomy, "--output-prefix", scratch]
    run(program("plastimatch"), "convert", *arguments, *options)
    return {path.stem.replace("_", " "): _mask(path) for path in scratch.glob("*.mha")}


def _mask(path):
    return from_itk(sitk.ReadImage(str(path)) > 0)
