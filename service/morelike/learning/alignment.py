"""Greedy selection of base kernels by centred alignment: Algorithm 1 of Gosselin (ICIP 2012)."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from morelike.core.tables import Array

_EPSILON = 1e-4


@dataclass(frozen=True)
class Products:
    """Frobenius products of m centred base kernels HkH, which are all that the algorithm needs.

    `squares[t]` is tr(H k_t H k_t), `targets[t]` is tr(H k_t H L) / |HLH|, and `cross(s)[t]` is
    tr(H k_s H k_t). For two classes HLH is a multiple of the outer product of the centred signs.
    """

    squares: Array
    targets: Array
    cross: Callable[[int], Array]


def centred_target(signs: Array) -> Array:
    """The unit vector u for which HLH / |HLH| = u u'. Both signs must occur."""
    centred = signs - signs.mean()
    return np.asarray(centred / np.linalg.norm(centred))


def rank_one_products(responses: Array, signs: Array) -> Products:
    """For base kernels k_t(i, j) = responses[t, i] * responses[t, j], without forming them."""
    centred = responses - responses.mean(axis=1, keepdims=True)
    return Products(
        squares=np.einsum("ti,ti->t", centred, centred) ** 2,
        targets=(centred @ centred_target(signs)) ** 2,
        cross=lambda chosen: (centred @ centred[chosen]) ** 2,
    )


def align(products: Products, steps: int) -> tuple[Array, float]:
    """Return the weight of each base kernel, mostly zeros, and the alignment reached.

    The first kernel is the best aligned one, with weight 1. Each further step adds the kernel k
    and weight beta > 0 that maximise the alignment of K + beta k. With a = <K, K>, b = <k, k>,
    c = <K, k> and w = <., L>, that weight is (a w_k - c w_K) / (b w_K - c w_k). It stops after
    `steps`, or when no kernel has a solution. Kernels are scaled to unit norm while choosing, so
    that the tolerance is relative.
    """
    norms = np.sqrt(np.maximum(products.squares, 0), dtype=np.float64)
    usable = norms > max(norms.max(initial=0) * 1e-6, 1e-30)
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=usable)
    targets = products.targets * scales
    weights = np.zeros(len(norms))
    if not (targets > 0).any():
        return weights, 0.0
    first = chosen = int(targets.argmax())
    beta, square, target = 1.0, 0.0, 0.0
    cross = np.zeros(len(norms))
    for _ in range(steps):
        weights[chosen] += beta
        square += beta * (2 * cross[chosen] + beta)
        target += beta * targets[chosen]
        added = beta * scales[chosen], scales, products.cross(chosen)
        chosen, beta = _next_step(cross, *added, targets, square, target)
        if not beta:
            break
    return weights * scales * norms[first], float(target / np.sqrt(square))


@numba.njit(cache=True, error_model="numpy")
def _next_step(
    cross: Array, by: float, scales: Array, added: Array, targets: Array, a: float, target: float
) -> tuple[int, float]:
    """Bring `cross` up to date, and find the best kernel and its weight: 0 if none helps."""
    chosen, beta, most = 0, 0.0, 0.0
    for kernel in range(len(cross)):
        c = cross[kernel] = cross[kernel] + by * scales[kernel] * added[kernel]
        gap, old, new = a - c * c, target - c * targets[kernel], a * targets[kernel] - c * target
        # The squared alignment at the best weight is target² / a + new² / (a gap).
        solvable = gap > _EPSILON * a and old > _EPSILON * target and new > _EPSILON * old
        if solvable and new * new > most * gap:
            chosen, beta, most = kernel, new / old, new * new / gap
    return chosen, beta


def alignments(grams: Array, signs: Array) -> Array:
    """The centred alignment of each whole kernel in `grams` (m, n, n) with the signs."""
    return np.asarray(_alignments(grams, centred_target(signs)))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _alignments(grams: Array, target: Array) -> Array:
    """|HKH|² = |K|² - (2 / n) |K1|² + (1'K1 / n)², and the target is centred already."""
    found, size = np.empty(len(grams)), len(target)
    for place in range(len(grams)):
        agreement = squares = total = 0.0
        for row in range(size):
            line_sum = 0.0
            for column in range(size):
                value = np.float64(grams[place, row, column])
                agreement += value * target[row] * target[column]
                squares += value * value
                line_sum += value
            squares -= 2 * line_sum * line_sum / size
            total += line_sum / size
        found[place] = agreement / np.sqrt(max(squares + total * total, 1e-12))
    return found
