"""Numerical pieces that several pools use."""

import numba
import numpy as np
import scipy.linalg

from morelike.core.tables import Array

# Unit vectors are held as int8 at this many steps a unit. Few coordinates ever reach the clip.
STEPS = 200.0
# A mean is pulled towards zero as if by this many images, so that a lone image is not its own.
_PRIOR_IMAGES = 1


def cautious_mean(vectors: Array, per_image: int = 1) -> Array:
    return np.asarray(vectors.sum(axis=0) / np.float32(len(vectors) + _PRIOR_IMAGES * per_image))


def principal_axes(centred: Array, count: int, whitening: float = 0.0) -> Array:
    """The `count` leading axes, shape (d, count), each divided by its spread ** `whitening`.

    Where the rows span fewer, seeded random axes make up the rest. Those keep the cosines of
    images that come after the fit, however unlike the sample they are.
    """
    size, width = centred.shape
    count = min(count, width)
    if size < width:
        _, strengths, rows = np.linalg.svd(centred.astype(np.float64), full_matrices=False)
        variances, axes = strengths[:count] ** 2 / max(1, size), rows[:count].T
    else:
        covariance = (centred.T @ centred).astype(np.float64) / size
        variances, axes = scipy.linalg.eigh(covariance, subset_by_index=(width - count, width - 1))
        variances, axes = variances[::-1], axes[:, ::-1]
    if (rank := int((variances > 1e-6 * variances.max(initial=1e-9)).sum())) < count:
        spare = np.random.default_rng(0).standard_normal((width, count - rank))
        axes = np.linalg.qr(np.hstack([axes[:, :rank], spare]))[0]
        variances = np.pad(variances[:rank], (0, count - rank))
    floored = variances + 0.05 * variances.mean() + 1e-9
    return np.ascontiguousarray(axes * floored ** (-whitening / 2), np.float32)


def quantise(vectors: Array, steps: float = STEPS) -> Array:
    return np.asarray(np.rint(vectors * np.float32(steps)).clip(-127, 127).astype(np.int8))


@numba.njit(cache=True, fastmath=True)
def dot(vector: Array, weights: Array) -> np.float32:
    total = np.float32(0)
    for axis in range(len(weights)):
        total += np.float32(vector[axis]) * weights[axis]
    return total


@numba.njit(cache=True, nogil=True)
def dot_each(matrix: Array, weights: Array) -> Array:
    """matrix @ weights. Unlike BLAS, it rounds every row the same way."""
    lines, dots = np.ascontiguousarray(matrix), np.empty(len(matrix), np.float32)
    for row in range(len(lines)):
        dots[row] = dot(lines[row], weights)
    return dots


@numba.njit(cache=True, fastmath=True)
def add_scaled(total: Array, added: Array, scale: float) -> None:
    """For matrices. NumPy would give up the interpreter twice, for a moment each."""
    for row in range(len(total)):
        line, more = total[row], added[row]
        for column in range(len(line)):
            line[column] += np.float32(scale) * more[column]


@numba.njit(cache=True, nogil=True, fastmath=True)
def factorised(gram: Array, noise: Array, sides: Array) -> tuple[Array, Array]:
    """The Cholesky factor L of gram + diag(noise), and for each row b of `sides`, L^-1 b.

    SciPy's wrappers hold the interpreter's lock, which would keep other calls waiting.
    """
    noisy = gram.copy()
    for row in range(len(noisy)):
        noisy[row, row] += noise[row]
    lower, solved = np.ascontiguousarray(np.linalg.cholesky(noisy)), sides.copy()
    for row in range(len(lower)):
        for side in range(len(solved)):
            known = np.float32(0)
            for column in range(row):
                known += lower[row, column] * solved[side, column]
            solved[side, row] = (solved[side, row] - known) / lower[row, row]
    return lower, solved


@numba.njit(cache=True, nogil=True, fastmath=True)
def factorised_with_bias(gram: Array, noise: Array, targets: Array) -> tuple[Array, Array, Array]:
    """`factorised` for the sides `targets` and 1, and the 2 x 2 products of those solutions."""
    sides = np.ones((2, len(targets)), np.float32)
    for row in range(len(targets)):
        sides[0, row] = targets[row]
    lower, solved = factorised(gram, noise, sides)
    return lower, solved, solved @ solved.T


@numba.njit(cache=True, nogil=True)
def top_of_rows(values: Array, count: int) -> Array:
    """For each row, the columns of its `count` largest values, largest first."""
    columns = np.zeros((len(values), count), np.int64)
    best = np.empty(count, values.dtype)
    for row in range(len(values)):
        best[:] = -np.inf
        line, floor = values[row], best[-1]
        for column in range(len(line)):
            if line[column] > floor:
                place = count - 1
                while place and best[place - 1] < line[column]:
                    best[place], columns[row, place] = best[place - 1], columns[row, place - 1]
                    place -= 1
                best[place], columns[row, place] = line[column], column
                floor = best[-1]
    return columns
