"""Linear kernels on a derived column, and the selector that takes a kernel as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morelike.core.tables import Array, Table
from morelike.learning.algebra import dot_rows, scaled_rows
from morelike.learning.base import Basis, Kernel, Term, Training


@dataclass(frozen=True)
class LinearTerm:
    column: str
    weights: Array

    def __call__(self, images: Table, rows: Array) -> Array:
        return dot_rows(images[self.column], rows, self.weights)


@dataclass(frozen=True)
class LinearKernel(Kernel):
    """k(x, y) = sum_d scales[d]² x[d] y[d] on the column of its name. One scale may serve all d."""

    name: str
    scales: Array | float
    named: Sequence[Basis] = (Basis(1.0),)

    def bases(self) -> Sequence[Basis]:
        return self.named

    def embed(self, images: Table, rows: Array) -> Array:
        column = images[self.name]
        return scaled_rows(column, rows, np.full(column.shape[1], self.scales, np.float32))

    def term(self, support: Array, alphas: Array) -> Term:
        return LinearTerm(self.name, np.multiply(alphas @ support, self.scales, dtype=np.float32))


def keep_all(offers: Sequence[Kernel], _: Training) -> Sequence[Kernel]:
    return offers
