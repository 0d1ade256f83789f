"""Transformers as OpenVINO graphs, built straight from a publisher's weights."""

import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features
from safetensors import safe_open

from morelike.extraction.encoders import int16
from morelike.tables import Array

# OpenVINO reports usage when it is imported, unless this module cannot be found.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

__all__ = ["SETTINGS", "Layers", "compiled", "in_bytes", "ops", "patches_of"]

_IS_X86 = platform.machine() == "x86_64"
SETTINGS: dict[str, Any] = {"ENABLE_CPU_PINNING": False}
if not _IS_X86:  # On Arm the default is float16, whose narrow range a transformer can overflow.
    SETTINGS["INFERENCE_PRECISION_HINT"] = "f32"
_has = get_host_cpu_features().get if _IS_X86 else lambda _: False
# Without these instructions, products of bytes saturate, and are hardly faster.
MULTIPLIES_BYTES = _has("avx512vnni") or _has("avxvnni")
# AVX-512 multiplies as many floats at once as AVX2 does 16-bit integers.
MULTIPLIES_INT16 = _has("avx2") and not _has("avx512f") and not MULTIPLIES_BYTES
_STEPS = 32


def compiled(
    outputs: Sequence[Any], inputs: Sequence[Any], threads: int
) -> Callable[..., tuple[Array, ...]]:
    """A function from inputs to outputs. It computes in bfloat16 where x86 has that."""
    model = openvino.Model(list(outputs), list(inputs))
    if not MULTIPLIES_INT16:
        request = _request(model, threads)
        return lambda *arrays: request.infer(arrays).to_tuple()

    # Whenever a shape changed, OpenVINO would copy each `_Int16Operation`, and never free it.
    @cache
    def request_for(*shapes: tuple[int, ...]) -> Any:
        model.reshape({index: list(shape) for index, shape in enumerate(shapes)})
        return _request(model, 1)  # Its spare threads would spin, and starve those of the layers.

    return lambda *arrays: request_for(*(x.shape for x in arrays)).infer(arrays).to_tuple()


def _request(model: Any, threads: int) -> Any:
    settings = SETTINGS | {"INFERENCE_NUM_THREADS": threads}
    return openvino.Core().compile_model(model, "CPU", settings).create_infer_request()


def patches_of(pixels: Array, side: int) -> Array:
    """From (height, width, 3) to (1, patches, 3 side²), in the order of a convolution's weights."""
    rows, columns = len(pixels) // side, pixels.shape[1] // side
    covered = pixels[: rows * side, : columns * side]
    cut = covered.reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3)
    return cut.reshape(1, rows * columns, -1)


def in_bytes(x: Any) -> Any:
    """Values that are close to standard normal, rounded to 256 levels where that pays."""
    low, high = np.float32(-128 / _STEPS), np.float32(127 / _STEPS)
    return ops.fake_quantize(x, low, high, low, high, 256) if MULTIPLIES_BYTES else x


class _Int16Operation(openvino.Op):  # type: ignore[misc]
    """The methods are those that OpenVINO asks of an operation that is written in Python."""

    def __init__(self, inputs: Sequence[Any], layer: int16.Int16Linear) -> None:
        self._layer = layer
        super().__init__(self, inputs)

    def validate_and_infer_types(self) -> None:
        batch, count, _ = self.get_input_partial_shape(0)
        shape = openvino.PartialShape([batch, count, openvino.Dimension(self._layer.width)])
        self.set_output_type(0, openvino.Type.f32, shape)

    def clone_with_new_inputs(self, inputs: Sequence[Any]) -> "_Int16Operation":
        return _Int16Operation(inputs, self._layer)

    def visit_attributes(self, visitor: Any) -> bool:
        # OpenVINO would merge two layers that have the same input and the same attributes.
        visitor.on_attributes({"layer": str(id(self._layer))})
        return True

    def has_evaluate(self) -> bool:
        return True

    def evaluate(self, outputs: Sequence[Any], inputs: Sequence[Any]) -> bool:
        [tokens] = inputs[0].data
        outputs[0].shape = [1, len(tokens), self._layer.width]
        self._layer(tokens, outputs[0].data[0])
        return True


class Layers:
    """Layers by the names of their weights. Tokens have shape (1, n, width).

    A file may hold more than one model. This is the one that has the weight `landmark`, and names
    are relative to it. The weight `left_out` is not read.
    """

    def __init__(
        self, path: Path, config: Mapping[str, Any], threads: int, landmark: str, left_out: str = ""
    ) -> None:
        self._threads = threads
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._gelu = {"gelu": "erf", "gelu_pytorch_tanh": "tanh"}[config["hidden_act"]]
        with safe_open(path, "numpy") as file:
            if any(file.get_slice(name).get_dtype() == "BF16" for name in file.offset_keys()):
                import ml_dtypes  # noqa: F401  It lets NumPy read these, and takes a second.
            [found] = [name for name in file.offset_keys() if name.endswith(landmark)]
            prefix = found.removesuffix(landmark)
            self.weights = {
                name.removeprefix(prefix): file.get_tensor(name).astype(np.float32, copy=False)
                for name in file.offset_keys()
                if name.startswith(prefix) and name != prefix + left_out
            }

    def standardised(self, x: Any) -> Any:
        return ops.mvn(x, np.array([2]), True, self._epsilon, "inside_sqrt")

    def linear(self, x: Any, name: str) -> Any:
        """It multiplies in 8 bits if `x` is `in_bytes`, and in 16 where that pays."""
        bias = self.weights[f"{name}.bias"]
        matrix = self.weights[f"{name}.weight"].reshape(len(bias), -1)
        if MULTIPLIES_INT16 and int16.suits(matrix):
            return _Int16Operation([x.output(0)], int16.Int16Linear(matrix, bias, self._threads))
        if x.get_type_name() == "FakeQuantize":
            steps = np.abs(matrix).max(axis=1, keepdims=True) / 127
            rounded = ops.constant(np.rint(matrix / steps).astype(np.int8))
            matrix = ops.multiply(ops.convert(rounded, np.float32), steps)
        else:  # An operation would turn a bare array into a list first, which takes seconds.
            matrix = ops.constant(np.ascontiguousarray(matrix, np.float32))
        return ops.add(ops.matmul(x, matrix, False, True), bias)

    def normed(self, x: Any, name: str) -> Any:
        scaled = ops.multiply(self.standardised(x), self.weights[f"{name}.weight"])
        return ops.add(scaled, self.weights[f"{name}.bias"])

    def attention(self, asking: Any, x: Any, names: Sequence[str]) -> Any:
        """`names` are the projections to queries, keys and values."""
        width = len(self.weights[f"{names[0]}.bias"])
        swap = np.array([0, 2, 1, 3])
        split = np.array([1, -1, self._heads, width // self._heads])
        heads = [
            ops.transpose(ops.reshape(self.linear(source, name), split, False), swap)
            for source, name in zip((asking, x, x), names, strict=True)
        ]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*heads), swap)
        return ops.reshape(mixed, np.array([1, -1, width]), False)

    def perceptron(self, x: Any, name: str) -> Any:
        return self.linear(ops.gelu(self.linear(x, f"{name}.fc1"), self._gelu), f"{name}.fc2")

    def gated_perceptron(self, x: Any, name: str) -> Any:
        """SwiGLU."""
        gates, values = ops.split(self.linear(x, f"{name}.fc1"), np.array(2), 2).outputs()
        return self.linear(ops.multiply(ops.swish(gates), values), f"{name}.fc2")
