"""Muon (Jordan 2024) for 3D convolution kernels, which PyTorch's own does not accept."""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.9
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ADAMW_UPDATE_RMS = 0.2  # updates are scaled to this, so that one learning rate suits both optimizers


class KernelMuon(torch.optim.Optimizer):
    """Nesterov momentum whose update, as an (output channels × rest) matrix, is approximately orthogonalized."""

    def __init__(self, kernels: Iterable[torch.Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override, unused-ignore]
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel.grad))
                update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                scale = group["lr"] * _ADAMW_UPDATE_RMS * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(_orthogonalize(update).view(kernel.shape), alpha=scale)


def _orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Move all singular values near 1, by five Newton-Schulz iterations."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
