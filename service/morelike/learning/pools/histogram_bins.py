"""Gosselin's base kernels (Eq. 5-9): each compares one bin of a histogram that is never built."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morelike.core.tables import Array, Arrays, Table, every_row, largest
from morelike.features.pixel_sets import BANDS
from morelike.learning.alignment import align
from morelike.learning.base import Basis, CodewordKernel, Kernel, Matches, Pool, Term, Training
from morelike.learning.bins import bin_products, responses, weighted_overlaps
from morelike.learning.learner import Model, Part

_FAR = 1e4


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
        return responses(images[self.name], rows, self.codewords).T

    def compare(self, left: Array, right: Array) -> Array:
        sides = np.ascontiguousarray(right), np.ascontiguousarray(left.T)
        return weighted_overlaps(*sides, self.weights).T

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
        bins = np.hstack([offer.embed(training.images, rows) for offer in offers])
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
            parts.append(Part(offer.chosen(weights), 1.0, alphas))
        terms = {p.kernel.name: p.term(p.kernel.embed(training.images, rows)) for p in parts}
        return Model(training, parts, terms, -0.5)
