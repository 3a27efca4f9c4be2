"""The whole way from a scanner's export to a map, with no step by hand."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from gliomakit.core.resample import resample
from gliomakit.io.results import read_result
from gliomakit.phantom.dicom_tree import write_dicom_cohort, write_study
from gliomakit.phantom.patient import make_patient


@pytest.mark.slow
def test_import_train_and_map_recover_the_density_of_a_new_patient(cli, tmp_path):
    biopsies = write_dicom_cohort(tmp_path / "export", patients=6)
    patient = make_patient(99, skull=True)
    write_study(patient, tmp_path / "tonight", "new")

    imported = cli("import", tmp_path / "export", "--out", tmp_path / "cohort").result
    assert [(set(case["roles"]), case["gaps"]) for case in imported["cases"]] == [
        ({"t1c", "t2", "flair", "dwi", "dsc"}, [])
    ] * 6
    trained = cli("train", tmp_path / "cohort", "--biopsies", biopsies, "--out", tmp_path / "model")
    assert trained.status == 0, trained.messages
    assert {"rcbv", "epic", "p", "q", "md", "fa"} <= set(trained.result["contrasts"])
    assert cli("import", tmp_path / "tonight", "--out", tmp_path / "cases").status == 0
    mapped = cli("map", tmp_path / "model", tmp_path / "cases/new", "--out", tmp_path / "map")
    assert mapped.status == 0, mapped.messages

    result = read_result(tmp_path / "map")
    probability, labels = (
        resample(volume, patient.head.grid, nearest=True).array for volume in (result.probability, result.labels)
    )
    viable = np.isin(patient.zones.array, (2, 4))
    judged = viable & (labels > 0)
    density = patient.density.array[judged]
    figures = {
        "held-out AUC": trained.result["validation"]["auc"],
        "share of the lesion mapped": judged.sum() / viable.sum(),
        "voxel AUC": roc_auc_score(density >= 0.8, probability[judged]),
        "rank correlation": spearmanr(density, probability[judged]).statistic,
        "density at the targets": patient.density.at(result.targets.ras).mean(),
    }
    print(figures)
    assert figures["held-out AUC"] > 0.75
    assert figures["share of the lesion mapped"] > 0.8
    assert figures["voxel AUC"] > 0.8
    assert figures["rank correlation"] > 0.5
    assert figures["density at the targets"] > 0.8
    assert result.stamp.demonstration
    assert (result.origin.synthetic, result.origin.patient_id) == (True, "new")
