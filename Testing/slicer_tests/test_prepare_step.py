"""The Import and Prepare steps."""

from pathlib import Path

import numpy as np
import slicer

from gliomakit.core.case import CONFIRMABLE_CHECKS, Origin
from gliomakit.core.labels import Zone
from gliomakit.io.cases import find_case, read_case
from gliomakit.io.images import write_volume
from gliomakit.phantom.dicom_tree import write_study
from gliomakit.phantom.patient import make_patient
from gliomakit.scene.cases import write_case
from gliomakit.scene.origins import origin_of
from gliomakit.scene.segments import outline_from_node, segment_names
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import cells, status, type_in_cell
from Testing.prepare_cases import brain_points, error_mm, motion, patient
from Testing.slicer_tests.nodes import paint, put_under, shift


def test_a_displaced_contrast_is_put_back_and_the_original_is_kept(host, demo, run):
    logic, ui = demo.logic, demo.prepare.ui
    original = logic.node("t2")
    true_corners = volume_from_node(original).grid.corners_ras
    put_under(original, shift(6, -4, 3))
    run(ui.prepareButton)
    assert logic.node("t2").GetName() == "Phantom_prepared_t2"
    assert np.abs(volume_from_node(logic.node("t2")).grid.corners_ras - true_corners).max() < 1.5
    assert original.GetScene()
    assert original.GetParentTransformNode()
    assert origin_of(logic.node("t2")).synthetic
    assert logic.node("brain_mask")
    assert "T2 was out of alignment" in status(demo.prepare)
    host.press(ui.checkButton)
    assert "<img" in Path(host.opened_urls[-1]).read_text(encoding="utf-8")
    run(demo.map.ui.mapButton)
    assert "T2 was out of alignment" in status(demo.map), "Prepare is closed, and the map cannot know"
    assert "T2 was out of alignment" in logic.node("map_report").GetText()


def test_the_automatic_lesion_opens_in_segment_editor_and_edits_win(host, demo, run):
    logic, ui, image = demo.logic, demo.prepare.ui, demo.logic.node("t1c")
    truth = volume_from_node(logic.node("lesion")).array > 0
    demo.images.selectors["lesion"].setCurrentNode(None)
    run(ui.segmentButton)

    def masks():
        node = logic.node("lesion")
        return {
            name: slicer.util.arrayFromSegmentBinaryLabelmap(node, key, image).T > 0
            for key, name in segment_names(node).items()
        }

    found = np.any(list(masks().values()), axis=0)
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.7
    assert "Lesion as found" in status(demo.prepare)
    host.press(ui.editButton)
    editor = slicer.util.getModuleWidget(host.selected_module).editor
    assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (logic.node("lesion"), image)

    edema = next(key for key, name in segment_names(logic.node("lesion")).items() if name == "Non-enhancing")
    kept = masks()["Non-enhancing"]
    kept[:, :, ::2] = False
    paint(logic.node("lesion"), edema, kept, image)
    logic.findLesion().wait()
    assert outline_from_node(logic.node("lesion")).segments["Non-enhancing"].sum() == kept.sum()


def test_stored_dce_maps_are_opened_where_their_baseline_image_puts_them(widget, tmp_path):
    made = patient()
    leak = made.zones.with_array(np.float32(0.1) * (made.zones.array == Zone.ENHANCING))
    away = motion(0, shift_mm=14, turn_deg=5)
    images = {"t1c": made.images["t1c"], "ktrans": leak.moved(away), "baseline": made.images["t1"].moved(away)}
    for name, image in (images | {"lesion": made.zones}).items():
        write_volume(image, tmp_path / f"{name}.nii")
    widget.logic.loadCase(tmp_path)
    opened = volume_from_node(widget.logic.node("ktrans"))
    assert error_mm(opened.affine @ np.linalg.inv(leak.affine), brain_points(made.brain)) < 1
    np.testing.assert_array_equal(opened.array, leak.array)
    assert "Ktrans was out of alignment" in status(widget.prepare)


def test_dicom_is_imported_corrected_and_opened_with_the_maps_of_its_raw_series(host, widget, run, tmp_path):
    ui = widget.importing.ui
    write_study(make_patient(1, skull=True), tmp_path / "dicom", "P01")
    ui.dicomPath.currentPath, ui.cohortPath.currentPath = str(tmp_path / "dicom"), str(tmp_path / "cohort")
    widget.logic.importDicom().wait()
    assert "biopsy sheet" in status(widget.train), "the cohort is passed on"
    roles = [row[3] for row in cells(ui.table)]
    assert {"t1c", "dwi", "dsc"} <= set(roles)
    type_in_cell(ui.table, roles.index("dsc"), 3, "perfusion?")
    assert "is not a role" in host.dialogs.pop()
    type_in_cell(ui.table, roles.index("dsc"), 3, "")
    assert not ui.openButton.enabled
    run(ui.importButton)
    assert "Replace" in host.dialogs.pop()
    assert not list((tmp_path / "cohort").rglob("dsc.nii*"))
    run(ui.openButton)
    assert widget.logic.node("fa")
    assert not widget.logic.node("rcbv")
    assert origin_of(widget.logic.node("fa")) == Origin(True, "P01", "20260102")


def test_confirmation_reaches_the_case_and_ends_with_a_change(demo, tmp_path):
    workspace, box = demo.logic.workspace, demo.images.ui.confirmBox
    box.checked = True
    assert read_case(find_case(write_case(workspace, tmp_path / "confirmed"))).confirmed == CONFIRMABLE_CHECKS
    put_under(demo.logic.node("lesion"), shift(6, 0, 0))
    assert read_case(find_case(write_case(workspace, tmp_path / "changed"))).confirmed == ()
