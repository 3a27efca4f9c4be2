"""The fits of DTI, DSC and DCE, on synthetic curves."""

from functools import partial

import numpy as np
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from osipy.dce.fitting import fit_model
from osipy.dsc.concentration import signal_to_delta_r2
from osipy.dsc.leakage import correct_leakage as osipy_leakage
from pbrain.models import CurveInputs
from pbrain.models.extended_tofts import ExtendedToftsModel

from gliomakit import fit_dce
from gliomakit.parametric.dsc import correct_leakage, relaxation_change
from gliomakit.parametric.dti import fit_eigenvalues, tensor_maps
from gliomakit.phantom.patient import make_patient
from gliomakit.phantom.raw_series import diffusion_series, perfusion_series
from Testing.benchmarks.dce import scipy_loop
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.timing import seconds_each
from Testing.dce_curves import TIMES_S, make_curves


def compare(scratch):
    patient, rng = make_patient(0, skull=True), np.random.default_rng(0)
    grid = patient.head.grid.with_spacing((2, 2, 4))
    yield tensors(diffusion_series(patient, grid, rng, directions=30))
    yield perfusion(perfusion_series(patient, grid, rng, frames=60))
    yield from kinetics()


def signal_of(series):
    return series.volume.array[series.volume.array[..., 0] > 200].astype(np.float32)


def tensors(series):
    signal, bvals, bvecs = signal_of(series)[::4], series.bvals.astype(float), series.directions_ras
    model = TensorModel(gradient_table(bvals, bvecs=bvecs), fit_method="WLS")
    ours = seconds_each(lambda some: tensor_maps(fit_eigenvalues(some, bvals, bvecs)), signal)
    theirs = seconds_each(lambda some: model.fit(some).fa, signal)
    return Comparison("Tensor maps, 30 directions", "dipy WLS", ours, theirs, items="voxels")


def perfusion(series):
    def ours(signal):
        curves = relaxation_change(signal, slice(0, 8))
        return correct_leakage(curves, curves.mean(axis=0)).sum(axis=1)

    def theirs(signal):
        curves = signal_to_delta_r2(signal, te=30, baseline_frames=8)
        return osipy_leakage(curves, curves.mean(axis=0), 1.5 * np.arange(60)).corrected_delta_r2.sum(axis=1)

    seconds = (seconds_each(work, signal_of(series)) for work in (ours, theirs))
    return Comparison("Leakage-corrected CBV, 60 frames", "osipy", *seconds, items="voxels")


def kinetics():
    curves, aif, _ = make_curves("Parker", 5000)
    inputs = CurveInputs(c_tissue=np.ascontiguousarray(curves.T), c_input=aif, t_s=TIMES_S)
    osipy = partial(fit_model, "extended_tofts", aif=aif, time=TIMES_S, fit_delay=True)
    ours = seconds_each(partial(fit_dce, aif=aif, times_s=TIMES_S), np.tile(curves, (20, 1)))
    for peer, seconds, least in (
        ("scipy `curve_fit`, bounded", seconds_each(partial(scipy_loop, aif=aif), curves[:100]), 300),
        ("osipy", seconds_each(osipy, curves[:2000, None, None], 1), 2),
        ("p-brain, without arrival", seconds_each(lambda _: ExtendedToftsModel().fit(inputs), curves), 10),
    ):
        yield Comparison("Extended Tofts with arrival, 60 frames", peer, ours, seconds, least, "voxels")
