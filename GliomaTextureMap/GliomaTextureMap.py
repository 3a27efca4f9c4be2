"""The Slicer module that trains on biopsies, maps tumor content, proposes targets and exports them."""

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


class GliomaTextureMap(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "Glioma Texture Map"
        parent.categories = ["Quantification"]
        parent.dependencies = ["Colors", "DICOM", "Markups", "Plots", "SegmentEditor", "Tables", "Texts", "Volumes"]
        parent.contributors = ["GliomaKit contributors"]
        parent.helpText = (
            "Maps where a glioma is rich in tumor, with a model trained on image-guided biopsies. Work down the "
            "steps, or press <b>Load demo</b> and then <b>Map</b>. The tutorial is docs/slicer.md in the source."
        )
        parent.acknowledgementText = "The texture method follows Hu et al., PLoS ONE 10(11): e0141506, 2015."
        offer_demo(self, "GliomaPhantom")


class GliomaTextureMapWidget(ModuleWidget):
    def setup(self) -> None:
        from GliomaTextureMapLib import collecting, demo, features, mapping, settings, training

        from gliomakit.scene.export_step import ExportStep
        from gliomakit.scene.images_step import ImagesStep
        from gliomakit.scene.importing import ImportStep
        from gliomakit.scene.map_export import map_subject
        from gliomakit.scene.panel import Panel
        from gliomakit.scene.prepare_step import PrepareStep

        super().setup()
        self.logic = GliomaTextureMapLogic()
        self.panel = panel = Panel(self.logic.workspace, self.parent)

        self.demo = demo.DemoStep(panel, self.uiPath(""))
        self.importing = ImportStep(panel)
        self.images = ImagesStep(panel, settings.USUAL_CONTRASTS)
        self.prepare = PrepareStep(panel)
        self.biopsies = collecting.BiopsiesStep(panel, self.uiPath("Biopsies"))
        self.train = training.TrainStep(panel, self.uiPath("Train"))
        self.map = mapping.MapStep(panel, self.uiPath("Map"))
        self.feature = features.FeatureStep(panel, self.uiPath("Feature"))
        self.export = ExportStep(panel, map_subject(self.logic.workspace, self.logic.mapProblem))
        self.layout.addStretch(1)
        panel.refresh()


class GliomaTextureMapLogic(ModuleLogic):
    """For scripts: `logic.map(model=path).wait()`. `GliomaTextureMapLib.settings` lists the keyword arguments."""

    def __init__(self) -> None:
        from GliomaTextureMapLib.settings import DEFAULTS

        super().__init__(DEFAULTS, personal=("bundle",))

    def loadDemo(self, **settings: Any) -> Job:
        from GliomaTextureMapLib.demo import start_demo

        return start_demo(self.workspace.update(settings))

    def addPatientToCohort(self, overwrite: bool = False, **settings: Any) -> Job:
        from GliomaTextureMapLib.collecting import start_adding

        return start_adding(self.workspace.update(settings), overwrite)

    def train(self, overwrite: bool = False, **settings: Any) -> Job:
        from GliomaTextureMapLib.training import TRAINER

        return TRAINER.start(self.workspace.update(settings), overwrite)

    def map(self, adapt: bool = False, **settings: Any) -> Job:
        """With `adapt`, the model first adapts to the selected biopsies."""
        from GliomaTextureMapLib.mapping import start_map

        return start_map(self.workspace.update(settings), adapt)

    def mapFeature(self, **settings: Any) -> Job:
        from GliomaTextureMapLib.features import start_feature

        return start_feature(self.workspace.update(settings))

    def mapProblem(self) -> str:
        """Why the map cannot be used: there is none, or it is out of date. Empty if it can."""
        from GliomaTextureMapLib.mapping import map_unusable

        return map_unusable(self.workspace)

    def setThreshold(self, threshold: float) -> float:
        """Redraw the tumor-rich region, and return its volume in mL."""
        from gliomakit.scene.maps import rich_volume_ml, set_threshold

        set_threshold(self.workspace, threshold)
        return rich_volume_ml(self.workspace)

    def export(self, overwrite: bool = False, **settings: Any) -> Job:
        from gliomakit.scene.exporting import start_export
        from gliomakit.scene.map_export import map_subject

        return start_export(self.workspace.update(settings), map_subject(self.workspace, self.mapProblem), overwrite)


class GliomaTextureMapTest(ScriptedLoadableModuleTest):
    """Runs on the phantom, so nothing is downloaded."""

    PATIENTS = 6

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_demoMapFollowsTheTrueDensity(self) -> None:
        import numpy as np

        logic = GliomaTextureMapLogic()
        self.delayDisplay("Training on a synthetic cohort")
        logic.loadDemo(demo_patients=self.PATIENTS).wait()
        self.delayDisplay("Mapping a new patient")
        logic.map().wait()
        self.assertEqual(logic.mapProblem(), "")

        import gliomakit
        from gliomakit.scene.maps import targets
        from gliomakit.scene.volumes import volume_from_node

        truth = gliomakit.read_volume(logic.workspace.required_path("case_folder") / "true_density.nii.gz")
        probability = volume_from_node(logic.node("probability"))
        mapped = probability.grid.to_ras(np.argwhere(probability.array > 0))
        rich, poor = mapped[truth.at(mapped) > 0.8], mapped[truth.at(mapped) < 0.4]
        self.assertGreater(probability.at(rich).mean(), 1.5 * probability.at(poor).mean())
        self.assertGreater(truth.at(targets(logic.workspace).ras)[0], truth.at(mapped).mean())
        self.assertGreater(logic.setThreshold(0.2), logic.setThreshold(0.8))
        self.delayDisplay("Test passed")
