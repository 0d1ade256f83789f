"""Gosselin's base kernels (Eq. 5-9): each compares one bin of a histogram that is never built."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import scipy.sparse

from morelike.core.tables import Array, Arrays, Table, every_row, largest
from morelike.features.pixel_sets import BANDS
from morelike.learning.alignment import Products, align, centred_target
from morelike.learning.base import Basis, CodewordKernel, Kernel, Matches, Pool, Term, Training
from morelike.learning.learner import Model, Part

_FAR = 1e4
_LANES = 8


@numba.njit(cache=True, nogil=True, fastmath=True)
def responses(sets: Array, rows: Array, codewords: Array) -> Array:
    """Eq. 7-8: the share h of each row's centre nearest to each codeword, if within its radius.

    `sets` is (images, k, d + 1): f, then h. `codewords` is (d + 1, m): f, then theta.
    """
    width, count = len(codewords) - 1, codewords.shape[1]
    found = np.zeros((len(rows), count), np.float32)
    nearest = np.empty(count, np.float32)
    products = np.empty((sets.shape[1], count), np.float32)
    # One product gives -2 f.c. The squared norms of f and c are added to the two sides below.
    doubled = -2 * codewords
    doubled[width] = 0
    limits = codewords[width] ** 2 - (codewords[:width] ** 2).sum(axis=0)
    for place in range(len(rows)):
        features, line = sets[rows[place]], found[place]
        np.dot(features, doubled, products)
        for codeword in range(count):
            nearest[codeword] = limits[codeword]
        for centre in range(len(features)):
            square = np.float32(0)
            for axis in range(width):
                square += features[centre, axis] ** 2
            share, gaps = features[centre, width], products[centre]
            for codeword in range(count):
                gap = gaps[codeword] + square
                line[codeword] = share if gap <= nearest[codeword] else line[codeword]
                nearest[codeword] = min(gap, nearest[codeword])
    return found


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def weighted_overlaps(left: Array, right: Array, weights: Array) -> Array:
    """sum_t weights[t] delta(left[i, t], right[j, t]), where Eq. 6 is 2 min(x, y) / (x + y)."""
    overlaps = np.zeros((len(left), len(right)), np.float32)
    columns = np.ascontiguousarray(right.T)
    for row in range(len(left)):
        line = overlaps[row]
        for bin in range(len(weights)):
            x = left[row, bin]
            if x > 0:
                weight, others = np.float32(2) * weights[bin], columns[bin]
                for other in range(len(others)):
                    line[other] += weight * min(x, others[other]) / (x + others[other])
    return overlaps


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _entries(bins: Array) -> tuple[Array, Array, Array, Array]:
    """The base kernels of `bins` (m, n) as CSR rows, and each one's row sums (m, n).

    A CSR row is a kernel's upper triangle, with the entries off the diagonal times sqrt 2, so that
    the product of two rows is the Frobenius product of the kernels.
    """
    size = bins.shape[1]
    present = (bins > 0).sum(axis=1)
    starts = np.zeros(len(bins) + 1, np.int32)
    starts[1:] = np.cumsum(present * (present + 1) // 2)
    values, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    sums = np.zeros(bins.shape, np.float32)
    for bin in range(len(bins)):
        images, entry = np.flatnonzero(bins[bin]), starts[bin]
        for place, i in enumerate(images):
            x = bins[bin, i]
            values[entry], columns[entry] = 1, i * size + i
            sums[bin, i] += 1
            entry += 1
            for j in images[place + 1 :]:
                value = np.float32(2) * min(x, bins[bin, j]) / (x + bins[bin, j])
                values[entry], columns[entry] = value * np.float32(2**0.5), i * size + j
                sums[bin, i] += value
                sums[bin, j] += value
                entry += 1
    return values, columns, starts, sums


def bin_products(bins: Array, signs: Array) -> Products:
    """For the base kernels of responses `bins` (m, n), which are mostly zero.

    It centres them by tr(HAHB) = <A, B> - (2 / n) (A1).(B1) + (1'A1)(1'B1) / n².
    """
    size = len(signs)
    values, columns, starts, sums = _entries(np.ascontiguousarray(bins))
    kernels = scipy.sparse.csr_array((values, columns, starts), (len(bins), size * size))
    totals = sums.sum(axis=1, dtype=np.float64) / size
    target = centred_target(signs)
    outer = np.outer(target, target) * (2**0.5 + (1 - 2**0.5) * np.eye(size))

    def cross(chosen: int) -> Array:
        dense, own = np.zeros(size * size, np.float32), slice(starts[chosen], starts[chosen + 1])
        dense[columns[own]] = values[own]
        return np.asarray(
            kernels @ dense - 2 / size * (sums @ sums[chosen]) + totals * totals[chosen]
        )

    plain = np.add.reduceat(np.append(values * values, 0), starts[:-1]) * (np.diff(starts) > 0)
    squares = plain - 2 / size * np.einsum("ti,ti->t", sums, sums, dtype=np.float64) + totals**2
    squares[squares < 1e-5 * plain] = 0  # A constant kernel, but for rounding.
    return Products(squares, kernels @ outer.ravel().astype(np.float32), cross)


@dataclass(frozen=True)
class BinKernel(CodewordKernel):
    """A weighted sum of base kernels from the feature set `name`. Only these are evaluated.

    `sources` has the training row that each codeword came from.
    """

    name: str
    codewords: Array
    weights: Array
    sources: Array

    def embed(self, images: Table, rows: Array) -> Array:
        padded = np.pad(self.codewords, ((0, 0), (0, -len(self.weights) % _LANES)))
        return responses(images[self.name], rows, padded)[:, : len(self.weights)]

    def compare(self, left: Array, right: Array) -> Array:
        return weighted_overlaps(
            np.ascontiguousarray(left), np.ascontiguousarray(right), self.weights
        )

    def term(self, support: Array, alphas: Array) -> Term:
        return super().term(support[alphas != 0], alphas[alphas != 0])

    def bases(self) -> Sequence[Basis]:
        return list(map(Basis, self.weights.tolist(), self.sources.tolist()))

    def matches(self, images: Table, row: int, support: Array, alphas: Array) -> Matches:
        [bins] = self.embed(images, np.array([row]))
        overlaps = 2 * np.minimum(bins, support) / np.maximum(bins + support, 1e-30)
        strengths = overlaps[self.sources, np.arange(len(bins))]
        return Matches(np.zeros(len(bins), int), strengths, self.weights * (alphas @ overlaps))

    def region(self, stored: Table, centre: int) -> Array:
        """A centre's pixels are not kept, so this is the band that its set describes."""
        top, bottom = BANDS[self.name.partition("_")[2]]
        return np.array([0, top, 1, bottom])

    def chosen(self, weights: Array) -> "BinKernel":
        kept = np.flatnonzero(weights)
        codewords = np.ascontiguousarray(self.codewords[:, kept])
        return BinKernel(self.name, codewords, weights[kept].astype(np.float32), self.sources[kept])


@dataclass(frozen=True)
class BinPool(Pool[BinKernel]):
    """Offers each feature of the latest `sources` relevant images, weighted by its share."""

    name: str
    sources: int = 50

    def place(self, fit: Arrays, images: Table) -> Table:
        features = images[self.name].astype(np.float32)
        features[features[..., -2] == 0, 0] = _FAR  # A spare centre is never the nearest.
        return {
            self.name: features[..., :-1].copy(),
            f"{self.name}.radii": features[..., -1].copy(),
        }

    def offer(self, fit: Arrays, training: Training) -> BinKernel:
        sources = training.relevant[-self.sources :]
        features = np.concatenate(training.images[self.name][sources])
        radii = np.concatenate(training.images[f"{self.name}.radii"][sources])
        codewords = np.column_stack([features[:, :-1], radii]).T
        rows = sources.repeat(len(features) // len(sources))
        return BinKernel(self.name, codewords, features[:, -1], rows).chosen(features[:, -1])


@dataclass(frozen=True)
class AlignedBins:
    """Algorithm 1 over all of the offered pools at once. The chosen weights add up to `weight`."""

    steps: int
    weight: float = 1.0
    labels: int = 128

    def __call__(self, offers: Sequence[BinKernel], training: Training) -> Sequence[Kernel]:
        rows = training.some_rows(self.labels, 0)
        bins = np.hstack([offer.embed(training.images, rows) for offer in offers]).T
        weights, _ = align(bin_products(bins, training.signs[rows]), self.steps)
        weights *= self.weight / max(weights.sum(), 1e-12)
        split = np.split(
            weights, np.cumsum([len(offer.weights) for offer in offers[:-1]], dtype=int)
        )
        return [offer.chosen(part) for offer, part in zip(offers, split, strict=True) if part.any()]


@dataclass(frozen=True)
class MeanOverlap:
    """The model until there is an irrelevant label: the mean kernel to the relevant images.

    Each pool contributes its `codewords` largest features, weighted by share. An image that has
    half of the overlap of a copy lies on the boundary.
    """

    pools: Sequence[BinPool]
    codewords: int = 64

    def __call__(self, fit: Arrays, training: Training) -> Model:
        parts, rows = [], every_row(training.images)
        alphas = np.full(len(rows), 1 / len(rows), np.float32)
        for pool in self.pools:
            offer = pool.offer(fit, training)
            weights, kept = np.zeros(len(offer.weights)), largest(offer.weights, self.codewords)
            weights[kept] = offer.weights[kept] / offer.weights[kept].sum() / len(self.pools)
            kernel = offer.chosen(weights)
            parts.append(Part(kernel, 1.0, kernel.embed(training.images, rows), alphas))
        return Model(training, parts, {part.kernel.name: part.term() for part in parts}, -0.5)
