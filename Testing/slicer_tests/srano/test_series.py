"""DCE series from the scene: their frames, their times, and the maps that they give."""

import numpy as np
import pytest

from gliomakit.core.case import Origin
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_image, read_volume
from gliomakit.phantom.dce import TIMES_S, write_series
from gliomakit.scene.origins import set_origin
from gliomakit.scene.series import series_of
from gliomakit.scene.volumes import volume_from_node
from gliomakit.workflows.dce import dce
from Testing.host.user import pick, status
from Testing.slicer_tests.nodes import QUARTER_TURN, add_segmentation, add_volume, put_under, save_and_reopen, shift
from Testing.slicer_tests.srano.nodes import add_multivolume, add_sequence

FRAMES = Volume(np.broadcast_to(np.arange(70, dtype=np.int16), (4, 5, 3, 70)).copy(), np.eye(4))
STEPS = np.arange(70)


@pytest.mark.parametrize(
    ("labels", "tag", "units", "last_s"),
    [
        (19_000.0 * STEPS, "AcquisitionTime", "ms", 1311),
        (4_000 + 19_000.0 * STEPS, "TriggerTime", "ms", 1311),
        (10.0 * STEPS, "Time", "ms", None),  # the importer's multiples of TR
        (2000.0 * STEPS, "Time", "ms", None),
        (10.0 * STEPS, "TriggerTime", "ms", None),
        (0.01 * STEPS, "", "", None),  # a NIfTI header's step
        (STEPS + 1, "TemporalPositionIdentifier", "count", None),
        (19_000.0 * STEPS[1:], "AcquisitionTime", "ms", None),  # a frame was deleted since
    ],
)
def test_frame_times_come_from_a_clock_and_never_from_tr(labels, tag, units, last_s):
    times_s = series_of(add_multivolume("dce", FRAMES, labels=labels, tag=tag, units=units, tr_ms=10)).times_s
    assert (times_s and times_s[-1]) == last_s


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ((0, 1, 2), "s", None),
        ((0, 6, 13), "", None),
        ((30, 36, 43), "s", [0, 6, 13]),
        ((0, 0.1, 0.2), "min", [0, 6, 12]),
    ],
)
def test_a_sequences_index_counts_only_where_it_is_a_time(values, unit, expected):
    sequence, proxy = add_sequence("dce", FRAMES, values, unit)
    assert series_of(sequence).times_s == series_of(proxy).times_s == expected


def test_a_run_over_midnight_is_put_back_in_order():
    clock_ms = (86_000_000 + 19_000 * STEPS) % 86_400_000
    order = np.argsort(clock_ms)  # as the importer sorts it
    labels = clock_ms[order] - clock_ms.min()
    node = add_multivolume(
        "dce", FRAMES.with_array(FRAMES.array[..., order]), labels=labels, tag="ContentTime", units="ms"
    )
    series = series_of(node)
    assert [frame.array[0, 0, 0] for frame in series.frames] == list(STEPS)
    assert series.times_s == list(19.0 * STEPS)


def test_the_panel_refuses_a_3d_stack_and_asks_for_what_a_series_does_not_state(widget):
    ui = widget.dce.ui
    ui.seriesSelector.setCurrentNode(add_volume("stack", np.zeros((4, 5, 210), np.int16)))
    assert "not a series of volumes" in status(widget.dce)
    ui.seriesSelector.setCurrentNode(add_sequence("frames", FRAMES, range(8))[1])
    assert "Type the frame time" in status(widget.dce)
    ui.frameTimeBox.value = 19.0
    assert "TR and flip angle" in status(widget.dce)
    ui.trBox.value, ui.flipBox.value = 10.0, 20.0
    assert "flip-angle series" in status(widget.dce)
    ui.vfaSelector.setCurrentNode(add_sequence("angles", FRAMES, range(3))[0])
    ui.anglesEdit.text, ui.vfaTrBox.value = "5, 10", 10.0
    assert "Type the 3 flip angles" in status(widget.dce)
    assert not ui.fitButton.enabled
    ui.anglesEdit.text = "5° 10° 20°"
    assert status(widget.dce) == "Ready: 8 frames, 19 s apart; TR 10 ms."

    set_origin(widget.logic.node("dce"), Origin(False, "A", "20260309"))
    for patient, day, accepted in (("B", "20260309", False), ("A", "20260112", False), ("A", "20260309", True)):
        set_origin(series_of(widget.logic.node("vfa")).shown, Origin(False, patient, day))
        widget.enter()
        assert ("of another patient or day" not in status(widget.dce)) == ui.fitButton.enabled == accepted


@pytest.mark.slow
def test_a_sequence_a_multivolume_and_a_4d_file_give_the_same_maps(host, demo, run, tmp_path):
    logic, ui, path = demo.logic, demo.dce.ui, demo.logic.workspace.path("dce_file")
    series, vfa = (read_image(path.with_name(f"{name}.nii.gz"))[0].crop(np.s_[:, :, 5:9]) for name in ("dce", "vfa"))
    write_series({"dce": series, "vfa": vfa}, tmp_path)
    maps = dce(tmp_path / "dce.nii.gz", tmp_path / "maps", motion_correction=False)["maps"]

    def check_maps():
        run(ui.fitButton)
        for role in ("ktrans", "vp", "ve", "bat"):
            found, expected = volume_from_node(logic.node(role)), read_volume(maps[role])
            assert found.grid.matches(expected.grid)
            np.testing.assert_allclose(found.array, expected.array, rtol=1e-4, atol=1e-6)

    ui.seriesPath.currentPath, ui.motionBox.checked = "", False
    angles = {"labels": (5, 10, 15, 20, 30), "tag": "FlipAngle", "units": "degrees", "tr_ms": 5}
    clock = {"labels": 1000 * TIMES_S, "tag": "AcquisitionTime", "units": "ms", "tr_ms": 5, "flip_deg": 20}
    logic.select(dce=add_multivolume("dynamic", series, **clock), vfa=add_multivolume("angles", vfa, **angles))
    check_maps()
    first = logic.node("ktrans")

    move = shift(10, 0, 0) @ QUARTER_TURN
    sequence, proxy = add_sequence("frames", series.moved(np.linalg.inv(move)), TIMES_S)
    put_under(proxy, move)
    logic.select(dce=sequence, vfa=add_sequence("angle frames", vfa, range(5), "", **angles)[0])
    ui.trBox.value, ui.flipBox.value = 5.0, 20.0
    assert "OUT OF DATE" in status(demo.dce)
    assert "Fit the DCE series again" in status(demo.classify)
    check_maps()
    assert logic.node("ktrans") is first
    assert logic.node("aif_chart.table").GetNumberOfRows() == len(TIMES_S)

    for name in ("dynamic", "angles"):  # Slicer saves these only as the MultiVolume class that the host lacks
        first.GetScene().RemoveNode(first.GetScene().GetFirstNodeByName(name))
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert status(demo.dce).startswith("The maps are selected")

    vessel = read_volume(maps["aif_voxels"])
    drawn = add_segmentation("vessel", {"artery": vessel.array > 0}, add_volume("grid", vessel.array, vessel.affine))
    pick(ui.aifBox, "Drawn")
    ui.aifSelector.setCurrentNode(drawn)
    pick(ui.t1SourceBox, "T1 map")
    t1 = read_volume(maps["t1_map"])
    ui.t1Selector.setCurrentNode(add_volume("relaxation", t1.array, t1.affine))
    run(ui.fitButton)
    assert f"mean of {(vessel.array > 0).sum()} drawn voxels" in status(demo.dce)

    run(demo.demo.ui.demoButton)
    assert not (logic.node("dce") or logic.node("vp") or logic.node("aif_mask") or ui.trBox.value)
