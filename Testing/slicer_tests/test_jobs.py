"""Long work: progress, Cancel, and a scene that changes under it."""

import pytest
import slicer

from gliomakit.core.errors import Cancelled, InputError
from Testing.host.user import status
from Testing.slicer_tests.nodes import add_segmentation, add_volume


def test_the_window_shows_progress_and_cancel_leaves_nothing(host, demo, tmp_path):
    workspace, bar = demo.logic.workspace, demo.panel.ui
    demo.train.ui.outputPath.currentPath = str(tmp_path / "a.model")
    host.qt.processEvents()
    host.press(demo.train.ui.trainButton)
    host.wait_until(lambda: bar.progressLabel.text != "Starting")
    assert workspace.busy
    assert bar.cancelButton.visible
    assert "running step" in demo.map.ui.mapButton.toolTip
    with pytest.raises(InputError, match="running step"):
        demo.logic.map()
    host.press(bar.cancelButton)
    host.wait_until(lambda: not workspace.busy)
    assert not bar.cancelButton.visible
    assert bar.progressLabel.visible and bar.progressLabel.text.startswith("Cancelled")
    assert demo.map.ui.mapButton.enabled
    assert not workspace.job.folder.exists()
    assert not workspace.get("model.training")
    assert not list(tmp_path.glob("*a.model*"))


def test_closing_the_scene_cancels_the_run(host, demo):
    job = demo.logic.map()
    host.close_scene()
    with pytest.raises(Cancelled):
        job.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLVolumeNode")
    assert "Select the patient's images" in status(demo.map)


def test_deleting_an_input_during_a_run_gives_a_stale_map_and_selects_nothing_else(host, demo):
    host.press(demo.map.ui.mapButton)
    slicer.mrmlScene.RemoveNode(demo.logic.node("t2"))
    host.wait_until(lambda: not demo.logic.workspace.busy)
    assert demo.logic.node("t2") is demo.images.selectors["t2"].currentNode() is None
    assert "OUT OF DATE: T2 changed" in status(demo.map)


def test_bad_input_is_a_dialog_that_says_what_to_do(host, widget, run, tmp_path):
    image = add_volume("t1c")
    add_segmentation("lesion", {}, image)
    host.qt.processEvents()
    run(widget.feature.ui.featureButton)
    assert "Draw it in Segment Editor" in host.dialogs.pop()
    (tmp_path / "biopsies.csv").write_text("patient,biopsy\n")
    widget.train.ui.cohortPath.currentPath = str(tmp_path)
    widget.train.ui.outputPath.currentPath = str(tmp_path / "a.model")
    host.qt.processEvents()
    run(widget.train.ui.trainButton)
    assert isinstance(widget.logic.workspace.job.error, InputError)
    assert str(tmp_path) in host.dialogs.pop()


def test_the_librarys_warnings_reach_the_panel_and_a_cancel_after_the_end_loses_no_result(host, widget):
    job = widget.logic.workspace.new_job().start("Testing.slicer_tests.work:warn_and_finish_though_cancelled", str)
    host.wait_until(lambda: job.message == "Done")
    job.cancel()
    assert job.wait() == "done"
    host.qt.processEvents()
    assert widget.panel.ui.progressLabel.text == "A and B may be one patient."


def test_a_worker_that_fails_is_reported_with_its_log(workspace):
    job = workspace.new_job().start("gliomakit.no_such_module:run", pytest.fail)
    with pytest.raises(RuntimeError, match=r"(?s)stopped unexpectedly.*no_such_module"):
        job.wait()
