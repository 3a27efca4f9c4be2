"""The recurrence study on real gliomas. They have no APTw and no outcome, so enhancement stands in for one."""

import csv
from pathlib import Path

import numpy as np
import pytest

from gliomakit.io.images import read_volume
from gliomakit.response.recurrence_study import FeatureTable, run_recurrence_study
from gliomakit.workflows.recurrence_train import train_recurrence

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """A tumor counts as recurrence if its raters labeled over 1 ml as enhancing. The cases hold no such label."""
    pytest.importorskip("radiomics", reason="needs the radiomics extra")
    folder, lines = tmp_path_factory.mktemp("real"), ["patient,outcome"]
    for path in sorted((data / "glioma_labels").glob("*.nii.gz")):
        labels = read_volume(path)
        enhances = (labels.array == 4).sum() * labels.grid.voxel_ml > 1
        lines.append(f"{path.name.removesuffix('.nii.gz')},{'recurrence' if enhances else 'treatment effect'}")
    (folder / "outcomes.csv").write_text("\n".join(lines))
    return train_recurrence(data / "glioma", folder / "outcomes.csv", folder / "model")


def test_whether_a_real_tumor_enhances_is_found_in_held_out_patients(trained):
    print("AUC", trained["validation"]["auc"], trained["validation"]["intervals"]["auc"])
    assert (trained["validation"]["patients"], trained["left_out"]) == (12, [])
    assert trained["validation"]["auc"] >= 0.75


def test_random_outcomes_of_real_patients_give_chance(trained):
    with Path(trained["features_sheet"]).open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    first = -trained["feature_count"]
    values, patients, aucs = np.array([row[first:] for row in rows], float), np.arange(len(rows)), []
    for seed in range(12):
        table = FeatureTable(
            header[first:], values, np.random.default_rng(seed).permutation(patients % 2 > 0), patients
        )
        aucs.append(run_recurrence_study(table).results["structural"].auc)
    print("Mean AUC", np.mean(aucs))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.15)  # one draw's SD is 0.22
