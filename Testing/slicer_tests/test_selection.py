"""Preselection by name, and the origin that travels with nodes."""

import pydicom
import pytest
import slicer

from gliomakit.core.case import Origin
from gliomakit.io.cases import read_origin, write_origin
from gliomakit.io.dicom_mr import write_mr_series
from gliomakit.io.dicom_study import new_study
from gliomakit.io.images import write_volume
from gliomakit.scene.cases import write_case
from gliomakit.scene.origins import set_origin
from gliomakit.scene.selection import selected
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import status
from Testing.slicer_tests.nodes import add_volume, load, save_and_reopen


def names(host, widget):
    host.qt.processEvents()
    return {role: node.GetName() for role, node in selected(widget.logic.workspace).items()}


@pytest.mark.parametrize(
    "nodes",
    [
        {"t1c": "BraTS_0012_t1ce", "t2": "BraTS_0012_t2", "flair": "BraTS_0012_FLAIR", "lesion": "BraTS_0012_seg"},
        {"t1c": "5: AX T1 POST", "flair": "12: AX FLAIR"},
    ],
)
def test_nodes_are_preselected_by_name(host, widget, nodes):
    for name in nodes.values():
        add_volume(name)
    assert names(host, widget) == nodes


def test_another_patients_image_is_never_preselected(host, widget):
    add_volume("P1_t1c")
    assert names(host, widget) == {"t1c": "P1_t1c"}
    for name in ("P2_flair", "P2_t2", "P1_t2"):
        add_volume(name)
    assert names(host, widget) == {"t1c": "P1_t1c", "t2": "P1_t2"}


def test_with_two_patients_the_first_choice_decides_the_rest(host, widget):
    nodes = [add_volume(name) for name in ("P1_t1c", "P1_t2", "P2_t1c", "P2_t2", "P2_flair")]
    assert names(host, widget) == {}
    widget.images.selectors["t1c"].setCurrentNode(nodes[2])
    assert names(host, widget) == {"t1c": "P2_t1c", "t2": "P2_t2", "flair": "P2_flair"}
    widget.images.selectors["t2"].setCurrentNode(None)
    assert "t2" not in names(host, widget)
    widget.images.selectors["t2"].setCurrentNode(nodes[1])
    assert 'Check that "P1_t2" and "P2_t1c"' in status(widget.images)


def test_the_origin_beside_a_file_outlives_saving_the_scene(host, widget, tmp_path):
    origin = Origin(patient_id="007", study_date="20260102")
    write_origin(origin, tmp_path)
    write_volume(volume_from_node(add_volume("image")), tmp_path / "t1c.nii.gz")
    load(tmp_path / "t1c.nii.gz")
    assert names(host, widget) == {"t1c": "t1c"}
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert read_origin(write_case(widget.logic.workspace, tmp_path / "case")) == origin


def test_a_volume_from_the_dicom_database_knows_its_patient(workspace, tmp_path):
    node = add_volume("5: T1 POST")
    volume = volume_from_node(node)
    write_mr_series(volume, tmp_path / "mr", new_study("P9", "A^B", "20250304"), 5, "T1", {})
    file = next((tmp_path / "mr").iterdir())
    slicer.dicomDatabase.insert(str(file))
    node.SetAttribute("DICOM.instanceUIDs", pydicom.dcmread(file).SOPInstanceUID)
    workspace.select("t1c", node)
    assert read_origin(write_case(workspace, tmp_path / "case")) == Origin(False, "P9", "20250304")


@pytest.mark.parametrize(
    "origins",
    [
        {"t1c": Origin(synthetic=True), "t2": Origin()},
        {"t1c": Origin(patient_id="A"), "t2": Origin(patient_id="B")},
        {"t1c": Origin(patient_id="A"), "lesion": Origin(patient_id="B")},
    ],
)
def test_images_of_two_patients_are_refused(widget, origins):
    for role, origin in origins.items():
        node = add_volume(role)
        set_origin(node, origin)
        widget.images.selectors[role].setCurrentNode(node)
    assert "not of one patient" in status(widget.images)
    assert not widget.feature.ui.featureButton.enabled
