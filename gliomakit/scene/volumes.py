"""Volume nodes to and from `Volume`. What comes in is in world RAS, whatever transforms the node lies under."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Grid, Volume

Node = Any  # VTK's classes carry no annotations


def volume_from_node(node: Node) -> Volume:
    """A scalar or labelmap node as if its transforms were hardened. The array may be a view: do not write to it."""
    image = node.GetImageData()
    if image is None or image.GetNumberOfPoints() == 0 or image.GetNumberOfScalarComponents() != 1:
        raise InputError(f'"{node.GetName()}" is not a 3D image with one value per voxel. Select another volume.')
    return to_world(frames_of(node)[0], node, is_mask=node.IsA("vtkMRMLLabelMapVolumeNode"))


def frames_of(node: Node) -> list[Volume]:
    """A view of each component of a volume node, before its parent transforms."""
    image = node.GetImageData()
    affine = _grid(image, ijk_to_ras(node)).affine
    return [Volume(array, affine) for array in _arrays(image)]


def update_volume_node(node: Node, volume: Volume) -> None:
    """Replace a node's voxels and geometry, in world RAS. The caller sets a scalar volume's window."""
    node.CreateDefaultDisplayNodes()
    if not node.IsA("vtkMRMLLabelMapVolumeNode"):
        node.GetDisplayNode().SetAutoWindowLevel(False)  # it takes a histogram of every voxel
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(None)
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine))
        node.SetAndObserveImageData(_fill(vtk.vtkImageData(), volume.array))


def ijk_to_ras(node: Node) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return np.asarray(slicer.util.arrayFromVTKMatrix(matrix))


def world_transform(node: Node) -> Any:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, transform)
    return transform


def to_world(volume: Volume, node: Node, *, is_mask: bool) -> Volume:
    """Carry a volume through a node's parent transforms. Only a warp resamples it, and leaves NaN where no data is."""
    transform, linear = world_transform(node), vtk.vtkTransform()
    if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return volume.moved(slicer.util.arrayFromVTKMatrix(linear.GetMatrix()))
    image = to_oriented(volume if is_mask else volume.with_array(volume.array.astype(np.float32)))
    outside = [0.0 if is_mask else np.nan] * 4
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, transform, False, False, not is_mask, outside)
    return from_oriented(image)


def to_oriented(volume: Volume) -> Any:
    """A copy as the image type that segments are made of."""
    image = _fill(slicer.vtkOrientedImageData(), volume.array)
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(volume.affine))
    return image


def from_oriented(image: Any) -> Volume:
    return Volume(_arrays(image)[0], oriented_grid(image).affine)


def oriented_grid(image: Any) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return _grid(image, slicer.util.arrayFromVTKMatrix(matrix))


def _grid(image: Any, affine: np.ndarray) -> Grid:
    first_voxel = np.eye(4)
    first_voxel[:3, 3] = image.GetExtent()[::2]
    return Grid(image.GetDimensions(), affine @ first_voxel)


def _arrays(image: Any) -> np.ndarray:
    """Indexed by component, i, j and k."""
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1).T


def _fill(image: Any, array: np.ndarray) -> Any:
    undrawable = {"bool": np.uint8, "int64": np.int32, "uint64": np.uint32, "float16": np.float32}
    image.SetDimensions(array.shape)
    image.AllocateScalars(numpy_support.get_vtk_array_type(undrawable.get(array.dtype.name, array.dtype)), 1)
    _arrays(image)[0] = array
    return image
