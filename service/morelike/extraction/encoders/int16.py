"""A linear layer that multiplies in 16-bit integers.

AVX2 multiplies twice as many of those at once as it does floats, but OpenVINO has no such layer.

Each token and each row of weights is scaled to one length, and then rounded. By the Cauchy-Schwarz
inequality, no sum of their products can overflow 32 bits, so nothing is calibrated or clipped.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from morelike.tables import Array

_LENGTH = 32_000
# The sums for this many tokens and outputs, a tile, stay in the processor's registers.
_TOKENS, _OUTPUTS = 4, 16

_shared_pool = cache(ThreadPoolExecutor)


def suits(matrix: Array) -> bool:
    outputs, inputs = matrix.shape
    return bool(outputs % _OUTPUTS == 0 and inputs % 2 == 0)


class Int16Linear:
    """`tokens @ matrix.T + bias`, for a matrix that `suits`."""

    def __init__(self, matrix: Array, bias: Array, threads: int = 1) -> None:
        self.width = len(bias)
        self._threads = threads
        self._bias = bias.astype(np.float32)
        rounded, self._steps = _rounded(np.ascontiguousarray(matrix, np.float32))
        self._panels = _in_panels(rounded.view(np.int32))

    def __call__(self, tokens: Array, out: Array) -> None:
        """Both are contiguous float32, with a row for each token."""
        rounded, steps = _rounded(tokens)
        sums = np.empty((len(rounded), self.width), np.int32)
        multiply = partial(_multiply, rounded.view(np.int32), self._panels, sums, self._threads)
        others = _shared_pool(self._threads).map(multiply, range(1, self._threads))
        multiply(0)
        list(others)
        _scale_back(sums, steps, self._steps, self._bias, out)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _rounded(rows: Array) -> tuple[Array, Array]:
    """The rows in integers, padded to whole tiles, and the value of one step in each."""
    count, width = rows.shape
    rounded = np.empty((count + -count % _TOKENS, width), np.int16)
    rounded[count:] = 0
    steps = np.empty(count, np.float32)
    for row in range(count):
        squares = np.float32(1e-30)
        for column in range(width):
            squares += rows[row, column] * rows[row, column]
        steps[row] = np.sqrt(squares) / _LENGTH
        scale = np.float32(1) / steps[row]
        for column in range(width):
            rounded[row, column] = np.int32(np.rint(rows[row, column] * scale))
    return rounded, steps


@numba.njit(cache=True, nogil=True)
def _in_panels(pairs: Array) -> Array:
    """A panel has the weights for one tile's outputs, in the order in which they are read."""
    return pairs.reshape(-1, _OUTPUTS, pairs.shape[1]).transpose(0, 2, 1).copy()


@numba.njit(cache=True, nogil=True)
def _multiply(pairs: Array, panels: Array, sums: Array, shares: int, share: int) -> None:
    for panel in range(len(panels) * share // shares, len(panels) * (share + 1) // shares):
        for first in range(0, len(pairs), _TOKENS):
            corner = sums[first:, panel * _OUTPUTS :]
            _multiply_tile(pairs[first:], panels[panel], corner)  # type: ignore[call-arg]


@numba.njit(cache=True, nogil=True)
def _scale_back(sums: Array, token_steps: Array, steps: Array, bias: Array, out: Array) -> None:
    for row, token_step in enumerate(token_steps):
        for column in range(len(steps)):
            value = np.float32(sums[row, column]) * token_step * steps[column]
            out[row, column] = value + bias[column]


@intrinsic
def _multiply_tile(_: Any, pairs: Any, panel: Any, sums: Any) -> Any:
    """Fill the first tile of `sums`. Each int32 of `pairs` and `panel` holds two int16.

    It is written in LLVM's vectors, because Numba would widen a plain loop's products to 64 bits.
    """
    return numba.void(pairs, panel, sums), _emit_tile


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pairs, panel, sums = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    vector = ir.VectorType(ir.IntType(32), _OUTPUTS)
    zeros = vector(None)

    def row_of(array: Any, index: Any) -> Any:
        offset = builder.mul(index, builder.extract_value(array.strides, 0))
        return cgutils.pointer_add(builder, array.data, offset, vector.as_pointer())

    count = builder.extract_value(pairs.shape, 1)
    totals = [cgutils.alloca_once_value(builder, zeros) for _ in range(_TOKENS)]
    with cgutils.for_range(builder, count) as loop:
        weights = builder.load(row_of(panel, loop.index), align=4)
        for token, total in enumerate(totals):
            position = builder.add(builder.mul(count, count.type(token)), loop.index)
            pair = builder.load(builder.gep(pairs.data, [position]))
            alone = builder.insert_element(zeros, pair, count.type(0))
            repeated = builder.shuffle_vector(alone, zeros, zeros)
            products = _emit_pair_products(builder, repeated, weights)
            builder.store(builder.add(builder.load(total), products), total)
    for token, total in enumerate(totals):
        builder.store(builder.load(total), row_of(sums, count.type(token)), align=4)


def _emit_pair_products(builder: Any, left: Any, right: Any) -> Any:
    """The dot product of each two pairs. LLVM makes this the instruction `vpmaddwd`."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * _OUTPUTS) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in (left, right)))
    even, odd = (left.type(list(range(start, 2 * _OUTPUTS, 2))) for start in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, x) for x in (even, odd)))
