"""Stand-ins for the Slicer and CTK widgets that the panels use.

Every public member is one that Python can reach in the application; a test holds them to that.
"""

import slicer
from PySide6 import QtCore, QtWidgets


def stored(kind, name, default):
    """A Qt property that keeps its value and refreshes the widget."""

    def write(self, value):
        vars(self)["_" + name] = value
        self._refresh()

    return QtCore.Property(kind, lambda self: vars(self).get("_" + name, default), write)


class _Signals:
    """Signals by C++ signature, since PySide6 cannot declare one that carries a VTK object."""

    _signals = ()

    def _slots(self, signature):
        return vars(self).setdefault("_connections", {}).setdefault(signature, [])

    def _emit(self, signature, *args):
        if not self.signalsBlocked():
            for slot in self._slots(signature):
                slot(*args)

    def _refresh(self):
        pass

    def _row(self, *children):
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for child in children:
            layout.addWidget(child)


class qMRMLWidget(_Signals, QtWidgets.QWidget):
    def setMRMLScene(self, scene):
        pass


class ctkCollapsibleButton(_Signals, QtWidgets.QWidget):
    text = stored(str, "text", "")
    collapsed = stored(bool, "collapsed", False)
    _inherited = ("text",)  # from QAbstractButton

    def __init__(self, parent=None):
        super().__init__(parent)
        self._header = QtWidgets.QPushButton(self)
        self._header.setStyleSheet("text-align: left; padding-left: 8px; font-weight: bold")
        self.setContentsMargins(0, 26, 0, 0)

    def _refresh(self):
        self._header.setText(("▸ " if self.collapsed else "▾ ") + self.text)
        self._header.setGeometry(0, 0, 2000, 26)
        self.setMaximumHeight(26 if self.collapsed else 10_000)


class ctkPathLineEdit(_Signals, QtWidgets.QWidget):
    _signals = ("currentPathChanged(QString)", "validInputChanged(bool)")
    Dirs, Files, Writable = 0x1, 0x2, 0x20
    filters = stored(int, "filters", 0)
    showHistoryButton = stored(bool, "showHistoryButton", True)
    currentPath = QtCore.Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        self._edit.textChanged.connect(self._changed)
        self._valid = False
        self._row(self._edit, QtWidgets.QToolButton(text="…"))

    def _changed(self, path):
        """To the real one, an empty path is invalid, and so no change of path."""
        was_valid, self._valid = self._valid, bool(path)
        if self._valid:
            self._emit("currentPathChanged(QString)", path)
        if self._valid != was_valid:
            self._emit("validInputChanged(bool)", self._valid)


class qMRMLNodeComboBox(_Signals, QtWidgets.QWidget):
    """Lists the scene's nodes. Like the real one, it moves on when its node is deleted."""

    _signals = ("currentNodeChanged(vtkMRMLNode*)",)
    nodeTypes = stored("QStringList", "nodeTypes", ())
    showChildNodeTypes = stored(bool, "showChildNodeTypes", True)
    noneEnabled = stored(bool, "noneEnabled", False)
    noneDisplay = stored(str, "noneDisplay", "None")
    addEnabled = stored(bool, "addEnabled", True)
    removeEnabled = stored(bool, "removeEnabled", True)
    baseName = stored(str, "baseName", "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene = self._node = None
        self._box = QtWidgets.QComboBox()
        self._box.activated.connect(lambda index: self.setCurrentNode(self._nodes[index]))
        self._nodes = []
        self._row(self._box)

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            # The real widget's scene model also hears of a change before any module does.
            scene.AddObserver(event, lambda *_: self._refresh(), 10.0)
        self._refresh()

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        node = node if node in self._nodes else None
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)
        if node is not self._node:
            self._node = node
            self._emit(self._signals[0], node)

    def addNode(self):
        name = self._scene.GenerateUniqueName(self.baseName)
        node = self._scene.AddNewNodeByClass(self.nodeTypes[0], name)
        self.setCurrentNode(node)
        return node

    def _accepts(self, node):
        test = node.IsA if self.showChildNodeTypes else node.GetClassName().__eq__
        return not node.GetHideFromEditors() and any(map(test, self.nodeTypes))

    def _refresh(self):
        if self._scene is None or self._scene.IsBatchProcessing():
            return
        before = self._nodes.index(self._node) if self._node in self._nodes else 0
        self._nodes = [None] * self.noneEnabled + list(filter(self._accepts, self._scene.GetNodes()))
        self._box.clear()
        self._box.addItems([node.GetName() if node else self.noneDisplay for node in self._nodes])
        if self._node in self._nodes or not self._nodes:
            self.setCurrentNode(self._node)
        else:
            self.setCurrentNode(self._nodes[min(before, len(self._nodes) - 1)])


class qSlicerMarkupsPlaceWidget(_Signals, QtWidgets.QWidget):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._node = None
        self._row(QtWidgets.QToolButton(text="Place"))

    def setMRMLScene(self, scene):
        pass

    def setCurrentNode(self, node):
        assert node is None or isinstance(node, slicer.vtkMRMLMarkupsNode)
        self._node = node

    def currentNode(self):
        return self._node


class ctkSliderWidget(_Signals, QtWidgets.QWidget):
    _signals = ("valueChanged(double)",)
    maximum = stored(float, "maximum", 99.0)
    minimum = stored(float, "minimum", 0.0)
    singleStep = stored(float, "singleStep", 1.0)
    pageStep = stored(float, "pageStep", 10.0)
    value = QtCore.Property(float, lambda self: self._spin.value(), lambda self, value: self._spin.setValue(value))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider = QtWidgets.QSlider(QtCore.Qt.Horizontal, maximum=100)
        self._spin = QtWidgets.QDoubleSpinBox()
        self._spin.valueChanged.connect(self._changed)
        self._row(self._slider, self._spin)

    def _refresh(self):
        self._spin.setRange(self.minimum, self.maximum)

    def _changed(self, value):
        self._slider.setValue(round(100 * (value - self.minimum) / (self.maximum - self.minimum)))
        self._emit(self._signals[0], value)


CTK = (ctkCollapsibleButton, ctkPathLineEdit, ctkSliderWidget)
SLICER = (qMRMLWidget, qMRMLNodeComboBox, qSlicerMarkupsPlaceWidget)
