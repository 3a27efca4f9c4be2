"""The host must be at least as strict as the application, or the other tests prove nothing."""

import json

import ctk
import pytest
import qt
import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from Testing.host import services, widgets
from Testing.host.proxy import wrap

STAND_INS = [
    cls
    for module in (widgets, services)
    for name, cls in vars(module).items()
    if name.startswith(("ctk", "qMRML", "qSlicer")) and cls.__module__ == module.__name__
]


@pytest.mark.parametrize("cls", STAND_INS)
def test_a_stand_in_has_only_what_python_can_reach_in_the_application(cls, data):
    path = data.parent / "slicer" / "qt-api.json"
    if not path.exists():
        pytest.skip(f"the list of Slicer's Qt members is not at {path}")
    classes = json.loads(path.read_text())["classes"]
    lineage = [cls.__name__]
    for name in lineage:
        lineage += [base for base in classes[name].get("bases", []) if base in classes]

    def real(*kinds):
        return {member for name in lineage for kind in kinds for member in classes[name].get(kind, [])}

    methods = {text.partition("(")[0].split()[-1] for text in real("slots", "invokable", "decorators")}
    constants = {value for name in lineage for values in classes[name].get("enums", {}).values() for value in values}
    assert set(cls._signals) <= real("signals")
    for name, member in vars(cls).items():
        if isinstance(member, QtCore.Property):
            assert name in real("properties") | set(getattr(cls, "_inherited", ()))
        elif not name.startswith("_") and name != "staticMetaObject":
            assert name in (methods - real("properties") if callable(member) else constants)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: qt.QLabel().text(),
        lambda: qt.QComboBox().count(),
        lambda: qt.QComboBox().currentIndex(),
        lambda: slicer.qMRMLNodeComboBox().setNodeTypes(["vtkMRMLScalarVolumeNode"]),
        lambda: ctk.ctkCollapsibleButton().setCollapsed(True),
        lambda: qt.QComboBox().connect("currentIndexChanged(double)", print),
        lambda: slicer.qMRMLNodeComboBox().connect("currentNodeChanged(vtkMRMLNode)", print),
        lambda: setattr(qt.QLabel(), "txet", "a"),
        lambda: setattr(qt.QLabel(), "text", 1),
        lambda: setattr(qt.QComboBox(), "count", 1),
        lambda: qt.QLabel(text="a"),
        lambda: qt.Qt.TextFormat.PlainText,
        lambda: qt.QSvgWidget,
        lambda: qt.QFutureWatcher,
        lambda: qt.QProcess().startCommand("a"),
        lambda: slicer.arrayFromVolume,
        lambda: slicer.util.LazyImport,
    ],
)
def test_what_the_application_would_get_wrong_raises(mistake):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        mistake()


def test_a_signal_fills_defaulted_parameters():
    button, seen = wrap(QtWidgets.QPushButton()), []
    button.connect("clicked(bool)", lambda value="mine": seen.append(value))
    button.connect("clicked()", lambda value="mine": seen.append(value))
    button.click()
    assert seen == [False, "mine"]


def test_errors_that_the_application_only_prints_are_collected(host):
    button, source = wrap(QtWidgets.QPushButton()), vtk.vtkObject()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    source.AddObserver("ModifiedEvent", lambda *_: [][0])
    source.Modified()
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLNoSuchNode")
    assert [type(error) for error in host.take_errors()] == [ZeroDivisionError, IndexError, RuntimeError]


def test_a_mistyped_property_in_a_ui_file_raises(tmp_path):
    path = tmp_path / "a.ui"
    path.write_text(
        '<ui version="4.0"><widget class="QLabel" name="a"><property name="txet"><string>a</string></property>'
        "</widget></ui>"
    )
    with pytest.raises(AttributeError, match="txet"):
        slicer.util.loadUI(str(path))
