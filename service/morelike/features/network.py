"""DINOv2, built as an OpenVINO graph straight from the publisher's weights."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file

# OpenVINO reports usage when it is imported, unless this module cannot be found.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

WIDTH = 384
PATCH_PIXELS = 14
# (rows, columns) of patches. A picture gets the grid that is nearest to its own shape.
_GRIDS = ((17, 17), (15, 20), (20, 15), (13, 23), (23, 13))
_HEADS = 6
_LAYERS = 12
_PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_PIXEL_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255

Weights = dict[str, NDArray[np.float32]]


class Network:
    """One compiled copy of `facebook/dinov2-small`. Not for use by two threads at once."""

    def __init__(self, weights: Path, threads: int = 1) -> None:
        settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        arrays = load_file(weights)
        compiled = openvino.Core().compile_model(_graph(arrays), "CPU", settings)
        self._request = compiled.create_infer_request()
        trained = arrays["embeddings.position_embeddings"][0, 1:]
        self._positions = {grid: _positions(trained, grid) for grid in _GRIDS}

    def tokens(self, picture: Image.Image) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The class token, and the patch tokens with shape (rows, columns, WIDTH)."""
        shape = picture.width / picture.height
        rows, columns = min(_GRIDS, key=lambda grid: abs(np.log(grid[1] / grid[0] / shape)))
        size = columns * PATCH_PIXELS, rows * PATCH_PIXELS
        pixels = np.asarray(picture.resize(size, Image.Resampling.BICUBIC))
        scaled = (pixels - _PIXEL_MEAN) / _PIXEL_SPREAD
        patches = scaled.reshape(rows, PATCH_PIXELS, columns, -1, 3).transpose(0, 2, 4, 1, 3)
        inputs = [patches.reshape(1, rows * columns, -1), self._positions[rows, columns]]
        tokens = self._request.infer(inputs)[0][0]
        return tokens[0], tokens[1:].reshape(rows, columns, WIDTH)


def _taps(source: int, target: int) -> NDArray[np.float32]:
    """Keys' cubic with a = -0.75 and no antialiasing, as the reference model resamples."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    gap = np.abs(centres[:, None] - np.arange(-1, source + 1))
    near = (1.25 * gap - 2.25) * gap**2 + 1
    far = -0.75 * (((gap - 5) * gap + 8) * gap - 4)
    return np.select([gap < 1, gap < 2], [near, far]).astype(np.float32)


def _positions(trained: NDArray[np.float32], grid: tuple[int, int]) -> NDArray[np.float32]:
    """Resample the trained square grid of position vectors, shape (n², WIDTH), to `grid`."""
    side = round(len(trained) ** 0.5)
    padded = np.pad(trained.reshape(side, side, -1), ((1, 1), (1, 1), (0, 0)), "edge")
    down, across = (_taps(side, count) for count in grid)
    resampled = np.einsum("ai,bj,ijc->abc", down, across, padded, optimize=True)
    return np.ascontiguousarray(resampled.reshape(1, -1, WIDTH))


def _graph(weights: Weights) -> Any:
    def linear(x: Any, name: str, gain: NDArray[np.float32] | float = 1.0) -> Any:
        bias = weights[f"{name}.bias"]
        matrix = weights[f"{name}.weight"].reshape(len(bias), -1) * np.reshape(gain, (-1, 1))
        return ops.add(ops.matmul(x, matrix.astype(np.float32), False, True), bias * gain)

    def normed(x: Any, name: str) -> Any:
        unit = ops.mvn(x, np.array([2]), True, 1e-6, "inside_sqrt")
        return ops.add(ops.multiply(unit, weights[f"{name}.weight"]), weights[f"{name}.bias"])

    def attention(x: Any, name: str) -> Any:
        swap = np.array([0, 2, 1, 3])
        split = np.array([1, -1, _HEADS, WIDTH // _HEADS])
        heads = [
            ops.transpose(ops.reshape(linear(x, f"{name}.{part}"), split, False), swap)
            for part in ("query", "key", "value")
        ]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*heads), swap)
        return ops.reshape(mixed, np.array([1, -1, WIDTH]), False)

    patches = ops.parameter([1, -1, 3 * PATCH_PIXELS**2], np.float32)
    positions = ops.parameter([1, -1, WIDTH], np.float32)
    first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][0, 0]
    x = ops.add(linear(patches, "embeddings.patch_embeddings.projection"), positions)
    x = ops.concat([ops.constant(first), x], 1)
    for index in range(_LAYERS):
        layer = f"encoder.layer.{index}"
        gains = [weights[f"{layer}.layer_scale{step}.lambda1"] for step in (1, 2)]
        attended = attention(normed(x, f"{layer}.norm1"), f"{layer}.attention.attention")
        x = ops.add(x, linear(attended, f"{layer}.attention.output.dense", gains[0]))
        hidden = ops.gelu(linear(normed(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"), "erf")
        x = ops.add(x, linear(hidden, f"{layer}.mlp.fc2", gains[1]))
    return openvino.Model([normed(x, "layernorm")], [patches, positions])
