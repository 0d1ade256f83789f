"""Boosting over monotone base kernels: Algorithm 1 of Lin and Fuh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morelike.learning.base import Kernel, Training
from morelike.learning.linear import LinearKernel
from morelike.tables import Array

_SMOOTHING = 0.01


def target_kernel(signs: Array) -> Array:
    """Eq. 13. Two irrelevant images need not be alike, so their entry is 0."""
    target = np.outer(signs, signs)
    target[np.ix_(signs < 0, signs < 0)] = 0
    np.fill_diagonal(target, 1)
    return target


def boost(vectors: Array, signs: Array, steps: int) -> Array:
    """The weights gamma (F, N) of Eq. 14, for eigenvectors `vectors` (F, labels, N).

    Base kernel (f, i) is the sum of v v' over the first i eigenvectors of modality f (Eq. 12),
    scaled so that its largest entry is 1. So each row of gamma never increases.
    """
    target = target_kernel(signs)
    largest = np.square(vectors).cumsum(axis=2).max(axis=1)
    scales = np.divide(1, largest, out=np.zeros_like(largest), where=largest > 1e-12)
    gammas, kernel = np.zeros(scales.shape), np.zeros(target.shape, np.float32)
    for _ in range(steps):
        margins = target * kernel
        pair_weights = np.exp(margins.min() - margins)  # The shift prevents overflow.
        signed = pair_weights * target
        # How well each base kernel agrees with the target, without forming any of them.
        edges = np.einsum("fln,fln->fn", signed @ vectors, vectors).cumsum(axis=1) * scales
        modality, last = np.unravel_index(edges.argmax(), edges.shape)
        used = vectors[modality, :, : last + 1]
        base = used @ used.T * scales[modality, last]
        agreement = signed * base
        right, wrong = agreement.clip(0).sum(), -agreement.clip(None, 0).sum()
        if right <= wrong:
            break
        # By their ratio, since both fall to the smallest floats once the labels are separated.
        beta = 0.5 * np.log((1 + _SMOOTHING) / (wrong / right + _SMOOTHING))
        kernel += beta * base
        gammas[modality, : last + 1] += beta * scales[modality, last]
    return gammas


@dataclass(frozen=True)
class Boosting:
    """Each offer is a named column of eigenvectors. The kernel gets a mean diagonal of `weight`."""

    weight: float = 1.0
    steps: int = 50
    labels: int = 128

    def __call__(self, offers: Sequence[tuple[str, Array]], training: Training) -> Sequence[Kernel]:
        rows = training.some_rows(self.labels, 0)
        vectors = np.stack([values[rows] for _, values in offers])
        gammas = boost(vectors, training.signs[rows], self.steps)
        mean_diagonal = np.einsum("fln,fn->", np.square(vectors), gammas) / len(rows)
        gammas *= self.weight / max(mean_diagonal, 1e-12)
        chosen = zip(offers, gammas, strict=True)
        return [LinearKernel(name, np.sqrt(gamma)) for (name, _), gamma in chosen if gamma.any()]
