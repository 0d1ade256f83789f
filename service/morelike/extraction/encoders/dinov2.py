"""The DINOv2 family on OpenVINO: any size, with or without registers."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from morelike.extraction.encoders.checkpoint import Checkpoint, Tokens
from morelike.extraction.encoders.graphs import Layers, compiled, in_bytes, ops, patches_of
from morelike.tables import Array

_DEFAULTS: dict[str, Any] = {"hidden_act": "gelu", "layer_norm_eps": 1e-6, "use_swiglu_ffn": False}
_PATCHES = "embeddings.patch_embeddings.projection"
_ATTENTION = [f"attention.attention.{part}" for part in ("query", "key", "value")]
_FIRST_TOKENS = ("embeddings.cls_token", "embeddings.register_tokens")
_POSITIONS = "embeddings.position_embeddings"


class Dinov2:
    def __init__(self, checkpoint: Checkpoint, threads: int = 1) -> None:
        config = _DEFAULTS | checkpoint.config
        layers = Layers(checkpoint.weights, config, threads, f"{_PATCHES}.weight")
        layers.weights = {
            name.replace("weights_in", "fc1").replace("weights_out", "fc2"): weight
            for name, weight in layers.weights.items()
        }
        _turn_tokens(layers.weights, config)
        self._run = compiled(*_graph(layers, config), threads)
        self._side = config["patch_size"]
        trained = layers.weights[_POSITIONS][0, 1:]
        has_antialiasing = checkpoint.model_type == "dinov2_with_registers"
        self._positions = cache(lambda grid: _positions(trained, grid, has_antialiasing))

    def __call__(self, pixels: Array) -> Tokens:
        grid = rows, columns = pixels.shape[0] // self._side, pixels.shape[1] // self._side
        tokens = self._run(patches_of(pixels, self._side), self._positions(grid))[0][0]
        return Tokens(tokens[0], tokens[-rows * columns :].reshape(rows, columns, -1))


def _layer_names(config: Mapping[str, Any]) -> list[str]:
    return [f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])]


def _taps(source: int, target: int) -> Array:
    """Keys' cubic with a = -0.75 and no antialiasing, as the reference model resamples."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    gap = np.abs(centres[:, None] - np.arange(-1, source + 1))
    near = (1.25 * gap - 2.25) * gap**2 + 1
    far = -0.75 * (((gap - 5) * gap + 8) * gap - 4)
    return np.asarray(np.select([gap < 1, gap < 2], [near, far]), np.float32)


def _antialiased_taps(source: int, target: int) -> Array:
    """In the shape of `_taps`. With antialiasing, torch resamples as Pillow does."""
    identity = Image.fromarray(np.eye(source, dtype=np.float32))
    taps = np.asarray(identity.resize((source, target), Image.Resampling.BICUBIC))
    return np.pad(taps, ((0, 0), (1, 1)))


def _positions(trained: Array, grid: tuple[int, int], has_antialiasing: bool) -> Array:
    """Resample the trained square grid of position vectors, shape (n², width), to `grid`."""
    side, taps = round(len(trained) ** 0.5), _antialiased_taps if has_antialiasing else _taps
    padded = np.pad(trained.reshape(side, side, -1), ((1, 1), (1, 1), (0, 0)), "edge")
    down, across = (taps(side, count) for count in grid)
    resampled = np.einsum("ai,bj,ijc->abc", down, across, padded, optimize=True)
    return np.ascontiguousarray(resampled.reshape(1, -1, trained.shape[1]))


def _turn_tokens(weights: dict[str, Array], config: Mapping[str, Any]) -> None:
    """Rewrite the weights for the same network on rotated tokens, whose norms have no weights.

    A few channels are many times as large as the rest, which rounding to bytes would drown. After
    a random rotation all are alike. This one keeps a token's mean, so it commutes with a norm.
    """
    width = config["hidden_size"]
    draws = np.random.default_rng(0).standard_normal((2, width, width), np.float32)
    draws[..., 0] = 1
    left, right = np.linalg.qr(draws)[0]
    turn = left @ right.T

    def writes(name: str, gain: Array | float) -> None:
        matrix = weights[f"{name}.weight"].reshape(width, -1)
        weights[f"{name}.weight"] = (turn.T * gain) @ matrix
        weights[f"{name}.bias"] = (turn.T * gain) @ weights[f"{name}.bias"]

    def reads(name: str, norm: str) -> None:
        matrix = weights[f"{name}.weight"]
        weights[f"{name}.bias"] = weights[f"{name}.bias"] + matrix @ weights[f"{norm}.bias"]
        weights[f"{name}.weight"] = (matrix * weights[f"{norm}.weight"]) @ turn

    for name in weights.keys() & {*_FIRST_TOKENS, _POSITIONS}:
        weights[name] = weights[name] @ turn
    writes(_PATCHES, 1.0)
    for layer in _layer_names(config):
        for name in _ATTENTION:
            reads(f"{layer}.{name}", f"{layer}.norm1")
        writes(f"{layer}.attention.output.dense", weights[f"{layer}.layer_scale1.lambda1"])
        reads(f"{layer}.mlp.fc1", f"{layer}.norm2")
        writes(f"{layer}.mlp.fc2", weights[f"{layer}.layer_scale2.lambda1"])
    weights["out.weight"] = np.eye(width, dtype=np.float32)
    weights["out.bias"] = np.zeros(width, np.float32)
    reads("out", "layernorm")


def _graph(layers: Layers, config: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
    weights = layers.weights
    patches = ops.parameter([1, -1, 3 * config["patch_size"] ** 2], np.float32)
    positions = ops.parameter([1, -1, config["hidden_size"]], np.float32)
    first = np.concatenate([weights[name] for name in _FIRST_TOKENS if name in weights], axis=1)
    first[0, 0] += weights[_POSITIONS][0, 0]
    x = ops.concat([ops.constant(first), ops.add(layers.linear(patches, _PATCHES), positions)], 1)
    perceptron = layers.gated_perceptron if config["use_swiglu_ffn"] else layers.perceptron
    for layer in _layer_names(config):
        normed = in_bytes(layers.standardised(x))
        attended = layers.attention(normed, normed, [f"{layer}.{name}" for name in _ATTENTION])
        x = ops.add(x, layers.linear(attended, f"{layer}.attention.output.dense"))
        x = ops.add(x, perceptron(in_bytes(layers.standardised(x)), f"{layer}.mlp"))
    return [layers.linear(layers.standardised(x), "out")], [patches, positions]
