"""The one learner: select base kernels, train a classifier on their sum, choose suggestions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from morelike.core.tables import Array, Arrays, Table, concatenate, every_row, length, take
from morelike.learning.base import Group, Kernel, Pool, Term, Training

_BLOCK_ROWS = 2048
_BACKGROUND = "background."


@dataclass(frozen=True)
class Model:
    """A decision function, positive on the relevant side, and the kernel that it came from.

    `supports[k]` holds the training images as `kernels[k]` embeds them.
    """

    training: Training
    kernels: Sequence[Kernel]
    supports: Sequence[Array]
    terms: Sequence[Term]
    bias: float

    def score(self, images: Table, rows: Array) -> Array:
        scores = np.full(len(rows), self.bias, np.float32)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            for term in self.terms:
                scores[block] += term(images, rows[block])
        return scores


# (kernel matrix of the training images, training) -> (alphas, bias)
Classifier = Callable[[Array, Training], tuple[Array, float]]
# (model, images, unlabelled rows, their scores, count) -> up to `count` positions in those rows
Suggester = Callable[[Model, Table, Array, Array, int], Array]


@dataclass(frozen=True)
class Learner:
    """Pure functions of their arguments, safe to call from many threads.

    `background` images of the sample join each training set as weak negatives. `opening`, if
    given, makes the model for as long as the training set has no negative.
    """

    groups: Sequence[Group[Any]]
    classifier: Classifier
    suggester: Suggester
    sample_size: int
    background: int = 0
    opening: Callable[[Arrays, Training], Model] | None = None

    def fit(self, sample: Table) -> Arrays:
        """Summarise a collection from at most `sample_size` of its images, in random order."""
        fit: dict[str, Array] = {}
        for pool in self._pools():
            fit |= pool.fit(fit, sample)
        background = self.place(fit, take(sample, slice(self.background)))
        return fit | {_BACKGROUND + name: column for name, column in background.items()}

    def place(self, fit: Arrays, images: Table) -> Table:
        """The images with every column that scoring needs under this fit."""
        placed = dict(images)
        for pool in self._pools():
            placed |= pool.place(fit, placed)
        return placed

    def learn(self, fit: Arrays, labelled: Table, signs: Array) -> Model:
        """Learn from placed images, of which at least one is relevant (+1; the others are -1)."""
        background = {name: fit[_BACKGROUND + name] for name in labelled}
        training = Training(
            images=concatenate([labelled, background]),
            signs=np.concatenate([signs, -np.ones(length(background))]).astype(np.float32),
            labelled=len(signs),
        )
        if self.opening and not training.has_both_signs:
            return self.opening(fit, training)
        kernels = [kernel for group in self.groups for kernel in group.select(fit, training)]
        rows = every_row(training.images)
        supports = [kernel.embed(training.images, rows) for kernel in kernels]
        gram = np.zeros((len(rows), len(rows)), np.float32)
        for kernel, support in zip(kernels, supports, strict=True):
            gram += kernel.compare(support, support)
        alphas, bias = self.classifier(gram, training)
        terms = [
            kernel.term(support, alphas.astype(np.float32))
            for kernel, support in zip(kernels, supports, strict=True)
        ]
        return Model(training, kernels, supports, terms, bias)

    def _pools(self) -> Iterator[Pool[Any]]:
        return (pool for group in self.groups for pool in group.pools)
