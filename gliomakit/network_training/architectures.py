"""The network architectures, and their export to ONNX."""

import io
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

_HEAD_WIDTH = 8


def _compress_range(image: torch.Tensor) -> torch.Tensor:
    """Bound the input, since enhancement can lie 20 interquartile ranges above the median."""
    return 3 * nn.functional.softsign(image / 4)


def _build_convolution(input_width: int, output_width: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv3d(input_width, output_width, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(output_width), nn.ReLU(inplace=True))


class _EncoderLevel(nn.Module):
    """A convolution of stride 2, followed by `depth` residual convolutions."""

    def __init__(self, input_width: int, output_width: int, depth: int) -> None:
        super().__init__()
        self.downsample = _build_convolution(input_width, output_width, 2)
        self.residuals = nn.ModuleList(_build_convolution(output_width, output_width) for _ in range(depth))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        features = self.downsample(features)
        for residual in self.residuals:
            features = features + residual(features)
        return features


class UNet(nn.Module):
    """Logits for each voxel. Each side of the input must be a multiple of `2 ** len(widths)`.

    The first level has stride 2, so only 1×1×1 convolutions run at full resolution, which keeps CPU inference fast.
    """

    def __init__(self, input_count: int, output_count: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        levels = zip(pairwise([input_count, *widths]), depths, strict=True)
        self.encoder = nn.ModuleList(_EncoderLevel(*pair, depth) for pair, depth in levels)
        self.upsamplers = nn.ModuleList(nn.ConvTranspose3d(wide, narrow, 2, 2) for narrow, wide in pairwise(widths))
        self.decoder = nn.ModuleList(_build_convolution(width, width) for width in widths[:-1])
        self.head_upsampler = nn.ConvTranspose3d(widths[0], _HEAD_WIDTH, 2, 2, bias=False)
        self.head_skip = nn.Conv3d(input_count, _HEAD_WIDTH, 1)
        self.head = nn.Conv3d(_HEAD_WIDTH, output_count, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -3)  # most voxels are background

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = image = _compress_range(image)
        skips = []
        for level in self.encoder:
            skips.append(features := level(features))
        for upsample, decode, skip in reversed(list(zip(self.upsamplers, self.decoder, skips[:-1], strict=True))):
            features = upsample(features) + skip
            features = features + decode(features)
        return self.head(torch.relu(self.head_upsampler(features) + self.head_skip(image)))


class Classifier(nn.Module):
    """Logits for the whole image: the mean of local logits, weighted by the last input channel, which is a mask."""

    def __init__(self, input_count: int, output_count: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        levels = zip(pairwise([input_count, *widths]), depths, strict=True)
        self.encoder = nn.Sequential(*(_EncoderLevel(*pair, depth) for pair, depth in levels))
        self.head = nn.Conv3d(widths[-1], output_count, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        weights = nn.functional.avg_pool3d(image[:, -1:], 2 ** len(self.encoder))
        logits = self.head(self.encoder(_compress_range(image)))
        return (logits * weights).sum((2, 3, 4)) / (weights.sum((2, 3, 4)) + 1e-3)


def export_onnx(network: nn.Module, input_count: int, path: Path) -> None:
    """Write `network` with dynamic spatial axes. Weights are stored as float16 and computed with as float32."""
    buffer = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, input_count, 32, 32, 32),),
        buffer,  # type: ignore[arg-type, unused-ignore]
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {2: "x", 3: "y", 4: "z"}},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(buffer.getvalue())
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT:
            name, values = weights.name, onnx.numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.float16"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)
