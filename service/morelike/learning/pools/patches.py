"""Codeword kernels on the network's patch tokens: each centre of a relevant image offers one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import scipy.fft

from morelike.core.tables import Array, Arrays, Table, unit
from morelike.features.tokens import BYTE_VALUES, CENTRES, WIDTH
from morelike.learning.algebra import cautious_mean, dot_each, principal_axes, top_of_rows
from morelike.learning.alignment import align, rank_one_products
from morelike.learning.base import Basis, CodewordKernel, Kernel, Matches, Pool, Term, Training
from morelike.learning.nibbles import as_codewords, levels, packed, responses

_FITTED_IMAGES = 2048
_PLACED_AT_ONCE = 64


@numba.njit(cache=True, nogil=True, fastmath=True)
def _embedded(centres: Array, rows: Array, codewords: Array, means: Array, scales: Array) -> Array:
    found = responses(centres, rows, codewords)
    for place in range(len(found)):
        for codeword in range(len(means)):
            found[place, codeword] = (found[place, codeword] - means[codeword]) * scales[codeword]
    return found


@numba.njit(cache=True, nogil=True)
def _scored(
    centres: Array, rows: Array, codewords: Array, means: Array, scales: Array, weights: Array
) -> Array:
    return dot_each(_embedded(centres, rows, codewords, means, scales), weights)


@dataclass(frozen=True)
class PatchKernel(CodewordKernel):
    """k(x, y) = sum_t scales[t]² r_t(x) r_t(y).

    The response r_t is the square of an image's best cosine to codeword t, less its mean.
    `origins[t]` is CENTRES times the training row that it came from, plus its centre there.
    """

    codewords: Array
    means: Array
    scales: Array
    origins: Array
    name: str = "codewords"

    def embed(self, images: Table, rows: Array) -> Array:
        return _embedded(images["centres"], rows, self.codewords, self.means, self.scales)

    def term(self, support: Array, alphas: Array) -> Term:
        weights = alphas @ support
        own = self.codewords, self.means, self.scales
        return lambda images, rows: _scored(images["centres"], rows, *own, weights)

    def bases(self) -> Sequence[Basis]:
        pairs = zip(self.scales.tolist(), self.origins.tolist(), strict=True)
        return [Basis(scale**2, *divmod(origin, CENTRES)) for scale, origin in pairs]

    def matches(self, images: Table, row: int, support: Array, alphas: Array) -> Matches:
        cosines = levels(images["centres"][[row]])[0] @ self.codewords.T
        shares = self.embed(images, np.array([row]))[0] * (alphas @ support)
        return Matches(cosines.argmax(axis=0), cosines.max(axis=0).clip(0, 1), shares)

    def region(self, stored: Table, centre: int) -> Array:
        return np.asarray(stored["token_boxes"][0, centre] / 255)


def _decoded(images: Table, block: slice) -> Array:
    return unit(BYTE_VALUES.take(images["token_centres"][block], axis=0).reshape(-1, WIDTH))


@dataclass(frozen=True)
class PatchPool(Pool[tuple[Array, Array]]):
    """Offers the centres of the latest `sources` relevant images: shape (m, d), and origins.

    Centres are compared on the collection's `width` principal axes, half whitened.
    """

    width: int = 96
    whitening: float = 0.5
    sources: int = 32

    def fit(self, fit: Arrays, sample: Table) -> Arrays:
        centres = _decoded(sample, slice(_FITTED_IMAGES))
        mean = cautious_mean(centres, CENTRES)
        axes = principal_axes(centres - mean, self.width, self.whitening)
        axes = scipy.fft.dct(axes, norm="ortho")  # Evens out the spreads, for `packed`.
        return {"centres.axes": axes, "centres.mean": mean @ axes}

    def place(self, fit: Arrays, images: Table) -> Table:
        placed = np.empty((len(images["token_centres"]), self.width // 4, CENTRES, 2), np.uint8)
        for start in range(0, len(placed), _PLACED_AT_ONCE):
            block = slice(start, start + _PLACED_AT_ONCE)
            projected = _decoded(images, block) @ fit["centres.axes"] - fit["centres.mean"]
            placed[block] = packed(unit(projected).reshape(-1, CENTRES, self.width))
        return {"centres": placed}

    def offer(self, fit: Arrays, training: Training) -> tuple[Array, Array]:
        rows = training.relevant[-self.sources :]
        centres = levels(training.images["centres"][rows]).reshape(-1, self.width)
        return as_codewords(centres), (CENTRES * rows[:, None] + np.arange(CENTRES)).ravel()


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _chosen(
    found: Array, signs: Array, steps: int, runners_up: int, runners_up_weight: float
) -> tuple[Array, Array]:
    """The codewords that get a weight, and those weights, from the responses `found`."""
    products = rank_one_products(found, signs)
    weights, _ = align(products, steps)
    alone, total, extra = np.zeros((1, len(weights))), weights.sum() + 1e-30, 1e-20
    for codeword in range(len(weights)):
        weights[codeword] /= total
        if not weights[codeword]:
            square = products.squares[codeword] + 1e-20
            alone[0, codeword] = products.targets[codeword] ** 2 / square
    best = top_of_rows(alone, min(runners_up, len(weights)))[0]
    for codeword in best:
        extra += alone[0, codeword]
    for codeword in best:
        weights[codeword] += runners_up_weight * alone[0, codeword] / extra
    return np.nonzero(weights)[0], weights


@numba.njit(cache=True, error_model="numpy")
def _standardised(
    found: Array, chosen: Array, weights: Array, first: int, wanted: float
) -> tuple[Array, Array]:
    """Mean responses from row `first` on, and the scales that give a mean diagonal of `wanted`."""
    means, scales, trace = np.empty(len(chosen), np.float32), np.empty(len(chosen), np.float32), 0.0
    for place, codeword in enumerate(chosen):
        means[place] = found[first:, codeword].mean()
        for row in range(len(found)):
            trace += weights[codeword] * (found[row, codeword] - means[place]) ** 2
    for place, codeword in enumerate(chosen):
        scales[place] = np.sqrt(weights[codeword] * wanted * len(found) / trace)
    return means, scales


@dataclass(frozen=True)
class AlignedCodewords:
    """Algorithm 1 on the labels and some background images.

    Greedy steps pass over codewords that resemble a chosen one, though their mean is steadier, so
    the `runners_up` that are best aligned alone join in, with `runners_up_weight` to the chosen 1.

    Codewords that were chosen on few relevant images fit those by chance, so the kernel's mean
    diagonal grows with their number n, as `weight` * n / (n + `half_weight_at`).
    """

    weight: float
    half_weight_at: int = 15
    steps: int = 20
    runners_up: int = 12
    runners_up_weight: float = 0.5
    labels: int = 256
    background: int = 40

    def __call__(
        self, offers: Sequence[tuple[Array, Array]], training: Training
    ) -> Sequence[Kernel]:
        if training.labelled < 2 or not training.has_both_signs:
            return []
        codewords, origins = map(np.concatenate, zip(*offers, strict=True))
        rows = training.some_rows(self.labels, self.background)
        found = responses(training.images["centres"], rows, codewords)
        greedy = self.steps, self.runners_up, self.runners_up_weight
        chosen, weights = _chosen(found, training.signs[rows], *greedy)
        if not len(chosen):
            return []
        relevant = len(training.relevant)
        wanted = self.weight * relevant / (relevant + self.half_weight_at)
        first = min(training.labelled, self.labels) % len(rows)  # Without a background, all rows.
        means, scales = _standardised(found, chosen, weights, first, wanted)
        return [PatchKernel(codewords[chosen], means, scales, origins[chosen])]
