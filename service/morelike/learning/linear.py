"""Linear kernels on a derived column, and the selector that takes a kernel as it is.

A model's linear kernels are evaluated in one compiled call, which leaves the interpreter to others.
Their columns must have one type.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numba
import numpy as np

from morelike.core.tables import Array, Arrays, Table
from morelike.learning.algebra import dot
from morelike.learning.base import Basis, Kernel, Term, Training

_SLOTS = 6
_NO_FACTORS = np.zeros(0, np.float32)

Slots = tuple[Array, ...]


def _in_slots(images: Table, factors: Arrays) -> tuple[Slots, Slots]:
    """Columns and their factors. Numba compiles for each length of tuple, so these are padded."""
    columns, spare = [images[name] for name in factors], _SLOTS - len(factors)
    return (*columns, *columns[:1] * spare), (*factors.values(), *[_NO_FACTORS] * spare)


@numba.njit(cache=True, nogil=True)
def _summed_dots(columns: Slots, weights: Slots, rows: Array) -> Array:
    sums = np.zeros(len(rows), np.float32)
    for slot in range(len(columns)):
        column, own = columns[slot], weights[slot]
        for place in range(len(rows)):
            sums[place] += dot(column[rows[place]], own)
    return sums


@numba.njit(cache=True, nogil=True)
def _scaled(columns: Slots, scales: Slots, rows: Array) -> Array:
    width = left = 0
    for own in scales:
        width += len(own)
    scaled = np.empty((len(rows), width), np.float32)
    for slot in range(len(columns)):
        column, own = columns[slot], scales[slot]
        for place in range(len(rows)):
            vector, line = column[rows[place]], scaled[place, left:]
            for axis in range(len(own)):
                line[axis] = np.float32(vector[axis]) * own[axis]
        left += len(own)
    return scaled


@dataclass(frozen=True)
class LinearTerm:
    """The sum of each named column's product with its weights."""

    weights: Arrays

    def __call__(self, images: Table, rows: Array) -> Array:
        return _summed_dots(*_in_slots(images, self.weights), rows)


@dataclass(frozen=True)
class LinearKernel(Kernel):
    """k(x, y) = sum_d scales[d]² x[d] y[d] on the column of its name. One scale may serve all d."""

    name: str
    scales: Array | float
    named: Sequence[Basis] = (Basis(1.0),)

    def bases(self) -> Sequence[Basis]:
        return self.named

    def embed(self, images: Table, rows: Array) -> Array:
        return side_by_side({self.name: self.scales}, images, rows)

    def term(self, support: Array, alphas: Array) -> Term:
        weights = np.multiply(alphas @ support, self.scales, dtype=np.float32)
        return LinearTerm({self.name: weights})


def side_by_side(scales: Mapping[str, Array | float], images: Table, rows: Array) -> Array:
    """The embedding of a sum of linear kernels, from the scales of each by its name."""
    factors = {k: np.full(images[k].shape[1], v, np.float32) for k, v in scales.items()}
    return _scaled(*_in_slots(images, factors), rows)


def embeddings(kernels: Sequence[Kernel], images: Table, rows: Array) -> dict[str, Array]:
    """Each kernel's `embed`, by its name."""
    found, left = {}, 0
    if scales := {k.name: k.scales for k in kernels if isinstance(k, LinearKernel)}:
        joined = side_by_side(scales, images, rows)
        for name in scales:
            found[name] = joined[:, left : (left := left + images[name].shape[1])]
    return found | {k.name: k.embed(images, rows) for k in kernels if k.name not in scales}


def keep_all(offers: Sequence[Kernel], _: Training) -> Sequence[Kernel]:
    return offers
