import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import openpyxl
import pydicom
import pytest

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress
from gliomakit.io import dicom_index
from gliomakit.io.cases import find_cohort, read_origin
from gliomakit.io.dicom_series import read_series as read_dicom_series
from gliomakit.io.dicom_study import new_study
from gliomakit.io.images import read_volume
from gliomakit.io.series import read_gradients, read_series
from gliomakit.workflows.importing import import_dicom
from Testing.scans import T2, scan


@pytest.fixture
def dicom(tmp_path):
    """Patient 007 has T1 twice, the second with no sign of its contrast agent, and T2. Patient P2 lacks T2."""
    folder = tmp_path / "Müller 李/é"
    first, second = new_study("007", "Doe^Jane", "20260102"), new_study("P2", "Roe^Ray", "20260304")
    scan(folder, first, 2, "T1", value=20)
    scan(folder, first, 3, "=T2 (ax)", T2, value=30)
    scan(folder, first, 4, "T1", value=40)
    scan(folder, second, 2, "T1", value=50)
    return folder


def value_of(path):
    return read_volume(path).array.max()


def content_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_study_becomes_a_case_and_the_table_shows_the_gaps(cli, dicom, tmp_path):
    before, out = content_of(dicom), tmp_path / "Kohorte ü"
    cases = cli("import", dicom, "--out", out).result["cases"]
    assert [(case["case"], case["roles"], case["gaps"]) for case in cases] == [
        ("007", {"t1": ["2"], "t2": ["3"]}, []),
        ("P2", {"t1": ["2"]}, ["t2"]),
    ]
    assert [(case.name, case.contrasts) for case in find_cohort(out)] == [("007", ["t1", "t2"]), ("P2", ["t1"])]
    assert read_origin(out / "007") == Origin(True, "007", "20260102")
    assert value_of(out / "007/unused/T1_series4.nii.gz") == 40
    assert "'=T2" in (out / "series.csv").read_text("utf-8")
    assert not any(b"Doe" in content for content in content_of(out).values())
    assert content_of(dicom) == before


def test_a_corrected_table_is_applied_and_the_users_own_files_stay(cli, dicom, tmp_path):
    out = tmp_path / "cohort"
    import_dicom(dicom, out)
    (out / "007/lesion.nii.gz").write_bytes(b"a day of work")
    table = (out / "contrasts.csv").read_text("utf-8").replace("007,,", "7,4,").replace("3 (=T2 (ax))", "")
    (out / "contrasts.csv").write_text(table.replace(",", ";"), "utf-8")  # as Excel saves it, without the zeros
    assert "--overwrite" in cli("import", dicom, "--out", out).messages
    for _ in range(2):
        assert import_dicom(dicom, out, overwrite=True)["cases"][0]["roles"] == {"t1c": ["4"], "t1": ["2"]}
    assert value_of(out / "007/t1c.nii.gz") == 40
    assert not (out / "007/t2.nii.gz").exists()
    assert not (out / "007/unused/T1_series4.nii.gz").exists()
    assert (out / "007/lesion.nii.gz").read_bytes() == b"a day of work"


def test_a_workbook_with_some_of_the_columns_corrects_only_those(dicom, tmp_path):
    book = openpyxl.Workbook()
    for row in (["My corrections"], [], ["Patient ID", "T1+C"], ["007", 4]):
        book.active.append(row)
    book.save(tmp_path / "roles.xlsx")
    result = import_dicom(dicom, tmp_path / "cohort", table=tmp_path / "roles.xlsx")
    assert result["cases"][0]["roles"] == {"t1c": ["4"], "t1": ["2"], "t2": ["3"]}


@pytest.mark.parametrize("heading", ["t1c", "T1ce", "T1 post"])
def test_a_series_corrected_to_t1c_is_no_longer_the_t1(dicom, tmp_path, heading):
    (tmp_path / "roles.csv").write_text(f"case,{heading},t2\nP2,2,")
    assert import_dicom(dicom, tmp_path / "cohort", table=tmp_path / "roles.csv")["cases"][1]["roles"] == {"t1c": ["2"]}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("case,t1c\n007,9", "row 2: 007 has no series '9' for t1c. It has 2, 3, 4"),
        ("case,t1c\n007,2+4", "needs one volume"),
        ("case,dsc\n007,2", "needs several volumes"),
        ("case,t1c,t1\nP2,2,2", "series 2 of P2 is both t1c and t1"),
        ("case,t1c\nP3,2", "no case is named 'P3'"),
        ("case,t1c\nP2,2\np2,", "row 3: p2 has a row already"),
    ],
)
def test_a_wrong_table_is_refused_and_nothing_is_written(cli, dicom, tmp_path, rows, words):
    (tmp_path / "roles.csv").write_text(rows)
    run = cli("import", dicom, "--table", tmp_path / "roles.csv", "--out", tmp_path / "cohort")
    assert (run.status, words in run.messages) == (2, True)
    assert not (tmp_path / "cohort").exists()


def test_patients_and_studies_in_one_heap_of_files_are_never_mixed(caplog, tmp_path):
    studies = [
        new_study("ANON", "A", "20260101"),
        new_study("anon", "B", "20260101"),
        new_study("ANON", "C", "20260102"),
        new_study("a/b", "D", "20260105"),
        new_study("a/b", "d^", "20260605"),
    ]
    (tmp_path / "heap").mkdir()
    for value, study in enumerate(studies, 1):
        for path in scan(tmp_path, study, 2, "T2", T2 | {"SeriesInstanceUID": "1.2.3"}, value=value).iterdir():
            shutil.copy(path, tmp_path / f"heap/{path.name}-{value}")
            shutil.copy(path, tmp_path / f"heap/{path.name}-{value} copy")
    (tmp_path / "heap/notes.txt").write_text("not DICOM")
    import_dicom(tmp_path / "heap", tmp_path / "cohort")
    images = {case.name: read_volume(case.paths["t2"]).array for case in find_cohort(tmp_path / "cohort")}
    assert {name: np.unique(image).tolist() for name, image in images.items()} == {
        "ANON": [1],
        "ANON_2": [3],
        "anon_3": [2],
        "a_b/2026-01-05": [4],
        "a_b/2026-06-05": [5],
    }
    assert "ANON and ANON_2 share a patient ID" in caplog.text


def test_a_cohort_grows_by_a_patient_and_by_a_visit(dicom, tmp_path):
    out = tmp_path / "cohort"
    import_dicom(dicom, out, choices={"007": {"t1c": "4"}})
    (out / "007").rename(out / "subject-1")
    earlier = content_of(out / "subject-1")
    assert import_dicom(scan(tmp_path, new_study("P3"), 2, "T2", T2), out)["cases"][0]["gaps"] == ["t1c", "t1"]
    visit = scan(tmp_path, new_study("P2", "Roe^Ray", "20260901"), 2, "T1", value=60)
    with pytest.raises(InputError, match="holds another study"):
        import_dicom(visit, out, overwrite=True)
    (out / "P2").rename(tmp_path / "2026-03-04")
    (out / "P2").mkdir()
    (tmp_path / "2026-03-04").rename(out / "P2/2026-03-04")
    import_dicom(visit, out)
    assert content_of(out / "subject-1") == earlier
    assert import_dicom(dicom, out, overwrite=True)["cases"][0]["roles"]["t1c"] == ["4"]
    assert [case.name for case in find_cohort(out)] == ["P2/2026-03-04", "P2/2026-09-01", "P3", "subject-1"]


def test_a_series_that_arrives_later_fills_its_gap(tmp_path):
    study = new_study("P1")
    scan(tmp_path / "dicom", study, 2, "T1")
    import_dicom(tmp_path / "dicom", tmp_path / "cohort")
    scan(tmp_path / "dicom", study, 3, "T2", T2)
    cases = import_dicom(tmp_path / "dicom", tmp_path / "cohort", overwrite=True)["cases"]
    assert cases[0]["roles"] == {"t1": ["2"], "t2": ["3"]}


def test_importing_again_never_costs_a_file(dicom, tmp_path):
    out = tmp_path / "cohort"
    import_dicom(dicom, out)
    shutil.copy(out / "007/t1.nii.gz", out / "007/my_t1ce.nii.gz")
    before = content_of(out)
    with pytest.raises(InputError, match="is your own"):
        import_dicom(dicom, out, choices={"007": {"t1c": "4"}}, overwrite=True)
    shutil.rmtree(next(dicom.glob("*-4")))
    with pytest.raises(InputError, match="would be lost"):
        import_dicom(dicom, out, overwrite=True)
    assert content_of(out) == before


def test_an_outline_saved_during_an_import_is_not_lost(dicom, tmp_path):
    import_dicom(dicom, out := tmp_path / "cohort")

    def save_an_outline(fraction, message):
        if message == "Converting":
            (out / "007/lesion.nii.gz").write_text("an hour's work")

    with pytest.raises(InputError, match="changed during the import"):
        import_dicom(dicom, out, overwrite=True, progress=Progress(save_an_outline))
    import_dicom(dicom, out, overwrite=True)
    assert (out / "007/lesion.nii.gz").read_text() == "an hour's work"


def test_a_second_run_after_a_kill_converts_only_what_is_left(cli, dicom, tmp_path):
    killed_at_the_second_patient = (
        "import os, sys; from gliomakit.workflows import importing; convert = importing.convert_study; "
        "importing.psutil.virtual_memory = lambda: type('Memory', (), {'available': 0}); "
        "importing.convert_study = lambda s, *a: os._exit(9) if s.origin.patient_id == 'P2' else convert(s, *a); "
        "importing.import_dicom(*sys.argv[1:])"
    )
    out = tmp_path / "out/cohort"
    out.parent.mkdir()
    assert subprocess.run([sys.executable, "-c", killed_at_the_second_patient, dicom, out]).returncode == 9
    assert not out.exists()
    converted = {path.stat().st_ino for path in out.parent.glob("gliomakit-cache/*/*/*.nii.gz")}
    assert "1 of 2 studies were converted by an earlier run" in cli("import", dicom, "--out", out).messages
    assert {path.stat().st_ino for path in (out / "007").rglob("*.nii.gz")} == converted
    assert list(out.parent.iterdir()) == [out]
    import_dicom(dicom, tmp_path / "at once")
    assert list(content_of(out).values()) == [
        (tmp_path / "at once" / p.relative_to(out)).read_bytes() for p in content_of(out)
    ]


def test_a_series_that_changed_since_a_failed_run_is_converted_again(dicom, tmp_path):
    with pytest.raises(InputError, match="no series '9'"):
        import_dicom(dicom, tmp_path / "cohort", choices={"007": {"t1c": "9"}})
    for path in next(dicom.glob("*-3")).iterdir():
        image = pydicom.dcmread(path)
        image.PixelData = (image.pixel_array + 1).tobytes()
        image.save_as(path)
    import_dicom(dicom, tmp_path / "cohort")
    assert value_of(tmp_path / "cohort/007/t2.nii.gz") == 31


def test_headers_that_other_processes_read_give_the_same_cases(dicom, monkeypatch, tmp_path):
    monkeypatch.setattr(dicom_index, "_WORTH_PROCESSES", 10)
    monkeypatch.delitem(sys.modules, "slicer", raising=False)
    cases = import_dicom(dicom, tmp_path / "cohort")["cases"]
    assert [case["roles"] for case in cases] == [{"t1": ["2"], "t2": ["3"]}, {"t1": ["2"]}]


def test_a_folder_without_mr_images_is_refused(cli, tmp_path):
    (tmp_path / "export.zip").write_bytes(b"PK")
    run = cli("import", tmp_path, "--out", tmp_path / "cohort")
    assert (run.status, "must be unpacked" in run.messages) == (2, True)


def test_real_series_of_three_vendors_import(data, tmp_path):
    cases = {case["case"]: case for case in import_dicom(data / "dicom", tmp_path)["cases"]}
    assert len(cases) == 7
    assert {name: case["roles"] for name, case in cases.items() if case["roles"]} == {"Research": {"dwi": ["701"]}}
    assert not read_origin(tmp_path / "Research").synthetic
    for ours, theirs in [("*_series2", "2_gre_field_mapping_PMUlog"), ("*_series801a", "Philips_WIP_B0_NS_801_e1")]:
        image, reference = nib.load(next(tmp_path.rglob(f"{ours}.nii.gz"))), nib.load(data / f"dicom/ref/{theirs}.nii")
        assert np.allclose(image.get_fdata(), reference.get_fdata())
        assert image.affine == pytest.approx(reference.affine, abs=1e-4)
    bvals, bvecs = read_gradients(tmp_path / "Research/dwi.nii.gz")
    stem = data / "dicom/ref/701_DTI_Biobank_2mm_MB3S2_EPI_cl"
    assert bvals == pytest.approx(np.loadtxt(f"{stem}.bval"))
    assert bvecs == pytest.approx(np.loadtxt(f"{stem}.bvec").T, abs=1e-4)
    assert read_series(next(tmp_path.glob("crlab/unused/*.nii.gz"))).frame_times_s().tolist() == [0, 3]

    converted = read_volume(next(tmp_path.glob("DEV/unused/*.nii.gz"))).canonical()
    direct = read_dicom_series(data / "dicom/ge_classic").volume.canonical()
    assert converted.grid.matches(direct.grid)
    assert np.array_equal(converted.array, direct.array)
