"""From Load demo to the overlay, through the widget's own buttons."""

import sys
import unittest
from pathlib import Path

import numpy as np
import pytest
import slicer

from gliomakit.core.errors import InputError
from gliomakit.core.labels import MapLabel
from gliomakit.report.slices import probability_colors
from gliomakit.scene import maps
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import cells, click_cell, pick, status, type_in_cell
from Testing.slicer_tests.nodes import add, paint, put_under, save_and_reopen, shift


def colored(pixels):
    return np.ptp(pixels.astype(int), axis=-1) > 40


def node_ids():
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes())


def legend_title(widget, role="probability"):
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(widget.logic.node(role)).GetTitleText()


def test_the_self_test_passes_as_ctest_runs_it(widget):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(sys.modules["GliomaTextureMap"].GliomaTextureMapTest).run(result)
    assert result.wasSuccessful(), (result.errors + result.failures)[0][1]
    assert result.testsRun == 1
    assert "GliomaTextureMap" in slicer.selfTests


def test_two_clicks_draw_the_probability_where_it_belongs(host, demo, run):
    assert demo.images.selectors["t1c"].currentNode().GetName() == "Phantom_t1c"
    run(demo.map.ui.mapButton)
    assert "DEMONSTRATION" in status(demo.map)
    assert "Held-out AUC" in status(demo.map)
    assert legend_title(demo) == "DEMONSTRATION\nTumor probability"
    for role in ("region", "targets"):
        demo.logic.node(role).SetDisplayVisibility(False)
    view, probability = host.views["Red"], volume_from_node(demo.logic.node("probability"))
    pixels = view.render().astype(int)
    level = probability.grid.nearest_voxel(maps.targets(demo.logic.workspace).ras[0])[2]
    values = probability.array[:, :, level]

    def drawn(where):
        voxels = np.column_stack([np.argwhere(where), np.full(where.sum(), level)])
        return np.array([pixels[view.pixel_of(ras)] for ras in probability.grid.to_ras(voxels)])

    expected = 0.55 * probability_colors(values[values > 0])  # blended with gray, which adds to each channel alike
    brain = volume_from_node(demo.logic.node("t1c")).array[:, :, level] > 0
    assert np.percentile(np.abs(np.diff(drawn(values > 0)) - np.diff(expected)), 99) < 6
    assert np.ptp(values) > 0.5
    assert colored(drawn(brain & (values == 0))).mean() < 0.005
    assert colored(pixels[:, -30:]).sum() > 500, "the legend's color bar"

    pick(demo.map.ui.overlayBox, "Uncertainty")
    assert legend_title(demo, "uncertainty") == "DEMONSTRATION\nUncertainty"
    assert np.abs(view.render() - pixels)[:, -30:].max() > 100, "the legend follows the overlay"
    pick(demo.map.ui.overlayBox, "None")
    assert not colored(view.render()).any()


def test_the_threshold_is_live_and_a_second_run_reuses_the_nodes(host, mapped, run):
    logic, ui = mapped.logic, mapped.map.ui
    probability, first = (
        volume_from_node(logic.node("probability")),
        volume_from_node(logic.node("labels")).array.copy(),
    )
    ui.thresholdSlider.value = 0.8
    host.qt.processEvents()
    expected = (probability.array >= 0.8) & (first != MapLabel.OUTSIDE_TRAINING_RANGE)
    segment = slicer.util.arrayFromSegmentBinaryLabelmap(logic.node("region"), maps.RICH.key, logic.node("t1c"))
    assert np.array_equal(volume_from_node(logic.node("labels")).array == MapLabel.TUMOR_RICH, expected)
    assert np.array_equal(segment.T > 0, expected)
    assert ui.volumeLabel.text == f"{expected.sum() * probability.grid.voxel_ml:.1f} mL"
    ui.thresholdSlider.value = 0.5
    assert np.array_equal(volume_from_node(logic.node("labels")).array, first)

    host.press(ui.reportButton)
    assert "DEMONSTRATION" in Path(host.opened_urls[-1]).read_text(encoding="utf-8")
    before = node_ids()
    run(ui.mapButton)
    assert node_ids() == before


def test_edits_of_the_region_and_targets_show_and_are_never_overwritten(host, mapped, run):
    logic, ui = mapped.logic, mapped.map.ui
    region, targets, image = logic.node("region"), logic.node("targets"), logic.node("t1c")
    host.views["Red"].node.SetSliceOffset(-60)
    click_cell(ui.table, 0, 0)
    assert host.views["Red"].node.GetSliceOffset() == pytest.approx(targets.GetNthControlPointPositionWorld(0)[2])
    assert cells(ui.table)[0][2] == "Tumor-rich"
    targets.SetNthControlPointPositionWorld(0, 0, 200, 0)
    assert cells(ui.table)[0][1:] == ["", "Not mapped"]

    host.press(ui.editButton)
    editor = slicer.util.getModuleWidget(host.selected_module).editor
    assert (editor.segmentationNode(), editor.currentSegmentID()) == (region, maps.RICH.key)
    drawn = np.zeros(volume_from_node(image).array.shape, bool)
    drawn[50:60, 50:60, 20:30] = True
    paint(region, maps.RICH.key, drawn, image)
    host.qt.processEvents()
    assert ui.volumeLabel.text == f"{1000 * volume_from_node(image).grid.voxel_ml:.1f} mL, edited by hand"
    assert not ui.thresholdSlider.enabled

    run(ui.mapButton)
    assert ui.thresholdSlider.enabled
    assert logic.node("region") is not region
    assert slicer.util.arrayFromSegmentBinaryLabelmap(region, maps.RICH.key, image).sum() == 1000
    assert tuple(slicer.util.getNode("Targets (edited earlier)").GetNthControlPointPositionWorld(0)) == (0, 200, 0)


def test_no_threshold_turns_normal_brain_tumor_rich_by_a_model_that_has_seen_none(demo):
    demo.logic.map(whole_brain=True).wait()
    with pytest.raises(InputError, match="outside the lesion"):
        demo.logic.setThreshold(0.2)
    demo.enter()
    assert demo.map.ui.thresholdSlider.minimum == 0.5
    assert demo.logic.setThreshold(0.5) > demo.logic.setThreshold(0.8)


def test_a_map_is_marked_stale_while_an_input_differs(mapped):
    logic, t2 = mapped.logic, mapped.logic.node("t2")
    t2.GetDisplayNode().SetWindowLevel(10, 10)
    t2.SetName("renamed")
    assert "OUT OF DATE" not in status(mapped.map)
    put_under(t2, shift(3, 0, 0))
    assert "OUT OF DATE: T2 changed" in status(mapped.map)
    assert "OUT OF DATE" in legend_title(mapped)
    assert "OUT OF DATE" in mapped.export.ui.exportButton.toolTip
    t2.SetAndObserveTransformNodeID(None)
    assert "OUT OF DATE" not in status(mapped.map) + legend_title(mapped)
    slicer.util.arrayFromVolume(logic.node("lesion"))[0, 0, 0] = 2
    slicer.util.arrayFromVolumeModified(logic.node("lesion"))
    mapped.map.ui.wholeBrainBox.checked = True
    assert "Lesion, the extent changed" in status(mapped.map)
    slicer.mrmlScene.RemoveNode(logic.node("probability"))
    assert "was deleted" in status(mapped.map)


def test_saving_closing_and_reopening_restores_everything(host, mapped, tmp_path):
    points = add("MarkupsFiducial", "Biopsies")
    points.AddControlPoint([1, 2, 3], "<b>=1+1")
    mapped.biopsies.ui.pointsSelector.setCurrentNode(points)
    type_in_cell(mapped.biopsies.ui.table, 0, 1, "12,5")
    mapped.biopsies.ui.patientEdit.text = 'Müller 李 "<&>;%'
    mapped.map.ui.thresholdSlider.value = 0.7

    def shown():
        return {
            "status": [status(step) for step in mapped.panel.steps],
            "selected": [(node := one.currentNode()) and node.GetName() for one in mapped.images.selectors.values()],
            "tables": [cells(mapped.biopsies.ui.table), cells(mapped.map.ui.table)],
            "patient": mapped.biopsies.ui.patientEdit.text,
            "threshold": (mapped.map.ui.thresholdSlider.value, mapped.map.ui.thresholdSlider.enabled),
            "volume": mapped.map.ui.volumeLabel.text,
            "report": mapped.map.ui.reportButton.enabled,
        }

    before, pixels, points = shown(), host.views["Red"].render(), None
    assert before["tables"][0] == [["<b>=1+1", "12.5"]]
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert shown() == before
    assert np.mean(np.abs(host.views["Red"].render().astype(int) - pixels) > 8) < 0.002
    assert mapped.logic.map().wait()["targets"]
    assert mapped.logic.workspace.get("map")["origin"]["synthetic"]
    host.close_scene()
    assert not any(shown()["selected"])
    assert shown()["tables"] == [[], []]


def test_the_map_adapts_to_the_patients_own_biopsies(host, mapped, run):
    logic, button = mapped.logic, mapped.map.ui.adaptButton
    assert "place a point" in button.toolTip
    before = volume_from_node(logic.node("probability"))
    before, points = before.with_array(before.array.copy()), mapped.biopsies.ui.pointsSelector.addNode()
    places = before.grid.to_ras(np.argwhere(volume_from_node(logic.node("labels")).array == MapLabel.TUMOR_POOR))[
        ::2500
    ]
    for row, ras in enumerate(places):
        points.AddControlPoint(ras.tolist(), f"B{row}")
        type_in_cell(mapped.biopsies.ui.table, row, 1, "95")
    run(button)
    assert (volume_from_node(logic.node("probability")).at(places) > before.at(places)).all()
    assert "Adapted to this patient's biopsies B0" in status(mapped.map)
    type_in_cell(mapped.biopsies.ui.table, 0, 1, "5")
    assert "OUT OF DATE: the biopsies changed" in status(mapped.map)


def test_targets_that_serve_as_biopsies_outlive_the_next_map_and_consent_to_export_does_not(mapped, run):
    logic, sampled = mapped.logic, mapped.logic.node("targets")
    mapped.biopsies.ui.pointsSelector.setCurrentNode(sampled)
    for row in range(sampled.GetNumberOfControlPoints()):
        type_in_cell(mapped.biopsies.ui.table, row, 1, "30")
    typed, mapped.export.ui.dateBox.checked = cells(mapped.biopsies.ui.table), True
    run(mapped.map.ui.adaptButton)
    assert cells(mapped.biopsies.ui.table) == typed
    assert logic.node("biopsies") is sampled is not logic.node("targets")
    assert logic.mapProblem() == ""
    assert not mapped.export.ui.dateBox.checked


def test_a_feature_map_needs_no_model_and_is_clear_outside_the_lesion(host, demo, run):
    demo.map.ui.modelPath.currentPath = ""
    assert status(demo.map) == "Choose a model file, or train one."
    pick(demo.feature.ui.contrastBox, "rCBV")
    assert demo.feature.ui.featureButton.enabled
    demo.logic.mapFeature(feature="raw_mean").wait()
    host.qt.processEvents()
    feature, rcbv, lesion = (volume_from_node(demo.logic.node(r)).array for r in ("feature_map", "rcbv", "lesion"))
    assert np.array_equal(np.isfinite(feature), lesion > 0)
    assert np.corrcoef(feature[lesion > 0], rcbv[lesion > 0])[0, 1] > 0.7
    assert 0.01 < colored(host.views["Red"].render()).mean() < 0.1
    assert demo.map.ui.overlayBox.currentText == legend_title(demo, "feature_map") == "rCBV raw mean"


def test_disabled_buttons_say_what_is_missing(demo, tmp_path):
    button = demo.map.ui.mapButton
    demo.images.selectors["rcbv"].setCurrentNode(None)
    assert status(demo.map) == button.toolTip == "This model needs rCBV. Select it under Images."
    assert not button.enabled
    with pytest.raises(InputError, match="needs rCBV"):
        demo.logic.map()
    demo.images.selectors["rcbv"].setCurrentNode(demo.logic.node("t2"))
    assert "both T2 and rCBV" in status(demo.map)
    demo.images.selectors["rcbv"].setCurrentNode(None)
    (tmp_path / "notes.txt").write_text("no model")
    demo.map.ui.modelPath.currentPath = str(tmp_path / "notes.txt")
    assert "notes.txt" in status(demo.map)
    for step in demo.panel.steps:
        for name, child in vars(step.ui).items():
            if name.endswith("Button") and not child.enabled:
                assert child.toolTip.endswith((".", "?")), name


def test_sample_data_lists_the_demo(host, widget):
    host.samples["GliomaPhantom"](None)
    host.wait_until(lambda: not widget.logic.workspace.busy)
    assert host.selected_module == "GliomaTextureMap"
    assert widget.map.ui.mapButton.enabled
