"""Nodes for tests, made with Slicer's own functions."""

import numpy as np
import slicer
import vtk

QUARTER_TURN = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])  # about S


def add(kind, name=""):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", name)


def add_volume(name, array=None, affine=None, kind="ScalarVolume"):
    """`array` is indexed (i, j, k)."""
    array = np.arange(24, dtype=np.int16).reshape(2, 3, 4) if array is None else array
    return slicer.util.addVolumeFromArray(array.T, np.eye(4) if affine is None else affine, name, f"vtkMRML{kind}Node")


def add_segmentation(name, masks, like):
    node = add("Segmentation", name)
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(like)
    for segment, mask in masks.items():
        paint(node, node.GetSegmentation().AddEmptySegment(segment, segment), mask, like)
    return node


def paint(node, segment_id, mask, like):
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.T.astype(np.uint8), node, segment_id, like)


def load(path, name=None, labelmap=False):
    """As Add Data does."""
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name or path.name.split(".")[0], int(labelmap))


def shift(r, a, s):
    matrix = np.eye(4)
    matrix[:3, 3] = r, a, s
    return matrix


def put_under(node, *matrices):
    """Nest a node under linear transforms, the innermost first. Returns the outermost."""
    for matrix in matrices:
        parent = add("LinearTransform")
        parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
        node.SetAndObserveTransformNodeID(parent.GetID())
        node = parent
    return node


def warp(center, displacement):
    """A thin-plate spline that moves `center` and pins the corners of a cube around it."""
    corners = [np.add(center, (r, a, s)) for r in (-40, 40) for a in (-40, 40) for s in (-40, 40)]
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for start, end in [*zip(corners, corners, strict=True), (center, np.add(center, displacement))]:
        source.InsertNextPoint(*start)
        target.InsertNextPoint(*end)
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(target)
    spline.SetTargetLandmarks(source)
    node = add("Transform")
    node.SetAndObserveTransformFromParent(spline)
    return node


def save_and_reopen(host, path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    host.close_scene()
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)
    for view in host.views.values():
        view.resize()
    host.qt.processEvents()
