"""Series nodes as Slicer's DICOM importer and Sequences module make them."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from Testing.slicer_tests.nodes import add, add_volume


def add_sequence(name, series, index_values, unit="s", **attributes):
    """A sequence of a 4D `Volume`'s frames, with its browser. Returns the sequence and the volume that shows it."""
    sequence = add("Sequence", name)
    sequence.SetIndexUnit(unit)
    for frame, value in enumerate(index_values):
        volume = add_volume("frame", np.ascontiguousarray(series.array[..., frame]), series.affine)
        sequence.SetDataNodeAtValue(volume, str(value))
        slicer.mrmlScene.RemoveNode(volume)
    _describe(sequence, attributes)
    browser = add("SequenceBrowser")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return sequence, browser.GetProxyNode(sequence)


def add_multivolume(name, series, **attributes):
    """`slicer-core` lacks vtkMRMLMultiVolumeNode. Like this node, that is a scalar volume with a component a frame."""
    image = vtk.vtkImageData()
    image.SetDimensions(series.array.shape[:3])
    values = series.array.transpose(2, 1, 0, 3).reshape(-1, series.array.shape[3])
    image.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(values), deep=True))
    node = add("ScalarVolume", name)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(series.affine))
    node.SetAndObserveImageData(image)
    _describe(node, attributes)
    return node


def _describe(node, attributes):
    names = {
        "labels": "FrameLabels",
        "tag": "FrameIdentifyingDICOMTagName",
        "units": "FrameIdentifyingDICOMTagUnits",
        "tr_ms": "DICOM.RepetitionTime",
        "flip_deg": "DICOM.FlipAngle",
    }
    for key, value in attributes.items():
        node.SetAttribute(f"MultiVolume.{names[key]}", ",".join(map(str, value)) if key == "labels" else str(value))
