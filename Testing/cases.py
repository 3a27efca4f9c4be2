"""Changed copies of cases, and ways to compare maps."""

import csv
import shutil
from pathlib import Path

import numpy as np

from gliomakit import read_volume, write_volume
from gliomakit.io.cases import find_case


def changed_case(case, folder, change, suffix=".nii"):
    """A copy in which each image is `change(role, volume)`, or is absent where that is None."""
    folder.mkdir(parents=True)
    for role, path in find_case(case).paths.items():
        if volume := change(role, read_volume(path)):
            write_volume(volume, folder / f"{role}{suffix}")
    for path in case.glob("*.json"):
        shutil.copy(path, folder)
    return folder


def linked_cohort(cohort, folder, count=None):
    folder.mkdir(parents=True)
    for case in sorted(path for path in cohort.iterdir() if path.is_dir())[:count]:
        (folder / case.name).symlink_to(case)
    return folder


def voxels_ras(volume, where):
    return volume.grid.to_ras(np.argwhere(where))


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path
