"""A module's panel: guided steps over one workspace, with a progress bar and Cancel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk

from gliomakit.core.errors import Cancelled, InputError
from gliomakit.scene.jobs import Job
from gliomakit.scene.volumes import Node
from gliomakit.scene.widgets import lines, show_error
from gliomakit.scene.workspace import Workspace

SHARED_UI = Path(__file__).with_name("ui")
_MOST_WARNINGS = 5
_FIRST, _LAST = 100.0, -100.0  # observer priorities, on either side of the node selectors' own


class Panel:
    """Redraws its steps from the workspace whenever that, the scene or a selected node changes."""

    def __init__(self, workspace: Workspace, parent: Any) -> None:
        self.workspace, self.parent = workspace, parent
        self.steps: list[Any] = []  # each `Step` adds itself
        self._drawing = False
        self._upheavals: set[int] = set()
        self._reported: Job | None = None
        self._notice = ""  # why the last work stopped, or what it warned of
        self._watched: list[tuple[Node, int]] = []
        self._observers = slicer.util.VTKObservationMixin()
        self._timer = qt.QTimer(parent)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        self._progress, self.ui = self.add_ui(SHARED_UI / "Progress.ui")
        self.ui.cancelButton.connect("clicked()", workspace.cancel)
        workspace.listener = self.refresh_soon
        scene = slicer.mrmlScene
        self._observers.addObserver(scene, scene.NodeAddedEvent, self.refresh_soon)
        self._ignore_widgets_between(scene.NodeAboutToBeRemovedEvent, scene.NodeRemovedEvent)
        self._ignore_widgets_between(scene.StartBatchProcessEvent, scene.EndBatchProcessEvent)

    def add_ui(self, path: Path) -> tuple[Any, Any]:
        """Append a `.ui` file's widget. Returns it, and its children by name."""
        widget = slicer.util.loadUI(str(path))
        widget.layout().setContentsMargins(0, 0, 0, 0)
        self.parent.layout().addWidget(widget)
        return widget, slicer.util.childWidgetVariables(widget)

    def press(self, widget: Any, action: Callable[[], object]) -> None:
        """Run a button's action. The panel is longer than most screens, so the bar goes under the button's step."""
        layout = self.parent.layout()
        layout.removeWidget(self._progress)
        layout.insertWidget(layout.indexOf(widget) + 1, self._progress)
        self._notice = ""
        self.workspace.forget_folders()
        try:
            action()
        except Exception as error:
            self._notice = show_error(error)

    def cleanup(self) -> None:
        self.workspace.listener = lambda: None
        self.workspace.cancel()
        self._timer.stop()
        self._observers.removeObservers()
        self._watch(set())

    def refresh_soon(self, *_: object) -> None:
        """Refresh once, when the event loop is next idle, however many changes come first."""
        if not self._drawing:
            self._timer.start(0)

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._drawing = True
        try:
            with self.workspace.at_one_moment():
                for step in self.steps:
                    try:
                        step.refresh()
                    except (InputError, OSError) as problem:  # such as a folder that may not be read
                        step.ui.statusLabel.text = str(problem)
            self._watch({self.workspace.parameter_node(), *self.workspace.nodes()})
        finally:
            self._drawing = False
        self._show_job()

    def slot(self, action: Callable[..., object]) -> Callable[..., None]:
        """`action` for a widget's signal. It runs only for what the user does, and shows an error in a dialog."""

        def run(*arguments: object) -> None:
            if not (self._drawing or self._upheavals):
                try:
                    action(*arguments)
                except Exception as error:  # Slicer would only print it
                    show_error(error)
            self.refresh_soon()

        return run

    def _watch(self, nodes: set[Node]) -> None:
        """Not through Slicer's mixin, which would keep every image that was ever selected in memory."""
        for node, tag in self._watched:
            node.RemoveObserver(tag)
        self._watched = [(node, node.AddObserver(vtk.vtkCommand.AnyEvent, self.refresh_soon)) for node in nodes]

    def _ignore_widgets_between(self, start: int, end: int) -> None:
        """A node selector moves on when its node is deleted or the scene closes. That is not the user's choice."""

        def resume(*_: object) -> None:
            self._upheavals.discard(start)
            self.refresh_soon()

        self._observers.addObserver(slicer.mrmlScene, start, lambda *_: self._upheavals.add(start), priority=_FIRST)
        self._observers.addObserver(slicer.mrmlScene, end, resume, priority=_LAST)

    def _unsaid(self, warnings: list[str]) -> str:
        """Those that no status line gives."""
        said = "\n".join(step.ui.statusLabel.text for step in self.steps)
        rest = [warning for warning in dict.fromkeys(warnings) if warning not in said]
        more = len(rest) - _MOST_WARNINGS
        return lines(*rest[:_MOST_WARNINGS], f"And {more} more, which are in Slicer's log." * (more > 0))

    def _show_job(self) -> None:
        job, busy = self.workspace.job, self.workspace.busy
        if job and not busy and job is not self._reported:
            self._reported, self._notice = job, ""
            self._progress.visible = False
            if isinstance(job.error, Cancelled):
                self._notice = "Cancelled. Earlier results are as they were."
            elif job.error and not job.awaited:
                self._notice = show_error(job.error)
            elif not job.error:
                self._notice = self._unsaid(job.warnings)
        self._progress.visible = busy or bool(self._notice)
        self.ui.progressBar.visible = self.ui.cancelButton.visible = busy
        self.ui.progressLabel.text = job.message if job and busy else self._notice
        self.ui.progressBar.value = round(100 * job.fraction) if job else 0
