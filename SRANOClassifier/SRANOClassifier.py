"""The Slicer module that fits DCE, divides a lesion into four components and follows them beside RANO."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# A build has the library beside this file; a checkout has it one folder up.
if ((checkout := Path(__file__).resolve().parents[1]) / "gliomakit").is_dir() and str(checkout) not in sys.path:
    sys.path.insert(0, str(checkout))

# Slicer runs this file at every start. The rest is therefore imported only once the module is used.
from gliomakit.scene.module import ModuleLogic, ModuleWidget, offer_demo

if TYPE_CHECKING:
    from gliomakit.scene.jobs import Job


class SRANOClassifier(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "sRANO Classifier"
        parent.categories = ["Quantification"]
        parent.dependencies = ["Colors", "DICOM", "Markups", "Plots", "SegmentEditor", "Sequences", "Tables", "Texts"]
        parent.contributors = ["GliomaKit contributors"]
        parent.helpText = (
            "Divides a treated glioma into tumor and nontumor by DCE, follows the volumes beside the RANO category, "
            "and estimates recurrence from APTw. Press <b>Load demo</b> to see a timeline. The tutorial is "
            "docs/slicer-srano.md in the source."
        )
        parent.acknowledgementText = "Segmented RANO follows Blumenthal et al., 2017."
        offer_demo(self, "GliomaTimeline")


class SRANOClassifierWidget(ModuleWidget):
    def setup(self) -> None:
        from SRANOClassifierLib import (
            classifying,
            collecting,
            demo,
            exporting,
            following,
            perfusion,
            recurrence,
            recurrence_training,
            reviewing,
            settings,
            training,
        )

        from gliomakit.scene.export_step import ExportStep
        from gliomakit.scene.images_step import ImagesStep
        from gliomakit.scene.importing import ImportStep
        from gliomakit.scene.panel import Panel
        from gliomakit.scene.prepare_step import PrepareStep

        super().setup()
        self.logic = SRANOClassifierLogic()
        self.panel = panel = Panel(self.logic.workspace, self.parent)

        self.demo = demo.DemoStep(panel, self.uiPath(""))
        self.importing = ImportStep(panel)
        self.images = ImagesStep(panel, settings.USUAL_CONTRASTS)
        self.images.ui.section.collapsed = True  # so that the demo's timeline is in sight
        self.prepare = PrepareStep(panel)
        self.dce = perfusion.DceStep(panel, self.uiPath("Dce"))
        self.collect = collecting.CollectStep(panel, self.uiPath("Collect"))
        self.train = training.TrainStep(panel, self.uiPath("Train"))
        self.classify = classifying.ClassifyStep(panel, self.uiPath("Classify"))
        self.timeline = following.TimelineStep(panel, self.uiPath("Timeline"))
        self.review = reviewing.ReviewStep(panel, self.uiPath("Review"))
        self.recurrence = recurrence.RecurrenceStep(panel, self.uiPath("Recurrence"))
        self.recurrenceTrain = recurrence_training.RecurrenceTrainStep(panel, self.uiPath("RecurrenceTrain"))
        self.export = ExportStep(panel, exporting.components_subject(self.logic.workspace))
        self.layout.addStretch(1)
        panel.refresh()


class SRANOClassifierLogic(ModuleLogic):
    """For scripts: `logic.classify(model=path).wait()`. `SRANOClassifierLib.settings` lists the keyword arguments."""

    def __init__(self) -> None:
        from SRANOClassifierLib.settings import DEFAULTS, SCAN_DEFAULTS, SCAN_NODES

        super().__init__(DEFAULTS, personal=(*SCAN_NODES, *SCAN_DEFAULTS))

    def loadDemo(self) -> Job:
        from SRANOClassifierLib.demo import start_demo

        return start_demo(self.workspace)

    def fitDce(self, **settings: Any) -> Job:
        from SRANOClassifierLib.perfusion import start_fit

        return start_fit(self.workspace.update(settings))

    def addScanToCohort(self, overwrite: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.collecting import start_adding

        return start_adding(self.workspace.update(settings), overwrite)

    def train(self, overwrite: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.training import TRAINER

        return TRAINER.start(self.workspace.update(settings), overwrite)

    def classify(self, **settings: Any) -> Job:
        from SRANOClassifierLib.classifying import start_classify

        return start_classify(self.workspace.update(settings))

    def follow(self, overwrite: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.following import start_follow

        return start_follow(self.workspace.update(settings), overwrite)

    def showVisit(self, patient: str, date: str) -> None:
        from SRANOClassifierLib.visits import show_visit

        show_visit(self.workspace, patient, date)

    def visits(self) -> list[dict[str, Any]]:
        """The shown patient's rows, as `gliomakit srano follow` gives them, with the lines where they are now."""
        from SRANOClassifierLib.timeline import patient_rows
        from SRANOClassifierLib.visits import take_moved_diameters

        take_moved_diameters(self.workspace)
        return patient_rows(self.workspace)

    def enterFindings(self, **fields: Any) -> None:
        """For the shown visit: `enterFindings(reader_category="PD", reader_reason="Growth on FLAIR")`."""
        from SRANOClassifierLib.reviewing import enter_findings

        enter_findings(self.workspace, fields)

    def saveReview(self) -> Job:
        from SRANOClassifierLib.reviewing import start_saving

        return start_saving(self.workspace)

    def trainRecurrence(self, overwrite: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.recurrence_training import TRAINER

        return TRAINER.start(self.workspace.update(settings), overwrite)

    def predictRecurrence(self, allVisits: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.recurrence import start_predict, start_visits

        return (start_visits if allVisits else start_predict)(self.workspace.update(settings))

    def export(self, overwrite: bool = False, **settings: Any) -> Job:
        from SRANOClassifierLib.exporting import components_subject

        from gliomakit.scene.exporting import start_export

        return start_export(self.workspace.update(settings), components_subject(self.workspace), overwrite)


class SRANOClassifierTest(ScriptedLoadableModuleTest):
    """Runs on the phantom, so nothing is downloaded."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_demoIsFlaggedBeforeProgressionAndItsScanIsClassified(self) -> None:
        logic = SRANOClassifierLogic()
        self.delayDisplay("Following a synthetic patient")
        logic.loadDemo().wait()
        visits = logic.visits()
        self.assertEqual([visit["category"] for visit in visits], ["baseline", "SD", "SD", "PD"])
        self.assertIn("tumor_growth", [flag["kind"] for flag in visits[2]["flags"]])

        self.delayDisplay("Fitting and classifying one scan")
        logic.fitDce().wait()
        logic.classify().wait()

        import gliomakit
        from gliomakit.scene.volumes import volume_from_node

        scan = logic.workspace.required_path("dce_file").parent
        truth = gliomakit.read_volume(scan / "true_components.nii.gz").array
        found = volume_from_node(logic.node("scan.labels")).array
        for label in (1, 2, 3, 4):
            overlap = ((found == label) & (truth == label)).sum()
            self.assertGreater(2 * overlap / ((found == label).sum() + (truth == label).sum()), 0.85)
        self.delayDisplay("Test passed")
