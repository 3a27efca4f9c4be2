"""A module's selections, settings and results, kept in its parameter node so that they are saved with the scene."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core.errors import InputError
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.fingerprints import cohort_fingerprint, node_fingerprint
from gliomakit.scene.jobs import Job
from gliomakit.scene.volumes import Node

OUTPUT = "GliomaKit.Output"  # on each node that a module made: its role
AS_MADE = "GliomaKit.AsMade"  # on a node that users may edit: its fingerprint before they did
OUT_OF_DATE = "OUT OF DATE"
BUSY = "Wait for the running step, or cancel it."


def is_edited(node: Node) -> bool:
    return bool(node and (as_made := node.GetAttribute(AS_MADE)) and as_made != node_fingerprint(node))


class Workspace:
    """Nodes by role, JSON values by key, and the one job that may be running."""

    def __init__(
        self, parameter_node: Callable[[], Node], defaults: dict[str, Any], personal: tuple[str, ...] = ()
    ) -> None:
        self.parameter_node = parameter_node  # asked each time, since closing a scene may replace it
        self.defaults = defaults
        self.personal = personal  # roles and settings that belong to one case, and must not pass to the next
        self.job: Job | None = None
        self.listener: Callable[[], None] = lambda: None
        self._moment: dict[tuple[str, str], Any] | None = None
        self._folders: dict[str, str] = {}

    def node(self, role: str) -> Node:
        return self.parameter_node().GetNodeReference(role)

    def select(self, role: str, node: Node) -> None:
        self.parameter_node().SetNodeReferenceID(role, node.GetID() if node else None)

    def nodes(self) -> list[Node]:
        """Every selected node and result."""
        parameters = self.parameter_node()
        roles = [
            parameters.GetNthNodeReferenceRole(index) for index in range(parameters.GetNumberOfNodeReferenceRoles())
        ]
        return [node for node in map(self.node, roles) if node]

    def get(self, key: str) -> Any:
        def read() -> Any:
            text = self.parameter_node().GetParameter(key)
            return json.loads(text) if text else self.defaults.get(key)

        return self._once("value", key, read)

    def set(self, key: str, value: Any) -> None:
        if self._moment:
            self._moment.pop(("value", key), None)
        self.parameter_node().SetParameter(key, json.dumps(value, default=str))

    def update(self, settings: dict[str, Any]) -> "Workspace":
        """Set several settings. A mistyped name is refused."""
        for key, value in settings.items():
            if key not in self.defaults:
                raise InputError(f"There is no setting {key!r}. Choose from: {', '.join(self.defaults)}.")
            self.set(key, value)
        return self

    def path(self, key: str) -> Path | None:
        text = (self.get(key) or "").strip()
        return Path(os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111 (pathlib raises on "~x")

    def required_path(self, key: str) -> Path:
        if (path := self.path(key)) is None:
            raise InputError(f"No path is set for {key!r}.")
        return path

    def is_folder(self, key: str) -> bool:
        return bool((path := self.path(key)) and path.is_dir())

    def cohort_fingerprint(self, key: str, used: str) -> str:
        """Of the folder under `key`, if it is the one that was `used`: a path being typed passes through the root.

        A large cohort takes too long to list at every redraw, so a redraw takes what was last seen.
        """
        if str(self.path(key)) != used:
            return ""
        if self._moment is None or used not in self._folders:
            self._folders[used] = cohort_fingerprint(Path(used))
        return self._folders[used]

    def forget_folders(self) -> None:
        self._folders.clear()

    def output(self, role: str, class_name: str, name: str) -> Node:
        """The node to write a result into: the last run's, unless the user edited that one, which is then set aside."""
        node = self.node(role)
        if node is None or self.edited(role) or node.GetClassName() != class_name:
            self.discard(role)
            node = slicer.mrmlScene.AddNewNodeByClass(class_name, name)
            node.SetAttribute(OUTPUT, role)
            self.select(role, node)
        node.SetName(name)
        return node

    def keep_page(self, role: str, name: str, path: Path) -> None:
        """Keep an HTML report in the scene, to be saved with it."""
        self.output(role, "vtkMRMLTextNode", name).SetText(path.read_text(encoding="utf-8"))

    def discard(self, role: str) -> None:
        """Remove a result from the scene. One that the user edited is only renamed and hidden."""
        node = self.node(role)
        if self.edited(role):
            node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{node.GetName()} (edited earlier)"))
            node.SetDisplayVisibility(False)
        elif node:
            slicer.mrmlScene.RemoveNode(node)
        self.select(role, None)

    def hand_over(self, role: str) -> None:
        """Note a result as it was made, so that the user's edits are noticed and never overwritten."""
        self.node(role).SetAttribute(AS_MADE, node_fingerprint(self.node(role)))

    def edited(self, role: str) -> bool:
        return is_edited(self.node(role))

    def stale(self, result: str, inputs: Callable[[], dict[str, Any]], remedy: str) -> str:
        """A notice that names the inputs that differ from those stored under `inputs` in a result; empty if none do."""
        if not (made := self.get(result)):
            return ""
        then, now = made["inputs"], self._once("inputs", result, inputs)
        changed = [name for name in then | now if then.get(name) != now.get(name)]
        return f"{OUT_OF_DATE}: {', '.join(changed)} changed. {remedy}" if changed else ""

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """Look at each value and each result's inputs only once, however many buttons and labels ask."""
        self._moment = {}
        try:
            yield
        finally:
            self._moment = None

    def _once(self, kind: str, key: str, look: Callable[[], Any]) -> Any:
        seen = {} if self._moment is None else self._moment
        if (kind, key) not in seen:
            seen[kind, key] = look()
        return seen[kind, key]

    @property
    def busy(self) -> bool:
        return self.job is not None and self.job.running

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def new_job(self, missing: str = "") -> Job:
        """A job to start, unless something is `missing`."""
        if missing or self.busy:
            raise InputError(missing or BUSY)
        ensure_dependencies()
        return Job(self._job_changed)

    def _job_changed(self, job: Job) -> None:
        self.job = job
        if not job.running:
            self.forget_folders()
        self.listener()
