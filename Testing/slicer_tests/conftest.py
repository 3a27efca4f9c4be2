"""Tests in the headless Slicer. Any VTK error, exception in a slot or unexpected dialog fails the test."""

import importlib.util
import sys
from functools import partial

import pytest

if all(map(importlib.util.find_spec, ("slicer_core", "PySide6"))):
    import tempfile
    from pathlib import Path

    from Testing.host.application import Host

    # Made at once, since the test files import gliomakit.scene, which imports `qt`.
    _folder = tempfile.TemporaryDirectory()
    _host = Host(Path(_folder.name))
else:
    collect_ignore_glob = ["test_*.py", "*/test_*.py"]


@pytest.fixture(autouse=True)
def host(monkeypatch):
    """The host, with an empty scene."""
    monkeypatch.setattr(sys, "excepthook", _host.note_exception)
    _host.accepts = True
    yield _host
    _host.close_scene()
    dialogs, _host.dialogs[:] = list(_host.dialogs), []
    if errors := _host.take_errors():
        raise errors[0]
    assert not dialogs


@pytest.fixture
def workspace(host):
    """A workspace without a module or panel."""
    import slicer

    from gliomakit.scene.workspace import Workspace

    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode")
    return Workspace(lambda: node, {})


@pytest.fixture
def widget(host):
    """GliomaTextureMap's widget. Its demo is the self-test's small one, so that a test run computes only one."""
    widget = host.open_module("GliomaTextureMap")
    widget.logic.workspace.defaults["demo_patients"] = sys.modules["GliomaTextureMap"].GliomaTextureMapTest.PATIENTS
    widget.enter()
    yield widget
    assert not widget.logic.workspace.busy


@pytest.fixture
def run(host, widget):
    return partial(host.run, widget)


@pytest.fixture
def demo(widget, run):
    """The widget after Load demo."""
    run(widget.demo.ui.demoButton)
    return widget


@pytest.fixture
def mapped(demo, run):
    """The widget after Load demo and Map."""
    run(demo.map.ui.mapButton)
    return demo
