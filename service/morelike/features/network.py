"""DINOv2: the network behind the default preset."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from morelike.core.tables import Array
from morelike.features.graphs import Layers, compiled, ops, patches_of

WIDTH = 384
_PATCH_PIXELS = 14
# (rows, columns) of patches. A picture gets the grid that is nearest to its own shape.
_GRIDS = ((17, 17), (15, 20), (20, 15), (13, 23), (23, 13))
_LAYERS = 12
_PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_PIXEL_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Network:
    """One compiled copy of `facebook/dinov2-small`. Not for use by two threads at once."""

    def __init__(self, weights: Path, threads: int = 1) -> None:
        layers = Layers(weights)
        self._request = compiled(*_graph(layers), threads)
        trained = layers.weights["embeddings.position_embeddings"][0, 1:]
        self._positions = {grid: _positions(trained, grid) for grid in _GRIDS}

    def tokens(self, picture: Image.Image) -> tuple[Array, Array]:
        """The class token, and the patch tokens with shape (rows, columns, WIDTH)."""
        shape = picture.width / picture.height
        rows, columns = min(_GRIDS, key=lambda grid: abs(np.log(grid[1] / grid[0] / shape)))
        size = columns * _PATCH_PIXELS, rows * _PATCH_PIXELS
        pixels = np.asarray(picture.resize(size, Image.Resampling.BICUBIC))
        patches = patches_of((pixels - _PIXEL_MEAN) / _PIXEL_SPREAD, _PATCH_PIXELS)
        tokens = self._request.infer([patches, self._positions[rows, columns]])[0][0]
        return tokens[0], tokens[1:].reshape(rows, columns, WIDTH)


def _taps(source: int, target: int) -> Array:
    """Keys' cubic with a = -0.75 and no antialiasing, as the reference model resamples."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    gap = np.abs(centres[:, None] - np.arange(-1, source + 1))
    near = (1.25 * gap - 2.25) * gap**2 + 1
    far = -0.75 * (((gap - 5) * gap + 8) * gap - 4)
    return np.asarray(np.select([gap < 1, gap < 2], [near, far]), np.float32)


def _positions(trained: Array, grid: tuple[int, int]) -> Array:
    """Resample the trained square grid of position vectors, shape (n², WIDTH), to `grid`."""
    side = round(len(trained) ** 0.5)
    padded = np.pad(trained.reshape(side, side, -1), ((1, 1), (1, 1), (0, 0)), "edge")
    down, across = (_taps(side, count) for count in grid)
    resampled = np.einsum("ai,bj,ijc->abc", down, across, padded, optimize=True)
    return np.ascontiguousarray(resampled.reshape(1, -1, WIDTH))


def _graph(layers: Layers) -> tuple[Any, list[Any]]:
    weights = layers.weights
    patches = ops.parameter([1, -1, 3 * _PATCH_PIXELS**2], np.float32)
    positions = ops.parameter([1, -1, WIDTH], np.float32)
    first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][0, 0]
    x = ops.add(layers.linear(patches, "embeddings.patch_embeddings.projection"), positions)
    x = ops.concat([ops.constant(first), x], 1)
    for index in range(_LAYERS):
        layer = f"encoder.layer.{index}"
        gains = [weights[f"{layer}.layer_scale{step}.lambda1"] for step in (1, 2)]
        names = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
        normed = layers.normed(x, f"{layer}.norm1")
        attended = layers.attention(normed, normed, names)
        x = ops.add(x, layers.linear(attended, f"{layer}.attention.output.dense", gains[0]))
        normed = layers.normed(x, f"{layer}.norm2")
        x = ops.add(x, layers.perceptron(normed, f"{layer}.mlp", "erf", gains[1]))
    return layers.normed(x, "layernorm"), [patches, positions]
