"""An image's centres at 4 bits a value, and their best cosines to codewords.

This is most of the arithmetic of a round. In integer lanes it takes a third of BLAS's time.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from morelike.extraction.features.tokens import CENTRES
from morelike.runtime.simd import INT32, Code, in_lanes
from morelike.tables import Array

# The best step of 16 even levels for a standard normal value.
_STEP = 0.3352
_MIDDLE = 7.5
# Codewords are multiplied as int16, at this many steps a unit.
_CODEWORD_STEPS = 2.0**18
_CODEWORDS_AT_ONCE = 8


def packed(centres: Array) -> Array:
    """From unit centres (images, CENTRES, d) to bytes (images, d / 4, CENTRES, 2).

    Byte [g, c, i] holds axes 4g + i and 4g + 2 + i of centre c.
    """
    size, _, width = centres.shape
    steps = np.floor(centres * np.float32(width**0.5 / _STEP) + 8).clip(0, 15).astype(np.uint8)
    fours = steps.reshape(size, CENTRES, width // 4, 4).swapaxes(1, 2)
    return np.ascontiguousarray(fours[..., :2] | fours[..., 2:] << 4)


@numba.njit(cache=True, nogil=True)
def levels(centres: Array) -> Array:
    """Packed centres as floats (images, CENTRES, d), in steps."""
    steps = np.empty((len(centres), CENTRES, 4 * centres.shape[1]), np.float32)
    for image in range(len(centres)):
        for centre in range(CENTRES):
            for group in range(centres.shape[1]):
                for axis in range(2):
                    both = centres[image, group, centre, axis]
                    steps[image, centre, 4 * group + axis] = (both & 15) - _MIDDLE
                    steps[image, centre, 4 * group + 2 + axis] = (both >> 4) - _MIDDLE
    return steps


@numba.njit(cache=True, fastmath=True)
def as_codewords(directions: Array) -> Array:
    """Scale vectors (m, d) so that their products with `levels` are cosines."""
    scaled = directions.copy()
    for line in scaled:
        square = np.float32(1e-20)
        for axis in range(len(line)):
            square += line[axis] * line[axis]
        scale = np.float32(_STEP / np.sqrt(square * len(line)))
        for axis in range(len(line)):
            line[axis] *= scale
    return scaled


@in_lanes
def _best_products(code: Code, image: Any, words: Any, best: Any) -> None:
    """best[t] = max_c sum_g,a level[c, 4g + a] words[g, t, a], with two lanes for each centre c."""
    do, lanes = code.do, 2 * CENTRES
    sums, products = ir.VectorType(INT32, CENTRES), ir.VectorType(INT32, lanes)
    octets, pair = ir.VectorType(ir.IntType(8), lanes), ir.VectorType(ir.IntType(16), 2)
    totals = [code.variable(sums(None)) for _ in range(_CODEWORDS_AT_ONCE)]
    with code.loop(code.size(image, 0)) as group:
        both, number = code.load(image, octets, group.index), group.index.type
        first = do.mul(group.index, number(2 * _CODEWORDS_AT_ONCE))
        halves = do.and_(both, octets([15] * lanes)), do.lshr(both, octets([4] * lanes))
        for codeword, total in enumerate(totals):
            for half, values in enumerate(halves):
                axes = code.load(words, pair, do.add(first, number(2 * codeword + half)))
                repeated = do.sext(code.pick(axes, [0, 1] * CENTRES), products)
                found = do.mul(do.zext(values, products), repeated)
                do.store(do.add(do.load(total), code.add_neighbours(found)), total)
    for codeword, total in enumerate(totals):
        largest = code.call(f"llvm.vector.reduce.smax.v{CENTRES}i32", INT32, do.load(total))
        code.store(largest, best, codeword)


def plain_responses(centres: Array, rows: Array, codewords: Array) -> Array:
    """Shape (rows, m): the square of each codeword's best positive cosine to a row's centres."""
    cosines = levels(centres[rows]) @ codewords.T
    return np.asarray(np.square(cosines.max(axis=1).clip(0)))


@numba.njit(cache=True, nogil=True, fastmath=True)
def responses(centres: Array, rows: Array, codewords: Array) -> Array:
    """`plain_responses`, and the only caller of the loop in vector lanes."""
    count, width = codewords.shape
    blocks = (count + _CODEWORDS_AT_ONCE - 1) // _CODEWORDS_AT_ONCE
    words = np.zeros((blocks, width // 4, _CODEWORDS_AT_ONCE, 4), np.int16)
    offsets = np.zeros(count, np.float32)
    for codeword in range(count):
        block, position = divmod(codeword, _CODEWORDS_AT_ONCE)
        for axis in range(width):
            value = np.rint(codewords[codeword, axis] * np.float32(_CODEWORD_STEPS))
            words[block, axis // 4, position, axis % 4] = value
            offsets[codeword] += np.float32(_MIDDLE) * value
    best = np.empty((blocks, _CODEWORDS_AT_ONCE), np.int32)
    products, squares = best.ravel(), np.empty((len(rows), count), np.float32)
    for position in range(len(rows)):
        image, line = centres[rows[position]], squares[position]
        for block in range(blocks):
            _best_products(image, words[block], best[block])
        for codeword in range(count):
            above = max(np.float32(products[codeword]) - offsets[codeword], np.float32(0))
            line[codeword] = above * above * np.float32(_CODEWORD_STEPS**-2)
    return squares
