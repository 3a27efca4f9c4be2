"""GliomaKit: tumor-content maps from multi-parametric MRI. Research software, not a medical device.

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Cancelled": "core.errors",
    "InputError": "core.errors",
    "Progress": "core.progress",
    "Volume": "core.volume",
    "aptw": "workflows.aptw",
    "dce": "workflows.dce",
    "demo": "workflows.demo",
    "describe_model": "workflows.map",
    "dsc": "workflows.dsc",
    "dti": "workflows.dti",
    "export_map": "workflows.export",
    "fit_dce": "parametric.dce",
    "import_dicom": "workflows.importing",
    "map_case": "workflows.map",
    "map_feature": "workflows.map",
    "predict_recurrence": "workflows.recurrence_predict",
    "rano": "workflows.rano",
    "read_points": "io.points",
    "read_volume": "io.images",
    "segment": "workflows.segment",
    "srano_classify": "workflows.srano",
    "srano_export": "workflows.srano_export",
    "srano_follow": "workflows.follow",
    "srano_train": "workflows.srano",
    "texture_features": "features.texture",
    "train": "workflows.train",
    "train_anatomy": "workflows.train_anatomy",
    "train_recurrence": "workflows.recurrence_train",
    "write_volume": "io.images",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gliomakit' has no attribute {name!r}")
    return getattr(import_module(f"gliomakit.{_HOMES[name]}"), name)
