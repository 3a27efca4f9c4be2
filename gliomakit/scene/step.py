"""One section of a panel, and the binding of its widgets to the workspace."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from gliomakit.scene.panel import Panel
from gliomakit.scene.selection import choose
from gliomakit.scene.widgets import open_page
from gliomakit.scene.workspace import BUSY, Workspace

Setter = Callable[[Workspace, Any], None]  # stores a value and does what follows from it


class Step:
    """One collapsible section, from a `.ui` file that has a `statusLabel`. Its widgets are bound to the workspace."""

    def __init__(self, panel: Panel, path: Path) -> None:
        self.panel, self.workspace = panel, panel.workspace
        self.widget, self.ui = panel.add_ui(path)
        self.ui.statusLabel.textFormat, self.ui.statusLabel.wordWrap = qt.Qt.PlainText, True
        self._updates: list[Callable[[], object]] = []
        panel.steps.append(self)

    def status(self) -> str:
        """Where the step stands, or what it is waiting for."""
        raise NotImplementedError

    def refresh(self) -> None:
        for update in self._updates:
            update()
        self.ui.statusLabel.text = self.status()

    def bind_button(self, button: Any, action: Callable[[], object], missing: Callable[[], str] = str) -> None:
        """The button is disabled while something is `missing` or a job runs, and its tooltip then says why."""
        tip = button.toolTip

        def update() -> None:
            reason = BUSY if self.workspace.busy else missing()
            if "<" in reason:  # Qt would read a user's name as markup
                reason = f"<p>{html.escape(reason, quote=False)}</p>"
            button.enabled, button.toolTip = not reason, reason or tip

        button.connect("clicked()", self.panel.slot(lambda: self.panel.press(self.widget, action)))
        self._updates.append(update)

    def bind_page(self, button: Any, role: str, missing: str) -> None:
        """The button opens the report that `Workspace.keep_page` kept."""
        node = self.workspace.node
        self.bind_button(button, lambda: open_page(node(role)), lambda: "" if node(role) else missing)

    def bind_node(self, selector: Any, role: str) -> None:
        selector.setMRMLScene(slicer.mrmlScene)
        changed = self.panel.slot(lambda node: choose(self.workspace, role, node))
        selector.connect("currentNodeChanged(vtkMRMLNode*)", changed)
        self._updates.append(lambda: selector.setCurrentNode(self.workspace.node(role)))

    def bind_value(self, widget: Any, name: str, signal: str, key: str, setter: Setter | None = None) -> None:
        """Keep a widget's property `name`, which `signal` announces, equal to the workspace's `key`."""

        def update() -> None:
            shown = getattr(widget, name)
            if shown != (value := type(shown)(self.workspace.get(key) or type(shown)())):
                setattr(widget, name, value)

        widget.connect(signal, self.panel.slot(lambda value: self._set(key, value, setter)))
        self._updates.append(update)

    def bind_path(self, edit: Any, key: str, *, folder: bool = False, new: bool = False) -> None:
        kinds = ctk.ctkPathLineEdit
        edit.filters = kinds.Dirs if folder else kinds.Files | (kinds.Writable if new else 0)
        edit.showHistoryButton = False
        self.bind_value(edit, "currentPath", "currentPathChanged(QString)", key)
        # Emptying the field is announced only as this.
        edit.connect("validInputChanged(bool)", self.panel.slot(lambda _: self.workspace.set(key, edit.currentPath)))

    def bind_choice(
        self, box: Any, key: str, choices: Callable[[], dict[str, str]], setter: Setter | None = None
    ) -> None:
        """A combo box of `choices`, which give a title for each value."""
        shown: dict[str, str] = {}
        box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon  # no title widens the panel

        def update() -> None:
            if (now := choices()) != shown:
                shown.clear()
                shown.update(now)
                box.clear()
                for title in shown.values():
                    box.addItem(title)
            value = self.workspace.get(key) or ""
            box.currentIndex = list(shown).index(value) if value in shown else -1

        box.connect("currentIndexChanged(int)", self.panel.slot(lambda row: self._set(key, list(shown)[row], setter)))
        self._updates.append(update)

    def _set(self, key: str, value: Any, setter: Setter | None) -> None:
        if setter:
            setter(self.workspace, value)
        else:
            self.workspace.set(key, value)
