"""Codeword kernels on the network's patch tokens: each centre of a relevant image offers one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import scipy.fft

from morelike.core.tables import Array, Arrays, Table, largest, unit
from morelike.features.tokens import BYTE_VALUES, CENTRES, WIDTH
from morelike.learning.algebra import cautious_mean, dot_each, principal_axes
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
        return lambda images, rows: dot_each(self.embed(images, rows), weights)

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
        return as_codewords(unit(centres)), (CENTRES * rows[:, None] + np.arange(CENTRES)).ravel()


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
        cosines = responses(training.images["centres"], rows, codewords)
        products = rank_one_products(cosines, training.signs[rows])
        weights, _ = align(products, self.steps)
        weights /= max(weights.sum(), 1e-30)
        alone = np.where(weights > 0, 0, products.targets**2 / (products.squares + 1e-20))
        extra = largest(alone, self.runners_up)
        weights[extra] += self.runners_up_weight * alone[extra] / max(alone[extra].sum(), 1e-20)
        chosen = np.flatnonzero(weights)
        if not len(chosen):
            return []
        is_background = rows >= training.labelled
        cosines = cosines[:, chosen]
        means = (cosines[is_background] if is_background.any() else cosines).mean(axis=0)
        diagonal = (np.square(cosines - means) @ weights[chosen]).mean()
        relevant = len(training.relevant)
        wanted = self.weight * relevant / (relevant + self.half_weight_at)
        scales = np.sqrt(weights[chosen] * wanted / diagonal).astype(np.float32)
        return [PatchKernel(codewords[chosen], means, scales, origins[chosen])]
