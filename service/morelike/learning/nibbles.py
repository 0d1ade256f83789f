"""An image's centres at 4 bits a value, and their best cosines to codewords.

This is most of the arithmetic of a round. Numba has no vector types, so the innermost loop is
written in LLVM's own, which are the same on every processor. It is over three times as fast as BLAS.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from morelike.core.tables import Array
from morelike.features.tokens import CENTRES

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


def as_codewords(directions: Array) -> Array:
    """From unit vectors (m, d) to those whose products with `levels` are cosines."""
    return np.asarray(directions * (_STEP / directions.shape[1] ** 0.5), np.float32)


def _emit_best_products(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    image, words, best = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    int32, lanes = ir.IntType(32), 2 * CENTRES
    sums, products = ir.VectorType(int32, CENTRES), ir.VectorType(int32, lanes)
    octets, pair = ir.VectorType(ir.IntType(8), lanes), ir.VectorType(ir.IntType(16), 2)

    def load(array: Any, kind: Any, place: Any) -> Any:
        start = builder.bitcast(array.data, kind.as_pointer())
        return builder.load(builder.gep(start, [place]), align=1)

    def pick(vector: Any, places: list[int]) -> Any:
        return builder.shuffle_vector(vector, vector, ir.VectorType(int32, len(places))(places))

    totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(_CODEWORDS_AT_ONCE)]
    with cgutils.for_range(builder, builder.extract_value(image.shape, 0)) as loop:
        both, number = load(image, octets, loop.index), loop.index.type
        first = builder.mul(loop.index, number(2 * _CODEWORDS_AT_ONCE))
        halves = builder.and_(both, octets([15] * lanes)), builder.lshr(both, octets([4] * lanes))
        for codeword, total in enumerate(totals):
            for half, values in enumerate(halves):
                axes = load(words, pair, builder.add(first, number(2 * codeword + half)))
                repeated = builder.sext(pick(axes, [0, 1] * CENTRES), products)
                found = builder.mul(builder.zext(values, products), repeated)
                added = builder.add(*(pick(found, list(range(n, lanes, 2))) for n in (0, 1)))
                builder.store(builder.add(builder.load(total), added), total)
    name, kind = f"llvm.vector.reduce.smax.v{CENTRES}i32", ir.FunctionType(int32, [sums])
    largest = cgutils.get_or_insert_function(builder.module, kind, name)
    for codeword, total in enumerate(totals):
        place = builder.gep(best.data, [int32(codeword)])
        builder.store(builder.call(largest, [builder.load(total)]), place)
    return context.get_dummy_value()


@intrinsic  # type: ignore[untyped-decorator]
def _best_products(_: Any, image: Any, words: Any, best: Any) -> Any:
    """best[t] = max_c sum_g,a level[c, 4g + a] words[g, t, a], for one packed image."""
    return numba.void(image, words, best), _emit_best_products


@numba.njit(cache=True, nogil=True, fastmath=True)
def _best_cosines(centres: Array, rows: Array, codewords: Array) -> Array:
    count, width = codewords.shape
    blocks = -(-count // _CODEWORDS_AT_ONCE)
    words = np.zeros((blocks, width // 4, _CODEWORDS_AT_ONCE, 4), np.int16)
    offsets = np.zeros(count, np.float32)
    for codeword in range(count):
        block, place = divmod(codeword, _CODEWORDS_AT_ONCE)
        for axis in range(width):
            value = np.rint(codewords[codeword, axis] * np.float32(_CODEWORD_STEPS))
            words[block, axis >> 2, place, axis & 3] = value
            offsets[codeword] += np.float32(_MIDDLE) * value
    best = np.empty((blocks, _CODEWORDS_AT_ONCE), np.int32)
    products, cosines = best.ravel(), np.empty((len(rows), count), np.float32)
    for place in range(len(rows)):
        image, line = centres[rows[place]], cosines[place]
        for block in range(blocks):
            _best_products(image, words[block], best[block])
        for codeword in range(count):
            above = max(np.float32(products[codeword]) - offsets[codeword], np.float32(0))
            line[codeword] = above * np.float32(1 / _CODEWORD_STEPS)
    return cosines


def best_cosines(centres: Array, rows: Array, codewords: Array) -> Array:
    """Shape (rows, m): each of `codewords` (m, d) times its best centre of each row, or 0."""
    return np.asarray(_best_cosines(np.ascontiguousarray(centres), rows, codewords))
