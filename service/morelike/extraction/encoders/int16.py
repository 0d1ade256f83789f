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

from morelike.runtime.simd import INT32, Code, in_lanes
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
        rounded, steps = _rounded(np.ascontiguousarray(matrix, np.float32))
        # A panel has the weights for one tile's outputs, in the order in which they are read.
        panels = rounded.reshape(self.width // _OUTPUTS, _OUTPUTS, -1, 2).swapaxes(1, 2).copy()
        self._layer = panels, steps, bias.astype(np.float32)

    def __call__(self, tokens: Array, out: Array) -> None:
        """Both are contiguous float32, with a row for each token."""
        multiply = partial(_multiply, *_rounded(tokens), *self._layer, out, self._threads)
        others = _shared_pool(self._threads).map(multiply, range(1, self._threads))
        multiply(0)
        list(others)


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


@in_lanes
def _multiply_tile(code: Code, tokens: Any, panel: Any, tile: Any) -> None:
    """tile[t, o] = sum_p,i tokens[t, 2p + i] panel[p, o, i], with two lanes for each output o."""
    do, lanes, int16 = code.do, 2 * _OUTPUTS, ir.IntType(16)
    sums, products = ir.VectorType(INT32, _OUTPUTS), ir.VectorType(INT32, lanes)
    totals = [code.variable(sums(None)) for _ in range(_TOKENS)]
    pairs = code.size(panel, 0)
    with code.loop(pairs) as pair:
        weights = do.sext(code.load(panel, ir.VectorType(int16, lanes), pair.index), products)
        for token, total in enumerate(totals):
            position = do.add(do.mul(pairs, pairs.type(token)), pair.index)
            values = code.load(tokens, ir.VectorType(int16, 2), position)
            found = do.mul(do.sext(code.pick(values, [0, 1] * _OUTPUTS), products), weights)
            do.store(do.add(do.load(total), code.add_neighbours(found)), total)
    for token, total in enumerate(totals):
        code.store(do.load(total), tile, token)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _multiply(
    tokens: Array,
    token_steps: Array,
    panels: Array,
    steps: Array,
    bias: Array,
    out: Array,
    shares: int,
    share: int,
) -> None:
    """Fill one thread's share of the columns of `out`."""
    tile = np.empty((_TOKENS, _OUTPUTS), np.int32)
    for panel in range(len(panels) * share // shares, len(panels) * (share + 1) // shares):
        columns = slice(panel * _OUTPUTS, (panel + 1) * _OUTPUTS)
        own_steps, own_bias = steps[columns], bias[columns]
        for first in range(0, len(out), _TOKENS):
            _multiply_tile(tokens[first:], panels[panel], tile)
            for row in range(min(_TOKENS, len(out) - first)):
                line, token_step = out[first + row][columns], token_steps[first + row]
                for column in range(len(line)):
                    value = np.float32(tile[row, column]) * token_step * own_steps[column]
                    line[column] = value + own_bias[column]
