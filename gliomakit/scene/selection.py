"""The case that is selected in a workspace: a node for each contrast and mask."""

from typing import Any

import slicer

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, MASKS, WEIGHTED, role_of, title_of
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.origins import look_alike, numbered_apart, origin_of, shared_origin
from gliomakit.scene.segments import segment_names
from gliomakit.scene.volumes import Node
from gliomakit.scene.workspace import OUTPUT, Workspace

IMAGE_CLASSES = ("vtkMRMLScalarVolumeNode",)
MASK_CLASSES = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
MASK_TITLES = {"lesion": "Lesion", "brain_mask": "Brain mask", "nawm": "Normal white matter"}
SEGMENT = "lesion_segment"  # the ID of the one segment that is the lesion; without it, all segments are
_CONFIRMED = "confirmed_inputs"
_SETTLED = "settled_roles"  # those that the user chose, which are never preselected again


def role_title(role: str) -> str:
    return MASK_TITLES.get(role) or title_of(role)


def selected(workspace: Workspace, roles: tuple[str, ...] = CONTRASTS + MASKS) -> dict[str, Node]:
    return {role: node for role in roles if (node := workspace.node(role))}


def reference_node(workspace: Workspace) -> Node:
    return next(iter(selected(workspace, WEIGHTED).values()), None)


def choose(workspace: Workspace, role: str, node: Node) -> None:
    """Select a node, or none, for a role."""
    if role == "lesion" and node is not workspace.node(role):
        workspace.set(SEGMENT, "")
    workspace.select(role, node)
    workspace.set(_SETTLED, sorted({role, *(workspace.get(_SETTLED) or [])}))


def preselect(workspace: Workspace) -> None:
    """Fill empty roles by node name, with the one node of that name that seems to be of the same visit as the rest."""
    named: dict[str | None, list[Node]] = {}
    for node in slicer.mrmlScene.GetNodes():
        if node.GetClassName() in IMAGE_CLASSES + MASK_CLASSES and not node.GetAttribute(OUTPUT):
            role = role_of(node.GetName())
            # Add Data loads a mask as an ordinary volume unless it is told otherwise.
            if not node.GetHideFromEditors() and (role in MASKS or node.GetClassName() in IMAGE_CLASSES):
                named.setdefault(role, []).append(node)
    for role in CONTRASTS + MASKS:
        if role in named and not workspace.node(role) and role not in (workspace.get(_SETTLED) or []):
            others = selected(workspace, CONTRASTS).values()
            found = [node for node in named[role] if all(look_alike(node, other) for other in others)]
            if len(found) == 1 and (others or all(len(named.get(one, [])) < 2 for one in CONTRASTS)):
                workspace.select(role, found[0])


def case_origin(workspace: Workspace) -> Origin:
    """Masks count only where they say whose they are, since one that was just drawn cannot."""
    masks = [node for node in selected(workspace, MASKS).values() if origin_of(node).patient_id]
    return shared_origin([*selected(workspace, CONTRASTS).values(), *masks])


def case_doubt(workspace: Workspace) -> str:
    """A caution about names that seem to be of different patients, which is too weak a sign to refuse them."""
    reference = reference_node(workspace)
    odd = [f'"{node.GetName()}"' for node in selected(workspace).values() if numbered_apart(node, reference)]
    return f'Check that {", ".join(odd)} and "{reference.GetName()}" are of one patient.' if odd else ""


def case_problem(workspace: Workspace) -> str:
    """What keeps the selected nodes from being a case, as a sentence; empty if nothing does."""
    images = selected(workspace, CONTRASTS)
    if not reference_node(workspace):
        return "Select the patient's images, with at least one of " + ", ".join(map(title_of, WEIGHTED)) + "."
    for role, node in images.items():
        if (first := next(r for r in images if images[r] is node)) != role:
            return f'"{node.GetName()}" is selected as both {title_of(first)} and {title_of(role)}. Change one.'
    lesion = workspace.node("lesion")
    if lesion and workspace.get(SEGMENT) and workspace.get(SEGMENT) not in segment_names(lesion):
        return "The lesion's segment was deleted. Select another."
    try:
        case_origin(workspace)
    except InputError as problem:
        return str(problem)
    return ""


def is_confirmed(workspace: Workspace) -> bool:
    """Return whether the user confirmed the selected nodes. Any change to them ends the confirmation."""
    return bool(workspace.get(_CONFIRMED)) and workspace.get(_CONFIRMED) == case_inputs(workspace)


def set_confirmed(workspace: Workspace, confirmed: bool) -> None:
    workspace.set(_CONFIRMED, case_inputs(workspace) if confirmed else "")


def case_inputs(workspace: Workspace, roles: tuple[str, ...] = CONTRASTS + MASKS) -> dict[str, Any]:
    """A fingerprint of each part of the case, by a name to show."""
    inputs = {role_title(role): node_fingerprint(node) for role, node in selected(workspace, roles).items()}
    if "Lesion" in inputs:
        inputs["Lesion"] += workspace.get(SEGMENT) or ""
    return inputs
