"""Training one network to its last step, with checkpoints."""

import time
from pathlib import Path

import numpy as np

from gliomakit.core.progress import Progress
from gliomakit.network_training.trainer import RECIPES, Trainer
from gliomakit.network_training.volumes import build_phantom_volumes

_CHECKPOINT_INTERVAL_S = 60


def train_network(
    name: str,
    volumes: list[np.ndarray],
    output_path: Path,
    checkpoint_path: Path,
    step_count: int,
    seed: int,
    progress: Progress,
) -> None:
    """Write the ONNX file `output_path`. If `checkpoint_path` exists, training resumes from it."""
    recipe = RECIPES[name]
    trainer = Trainer(recipe, volumes, build_phantom_volumes(name, recipe.spacing_mm), seed)
    if checkpoint_path.exists():
        trainer.load_checkpoint(checkpoint_path)
    saved_at = time.monotonic()
    while trainer.step_index < step_count:
        progress(trainer.step_index / step_count, f"Training {name} on the {trainer.device.type.upper()}")
        trainer.run_step(trainer.step_index / step_count)
        if trainer.step_index == step_count or time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_S:
            trainer.save_checkpoint(checkpoint_path)
            saved_at = time.monotonic()
    trainer.export(output_path)
