"""Stand-ins for the application object and its services. They record what a user would see."""

import tomllib
import types
from pathlib import Path

import pydicom
import slicer
from packaging.requirements import Requirement
from PySide6 import QtCore, QtWidgets

from Testing.host.widgets import _Signals, qMRMLWidget, stored


class qSlicerApplication(_Signals, QtCore.QObject):
    _signals = ("startupCompleted()",)
    temporaryPath = stored(str, "temporaryPath", "")
    cachePath = stored(str, "cachePath", "")

    def __init__(self, logic):
        super().__init__()
        self._logic, self._manager = logic, qSlicerModuleManager()

    def applicationLogic(self):
        return self._logic

    def moduleLogic(self, name):
        return self._logic.GetModuleLogic(name)

    def moduleManager(self):
        return self._manager

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def testingEnabled(self):
        return True


class qSlicerModuleManager(_Signals, QtCore.QObject):
    _signals = ("moduleAboutToBeUnloaded(QString)",)


class qSlicerScriptedLoadableModule(_Signals, QtCore.QObject):
    path = stored(str, "path", "")
    title = stored(str, "title", "")
    helpText = stored(str, "helpText", "")
    acknowledgementText = stored(str, "acknowledgementText", "")
    categories = stored("QStringList", "categories", ())
    contributors = stored("QStringList", "contributors", ())
    dependencies = stored("QStringList", "dependencies", ())
    icon = stored("QIcon", "icon", None)


class qMRMLSegmentEditorWidget(qMRMLWidget):
    _segmentation = None

    def setSegmentationNode(self, node):
        self._segmentation = node

    def segmentationNode(self):
        return self._segmentation

    def setCurrentSegmentID(self, segment_id):
        self._segment_id = segment_id

    def currentSegmentID(self):
        return self._segment_id

    def setSourceVolumeNode(self, node):
        assert self._segmentation, "the real editor ignores a source that comes before the segmentation"
        self._source = node

    def sourceVolumeNode(self):
        return self._source


class ctkDICOMDatabase(_Signals, QtCore.QObject):
    """An index of the files given to `insert`, by patient, study and series."""

    isOpen = stored(bool, "isOpen", True)

    def __init__(self):
        super().__init__()
        self._headers = {}

    def _values(self, wanted, key, value):
        found = (h.get(wanted, "") for h in self._headers.values() if h.get(key) == value)
        return list(dict.fromkeys(map(str, found)))

    def insert(self, path):
        self._headers[path] = pydicom.dcmread(path, stop_before_pixels=True)

    def patients(self):
        """Keys of the database's own, as in CTK: they are not the patients' IDs."""
        return [f"row {patient}" for patient in self._values("PatientID", "Modality", "MR")]

    def nameForPatient(self, patient):
        return self._values("PatientName", "PatientID", patient.removeprefix("row "))[0]

    def studiesForPatient(self, patient):
        return self._values("StudyInstanceUID", "PatientID", patient.removeprefix("row "))

    def seriesForStudy(self, study):
        return self._values("SeriesInstanceUID", "StudyInstanceUID", study)

    def descriptionForSeries(self, series):
        return self._values("SeriesDescription", "SeriesInstanceUID", series)[0]

    def filesForSeries(self, series, hits=None):
        return [path for path, h in self._headers.items() if h.SeriesInstanceUID == series][:hits]

    def fileForInstance(self, uid):
        return next((path for path, h in self._headers.items() if h.SOPInstanceUID == uid), "")

    def fileValue(self, path, tag):
        element = self._headers[path].get(tuple(int(part, 16) for part in tag.split(",")))
        return "" if element is None else str(element.value)


def packaging_module(calls):
    """`slicer.packaging` in testing mode: it installs nothing. Each request lands in `calls`."""

    def load_pyproject_dependencies(path):
        project = tomllib.loads(Path(path).read_text(encoding="utf-8"))["project"]
        return [Requirement(line) for line in project["dependencies"]]

    def pip_ensure(requirements, constraints=None, requester=None):
        pins = Path(constraints).read_text(encoding="utf-8").split()
        calls.append(types.SimpleNamespace(requirements=requirements, constraints=pins))

    module = types.ModuleType("slicer.packaging")
    module.load_pyproject_dependencies = load_pyproject_dependencies
    module.pip_ensure = pip_ensure
    return module


def sample_data_module(samples):
    """The `SampleData` module. Each registered sample lands in `samples`, by name."""

    def registerCustomSampleDataSource(category, sampleName, uris, fileNames, customDownloader, thumbnailFileName):
        assert len(uris) == len(fileNames), "Slicer takes the length of both"
        assert Path(thumbnailFileName).is_file()
        samples[sampleName] = customDownloader

    module = types.ModuleType("SampleData")
    module.SampleDataLogic = types.SimpleNamespace(registerCustomSampleDataSource=registerCustomSampleDataSource)
    return module


def i18n_module():
    module = types.ModuleType("slicer.i18n")
    module.tr = lambda text: text
    module.translate = lambda context, text: text
    return module


def new_scene(cache):
    """Set `slicer.mrmlScene`, and return the application logic with each module's logic."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    scene.SetCacheManager(slicer.vtkCacheManager())
    scene.GetCacheManager().SetRemoteCacheDirectory(str(cache))
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(str(cache))
    logics = {
        "Colors": slicer.vtkSlicerColorLogic(),
        "Volumes": slicer.vtkSlicerVolumesLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        "Sequences": slicer.vtkSlicerSequencesLogic(),
        "Transforms": slicer.vtkSlicerTransformLogic(),
        "Tables": slicer.vtkSlicerTablesLogic(),
        "Plots": slicer.vtkSlicerPlotsLogic(),
        "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic(),
    }
    application.SetColorLogic(logics["Colors"])
    for name, logic in logics.items():
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda one=logic: one))
    return application


def add_label_colors():
    """Labelmaps refer to a color table that the application reads from a file, which the wheel lacks."""
    node = slicer.vtkMRMLColorTableNode()
    node.SetTypeToLabels()
    node.SetSingletonTag("FileGenericColors.txt")
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
