"""One scan: its training regions, a model trained with them, its components as edited, and their export."""

import json
import shutil

import numpy as np
import pytest
import slicer

from gliomakit.core.components import Component
from gliomakit.core.volume import Grid
from gliomakit.io.cache import CACHE_FOLDER
from gliomakit.io.cases import find_case
from gliomakit.io.images import read_volume
from gliomakit.io.tissues import read_tissue_file
from gliomakit.scene.cases import write_case
from gliomakit.scene.components import style_of
from gliomakit.scene.segments import update_segmentation_node
from gliomakit.scene.volumes import volume_from_node
from gliomakit.workflows.loading import load_case
from Testing.host.user import cells, pick, status
from Testing.slicer_tests.nodes import add, add_segmentation, add_volume, load, paint, save_and_reopen

pytestmark = pytest.mark.slow


def test_from_painted_regions_to_an_edited_and_exported_classification(host, demo, run, tmp_path):
    logic, ui, cohort = demo.logic, demo.collect.ui, tmp_path / "cohort"
    truth = read_volume(logic.workspace.path("dce_file").with_name("true_components.nii.gz"))
    for case in sorted(logic.workspace.path("cohort").iterdir())[:2]:
        shutil.copytree(case, cohort / case.name)
    assert status(demo.classify).startswith("Fit the DCE series")
    run(demo.dce.ui.fitButton)
    run(ui.drawButton)
    assert host.selected_module == "SegmentEditor"
    assert not logic.node("visit.segments").GetDisplayVisibility()
    for one in Component:
        paint(logic.node("tissues"), one.key, truth.array == one, logic.node("t1c"))
    ui.patientEdit.text, ui.dateEdit.text, ui.cohortPath.currentPath = "Müller 李", "9 March 2026", str(cohort)
    logic.node("tissues").GetSegmentation().GetSegment("enhancing_nontumor").SetName("Blood")
    assert '"Blood" names none of' in status(demo.collect)
    logic.node("tissues").GetSegmentation().GetSegment("enhancing_nontumor").SetName("Radiation necrosis")
    assert logic.addScanToCohort().wait() == "Müller 李/2026-03-09"
    saved, _ = read_tissue_file(cohort / "Müller 李/2026-03-09/tissues.seg.nrrd")
    assert {one.tissue: one.place.array.sum() for one in saved} == {
        one: (truth.array == one).sum() for one in Component
    }

    shutil.copytree(logic.workspace.path("model").with_name(CACHE_FOLDER), tmp_path / CACHE_FOLDER)
    demo.train.ui.outputPath.currentPath = str(tmp_path / "own.model")
    logic.train().wait()
    assert "3 patients" in status(demo.train)
    assert float(logic.node("validation").GetCellText(0, 1)) > 0.9
    assert logic.node("wilcoxon").GetNumberOfRows() >= 10

    run(demo.classify.ui.classifyButton)
    true_ml = [(truth.array == one).sum() * truth.grid.voxel_ml for one in Component]
    assert [float(row[1]) for row in cells(demo.classify.ui.table)[:4]] == pytest.approx(true_ml, rel=0.15)
    drawn = np.zeros(truth.grid.shape, bool)
    drawn[20:25, 40:45, 30:35] = True
    paint(logic.node("scan.segments"), "enhancing_tumor", drawn, logic.node("t1c"))
    assert cells(demo.classify.ui.table)[0] == ["Enhancing tumor", "1.0"]
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert "Edited by hand" in status(demo.classify)
    assert "OUT OF DATE" not in status(demo.classify)
    assert logic.node("volumes_table").GetTable().GetValue(0, 1).ToDouble() == pytest.approx(1.0)

    pick(demo.export.ui.receiverBox, "Research navigation")
    demo.export.ui.outputPath.currentPath, demo.export.ui.unvalidatedBox.checked = str(tmp_path / "bundle"), True
    logic.export().wait()
    exported = volume_from_node(load(next((tmp_path / "bundle").rglob("labels.nrrd")), "exported"))
    assert set(exported.at(truth.grid.to_ras(np.argwhere(drawn)))) == {1}
    assert (exported.array == 1).sum() == drawn.sum()
    assert "edited by hand" in (tmp_path / "bundle/target_sheet.html").read_text(encoding="utf-8")

    slicer.util.arrayFromVolume(logic.node("flair"))[30] = 0
    slicer.util.arrayFromVolumeModified(logic.node("flair"))
    assert "OUT OF DATE: FLAIR changed" in status(demo.classify)
    assert not demo.export.ui.exportButton.enabled


def test_fitted_maps_keep_their_baseline_through_preparation(host, demo, tmp_path, caplog):
    demo.logic.fitDce().wait()
    demo.logic.prepare().wait()
    assert "out of alignment" in caplog.text
    save_and_reopen(host, tmp_path / "scene.mrb")
    case = load_case(find_case(write_case(demo.logic.workspace, tmp_path / "case")))
    assert case.guides.keys() >= {"ktrans", "vp", "bat"}


def test_a_result_with_an_empty_segment_stays_in_3d_when_it_is_redrawn():
    node, grid = add("Segmentation"), Grid((6, 6, 6), np.eye(4))
    masks = {style_of(one): np.full(grid.shape, one.is_tumor) for one in Component}
    update_segmentation_node(node, masks, grid)
    node.CreateClosedSurfaceRepresentation()
    update_segmentation_node(node, masks, grid)
    assert node.GetClosedSurfaceInternalRepresentation("enhancing_tumor").GetNumberOfPoints() > 0


def test_images_of_two_days_are_not_one_scan(demo):
    for node in demo.logic.workspace.nodes():
        day = "20260504" if node is demo.logic.node("flair") else "20260309"
        node.SetAttribute("GliomaKit.Origin", json.dumps({"patient_id": "P1", "study_date": day}))
    demo.enter()
    assert "are of different days" in status(demo.classify)


@pytest.mark.parametrize(
    ("role", "other", "words"),
    [
        ("lesion", {"patient_id": "P2"}, "not of one patient"),
        ("lesion", {"study_date": "20260112"}, "of different days"),
        ("tissues", {"study_date": "20260112"}, "drawn on another scan"),
    ],
)
def test_segments_that_were_drawn_on_another_scan_are_refused(widget, role, other, words):
    origin, nodes = {"patient_id": "P1", "study_date": "20260309"}, {}
    for name in ("t1c", "flair", "vp", "ktrans", "bat", "earlier"):
        nodes[name] = add_volume(name)
        nodes[name].SetAttribute("GliomaKit.Origin", json.dumps(origin | (other if name == "earlier" else {})))
    drawn = add_segmentation("drawn", {"Edema": np.ones((2, 3, 4), bool)}, nodes.pop("earlier"))
    widget.logic.select(**nodes, **{role: drawn})
    widget.collect.ui.cohortPath.currentPath = "~no-such-user"
    assert words in status(widget.collect)


def test_a_scan_with_no_lesion_left_is_added_for_follow_up_after_a_question(host, demo, run, tmp_path):
    ui = demo.collect.ui
    demo.logic.select(lesion=add_segmentation("nothing", {}, demo.logic.node("t1c")))
    ui.patientEdit.text, ui.dateEdit.text, ui.cohortPath.currentPath = "P1", "1/2/2026", str(tmp_path)
    assert "RANO alone" in status(demo.collect)
    run(ui.addButton)
    assert "could be 2026-01-02 or 2026-02-01" in host.dialogs.pop()
    ui.dateEdit.text = "2026-02-01"
    run(ui.addButton)
    assert "no lesion is left" in host.dialogs.pop()
    assert not read_volume(tmp_path / "P1/2026-02-01/lesion.nii.gz").array.any()
    assert demo.timeline.ui.cohortPath.currentPath == str(tmp_path)
