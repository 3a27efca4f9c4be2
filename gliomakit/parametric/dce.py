"""Tracer kinetics: the extended Tofts model with bolus arrival, and the simpler models nested in it."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.parametric.dce_search import ARRIVALS_S, Search, Solution
from gliomakit.parametric.dce_upsampling import upsample_aif

MODELS = ("extended_tofts", "nested", "patlak", "tofts")
FEWEST_FRAMES = 8
DURATION_S = (30, 7200)

_CHUNK = 16384
_LEAST_VE = 0.02  # a smaller space that fills and empties is a bolus that has spread out in the vessels
_BLOOD_KEP = 1.0  # per minute. So is a space smaller than vp that empties faster, as at a vessel's edge.
_SMALL_VP = 0.01  # that of white matter; a larger one is kept even where noise leaves it in doubt


class Kinetics(IntEnum):
    """The simplest model that explains a curve."""

    NONE = 0
    VASCULAR = 1
    PATLAK = 2
    EXTENDED_TOFTS = 3


class FitStatus(IntEnum):
    """Why a voxel has no fit, or one to doubt."""

    FITTED = 0
    NO_DATA = 1
    NO_T1 = 2
    SIGNAL_OUT_OF_RANGE = 3
    NO_ENHANCEMENT = 4
    ARRIVAL_AT_LIMIT = 5
    FRACTION_AT_LIMIT = 6


@dataclass(frozen=True, eq=False)
class DceFit:
    """`ktrans` and `kep` per minute, `ve` and `vp` as fractions, `bat` in seconds after the artery.

    `r2` is the share of the curve's variance explained, `model` a `Kinetics` and `status` a `FitStatus`.
    """

    ktrans: np.ndarray
    kep: np.ndarray
    ve: np.ndarray
    vp: np.ndarray
    bat: np.ndarray
    r2: np.ndarray
    model: np.ndarray
    status: np.ndarray


def fit_dce(
    concentration: ArrayLike,
    aif: ArrayLike,
    times_s: ArrayLike,
    *,
    model: str = "extended_tofts",
    progress: Progress = SILENT,
) -> DceFit:
    """Fit Ct(t) = vp·Cp(t − BAT) + Ktrans·∫ Cp(τ − BAT)·exp(−kep·(t − τ)) dτ (Tofts 1999), with ve = Ktrans / kep.

    `concentration` holds `(..., t)` tissue curves and `aif` the plasma curve, in mM. Where backflux cannot be measured,
    Ktrans and vp are those of Patlak's model (kep = 0), and `ve` and `kep` are NaN. With `extended_tofts` that is only
    where no leak shows at all; with `nested`, wherever an F-test does not call for backflux; with `patlak`, everywhere.
    `tofts` fixes vp at zero, as `extended_tofts` does where a small vp explains no more than an earlier arrival would.
    A curve with a missing value gives NaN.

    The plasma curve between the frames is estimated from all curves together.
    """
    tissue, plasma, times = np.asarray(concentration), np.asarray(aif, float), np.asarray(times_s, float)
    _check(tissue, plasma, times, model)
    curves = tissue.reshape(-1, len(times)).astype(np.float32, copy=False)
    usable = np.flatnonzero(np.isfinite(np.einsum("nt,nt->n", curves, curves)))
    maps = {field.name: np.full(len(curves), np.nan, np.float32) for field in fields(DceFit)}
    maps["model"] = np.full(len(curves), Kinetics.NONE, np.uint8)
    maps["status"] = np.full(len(curves), FitStatus.NO_DATA, np.uint8)
    times = times - times[0]
    search = Search(upsample_aif(plasma, times, curves), times)

    def fit_chunk(start: int) -> None:
        chosen = usable[start : start + _CHUNK]
        for name, values in vars(_fit(search, curves[chosen], model)).items():
            maps[name][chosen] = values

    in_parallel(fit_chunk, range(0, len(usable), _CHUNK), progress, "Fitting the kinetic model")
    return DceFit(**{name: values.reshape(tissue.shape[:-1]) for name, values in maps.items()})


def _check(tissue: np.ndarray, plasma: np.ndarray, times: np.ndarray, model: str) -> None:
    if model not in MODELS:
        raise InputError(f"There is no kinetic model {model!r}. Choose one of: {', '.join(MODELS)}.")
    if times.ndim != 1 or plasma.shape != times.shape or tissue.shape[-1:] != times.shape:
        raise InputError(
            f"The tissue curves {tissue.shape}, the input function {plasma.shape} and the times {times.shape} "
            "need the same number of frames, along the last axis."
        )
    if len(times) < FEWEST_FRAMES:
        raise InputError(f"{len(times)} frames are too few for a kinetic fit, which needs {FEWEST_FRAMES} or more.")
    if not (np.diff(times) > 0).all():
        raise InputError("The frame times must increase from each frame to the next.")
    if not DURATION_S[0] <= times[-1] - times[0] <= DURATION_S[1]:
        raise InputError(
            f"The frame times span {times[-1] - times[0]:g} s, which is no DCE scan. Give them in seconds."
        )
    if not np.isfinite(plasma).all() or plasma.max() <= 0:
        raise InputError("The input function has missing values or no bolus. Give the plasma concentration in mM.")


def _fit(search: Search, curves: np.ndarray, model: str) -> DceFit:
    frames = curves.shape[1]
    total = np.einsum("nt,nt->n", curves, curves)
    patlak = search.patlak(curves)
    tofts = patlak if model == "patlak" else search.extended_tofts(curves, with_vp=model != "tofts")
    vascular = search.vascular_only(curves)
    better = partial(_is_better, total, frames)

    least_ve = np.maximum(_LEAST_VE, tofts.vp * (tofts.kep > _BLOOD_KEP))
    # The levels are those of DUSTER, the method that Blumenthal 2017 used. Arrival counts as a parameter.
    backflux = better(patlak.explained, tofts.explained, 1, 4, 1e-6) & (tofts.ktrans > least_ve * tofts.kep)
    steps = [backflux, better(vascular, patlak.explained, 1, 3, 0.01), better(0, vascular, 2, 2, 0.01)]
    kinetics = np.select(steps, [Kinetics.EXTENDED_TOFTS, Kinetics.PATLAK, Kinetics.VASCULAR], Kinetics.NONE)
    if model == "extended_tofts":
        backflux = better(vascular, tofts.explained, 2, 4, 1e-4)
        doubtful = backflux & (tofts.vp < _SMALL_VP) & ~_at_limit(tofts.bat)
        _drop_idle_vp(search, curves, total, tofts, np.flatnonzero(doubtful))
    backflux |= model == "tofts"
    best = Solution(
        *(np.where(backflux, a, b) for a, b in zip(vars(tofts).values(), vars(patlak).values(), strict=True))
    )

    ktrans, kep = np.maximum(best.ktrans, 0), np.where(backflux, best.kep, np.nan)
    ve = ktrans / np.maximum(kep, 1e-9)
    doubts = {
        FitStatus.NO_ENHANCEMENT: kinetics == Kinetics.NONE,
        FitStatus.ARRIVAL_AT_LIMIT: _at_limit(best.bat),
        FitStatus.FRACTION_AT_LIMIT: (best.vp > 1) | (ve > 1),
    }
    variance = np.maximum(total - curves.sum(axis=1) ** 2 / frames, 1e-20)
    return DceFit(
        ktrans=ktrans,
        kep=kep,
        ve=np.minimum(ve, 1),
        vp=np.clip(best.vp, 0, 1),
        bat=np.where(best.explained > 0, best.bat, 0),
        r2=np.clip(1 - (total - best.explained) / variance, 0, 1) * (total > 0),
        model=kinetics,
        status=np.select(list(doubts.values()), list(doubts), FitStatus.FITTED),
    )


def _at_limit(bat: np.ndarray) -> np.ndarray:
    return np.asarray((bat <= ARRIVALS_S[0] + 0.01) | (bat >= ARRIVALS_S[-1] - 0.01))


def _drop_idle_vp(search: Search, curves: np.ndarray, total: np.ndarray, fit: Solution, rows: np.ndarray) -> None:
    """A small vp with a later arrival looks like no vp. In `rows`, `fit` keeps it if an F-test calls for it."""
    if not len(rows):
        return
    plain = search.extended_tofts(curves[rows], with_vp=False)
    idle = ~_is_better(total[rows], curves.shape[1], plain.explained, fit.explained[rows], 1, 4, 0.05)
    for name, values in vars(fit).items():
        values[rows[idle]] = getattr(plain, name)[idle]


def _is_better(
    total: np.ndarray, frames: int, simple: np.ndarray | float, full: np.ndarray, added: int, fitted: int, alpha: float
) -> np.ndarray:
    """The F-test of two nested models, by the parts of the `total` sum of squares that they explain."""
    noise = np.maximum(total - full, 1e-5 * total) / (frames - fitted)
    return np.asarray((full - simple) / added > fdtri(added, frames - fitted, 1 - alpha) * noise)
