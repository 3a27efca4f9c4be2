"""A full disk, a read-only folder and damaged files: each is named in the panel, and the last result stays."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import slicer
import vtk

from gliomakit.scene.cases import write_case
from gliomakit.scene.fingerprints import node_fingerprint
from Testing.host.user import status
from Testing.slicer_tests.nodes import add_segmentation, add_volume


def refusal(host, widget):
    """The dialog's text, which also stays under the step."""
    label = widget.panel.ui.progressLabel
    assert label.visible
    assert host.dialogs.pop() == label.text
    return label.text


@pytest.fixture(autouse=True)
def usual_temporary_folder():
    yield
    slicer.app.temporaryPath = slicer.app.cachePath


def test_a_full_or_read_only_disk_is_named_and_the_map_stays(host, mapped, run, small_disk):
    (disk, remount), logic = small_disk, mapped.logic
    before = node_fingerprint(logic.node("probability"))
    mapped.export.ui.outputPath.currentPath, mapped.export.ui.unvalidatedBox.checked = str(disk / "bundle"), True
    remount("ro")
    run(mapped.export.ui.exportButton)
    assert f"{disk} cannot be written to" in refusal(host, mapped)

    slicer.app.temporaryPath = str(disk)
    for options in ("ro", "rw,size=1m"):
        remount(options)
        run(mapped.map.ui.mapButton)
        assert f"temporary folder, {disk}, is full" in refusal(host, mapped)
        assert not list(disk.iterdir()), "no image of the patient stays behind"
    assert node_fingerprint(logic.node("probability")) == before
    assert logic.mapProblem() == ""
    host.press(mapped.export.ui.listButton)
    assert not mapped.panel.ui.progressLabel.visible


def test_an_outline_that_does_not_fit_on_the_disk_is_never_passed_on(workspace, small_disk):
    (disk, remount), noise = small_disk, np.random.default_rng(0).random((60, 60, 60)) > 0.5
    workspace.select("t1c", add_volume("t1c"))
    workspace.select("lesion", add_segmentation("lesion", {"a": noise}, add_volume("grid", noise.astype(np.uint8))))
    remount("size=16k")
    with pytest.raises(OSError, match="lesion"):
        write_case(workspace, disk / "case")


def test_a_truncated_image_or_a_bad_model_is_named_and_the_case_stays(host, demo, run, tmp_path):
    workspace, before = demo.logic.workspace, demo.logic.node("t1c").GetImageData()
    case = shutil.copytree(workspace.path("case_folder"), tmp_path / "case")
    os.truncate(case / "t2.nii.gz", 9000)
    demo.images.ui.casePath.currentPath = str(case)
    run(demo.images.ui.openButton)
    assert "t2.nii.gz is damaged" in refusal(host, demo)
    assert demo.logic.node("t1c").GetImageData() is before

    with zipfile.ZipFile(workspace.path("model")) as model, zipfile.ZipFile(tmp_path / "newer.model", "w") as newer:
        newer.writestr("model.json", json.dumps(json.loads(model.read("model.json")) | {"format_version": 99}))
    os.truncate(shutil.copy(workspace.path("model"), tmp_path / "cut.model"), 900)
    for name, words in {"newer.model": "Upgrade", "cut.model": "damaged"}.items():
        demo.map.ui.modelPath.currentPath = str(tmp_path / name)
        assert name in status(demo.map) and words in status(demo.map)
        assert not demo.map.ui.mapButton.enabled


def test_closing_the_scene_frees_the_images(host, widget):
    image = vtk.vtkWeakReference()
    image.Set(add_volume("t1c").GetImageData())
    assert "T1+C" in status(widget.images)
    host.close_scene()
    assert image.Get() is None
