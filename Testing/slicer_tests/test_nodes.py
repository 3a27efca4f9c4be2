"""Nodes in and out, against closed forms and Slicer's own readers."""

import numpy as np
import pytest
import slicer
import vtk

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.cases import find_case, read_case
from gliomakit.io.images import read_comments, read_volume, write_volume
from gliomakit.scene.cases import load_case, write_case
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.markups import points_from_node
from gliomakit.scene.segments import SegmentStyle, outline_from_node, update_segmentation_node
from gliomakit.scene.selection import SEGMENT
from gliomakit.scene.volumes import update_volume_node, volume_from_node
from Testing.slicer_tests.nodes import (
    QUARTER_TURN,
    add,
    add_segmentation,
    add_volume,
    load,
    paint,
    put_under,
    save_and_reopen,
    shift,
    warp,
)

OBLIQUE = np.array([[0, 0.9375, 0.3, -89.6875], [-1.2, 0, 0, 20], [0, -0.1, 2.8125, 5], [0, 0, 0, 1]])


def cube(start, size=10, shape=(30, 30, 30)):
    mask = np.zeros(shape, bool)
    mask[tuple(slice(first, first + size) for first in start)] = True
    return mask


def center_of(mask, grid):
    return grid.to_ras(np.argwhere(mask).mean(axis=0))


def test_a_volume_that_slicer_read_equals_the_one_that_the_library_reads(data):
    path = sorted((data / "glioma").glob("*/*flair*"))[0]
    ours, slicers = read_volume(path), volume_from_node(load(path))
    assert np.array_equal(ours.canonical().array, slicers.canonical().array)
    assert ours.canonical().grid.matches(slicers.canonical().grid)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.int64, np.float16, np.float32])
def test_a_result_keeps_its_voxels_and_place(dtype):
    volume, node = Volume(np.arange(24).reshape(2, 3, 4).astype(dtype), OBLIQUE), add("ScalarVolume")
    put_under(node, shift(5, 0, 0))
    update_volume_node(node, volume)
    assert np.array_equal(slicer.util.arrayFromVolume(node), volume.array.T)
    assert np.allclose(volume_from_node(node).affine, OBLIQUE)


def test_nested_transforms_act_as_if_hardened_and_leave_the_nodes_alone():
    bright = cube((1, 0, 0), 1)
    image = add_volume("t1c", bright.astype(np.int16))
    segments, points = add_segmentation("lesion", {"a": bright}, image), add("MarkupsFiducial")
    points.AddControlPoint([1, 0, 0], "a")
    for node in (image, segments, points):
        put_under(node, QUARTER_TURN, shift(10, 0, 0))
    outline = outline_from_node(segments)
    assert volume_from_node(image).at([[10, 1, 0]]) == 1
    assert np.allclose(center_of(outline.segments["a"], outline.grid), (10, 1, 0))
    assert np.allclose(points_from_node(points).ras, [[10, 1, 0]])
    assert image.GetParentTransformNode() and image.GetOrigin() == (0, 0, 0)


def test_a_warp_moves_images_masks_and_points_alike():
    blob = cube((14, 14, 14), 3)
    image = add_volume("t1c", blob.astype(np.int16) * 100)
    labels = add_volume("labels", blob.astype(np.uint8) * 4, kind="LabelMapVolume")
    segments, points = add_segmentation("lesion", {"a": blob}, image), add("MarkupsFiducial")
    points.AddControlPoint([15, 15, 15], "a")
    transform = warp((15, 15, 15), (4, 0, -3))
    for node in (image, labels, segments, points):
        node.SetAndObserveTransformNodeID(transform.GetID())
    warped = volume_from_node(image)
    assert np.allclose(points_from_node(points).ras, [[19, 15, 12]], atol=0.01)
    assert np.allclose(center_of(warped.array > 50, warped.grid), (19, 15, 12), atol=0.6)
    assert np.isnan(warped.array).any()
    for outline, key in ((outline_from_node(labels), 4), (outline_from_node(segments), "a")):
        assert list(outline.segments) == [key]
        assert np.allclose(center_of(outline.segments[key], outline.grid), (19, 15, 12), atol=0.6)


def test_unplaced_points_are_named_and_left_out():
    node = add("MarkupsFiducial")
    node.AddControlPoint([1, 2, 3], "a")
    node.UnsetNthControlPointPosition(node.AddControlPoint([0, 0, 0], "b"))
    points = points_from_node(node)
    assert (points.labels, points.unplaced, points.ras.tolist()) == (["a"], ("b",), [[1, 2, 3]])


def test_overlapping_segments_keep_their_names_and_voxels_in_a_case_folder(workspace, tmp_path):
    image = add_volume("t1c", np.ones((30, 30, 30), np.int16), OBLIQUE)
    masks = {"enhancing": cube((0, 0, 0)), "Ödem 李": cube((5, 0, 0))}
    workspace.select("t1c", image)
    workspace.select("lesion", add_segmentation("lesion", masks, image))
    lesion = read_case(find_case(write_case(workspace, tmp_path / "both"))).lesion
    assert {name: mask.sum() for name, mask in lesion.segments.items()} == dict.fromkeys(masks, 1000)
    for name, mask in masks.items():
        assert np.allclose(center_of(lesion.segments[name], lesion.grid), center_of(mask, Grid(mask.shape, OBLIQUE)))
    workspace.set(SEGMENT, "enhancing")
    assert list(read_case(find_case(write_case(workspace, tmp_path / "one"))).lesion.segments) == ["enhancing"]
    load_case(workspace, tmp_path / "both")
    assert {n: m.sum() for n, m in outline_from_node(workspace.node("lesion")).segments.items()} == dict.fromkeys(
        masks, 1000
    )


def test_the_shading_that_n4_took_out_stays_with_an_image_until_that_is_moved(workspace, tmp_path):
    write_volume(Volume(np.ones((4, 4, 4), np.int16), OBLIQUE), tmp_path / "t1c.nii.gz", comment=b"shading")
    load_case(workspace, tmp_path)
    workspace.select("t2", load(tmp_path / "t1c.nii.gz"))
    for name, expected in {"as-read": [b"shading"], "moved": []}.items():
        case = write_case(workspace, tmp_path / name)
        for role in ("t1c", "t2"):
            assert read_comments(case / f"{role}.nii") == expected
            put_under(workspace.node(role), shift(5, 0, 0))


def test_a_segment_made_of_a_surface_is_filled_without_changing_the_node():
    sphere, node = vtk.vtkSphereSource(), add("Segmentation")
    sphere.SetRadius(10)
    sphere.SetThetaResolution(60)
    sphere.SetPhiResolution(60)
    sphere.Update()
    node.GetSegmentation().SetSourceRepresentationName("Closed surface")
    node.SetReferenceImageGeometryParameterFromVolumeNode(
        add_volume("t1c", cube((0, 0, 0)) * 1.0, shift(-15, -15, -15))
    )
    node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    outline = outline_from_node(node)
    assert outline.segments["ball"].sum() * outline.grid.voxel_ml == pytest.approx(4.19, rel=0.03)
    assert not node.GetSegmentation().ContainsRepresentation("Binary labelmap")


def test_slicer_finds_our_segments_where_we_put_them():
    image, node = add_volume("t1c", np.ones((30, 30, 30), np.int16), OBLIQUE), add("Segmentation")
    masks = {SegmentStyle("a", "A", (1, 0, 0)): cube((3, 7, 11)), SegmentStyle("b", "B", (0, 1, 0)): cube((0, 0, 0), 0)}
    update_segmentation_node(node, masks, Grid((30, 30, 30), OBLIQUE))
    assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(node, "a", image).T > 0, cube((3, 7, 11)))
    with pytest.raises(InputError, match="empty"):
        outline_from_node(node, "b")


def test_fingerprints_follow_content_and_survive_saving(host, tmp_path):
    image = add_volume("image", cube((1, 2, 3)).astype(np.int16), OBLIQUE)
    segments, points = add_segmentation("segments", {"a": cube((4, 5, 6))}, image), add("MarkupsFiducial", "points")
    points.AddControlPoint([1.0625, 2, 3], "a")
    seen = {node: [node_fingerprint(node)] for node in (image, segments, points)}

    def changed():
        for node, prints in seen.items():
            prints.append(node_fingerprint(node))
        return [node.GetName() for node, prints in seen.items() if prints[-1] != prints[-2]]

    image.GetDisplayNode().SetWindowLevel(5, 5)
    segments.GetSegmentation().GetSegment("a").SetColor(0, 0, 1)
    assert changed() == []
    slicer.util.arrayFromVolume(image)[0, 0, 0] = 7
    slicer.util.arrayFromVolumeModified(image)
    assert changed() == ["image"]
    paint(segments, "a", cube((4, 5, 7)), image)
    assert changed() == ["segments"]
    parent = put_under(image, np.eye(4))
    for node in seen:
        node.SetAndObserveTransformNodeID(parent.GetID())
    assert changed() == []
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(shift(0, 0.1, 0)))
    assert changed() == ["image", "segments", "points"]
    before = {node.GetName(): prints[-1] for node, prints in seen.items()}
    save_and_reopen(host, tmp_path / "scene.mrb")
    assert {name: node_fingerprint(slicer.util.getNode(name)) for name in before} == before
