"""Greedy selection of base kernels by centred alignment: Algorithm 1 of Gosselin (ICIP 2012)."""

from collections.abc import Callable
from dataclasses import dataclass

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
        cross += beta * scales[chosen] * scales * products.cross(chosen)
        gap = square - cross * cross
        old = target - cross * targets
        new = square * targets - cross * target
        solvable = (gap > _EPSILON * square) & (old > _EPSILON * target) & (new > _EPSILON * old)
        if not solvable.any():
            break
        # The squared alignment at the best weight is target² / a + new² / (a gap).
        chosen = int((new * new * solvable / np.maximum(gap, 1e-30)).argmax())
        beta = new[chosen] / old[chosen]
    return weights * scales * norms[first], float(target / np.sqrt(square))


def alignments(grams: Array, signs: Array) -> Array:
    """The centred alignment of each whole kernel in `grams` (m, n, n) with the signs."""
    centred = grams - grams.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=2, keepdims=True)
    target = centred_target(signs)
    norms = np.sqrt(np.einsum("mij,mij->m", centred, centred))
    return np.asarray(centred @ target @ target / np.maximum(norms, 1e-12))
