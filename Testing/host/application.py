"""Starts the headless Slicer, loads scripted modules into it, and collects every error."""

import importlib.util
import os
import re
import sys
import time
import types
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from Testing.host import proxy, scripted, services, widgets
from Testing.host.proxy import unwrap, wrap
from Testing.host.views import VIEWS, SliceView

# Slicer logs this for any scene that was saved with a view tilted to an oblique image, and restores the view.
_TILTED_VIEW_READ = re.compile(r"ERROR: In vtkMRMLSliceNode.*\n.*invalid orientation preset name: Reformat")
REPOSITORY = Path(__file__).parents[2]


class QUiLoader(QtUiTools.QUiLoader):
    def __init__(self):
        super().__init__()
        for cls in widgets.CTK + widgets.SLICER:
            self.registerCustomWidget(cls)

    def load(self, file):
        root = super().load(file)
        for child in [root, *root.findChildren(QtWidgets.QWidget)]:
            # Qt keeps a property that the class lacks as a dynamic one, and says nothing.
            names = [bytes(name.data()).decode() for name in child.dynamicPropertyNames()]
            if unknown := [name for name in names if not name.startswith("_")]:
                raise AttributeError(f"{child.objectName()} has no property {unknown}")
        return root


def _run_file(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Host:
    """One for each process, as there is one `slicer.mrmlScene`."""

    def __init__(self, folder):
        self.qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self.qt.setStyle("Fusion")
        QtCore.qInstallMessageHandler(self._note_qt_message)
        self.dialogs, self.opened_urls, self.pip_calls, self.samples = [], [], [], {}
        self.selected_module, self.accepts = None, True  # whether the user answers a question with OK
        self._exceptions, self._widgets = [], {}
        self._vtk_output = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._vtk_output)
        vtk.vtkLogger.SetStderrVerbosity(vtk.vtkLogger.VERBOSITY_OFF)
        self._vtk_read = 0

        slicer.modules, slicer.selfTests = types.SimpleNamespace(), {}
        logic = services.new_scene(folder)
        logic.SetSliceLogics(vtk.vtkCollection())
        self.views = {name: SliceView(name, logic) for name in VIEWS}
        self._layouts = slicer.vtkMRMLLayoutLogic()  # makes the nodes of the plot and table views, which are not drawn
        self._layouts.SetMRMLScene(slicer.mrmlScene)
        slicer.app = wrap(services.qSlicerApplication(logic))
        slicer.app.temporaryPath = slicer.app.cachePath = str(folder)
        self._install_modules()
        services.add_label_colors()
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndCloseEvent, lambda *_: services.add_label_colors())
        resolve = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy  # as the application's Qt side does
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, lambda *_: resolve(slicer.mrmlScene))
        self.take_errors()  # the wheel ships without Slicer's color table files, and says so

    def _install_modules(self):
        for name in slicer.util.__all__:  # only the wheel has these in `slicer` itself
            if hasattr(slicer, name):
                delattr(slicer, name)
        del slicer.util.LazyImport
        classes = [proxy.find_class(name) for name in proxy.METHODS]
        sys.modules["qt"] = qt = proxy.make_module("qt", [*classes, QUiLoader])
        qt.QDesktopServices = types.SimpleNamespace(
            openUrl=lambda url: self.opened_urls.append(QtCore.QUrl.toLocalFile(unwrap(url)))
        )
        sys.modules["ctk"] = proxy.make_module("ctk", widgets.CTK)
        for cls in widgets.SLICER:
            setattr(slicer, cls.__name__, proxy.ClassProxy(cls))
        sys.modules["SampleData"] = services.sample_data_module(self.samples)
        slicer.i18n = sys.modules["slicer.i18n"] = services.i18n_module()
        slicer.packaging = services.packaging_module(self.pip_calls)
        sys.modules["slicer.packaging"] = slicer.packaging
        slicer.dicomDatabase = wrap(services.ctkDICOMDatabase())
        self._widgets["SegmentEditor"] = types.SimpleNamespace(editor=wrap(services.qMRMLSegmentEditorWidget()))
        slicer.util.errorDisplay = slicer.util.confirmOkCancelDisplay = self._show_dialog
        slicer.util.selectModule = lambda name: setattr(self, "selected_module", name)
        slicer.util.getModuleWidget = self._widgets.__getitem__
        sys.modules["slicer.ScriptedLoadableModule"] = scripted
        if source := os.environ.get("GLIOMAKIT_SLICER_SOURCE"):
            real = Path(source, "Base/Python/slicer/ScriptedLoadableModule.py")
            _run_file("slicer.ScriptedLoadableModule", real)

    def open_module(self, name, folder=None):
        """Load a scripted module as Slicer does, and return its widget, set up and entered."""
        if name not in self._widgets:
            path = Path(folder or REPOSITORY / name, f"{name}.py")
            sys.path.insert(0, str(path.parent))
            module = _run_file(name, path)
            parent = wrap(services.qSlicerScriptedLoadableModule())
            parent.path = str(path)
            setattr(slicer.modules, name.lower(), parent)
            setattr(slicer.modules, name + "Instance", getattr(module, name)(parent))
            unwrap(slicer.app)._emit("startupCompleted()")
            panel = widgets.qMRMLWidget()
            QtWidgets.QVBoxLayout(panel)
            self._widgets[name] = widget = getattr(module, name + "Widget")(wrap(panel))
            widget.setup()
            panel.show()
            widget.enter()
        return self._widgets[name]

    def _show_dialog(self, text, **properties):
        """Slicer skips a property that the box lacks, and Qt reads a text as markup unless it is told not to."""
        box = wrap(QtWidgets.QMessageBox())
        for name, value in properties.items():
            setattr(box, name, value)
        assert unwrap(box).textFormat() == QtCore.Qt.PlainText
        self.dialogs.append(text)
        return self.accepts

    def note_exception(self, kind, error, trace):
        """As `sys.excepthook`, collects what a Qt slot or VTK observer raises; the application only prints it."""
        self._exceptions.append(error)

    def _note_qt_message(self, kind, context, text):
        if kind != QtCore.QtMsgType.QtDebugMsg and not text.startswith(("This plugin does not", "QStandardPaths")):
            self._exceptions.append(RuntimeError(text))

    def take_errors(self):
        """Exceptions, and Qt's and VTK's errors and warnings since the last call."""
        output = self._vtk_output.GetOutput()
        text, self._vtk_read = _TILTED_VIEW_READ.sub("", output[self._vtk_read :]).strip(), len(output)
        errors, self._exceptions = self._exceptions, []
        return errors + ([RuntimeError(text)] if text else [])

    def wait_until(self, condition, timeout_s=600):
        """Run the event loop until the condition holds."""
        deadline = time.monotonic() + timeout_s
        while self.qt.processEvents() or not condition():
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.01)
        self.qt.processEvents()

    def press(self, button):
        self.qt.processEvents()
        assert button.enabled, f"{button.text} is disabled: {button.toolTip}"
        button.click()
        self.qt.processEvents()

    def run(self, widget, button):
        """Press a module's button, and keep the event loop going until its work is done."""
        self.press(button)
        self.wait_until(lambda: not widget.logic.workspace.busy)

    def close_scene(self):
        slicer.mrmlScene.Clear()
        for view in self.views.values():
            view.resize()
        self.qt.processEvents()

    def screenshot(self, widget):
        """A widget as a QImage."""
        self.qt.processEvents()
        return unwrap(widget).grab().toImage().convertToFormat(QtGui.QImage.Format_RGB888)
