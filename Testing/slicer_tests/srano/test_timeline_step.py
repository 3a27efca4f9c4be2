"""The timeline as a reader uses it: looking, correcting, overruling, saving, and coming back."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from gliomakit.core.components import Component
from gliomakit.core.errors import InputError
from gliomakit.core.volume import transform_points
from gliomakit.io.images import read_volume, write_volume
from gliomakit.scene.diameters import diameter_nodes, drawn_diameters
from gliomakit.scene.volumes import volume_from_node
from Testing.host.user import cells, click_cell, pick, status
from Testing.slicer_tests.nodes import add_volume, load, save_and_reopen

pytestmark = pytest.mark.slow


def categories(widget):
    return [row["category"] for row in widget.logic.visits()]


def stretch(widget, name, factor):
    start, end = drawn_diameters(widget.logic.workspace)[name]
    diameter_nodes(widget.logic.workspace)[name].SetNthControlPointPositionWorld(1, *(start + factor * (end - start)))


def results_of(widget):
    return Path(widget.logic.workspace.get("timeline")["folder"])


def overrule(widget, run, call, reason):
    pick(widget.review.ui.callBox, call)
    widget.review.ui.reasonEdit.text = reason
    run(widget.review.ui.applyButton)


def test_the_self_test_passes(widget):
    slicer.selfTests["SRANOClassifier"]()
    assert widget.logic.node("scan.segments").GetSegmentation().GetNumberOfSegments() >= 4
    assert widget.logic.node("volumes_table").GetTable().GetValue(2, 1).ToDouble() == pytest.approx(
        widget.logic.visits()[1]["volumes_ml"]["nonenhancing_tumor"], rel=0.03
    )


def test_load_demo_shows_a_timeline_with_the_components_in_their_colors(host, demo):
    logic, rows = demo.logic, demo.logic.visits()
    assert [row[1] for row in cells(demo.timeline.ui.table)][:2] == ["baseline", "SD ⚑"]
    chart, points = logic.node("volumes_chart"), logic.node("volumes_chart.table")
    assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLPlotViewNode").GetPlotChartNode() is chart
    assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLTableViewNode").GetTableNode() is logic.node("timeline_table")
    assert [chart.GetNthPlotSeriesNode(n).GetYColumnName() for n in range(4)] == [one.title for one in Component]
    assert list(slicer.util.arrayFromTableColumn(points, "Weeks from 2026-01-12")) == [0, 8, 16, 24]
    plotted = slicer.util.arrayFromTableColumn(points, "Non-enhancing tumor")
    assert list(plotted) == [row["volumes_ml"]["nonenhancing_tumor"] for row in rows]

    count = slicer.mrmlScene.GetNumberOfNodes()
    click_cell(demo.timeline.ui.table, 2, 0)
    assert slicer.mrmlScene.GetNumberOfNodes() == count
    folder = logic.workspace.path("follow_up") / "infiltrative" / rows[2]["date"]
    truth = read_volume(folder / "true_components.nii.gz").moved(np.array(rows[2]["to_first_visit"]))
    ends = drawn_diameters(logic.workspace)["E1 long"]
    assert ends[:, 2] == pytest.approx([host.views["Red"].node.GetSliceOffset()] * 2, abs=0.01)
    assert set(truth.at(ends + 0.08 * (ends[::-1] - ends))) <= {1, 2}
    assert set(truth.at(ends - 0.1 * (ends[::-1] - ends))) <= {3, 4}
    plane = np.mgrid[-70:70, -70:70, 0:1].reshape(3, -1).T + np.array([0, 0, ends[0, 2]])
    pixels = host.views["Red"].render().astype(float)
    for one in Component:
        seen = np.median([pixels[host.views["Red"].pixel_of(at)] for at in plane[truth.at(plane) == one]], axis=0)
        assert np.corrcoef(seen, one.color)[0, 1] > 0.95

    pick(demo.demo.ui.viewBox, "FLAIR")
    pixels, labels = host.views["Red"].render(), truth.at(plane)
    edema, brain = plane[labels == 4], plane[(labels == 0) & (np.linalg.norm(plane[:, :2], axis=1) < 40)]
    gray = [np.median([pixels[host.views["Red"].pixel_of(at)] for at in part[::7]]) for part in (edema, brain)]
    assert gray[0] > 1.2 * gray[1]

    slicer.util.setSliceViewerLayers(background=add_volume("another patient", np.ones((4, 4, 4), np.int16)))
    status(demo.timeline)
    assert not any(line.GetDisplayVisibility() for line in diameter_nodes(logic.workspace).values())


def test_a_dragged_line_changes_the_call_and_can_be_restored(demo, run):
    before = demo.logic.visits()[1]
    stretch(demo, "E1 long", 1.3)
    assert cells(demo.timeline.ui.table)[1][1].startswith("PD")
    assert demo.logic.visits()[1]["spd_mm2"] == pytest.approx(1.3 * before["spd_mm2"], abs=0.2)
    assert "the reader moved the diameters of E1" in demo.review.ui.callLabel.text
    assert demo.logic.node("timeline_table").GetCellText(1, 1) == "PD"
    click_cell(demo.timeline.ui.table, 0, 0)
    click_cell(demo.timeline.ui.table, 1, 0)
    length_mm = diameter_nodes(demo.logic.workspace)["E1 long"].GetLineLengthWorld()
    assert length_mm == pytest.approx(1.3 * before["lesions"][0]["diameters"][0]["long_mm"], abs=0.1)
    assert not any(row.get("edits") for place, row in enumerate(demo.logic.visits()) if place != 1)
    run(demo.review.ui.restoreButton)
    assert demo.logic.visits()[1]["reason"] == before["reason"]

    slicer.mrmlScene.RemoveNode(diameter_nodes(demo.logic.workspace)["E1 short"])
    assert demo.logic.visits()[1]["spd_mm2"] == before["spd_mm2"]
    click_cell(demo.timeline.ui.table, 1, 0)
    assert list(drawn_diameters(demo.logic.workspace)) == ["E1 long", "E1 short"]


def test_findings_and_criteria_are_judged_at_once(host, demo, run):
    ui = demo.review.ui
    ui.flairBox.checked = True
    assert status(demo.review).startswith("Press Apply")
    pick(demo.timeline.ui.criteriaBox, "2010")
    run(ui.applyButton)
    assert categories(demo)[1] == "PD"
    ui.flairBox.checked, ui.steroidEdit.text = False, "a lot"
    run(ui.applyButton)
    assert "steroid dose" in host.dialogs.pop()
    ui.steroidEdit.text, ui.radiotherapyEdit.text = "1,5 mg", "20 Dec 2025"
    run(ui.applyButton)
    assert categories(demo)[1] == "SD"
    assert [row["entered"]["steroid_mg"] for row in demo.logic.visits()] == [0, 1.5, 0, 0]
    assert {row["entered"]["rt_end"] for row in demo.logic.visits()} == {"2025-12-20"}

    pick(demo.timeline.ui.criteriaBox, "2.0")
    pick(ui.flairIsBox, "Tumor")
    run(ui.applyButton)
    assert all(row["entered"]["flair_is"] == "tumor" and row["nonenhancing_spd_mm2"] for row in demo.logic.visits())
    assert any(name.startswith("N") for name in drawn_diameters(demo.logic.workspace))
    ui.newLesionBox.checked = True
    click_cell(demo.timeline.ui.table, 2, 0)
    assert "not applied" in host.dialogs.pop()
    assert (ui.flairIsBox.currentIndex, ui.newLesionBox.checked) == (1, False)


def test_an_override_needs_a_reason_which_outlasts_the_scene_and_reaches_the_report(host, demo, run, tmp_path):
    pick(demo.review.ui.callBox, "PD")
    assert status(demo.review) == "Type the reason for your call."
    assert not demo.review.ui.applyButton.enabled
    overrule(demo, run, "PD", "<b>FLAIR</b> grows, Müller 李")
    stretch(demo, "E1 short", 1.1)
    table, rows, pixels = cells(demo.timeline.ui.table), demo.logic.visits(), host.views["Red"].render()
    assert table[1][1].startswith("PD\n(reader)")
    assert "Progression on 2026-03-09" in status(demo.timeline)

    save_and_reopen(host, tmp_path / "scene.mrb")
    assert (cells(demo.timeline.ui.table), demo.logic.visits()) == (table, rows)
    assert "OUT OF DATE" not in status(demo.timeline)
    assert np.abs(host.views["Red"].render() - pixels.astype(int)).mean() < 0.5
    assert demo.review.ui.reportButton.toolTip == "Save the review first."
    run(demo.review.ui.saveButton)
    host.press(demo.review.ui.reportButton)
    report = Path(host.opened_urls[-1]).read_text(encoding="utf-8")
    assert "&lt;b&gt;FLAIR&lt;/b&gt; grows, Müller 李" in report
    assert "the reader moved the diameters of E1" in report
    with (results_of(demo) / "timeline.csv").open(encoding="utf-8-sig") as file:
        assert [(row["category"], row["rule_category"]) for row in csv.DictReader(file)][1] == ("PD", "SD")


def test_following_again_after_a_new_scan_keeps_the_review(host, demo, run, tmp_path):
    ui, source, cohort = demo.timeline.ui, demo.logic.workspace.path("follow_up") / "infiltrative", tmp_path / "scans"
    shutil.copytree(source / "2026-01-12", cohort / "infiltrative/2026-01-12")
    without_dce = shutil.ignore_patterns("dce.*", "vfa.*")
    shutil.copytree(source / "2026-03-09", cohort / "infiltrative/2026-03-09", ignore=without_dce)
    shutil.copytree(results_of(demo), tmp_path / "results")
    ui.resultsPath.currentPath = str(tmp_path / "results")
    run(ui.openButton)
    stretch(demo, "E1 long", 1.1)
    demo.review.ui.radiotherapyEdit.text = "2025-07-01"
    overrule(demo, run, "NE", "Motion")
    moved_mm2 = demo.logic.visits()[1]["spd_mm2"]
    click_cell(ui.table, 2, 0)
    overrule(demo, run, "PD", "FLAIR")

    shutil.copytree(source / "2026-06-29", cohort / "infiltrative/2026-07-01", ignore=without_dce)
    (cohort / "visits.csv").write_text("patient,date,rt_end\ninfiltrative,2026-07-01,2025-07-14\n")
    ui.cohortPath.currentPath = str(cohort)
    run(ui.followButton)
    assert "keeping the reader's edits" in host.dialogs.pop()
    assert categories(demo) == ["baseline", "NE", "PD"]
    assert demo.logic.visits()[1]["spd_mm2"] == moved_mm2
    assert {row["entered"]["rt_end"] for row in demo.logic.visits()} == {"2025-07-01"}
    assert "2026-07-01: Not classified: it lacks a dce series" in status(demo.timeline)
    assert "2026-05-04: the visit is gone, and with it the reader's edits" in status(demo.timeline)
    assert json.loads((tmp_path / "results/timeline.json").read_bytes())["visits"][1]["category"] == "NE"
    assert demo.logic.node("visit.anatomy") and not demo.logic.node("visit.segments")
    assert diameter_nodes(demo.logic.workspace)["E1 long"].GetDisplayVisibility()
    assert "a visit that has components" in status(demo.export)

    (cohort / "infiltrative/2026-07-01/lesion.nii.gz").unlink()
    demo.enter()
    assert "OUT OF DATE: the scans changed" in status(demo.timeline)
    shutil.copy(source.parents[1] / "timeline/timeline.json", tmp_path / "results")
    click_cell(ui.table, 0, 0)
    assert "changed from elsewhere" in host.dialogs.pop()


def test_one_patients_scans_without_dce_give_a_timeline_without_a_model(demo, run, tmp_path):
    ui, source = demo.timeline.ui, demo.logic.workspace.path("follow_up") / "infiltrative"
    for day in ("2026-01-12", "2026-06-29"):
        shutil.copytree(source / day, tmp_path / "P01" / day, ignore=shutil.ignore_patterns("dce.*", "vfa.*"))
    ui.modelPath.currentPath, ui.cohortPath.currentPath = "", str(tmp_path / "P01")
    ui.resultsPath.currentPath = str(tmp_path / "P01" / "results")
    run(ui.followButton)
    assert categories(demo) == ["baseline", "PD"]
    assert status(demo.timeline).splitlines()[1:] == ["Click a visit to see it."]
    assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLPlotViewNode").GetPlotChartNode() is demo.logic.node(
        "spd_chart"
    )
    pick(demo.demo.ui.viewBox, "FLAIR")
    click_cell(ui.table, 0, 0)
    assert "FLAIR" in demo.demo.ui.viewBox.currentText


def test_an_edit_stays_with_its_patient_and_is_not_dropped_unasked(host, demo, run, tmp_path):
    shutil.copytree(results_of(demo), tmp_path / "two")
    record = json.loads((tmp_path / "two/timeline.json").read_bytes())
    twin = {"patient": "twin"}
    record["visits"] += [row | twin | {"entered": row["entered"] | twin} for row in record["visits"]]
    (tmp_path / "two/timeline.json").write_text(json.dumps(record))
    oblique, anatomy = np.eye(4), tmp_path / "two/visits/002/anatomy.nii.gz"
    oblique[:3, :3] = Rotation.from_euler("x", 15, degrees=True).as_matrix()
    write_volume(read_volume(anatomy).moved(oblique), anatomy)
    demo.timeline.ui.resultsPath.currentPath = str(tmp_path / "two")
    run(demo.timeline.ui.openButton)
    to_slice = np.linalg.inv(slicer.util.arrayFromVTKMatrix(host.views["Red"].node.GetSliceToRAS()))
    for ends in drawn_diameters(demo.logic.workspace).values():  # or an oblique scan's lines could not be dragged
        assert transform_points(to_slice, ends)[:, 2] == pytest.approx([0, 0], abs=0.01)
    stretch(demo, "E1 long", 1.3)
    demo.logic.showVisit("twin", "2026-03-09")  # before the panel has seen the drag
    assert categories(demo)[1] == "SD"
    with pytest.raises(InputError, match="better, stable, worse"):
        demo.logic.enterFindings(clinical="Worse")
    pick(demo.timeline.ui.patientBox, "infiltrative")
    assert categories(demo)[1] == "PD"
    host.samples["GliomaTimeline"](None)
    assert "review is not saved" in host.dialogs.pop()
    assert categories(demo)[1] == "SD"


def test_a_damaged_file_of_the_results_is_named_and_the_shown_visit_stays_whole(host, demo, run, tmp_path):
    ui, results = demo.timeline.ui, Path(shutil.copytree(results_of(demo), tmp_path / "results"))
    ui.resultsPath.currentPath = str(results)
    run(ui.openButton)
    os.truncate(results / demo.logic.visits()[3]["flair"], 2000)
    click_cell(ui.table, 3, 0)
    assert "damaged" in host.dialogs.pop()
    assert demo.logic.node("visit.segments").GetName() == "infiltrative 2026-03-09 components"

    os.truncate(results / "timeline.json", 2000)
    run(ui.openButton)
    assert "timeline.json is damaged" in host.dialogs.pop()
    stretch(demo, "E1 long", 1.3)
    host.accepts = False
    run(demo.demo.ui.demoButton)
    assert "review is not saved" in host.dialogs.pop()
    assert categories(demo)[1] == "PD"


def test_closing_the_scene_during_a_run_leaves_nothing(host, demo, tmp_path):
    demo.logic.follow(results=tmp_path / "results")
    host.close_scene()
    host.wait_until(lambda: not demo.logic.workspace.busy)
    assert cells(demo.timeline.ui.table) == []
    assert not (tmp_path / "results").exists()


def test_a_visit_is_exported_in_its_own_frame_as_by_the_command_line(demo, run, cli, tmp_path):
    pick(demo.export.ui.receiverBox, "Research navigation")
    demo.export.ui.outputPath.currentPath = str(tmp_path / "bundle")
    assert "the components of infiltrative 2026-03-09" in status(demo.export)
    run(demo.export.ui.exportButton)
    visit = results_of(demo) / "visits/002"
    exported = volume_from_node(load(next((tmp_path / "bundle").rglob("labels.nrrd")), "exported"))
    made = read_volume(visit / "components.nii.gz")
    inside = np.argwhere(made.array)
    assert np.array_equal(exported.at(made.grid.to_ras(inside)), made.array[tuple(inside.T)])
    assert np.count_nonzero(exported.array) == len(inside)
    assert "DEMONSTRATION" in (tmp_path / "bundle/target_sheet.html").read_text(encoding="utf-8")

    for receiver in ("brainlab", "stealth", "radiotherapy"):
        regions = cli("srano", "export", visit, "--to", receiver, "--out", tmp_path / receiver).result["regions"]
        expected = {one.title: (made.array == one).sum() * made.grid.voxel_ml for one in Component}
        assert {region["name"]: region["volume_ml"] for region in regions} == pytest.approx(expected, rel=0.05)
    refused = cli("srano", "export", results_of(demo), "--to", "files", "--out", tmp_path / "none")
    assert (refused.status, "components.json" in refused.messages) == (2, True)
