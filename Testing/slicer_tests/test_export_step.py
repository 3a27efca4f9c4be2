"""The Export step, with what it wrote read back by other means."""

import json

import numpy as np
import pydicom
import pytest
import slicer

from gliomakit.core.errors import InputError
from gliomakit.io.dicom_mr import as_axial, write_mr_series
from gliomakit.io.dicom_study import new_study
from gliomakit.io.points import read_points
from gliomakit.scene import maps
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import pick, status
from Testing.slicer_tests.nodes import load, paint, save_and_reopen


def test_the_edited_region_and_moved_target_are_exported_from_a_reopened_scene(host, mapped, run, tmp_path):
    logic, ui = mapped.logic, mapped.export.ui
    anatomy = volume_from_node(logic.node("t1c"))
    drawn = np.zeros(anatomy.array.shape, bool)
    drawn[50:60, 55:70, 30:36] = True
    paint(logic.node("region"), maps.RICH.key, drawn, logic.node("t1c"))
    moved, center = anatomy.grid.to_ras([55, 60, 33]), anatomy.grid.to_ras(np.argwhere(drawn).mean(axis=0))
    logic.node("targets").SetNthControlPointPositionWorld(0, *moved)
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert status(mapped.export) == "Choose a folder to save the bundle in."
    pick(ui.receiverBox, "Research navigation")
    ui.outputPath.currentPath = str(tmp_path / "bundle")
    run(ui.exportButton)

    labels = volume_from_node(load(next((tmp_path / "bundle").rglob("labels.nrrd")), "exported"))
    region = labels.array == labels.at([center - (3, 3, 0)])
    assert np.allclose(labels.grid.to_ras(np.argwhere(region).mean(axis=0)), center, atol=0.1)
    assert region.sum() == drawn.sum()
    assert np.allclose(read_points(next((tmp_path / "bundle").rglob("*.mrk.json"))).ras[0], moved, atol=1e-3)
    sheet = (tmp_path / "bundle" / "target_sheet.html").read_text(encoding="utf-8")
    assert "DEMONSTRATION" in sheet
    assert "region edited by hand, targets edited by hand" in sheet
    host.press(ui.sheetButton)
    assert host.opened_urls[-1] == str(tmp_path / "bundle" / "target_sheet.html")
    logic.node("targets").SetNthControlPointPositionWorld(0, *center)
    assert "OUT OF DATE: the targets changed" in status(mapped.export)
    logic.node("region").GetSegmentation().AddEmptySegment("", "My own")
    assert 'Merge "My own"' in status(mapped.export)
    assert not ui.exportButton.enabled


def test_the_reference_comes_from_the_dicom_database_and_a_wrong_one_is_refused(host, mapped, run, tmp_path):
    logic, ui, study = mapped.logic, mapped.export.ui, new_study("NAV-1", "Phantom^One", "20260102")
    anatomy = as_axial(volume_from_node(logic.node("t1c")))
    noise = anatomy.with_array(np.random.default_rng(0).integers(0, 900, anatomy.array.shape).astype(np.uint16))
    for number, (name, volume) in enumerate({"navigation": anatomy, "noise": noise}.items(), 1):
        write_mr_series(volume, tmp_path / name, study, number, name, {})
        for file in (tmp_path / name).iterdir():
            slicer.dicomDatabase.insert(str(file))
    ui.outputPath.currentPath = str(tmp_path / "bundle")
    host.press(ui.listButton)
    pick(ui.receiverBox, "Radiotherapy")
    pick(ui.seriesBox, "Phantom^One, 20260102, 2: noise")
    run(ui.exportButton)
    assert "anatomy" in host.dialogs.pop()
    assert not (tmp_path / "bundle").exists()

    pick(ui.seriesBox, "1: navigation")
    run(ui.exportButton)
    structures = pydicom.dcmread(next((tmp_path / "bundle" / "series-rtstruct").iterdir()))
    source = pydicom.dcmread(next((tmp_path / "navigation").iterdir()))
    assert structures.PatientID == "NAV-1"
    assert structures.ReferencedFrameOfReferenceSequence[0].FrameOfReferenceUID == source.FrameOfReferenceUID


def test_a_demonstration_models_map_of_anything_else_cannot_be_exported(host, demo, run, tmp_path):
    for node in demo.logic.workspace.nodes():
        node.SetAttribute("GliomaKit.Origin", json.dumps({"patient_id": "REAL"}))
    run(demo.map.ui.mapButton)
    demo.export.ui.outputPath.currentPath = str(tmp_path / "bundle")
    run(demo.export.ui.exportButton)
    assert "synthetic" in host.dialogs.pop()
    assert not (tmp_path / "bundle").exists()


def test_the_tutorials_script_runs(demo, tmp_path):
    from GliomaTextureMap import GliomaTextureMapLogic

    logic = GliomaTextureMapLogic()
    logic.loadCase(logic.workspace.path("case_folder"))
    logic.map(model=logic.workspace.path("model")).wait()
    volume_ml = logic.setThreshold(0.4)
    result = logic.export(receiver="files", bundle=tmp_path / "bundle").wait()
    assert result["regions"][0]["volume_ml"] == pytest.approx(volume_ml, abs=0.1)
    assert "region from probability 0.40" in (tmp_path / "bundle" / "target_sheet.html").read_text(encoding="utf-8")
    logic.loadCase(logic.workspace.path("case_folder"))
    assert logic.workspace.path("bundle") is None, "the next patient's bundle must not replace this one"
    with pytest.raises(InputError, match="no setting 'modle'"):
        logic.map(modle="a")
