"""Short vectors on which a model is roughly linear, so that an index can shortlist for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from morelike.core.tables import Array, Arrays, Table, every_row, length
from morelike.learning.algebra import principal_axes
from morelike.learning.base import Term
from morelike.learning.linear import LinearTerm

_PROBE = "sketch.probe."


@dataclass(frozen=True)
class Sketch:
    """The leading principal components of some placed `columns`, each times its scale, whitened.

    A term's direction is the least-squares fit of its values. If it is linear in those columns,
    that is the projection of its weights. Any other is fitted on `probes` sampled images.
    """

    columns: Mapping[str, float]
    width: int = 128
    probes: int = 1024

    def fit(self, placed: Table) -> Arrays:
        if length(placed) < self.probes:
            return {}
        axes = principal_axes(self._joined(placed), self.width, whitening=1)
        probes = {name: column[: self.probes].copy() for name, column in placed.items()}
        vectors = self._joined(probes) @ axes
        solver = np.linalg.pinv(vectors - vectors.mean(axis=0), rcond=1e-3)
        return {"sketch.axes": axes, "sketch.solver": solver} | {
            _PROBE + name: column for name, column in probes.items()
        }

    def is_fitted(self, fit: Arrays) -> bool:
        return "sketch.axes" in fit

    def vectors(self, fit: Arrays, images: Table) -> Array:
        return np.asarray(self._joined(images) @ fit["sketch.axes"])

    def direction(self, fit: Arrays, terms: Sequence[Term]) -> Array:
        total = np.zeros(self.width, np.float32)
        for term in terms:
            total += self._direction(fit, term)
        return total

    def _direction(self, fit: Arrays, term: Term) -> Array:
        if isinstance(term, LinearTerm) and term.weights.keys() == self.columns.keys():
            weights = np.concatenate([term.weights[k] / scale for k, scale in self.columns.items()])
            axes = fit["sketch.axes"]
            return np.asarray(weights @ axes / np.einsum("ij,ij->j", axes, axes))
        probes = {k.removeprefix(_PROBE): v for k, v in fit.items() if k.startswith(_PROBE)}
        return np.asarray(fit["sketch.solver"] @ term(probes, every_row(probes)))

    def _joined(self, images: Table) -> Array:
        return np.hstack([images[name] * np.float32(scale) for name, scale in self.columns.items()])
