"""The arithmetic of Gosselin's base kernels."""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir

from morelike.learning.selectors.alignment import centred_target
from morelike.runtime.simd import Code, in_lanes
from morelike.tables import Array

_LANES = 32
_TINY = np.float32(1e-20)


@in_lanes
def _nearest_shares(code: Code, features: Any, words: Any, shares: Any) -> None:
    """`responses` of one image, with a lane for each of `_LANES` codewords."""
    do, floats, one = (
        code.do,
        ir.VectorType(ir.FloatType(), _LANES),
        ir.VectorType(ir.FloatType(), 1),
    )
    stride = code.size(features, 1)
    width = do.sub(stride, stride.type(1))
    radii = code.load(words, floats, width)
    nearest, found = code.variable(do.fmul(radii, radii)), code.variable(floats(None))
    with code.loop(code.size(features, 0)) as centre:
        first, total = do.mul(centre.index, stride), code.variable(floats(None))

        def repeated(column: Any) -> Any:
            return code.pick(code.load(features, one, do.add(first, column)), [0] * _LANES)

        with code.loop(width) as axis:
            gap = do.fsub(repeated(axis.index), code.load(words, floats, axis.index))
            do.store(
                code.call(f"llvm.fmuladd.v{_LANES}f32", floats, gap, gap, do.load(total)), total
            )
        is_nearer = do.fcmp_ordered("<=", do.load(total), do.load(nearest))
        for kept, new in ((nearest, do.load(total)), (found, repeated(width))):
            do.store(do.select(is_nearer, new, do.load(kept)), kept)
    code.store(do.load(found), shares, 0)


@numba.njit(cache=True, nogil=True)
def responses(sets: Array, rows: Array, codewords: Array) -> Array:
    """Eq. 7-8: the share h of each row's centre nearest to each codeword, if within its radius.

    `sets` is (images, k, d + 1): f, then h. `codewords` is (d + 1, m): f, then theta. Returns shape
    (m, rows).
    """
    found = np.empty((codewords.shape[1], len(rows)), np.float32)
    words, shares = np.zeros((len(codewords), _LANES), np.float32), np.empty(_LANES, np.float32)
    for start in range(0, len(found), _LANES):
        count = min(_LANES, len(found) - start)
        for axis, word in np.ndindex(len(words), count):
            words[axis, word] = codewords[axis, start + word]
        for position in range(len(rows)):
            _nearest_shares(sets[rows[position]], words, shares)
            for word in range(count):
                found[start + word, position] = shares[word]
    return found


@numba.njit(cache=True, fastmath=False, error_model="numpy")
def _overlap(x: np.float32, y: np.float32) -> np.float32:
    """Eq. 6. Fast maths would divide one way in vector lanes, and another way in a loop's tail."""
    return np.float32(2) * min(x, y) / (x + y + _TINY)


@numba.njit(cache=True, nogil=True)
def weighted_overlaps(few: Array, many: Array, weights: Array) -> Array:
    """sum_t weights[t] overlap(few[i, t], many[t, j])."""
    overlaps = np.zeros((len(few), many.shape[1]), np.float32)
    for row in range(len(few)):
        for bin in range(len(many)):
            x = few[row, bin]
            if x > 0:
                weight = np.float32(weights[bin])
                for other in range(many.shape[1]):
                    overlaps[row, other] += weight * _overlap(x, many[bin, other])
    return overlaps


@numba.njit(cache=True, nogil=True, fastmath=True)
def _moments(bins: Array, target: Array) -> tuple[Array, Array, Array]:
    """For each base kernel k: its row sums (n, m), <k, k>, and target' k target."""
    size, count = bins.shape
    sums = np.zeros((size, count), np.float32)
    squares, targets = np.zeros((2, size, count), np.float32)
    for i in range(size):
        for j in range(size):
            weight = np.float32(target[i] * target[j])
            for bin in range(count):
                value = _overlap(bins[i, bin], bins[j, bin])
                sums[i, bin] += value
                squares[i, bin] += value * value
                targets[i, bin] += weight * value
    return sums, squares, targets


class BinProducts(NamedTuple):
    """Centred by tr(HAHB) = <A, B> - (2 / n) (A1).(B1) + (1'A1)(1'B1) / n²."""

    squares: Array
    targets: Array
    bins: Array
    sums: Array
    totals: Array

    def cross(self, chosen: int) -> Array:
        bins, size, count = self.bins, len(self.bins), len(self.squares)
        plain, products = np.zeros(count, np.float32), np.zeros(count)
        for i in range(size):
            for j in range(i + 1):
                weight = np.float32(2 if j < i else 1) * _overlap(bins[i, chosen], bins[j, chosen])
                if weight > 0:  # Most entries of the chosen kernel are zero.
                    for bin in range(count):
                        plain[bin] += weight * _overlap(bins[i, bin], bins[j, bin])
            centring = 2 / size * self.sums[i, chosen]
            for bin in range(count):
                products[bin] -= centring * self.sums[i, bin]
        for bin in range(count):
            products[bin] += plain[bin] + self.totals[bin] * self.totals[chosen]
        return products


def bin_products(bins: Array, signs: Array) -> BinProducts:
    """For the base kernels of the responses `bins` (n, m), without forming them."""
    size, bins = len(signs), np.ascontiguousarray(bins, np.float32)
    sums, plain, targets = (x.astype(np.float64) for x in _moments(bins, centred_target(signs)))
    totals, plain = sums.sum(axis=0) / size, plain.sum(axis=0)
    squares = plain - 2 / size * np.einsum("it,it->t", sums, sums) + totals**2
    squares[squares < 1e-5 * plain] = 0  # A constant kernel, but for rounding.
    return BinProducts(squares, targets.sum(axis=0), bins, sums, totals)
