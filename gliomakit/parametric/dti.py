"""The diffusion tensor and its maps. Diffusivities are in mm²/s, b-values in s/mm²."""

import numpy as np

from gliomakit.core.errors import InputError

UNWEIGHTED_B = 50  # scanners report small b-values for volumes without diffusion weighting

_GAUSSIAN_B = 1500  # above it, the signal of brain no longer decays as a tensor predicts
_LEAST_SIGNAL = 1e-4
_BLOCK = 4096
_ROWS, _COLUMNS = np.triu_indices(3)


def usable_volumes(bvals: np.ndarray, bvecs: np.ndarray) -> tuple[np.ndarray, bool]:
    """Which volumes to fit, and whether they determine a tensor or only an ADC.

    Shells above b = 1500 are left out where the others suffice, and so are a scanner's own trace images.
    """
    measured = (bvals <= UNWEIGHTED_B) | (np.linalg.norm(bvecs, axis=1) > 0.5)
    low = bvals <= _GAUSSIAN_B
    for used in (measured & low, measured):
        if _has_two_levels(bvals[used]):
            spread = np.linalg.svd(_dyads(bvecs[used & (bvals > UNWEIGHTED_B)]), compute_uv=False)
            if len(spread) == 6 and spread[-1] > 0.02 * spread[0]:
                return used, True
    for used in (low, np.ones_like(low)):
        if _has_two_levels(bvals[used]):
            return used, False
    raise InputError("has only one b-value, and diffusivity needs two. Include the b = 0 volume.")


def fit_eigenvalues(signal: np.ndarray, bvals: np.ndarray, bvecs: np.ndarray) -> np.ndarray:
    """The tensor's eigenvalues `(n, 3)`, largest first and not negative, from `(n, volumes)` signals.

    ln S = ln S0 − b·gᵀDg by least squares, weighted with the squared signal that an unweighted fit predicts
    (Salvador 2005; Veraart 2013).
    """
    scale = bvals.max()  # keeps the normal equations well conditioned
    design = np.column_stack([-bvals[:, None] / scale * _dyads(bvecs), np.ones(len(bvals))])
    predictor = design @ np.linalg.pinv(design)
    products = (design[:, :, None] * design[:, None, :]).reshape(len(bvals), -1)
    eigenvalues = np.empty((len(signal), 3))
    for start in range(0, len(signal), _BLOCK):
        logs = np.log(np.maximum(signal[start : start + _BLOCK].T, _LEAST_SIGNAL, dtype=float))
        predicted = predictor @ logs
        weights = np.exp(2 * (predicted - predicted.max(axis=0)))
        tensors = _solve((products.T @ weights).reshape(7, 7, -1), design.T @ (weights * logs))
        eigenvalues[start : start + _BLOCK] = _eigenvalues(*tensors[:6]).T
    return np.maximum(eigenvalues / scale, 0)


def tensor_maps(eigenvalues: np.ndarray) -> dict[str, np.ndarray]:
    """MD = mean λ; p = √3·MD; q = √Σ(λ − MD)²; FA = √1.5·q/√(p² + q²) (Peña 2006). The ADC of a tensor is its MD."""
    md = eigenvalues.mean(axis=-1)
    p, q = 3**0.5 * md, np.linalg.norm(eigenvalues - md[..., None], axis=-1)
    fa = 1.5**0.5 * q / np.maximum(np.hypot(p, q), 1e-30)
    return {"p": p, "q": q, "md": md, "fa": fa, "adc": md}


def fit_adc(signal: np.ndarray, bvals: np.ndarray) -> np.ndarray:
    """The slope of −ln S against b, for series with too few directions for a tensor."""
    centered = bvals - bvals.mean()
    return np.maximum(-np.log(np.maximum(signal, _LEAST_SIGNAL)) @ centered / (centered @ centered), 0)


def turned_with_head(bvecs: np.ndarray, affine: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """FSL-style directions as the head felt them, given each volume's motion in RAS (Leemans 2009)."""
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    if np.linalg.det(axes) > 0:  # FSL counts the first axis backward in such images
        axes = axes * (-1, 1, 1)
    return np.einsum("nij,nj->ni", np.linalg.inv(axes) @ np.linalg.inv(matrices[:, :3, :3]) @ axes, bvecs)


def _has_two_levels(bvals: np.ndarray) -> bool:
    return len(bvals) > 1 and bool(np.ptp(bvals) > 200)


def _dyads(bvecs: np.ndarray) -> np.ndarray:
    """The factors of Dxx, Dxy, Dxz, Dyy, Dyz and Dzz in gᵀDg."""
    return bvecs[:, _ROWS] * bvecs[:, _COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)


def _solve(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Gaussian elimination, in place, of positive definite systems that lie along the last axis."""
    size = len(right)
    matrices[range(size), range(size)] *= 1 + 1e-13  # a voxel whose weights vanish must not divide by zero
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrices[pivot, row] / matrices[pivot, pivot]
            matrices[row, row:] -= factor * matrices[pivot, row:]
            right[row] -= factor * right[pivot]
    for row in reversed(range(size)):
        right[row] -= (matrices[row, row + 1 :] * right[row + 1 :]).sum(axis=0)
        right[row] /= matrices[row, row]
    return right


def _eigenvalues(*tensor: np.ndarray) -> np.ndarray:
    """The trigonometric roots of a symmetric 3×3 matrix's characteristic cubic (Smith 1961)."""
    xx, xy, xz, yy, yz, zz = tensor
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    radius = np.sqrt((xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)) / 6)
    determinant = xx * (yy * zz - yz**2) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = np.arccos(np.clip(determinant / np.maximum(2 * radius**3, 1e-300), -1, 1)) / 3
    return mean + 2 * radius * np.cos(angle - np.array([[0], [2], [4]]) * np.pi / 3)
