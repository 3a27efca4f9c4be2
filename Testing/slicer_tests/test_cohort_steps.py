"""The Biopsies and Train steps."""

from pathlib import Path

import numpy as np
import pytest
import slicer
from sklearn.metrics import roc_auc_score

from gliomakit.core.errors import InputError
from gliomakit.io.cases import find_cohort, read_case
from gliomakit.io.images import read_volume
from gliomakit.io.points import read_points
from gliomakit.io.sheets import read_sheet
from gliomakit.mapping.catalog import METHODS
from gliomakit.scene import maps
from gliomakit.scene.biopsies import set_tumor_percent, tumor_percent
from gliomakit.scene.cases import write_case
from gliomakit.scene.cohort import COLUMNS, add_patient
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import cells, click_cell, pick, status, type_in_cell
from Testing.slicer_tests.nodes import add, add_volume, load, put_under, shift


def sheet_rows(path):
    return [list(row.cells.values()) for row in read_sheet(path, dict.fromkeys(COLUMNS, ()), COLUMNS).rows]


@pytest.mark.parametrize(("typed", "value"), [("85", 85), (" 85 % ", 85), ("12,5", 12.5), ("0", 0), ("", None)])
def test_a_typed_percent_joins_the_points_own_description(typed, value):
    points = add("MarkupsFiducial")
    points.SetNthControlPointDescription(points.AddControlPoint([0, 0, 0]), "first pass")
    set_tumor_percent(points, 0, 40)
    set_tumor_percent(points, 0, typed)
    assert tumor_percent(points, 0) == value
    assert points.GetNthControlPointDescription(0).startswith("first pass")


def test_a_click_on_a_biopsy_shows_it_inside_its_window(host, demo):
    ui, view = demo.biopsies.ui, host.views["Red"]
    ui.section.collapsed = False
    points = ui.pointsSelector.addNode()
    points.AddControlPoint([-20, 10, 5], "B1")
    host.qt.processEvents()
    click_cell(ui.table, 0, 0)
    assert [abs(one.node.GetSliceOffset()) for one in host.views.values()] == pytest.approx([5, 10, 20])
    pixels = view.render().astype(int)
    rows, columns = np.nonzero((pixels[..., 0] > 240) & (pixels[..., 1] > 215) & (pixels[..., 2] < 30))
    corners = view.pixel_of((-20 + 4.8, 10 + 4.8, 5)), view.pixel_of((-20 - 4.8, 10 - 4.8, 5))
    assert np.allclose([(rows.min(), columns.min()), (rows.max(), columns.max())], corners, atol=2)
    assert ui.placeWidget.currentNode() is points
    points.SetNthControlPointPosition(0, -30, 10, 5)
    host.qt.processEvents()
    assert not slicer.util.getNodes("Biopsy window")


def test_the_place_button_is_not_hidden(widget):
    """In Slicer, `buttonsVisible` hides the Place button with the others."""
    assert "buttonsVisible" not in Path(widget.resourcePath("UI/GliomaTextureMapBiopsies.ui")).read_text("utf-8")


def test_biopsies_do_not_pass_to_the_next_patient(host, widget):
    ui, first = widget.biopsies.ui, add_volume("P01_t1c")
    ui.pointsSelector.addNode().AddControlPoint([1, 1, 1], "B1")
    type_in_cell(ui.table, 0, 1, "85")
    assert status(widget.biopsies) == "Type a name for the patient."
    widget.images.selectors["t1c"].setCurrentNode(add_volume("P02_t1c"))
    assert 'biopsies of "P01", but the images are of "P02"' in status(widget.biopsies)
    with pytest.raises(InputError, match="P01"):
        widget.logic.addPatientToCohort()
    widget.images.selectors["t1c"].setCurrentNode(first)
    assert status(widget.biopsies) == "Type a name for the patient."
    first.SetName("Smith_t1c")
    for typed in ("", "85"):
        type_in_cell(ui.table, 0, 1, typed)
    assert status(widget.biopsies) == "Type a name for the patient."


def test_patients_are_added_to_a_cohort_in_world_space(host, widget, run, tmp_path):
    ui, cohort = widget.biopsies.ui, tmp_path / "Müller 李"
    image, points = add_volume("t1c"), ui.pointsSelector.addNode()
    for label, ras in {"=1+1": [1, 2, 3], "gone": [0, 0, 0], "B2": [0, 1, 0]}.items():
        points.AddControlPoint(ras, label)
    for node in (image, points):
        put_under(node, shift(10, 0, 0))
    assert status(widget.biopsies) == "Type the tumor percent of =1+1."
    for row, typed in enumerate(("85%", "1", "12,5")):
        type_in_cell(ui.table, row, 1, typed)
    type_in_cell(ui.table, 0, 1, "850")
    assert "not between 0 and 100" in host.dialogs.pop()
    points.RemoveNthControlPoint(1)
    assert cells(ui.table) == [["=1+1", "85"], ["B2", "12.5"]]
    ui.patientEdit.text, ui.cohortPath.currentPath = "007", str(cohort)
    run(ui.addButton)
    assert sheet_rows(cohort / "biopsies.csv") == [
        ["007", "=1+1", "11.0", "2.0", "3.0", "85.0"],
        ["007", "B2", "10.0", "1.0", "0.0", "12.5"],
    ]
    assert read_case(find_cohort(cohort)[0]).reference.at([[11, 2, 3]]) == 23
    assert widget.train.ui.cohortPath.currentPath == str(cohort)

    type_in_cell(ui.table, 1, 1, "20")
    assert "OUT OF DATE" in status(widget.biopsies)
    run(ui.addButton)
    assert "Replace" in host.dialogs.pop()
    assert [row[-1] for row in sheet_rows(cohort / "biopsies.csv")] == ["85.0", "20.0"]
    with pytest.raises(InputError, match="as a biopsy of 007"):
        widget.logic.addPatientToCohort(patient="008").wait()


def test_adding_a_patient_never_costs_the_user_a_file_or_a_column(workspace, tmp_path):
    workspace.select("t1c", add_volume("t1c"))
    case, cohort, biopsy = write_case(workspace, tmp_path / "case"), tmp_path / "cohort", [["B1", 0, 0, 0, 50.0]]
    add_patient(case, cohort, "A", biopsy, False)
    add_patient(case, cohort, "B", [["B1", 1, 0, 0, 5.0]], False)
    assert [row[0] for row in sheet_rows(cohort / "biopsies.csv")] == ["A", "B"]
    (cohort / "A" / "dwi.nii").write_text("the user's own")
    refusals = {"A": "not added from here", "b": "not added from here", "../C": "cannot name a folder"}
    for patient, reason in refusals.items():
        with pytest.raises(InputError, match=reason):
            add_patient(case, cohort, patient, biopsy, True)
    with pytest.raises(InputError, match="outside the images"):
        add_patient(case, cohort, "C", [["B1", 90, 0, 0, 50.0]], False)
    (cohort / "biopsies.csv").write_text("patient,biopsy,r,a,s,tumor_percent,remark\nA,B1,0,0,0,50,keep me\n")
    with pytest.raises(InputError, match="other columns"):
        add_patient(case, cohort, "C", biopsy, False)
    assert sorted(path.name for path in cohort.iterdir()) == ["A", "B", "biopsies.csv"]


@pytest.mark.slow
def test_training_gives_tables_a_plot_a_report_and_the_model_to_map_with(host, demo, run, tmp_path):
    ui, logic = demo.train.ui, demo.logic
    assert [ui.methodBox.itemText(row) for row in range(ui.methodBox.count)] == list(METHODS.values())
    assert status(demo.train) == "Choose where to save the model."
    ui.outputPath.currentPath, ui.contrastsEdit.text = str(tmp_path / "two.model"), "T1+C, rCBV"
    rows = [line.split(",") for line in (logic.workspace.path("cohort") / "biopsies.csv").read_text("utf-8").split()]
    for name, columns in {"biopsies": (0, 1, 2, 3, 4), "pathology": (0, 1, 5)}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(",".join(row[n] for n in columns) for row in rows), "utf-8")
        getattr(ui, f"{name}Path").currentPath = str(tmp_path / f"{name}.txt")
    for box, title in ((ui.methodBox, "Hu"), (ui.classifierBox, "SVM"), (ui.methodBox, "Multiscale")):
        pick(box, title)
    run(ui.trainButton)
    result = logic.workspace.job.result
    assert result["contrasts"] == ["t1c", "rcbv"]
    assert logic.node("validation").GetCellText(0, 1) == f"{result['validation']['auc']:.2f}"
    assert logic.node("biopsies_table").GetNumberOfRows() == len(result["biopsies"])
    series = logic.node("roc").GetPlotSeriesNode()
    x, y = (slicer.util.arrayFromTableColumn(series.GetTableNode(), n) for n in ("1 - specificity", "Sensitivity"))
    truth, scores = zip(
        *((row["label"] == "high", row["held_out_probability"]) for row in result["biopsies"]), strict=True
    )
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(truth, scores))
    assert np.trapezoid(y, x) == pytest.approx(result["validation"]["auc"], abs=1e-3)
    host.press(ui.reportButton)
    assert host.opened_urls[-1] == str(tmp_path / "two.model.report.html")
    assert demo.map.ui.modelPath.currentPath == str(tmp_path / "two.model")
    assert "OUT OF DATE" not in status(demo.train)
    ui.percentBox.value = 60
    assert "OUT OF DATE: the settings changed" in status(demo.train)
    ui.cohortPath.currentPath = str(tmp_path)
    assert "OUT OF DATE: the cohort" in status(demo.train)


@pytest.mark.slow
def test_real_nodes_give_the_command_lines_map(host, widget, cli, data, tmp_path):
    """Slicer's own reader loads the patient. The model is of four others, on the proxy labels."""
    *others, patient = sorted(path for path in (data / "glioma").iterdir() if path.is_dir())[:5]
    header, *rows = (data / "glioma" / "biopsies.csv").read_text().splitlines()
    (tmp_path / "few.csv").write_text(
        "\n".join([header, *(r for r in rows if r.split(",")[0] in [o.name for o in others])])
    )
    model = tmp_path / "real.model"
    assert cli("train", data / "glioma", "--biopsies", tmp_path / "few.csv", "--out", model).status == 0
    assert cli("map", model, patient, "--out", tmp_path / "map").status == 0
    for path in patient.glob("*.nii.gz"):
        load(path, labelmap="lesion" in path.name)
    host.qt.processEvents()
    widget.logic.map(model=model).wait()
    for role in ("probability", "labels"):
        ours, theirs = (
            volume_from_node(widget.logic.node(role)).canonical(),
            read_volume(tmp_path / "map" / f"{role}.nii.gz").canonical(),
        )
        assert ours.grid.matches(theirs.grid)
        assert np.allclose(ours.array, theirs.array, atol=1e-5)
        assert theirs.array.max() > 0.5
    assert np.allclose(
        maps.targets(widget.logic.workspace).ras, read_points(tmp_path / "map/targets.mrk.json").ras, atol=1e-3
    )
