"""The Recurrence step, with and without pyradiomics."""

import csv
from pathlib import Path

import numpy as np
import pytest
import slicer

from gliomakit.features import radiomics_settings
from gliomakit.phantom.component_aptw import write_outcome_cohort
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import cells, click_cell, status
from Testing.slicer_tests.nodes import save_and_reopen


@pytest.mark.slow
def test_without_pyradiomics_the_step_says_how_to_get_it(demo, monkeypatch):
    monkeypatch.setattr(radiomics_settings, "pyradiomics_installed", lambda: False)
    demo.enter()
    ui = demo.recurrence.ui
    assert "SlicerRadiomics" in status(demo.recurrence)
    for button in (ui.demoButton, ui.predictButton, ui.visitsButton, demo.recurrenceTrain.ui.trainButton):
        assert not button.enabled
        assert "SlicerRadiomics" in button.toolTip
    assert demo.dce.ui.fitButton.enabled


@pytest.mark.skipif(not radiomics_settings.pyradiomics_installed(), reason="needs pyradiomics")
@pytest.mark.slow
def test_the_probability_reaches_the_timeline_with_aptw_on_its_scale(host, demo, run, tmp_path):
    logic, ui, training = demo.logic, demo.recurrence.ui, demo.recurrenceTrain.ui
    write_outcome_cohort(tmp_path / "cohort", 6)
    training.cohortPath.currentPath, training.contrastsEdit.text = str(tmp_path / "cohort"), "APTw"
    training.outputPath.currentPath = str(tmp_path / "own.model")
    logic.trainRecurrence().wait()
    assert "6 patients" in status(demo.recurrenceTrain)
    assert ui.modelPath.currentPath == str(tmp_path / "own.model")
    assert logic.node("recurrence_validation").GetColumnName(1) == "APTw"

    alone = logic.predictRecurrence().wait()["probability"]
    assert f"probability of recurrence is {alone:.2f}" in status(demo.recurrence)
    run(ui.visitsButton)
    found = [row["recurrence"]["probability"] for row in logic.visits()]
    assert found[1] == pytest.approx(alone, abs=0.01)
    assert found[3] > found[0]
    assert [row[-1][:4] for row in cells(demo.timeline.ui.table)] == [f"{value:.2f}" for value in found]
    assert list(slicer.util.arrayFromTableColumn(logic.node("recurrence_chart.table"), "Recurrence")) == found

    save_and_reopen(host, tmp_path / "scene.mrb")
    click_cell(demo.timeline.ui.table, 3, 0)
    display, view = logic.node("visit.aptw").GetDisplayNode(), host.views["Red"]
    assert (display.GetWindowLevelMin(), display.GetWindowLevelMax()) == (-5, 5)
    plane = np.mgrid[-70:70, -90:90, 0:1].reshape(3, -1).T + np.array([0, 0, view.node.GetSliceOffset()])
    values, pixels = volume_from_node(logic.node("visit.aptw")).at(plane, np.nan), view.render()
    tumor, brain, air = (
        np.median([pixels[view.pixel_of(at)] for at in plane[part]], axis=0)
        for part in (values > 2.8, abs(values) < 0.5, np.isnan(values))
    )
    assert (tumor.argmax(), brain.argmax(), air.max()) == (0, 1, 0)

    logic.saveReview().wait()
    with Path(logic.workspace.get("timeline")["folder"], "timeline.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["recurrence_probability"]) for row in csv.DictReader(file)] == pytest.approx(found, abs=1e-3)
    logic.select(aptw=None)
    assert "OUT OF DATE: APTw changed" in status(demo.recurrence)
    assert ui.predictButton.toolTip == "This model needs APTw. Select it under Images."
    assert not logic.node("aptw_map")
