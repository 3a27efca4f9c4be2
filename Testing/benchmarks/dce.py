"""The errors of `fit_dce`, against those of a bounded scipy `curve_fit` loop with delay.

Synthetic curves: 60 frames of 6 s, delays of 0 to 10 s, noise of 0.01 mM, the input function given at the frames only.
"""

import numpy as np
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from gliomakit.parametric.dce import fit_dce
from Testing.benchmarks.timing import print_heading, print_row, use_one_core
from Testing.dce_curves import SHAPES, TIMES_S, exact_input, make_curves, median_errors

ONSETS_S = (30.0, 31.5, 33.0, 34.5)  # the bolus at four moments within a frame


def scipy_loop(curves, aif, aif_times_s=TIMES_S):
    half_step = (aif_times_s[1] - aif_times_s[0]) / 120

    def model(times, ktrans, ve, vp, bat):
        plasma, decay = np.interp(aif_times_s - bat, aif_times_s, aif), np.exp(-2 * half_step * ktrans / ve)
        tissue = vp * plasma + ktrans * lfilter([half_step, half_step * decay], [1, -decay], plasma)
        return tissue if aif_times_s is TIMES_S else np.interp(times, aif_times_s, tissue)

    bounds = ((0, 0.001, 0, -10), (5, 1, 1, 15))
    fits = [curve_fit(model, TIMES_S, curve, (0.1, 0.2, 0.02, 3), bounds=bounds, max_nfev=5000)[0] for curve in curves]
    return dict(zip(("ktrans", "ve", "vp", "bat"), np.transpose(fits), strict=True))


def accuracy(shape):
    """The target: Ktrans no worse than the loop's, and half its error in vp. The exact input shows what noise costs."""
    ours, loop, informed, truths = [], [], [], []
    for seed, onset_s in enumerate(ONSETS_S):
        curves, aif, truth = make_curves(shape, 400, seed, onset_s=onset_s)
        ours.append(vars(fit_dce(curves, aif, TIMES_S)))
        loop.append(scipy_loop(curves[:100], aif))
        fine_s, plasma = exact_input(shape, onset_s)
        informed.append(scipy_loop(curves[:100], plasma[::10], fine_s[::10]))
        truths.append(truth)

    def pooled(runs):
        return {name: np.concatenate([run[name][:100] for run in runs]) for name in truths[0]}

    a, b, floor = (median_errors(pooled(runs), pooled(truths)) for runs in (ours, loop, informed))
    missed = [name for name, share in (("ktrans", 1), ("vp", 0.5)) if a[name] > share * b[name]]
    errors = (f"{error:.1%}" for error in (a["ktrans"], b["ktrans"], a["vp"], b["vp"], floor["vp"]))
    print_row(
        shape, *errors, f"{a['bat']:.2f}", f"{b['bat']:.2f}", f"**missed**: {', '.join(missed)}" if missed else "met"
    )
    return not missed


if __name__ == "__main__":
    use_one_core()
    print_heading("Input", "Ktrans", "Loop", "vp", "Loop", "Loop, exact input", "Arrival (s)", "Loop", "Target")
    if missed := [shape for shape in SHAPES if not accuracy(shape)]:
        raise SystemExit("Missed: " + "; ".join(missed))
