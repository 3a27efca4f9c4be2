"""Which patient a node shows. Stamps and export checks rest on it, so it travels from files to nodes and back."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import slicer

from gliomakit.core.case import ORIGIN_FILE, Origin
from gliomakit.core.errors import InputError
from gliomakit.scene.volumes import Node

ORIGIN = "GliomaKit.Origin"
_PATIENT_ID, _STUDY_DATE = "0010,0020", "0008,0020"


def set_origin(node: Node, origin: Origin) -> None:
    node.SetAttribute(ORIGIN, json.dumps(asdict(origin)))


def origin_of(node: Node) -> Origin:
    """From the DICOM database, or the `case.json` beside the node's file.

    What is found is noted on the node, since saving the scene moves the file away from both.
    """
    if noted := node.GetAttribute(ORIGIN):
        return Origin(**json.loads(noted))
    origin = _from_dicom(node) or _from_folder(node) or _from_source(node) or Origin()
    if origin != Origin():
        set_origin(node, origin)
    return origin


def shared_origin(nodes: Sequence[Node]) -> Origin:
    """The origin of a case made of these images, the reference first. Images of different patients are refused."""
    origins = [origin_of(node) for node in nodes]
    known = next((origin for origin in origins if origin.patient_id), origins[0])
    for node, origin in zip(nodes, origins, strict=True):
        if origin.synthetic != known.synthetic or origin.patient_id not in (None, known.patient_id):
            first = nodes[origins.index(known)].GetName()
            raise InputError(f'"{first}" and "{node.GetName()}" are not of one patient. Select one patient\'s images.')
    return known


def look_alike(node: Node, other: Node) -> bool:
    """Whether two nodes seem to be of one visit: by DICOM, or else by their folders and the numbers in their names."""
    origin, others = origin_of(node), origin_of(other)
    if origin.patient_id and others.patient_id:
        return origin == others
    folders = {_folder(node), _folder(other)} - {None}
    return len(folders) < 2 and _numbers(node) == _numbers(other)


def numbered_apart(node: Node, other: Node) -> bool:
    """Whether both names hold numbers, as of a patient, and these differ."""
    return bool(_numbers(node) and _numbers(other) and _numbers(node) != _numbers(other))


def _numbers(node: Node) -> list[str]:
    name = re.sub(r"^\d+: ", "", node.GetName())  # the DICOM module starts a name with the series number
    return re.findall(r"\d+", re.sub(r"(?<![a-z])t[12](?!\d)", "", name.lower()))


def file_of(node: Node) -> Path | None:
    storage = node.GetStorageNode()
    return Path(storage.GetFullNameFromFileName()) if storage and storage.GetFileName() else None


def _folder(node: Node) -> Path | None:
    return file.parent if (file := file_of(node)) else None


def _from_folder(node: Node) -> Origin | None:
    folder = _folder(node)
    if folder is None or not (folder / ORIGIN_FILE).is_file():
        return None
    try:  # not by `io.cases`, which needs packages that may not be installed yet
        return Origin.from_json(json.loads((folder / ORIGIN_FILE).read_bytes()))
    except (AttributeError, RecursionError, ValueError) as error:
        raise InputError(f"{folder / ORIGIN_FILE} is damaged ({error}). Copy it again.") from error


def _from_source(node: Node) -> Origin | None:
    """A segmentation is of the patient on whose image it was drawn."""
    image = node.GetNodeReference(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole())
    return origin_of(image) if image else None


def _from_dicom(node: Node) -> Origin | None:
    instances = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    if not (instances and database and database.isOpen and (file := database.fileForInstance(instances[0]))):
        return None
    return Origin(False, database.fileValue(file, _PATIENT_ID) or None, database.fileValue(file, _STUDY_DATE) or None)
