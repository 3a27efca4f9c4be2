"""What is timed: each feature through each interface that has it.

`{out}` is a new path, and any other name in braces is an input that `inputs.py` makes in both sizes.
"""

from importlib.util import find_spec
from typing import NamedTuple

INTERFACES = ("python", "command", "slicer")
SIZES = ("small", "large")
HAS_TORCH = bool(find_spec("torch"))


class Scale(NamedTuple):
    """The two sizes, as the factors of their work."""

    small: tuple[int, ...]
    large: tuple[int, ...]
    unit: str = ""


IMAGES = Scale((240, 240, 155), (512, 512, 300))
PATIENTS = Scale((20,), (200,), "patients")
SCANS = Scale((20,), (200,), "scans")
DWI = Scale((96, 96, 50, 31), (192, 192, 60, 65))
DSC = Scale((96, 96, 20, 60), (192, 192, 50, 60))
CEST = Scale((128, 128, 15, 26), (256, 256, 38, 26))
DCE = Scale((96, 96, 14, 60), (256, 256, 20, 60))


class Job(NamedTuple):
    """`slicer` is code, in which `texture()` and `srano()` open a module and give its Logic."""

    feature: str
    scale: Scale | None
    python: str = ""
    command: str = ""
    slicer: str = ""

    def repeats_command(self, interface, size):
        """Whether a long run would do what the command's does. In Slicer, images pass the scene and cohorts do not."""
        return size == "large" and (interface == "python" or (interface == "slicer" and bool(self.scale.unit)))


def _series(name, scale, slicer=""):
    case = f"{{{name}_case}}"
    slicer = slicer or f"texture().loadCase({case})"
    return Job(name, scale, f"gliomakit.{name}({case}, {{out}})", f"{name} {case} --out {{out}}", slicer)


def _importing(feature, scale, dicom):
    return Job(
        feature,
        scale,
        f"gliomakit.import_dicom({dicom}, {{out}})",
        f"import {dicom} --out {{out}}",
        f"texture().importDicom(dicom_folder={dicom}, import_into={{out}}).wait()",
    )


_CNN = Job(
    "map-cnn",
    IMAGES,
    "gliomakit.map_case({cnn_models} + '/map.model', {case}, {out}, whole_brain=True)",
    "map {cnn_models}/map.model {case} --whole-brain --out {out}",
)
JOBS = [
    Job("start", None, python="pass", command="--help", slicer="pass"),
    Job("open-texture-map", None, slicer="texture()"),
    Job("open-srano", None, slicer="srano()"),
    Job("demo", None, "gliomakit.demo({out})", "demo {out}", "texture().loadDemo().wait()"),
    _importing("import", IMAGES, "{dicom_study}"),
    _importing("import-cohort", PATIENTS, "{dicom_cohort}"),
    Job(
        "prepare",
        IMAGES,
        "from gliomakit.workflows.prepare import prepare; prepare({unoutlined_case}, {out})",
        "prepare {unoutlined_case} --out {out}",
        "logic = texture(); logic.loadCase({unoutlined_case}); logic.prepare(n4=True).wait()",
    ),
    Job(
        "segment",
        IMAGES,
        "gliomakit.segment({unoutlined_case}, {out} + '.nii.gz')",
        "segment {unoutlined_case} --out {out}.nii.gz",
        "logic = texture(); logic.loadCase({unoutlined_case}); logic.findLesion().wait()",
    ),
    _series("dti", DWI),
    _series("dsc", DSC),
    _series("aptw", CEST),
    _series("dce", DCE, "srano().fitDce(dce_file={dce_case} + '/dce.nii.gz').wait()"),
    Job(
        "train",
        PATIENTS,
        "gliomakit.train({biopsy_cohort}, {biopsy_cohort} + '/biopsies.csv', {out})",
        "train {biopsy_cohort} --biopsies {biopsy_cohort}/biopsies.csv --out {out}",
        "texture().train(cohort={biopsy_cohort}, save_model_as={out}).wait()",
    ),
    Job(
        "map",
        IMAGES,
        "gliomakit.map_case({models} + '/map.model', {case}, {out})",
        "map {models}/map.model {case} --out {out}",
        "logic = texture(); logic.loadCase({case}); logic.map(model={models} + '/map.model').wait()",
    ),
    Job(
        "map-whole-brain",
        IMAGES,
        "gliomakit.map_case({models} + '/map.model', {case}, {out}, whole_brain=True)",
        "map {models}/map.model {case} --whole-brain --out {out}",
        "logic = texture(); logic.loadCase({case}); logic.map(model={models} + '/map.model', whole_brain=True).wait()",
    ),
    Job(
        "map-feature",
        IMAGES,
        python="gliomakit.map_feature({case}, 't1c', 'glcm_contrast', {out} + '.nii.gz')",
        slicer="logic = texture(); logic.loadCase({case}); logic.mapFeature().wait()",
    ),
    *[_CNN] * HAS_TORCH,
    Job(
        "export",
        IMAGES,
        "gliomakit.export_map({mapped}, {out}, to='brainlab', reference={dicom_study} + '/t1c', unvalidated=True)",
        "export {mapped} --to brainlab --reference {dicom_study}/t1c --unvalidated --out {out}",
        "logic = texture(); logic.loadCase({case}); logic.map(model={models} + '/map.model').wait();"
        "logic.export(reference={dicom_study} + '/t1c', unvalidated=True, bundle={out}).wait()",
    ),
    Job(
        "srano-train",
        PATIENTS,
        "gliomakit.srano_train({treated_cohort}, {out})",
        "srano train {treated_cohort} --out {out}",
        "srano().train(cohort={treated_cohort}, save_model_as={out}).wait()",
    ),
    Job(
        "srano-classify",
        IMAGES,
        "gliomakit.srano_classify({models} + '/srano.model', {treated_case}, {out})",
        "srano classify {models}/srano.model {treated_case} --out {out}",
        "logic = srano(); logic.loadCase({treated_case}); logic.classify(model={models} + '/srano.model').wait()",
    ),
    Job(
        "srano-export",
        IMAGES,
        "gliomakit.srano_export({classified}, {out}, to='radiotherapy')",
        "srano export {classified} --to radiotherapy --out {out}",
        "logic = srano(); logic.loadCase({treated_case}); logic.classify(model={models} + '/srano.model').wait();"
        "logic.export(receiver='radiotherapy', bundle={out}).wait()",
    ),
    Job(
        "srano-follow",
        SCANS,
        "gliomakit.srano_follow({models} + '/srano.model', {follow_up}, {out})",
        "srano follow {models}/srano.model {follow_up} --out {out}",
        "srano().follow(model={models} + '/srano.model', follow_up={follow_up}, results={out}).wait()",
    ),
    Job("rano", PATIENTS, "gliomakit.rano({visits} + '/visits.csv')", "rano {visits}/visits.csv"),
    Job(
        "rano-outlines",
        SCANS,
        "gliomakit.rano({follow_up})",
        "rano {follow_up}",
        "srano().follow(follow_up={follow_up}, results={out}).wait()",
    ),
    Job(
        "recurrence-train",
        PATIENTS,
        "gliomakit.train_recurrence({treated_cohort}, {treated_cohort} + '/outcomes.csv', {out},"
        "contrasts=['t1c', 'aptw'])",
        "recurrence train {treated_cohort} --outcomes {treated_cohort}/outcomes.csv --contrasts t1c,aptw --out {out}",
        "srano().trainRecurrence(outcome_cohort={treated_cohort}, recurrence_contrasts='t1c,aptw',"
        "save_recurrence_model_as={out}).wait()",
    ),
    Job(
        "recurrence-predict",
        IMAGES,
        "gliomakit.predict_recurrence({models} + '/recurrence.model', {treated_case}, out={out})",
        "recurrence predict {models}/recurrence.model {treated_case} --out {out}",
        "logic = srano(); logic.loadCase({treated_case});"
        "logic.predictRecurrence(recurrence_model={models} + '/recurrence.model').wait()",
    ),
]
