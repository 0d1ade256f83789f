"""What people use in our place, each on one unit vector for each picture. No server runs these."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from morelike.core.tables import Array, largest, unit
from morelike.evaluation.methods import Judgement

# (pictures, labelled pictures, their signs) -> scores, and how much each label is wanted
Rule = Callable[[Array, Array, Array], tuple[Array, Array]]


def average_vector(pictures: Array, labelled: Array, signs: Array) -> tuple[Array, Array]:
    """Qdrant's default: search for 2 mean(relevant) - mean(irrelevant), and label the top."""
    query = labelled[signs > 0].mean(axis=0)
    if (signs < 0).any():
        query = 2 * query - labelled[signs < 0].mean(axis=0)
    scores = pictures @ unit(query)
    return scores, scores


def best_score(pictures: Array, labelled: Array, signs: Array) -> tuple[Array, Array]:
    """Qdrant's other rule: the nearest example decides, and counts against if it is irrelevant."""
    cosines = pictures @ labelled.T
    relevant = cosines[:, signs > 0].max(axis=1)
    irrelevant = cosines[:, signs < 0].max(axis=1, initial=-np.inf)
    nearest = np.maximum(relevant, irrelevant)
    scores = np.where(relevant > irrelevant, 1, -1) * (nearest / (1 + np.abs(nearest)) + 1) / 2
    return scores, scores


@dataclass(frozen=True)
class Linear:
    """A linear classifier that asks for what is nearest its boundary, once it has both labels.

    Until then it asks at random. Asking for its top results would cost it about four points.
    """

    estimator: BaseEstimator

    def __call__(self, pictures: Array, labelled: Array, signs: Array) -> tuple[Array, Array]:
        if (signs > 0).all():
            scores, _ = average_vector(pictures, labelled, signs)
            return scores, np.random.default_rng(zlib.crc32(labelled.tobytes())).random(len(scores))
        fitted = clone(self.estimator).fit(labelled, signs)
        scores = pictures @ fitted.coef_[0].astype(np.float32) + fitted.intercept_[0]
        return scores, -np.abs(scores)


def linear_svm(cost: float) -> Linear:
    return Linear(SVC(C=cost, kernel="linear", class_weight="balanced"))


def logistic_regression(cost: float) -> Linear:
    return Linear(LogisticRegression(C=cost, solver="liblinear", class_weight="balanced"))


class BaselineMethod:
    """`vectors` covers the dataset, and `members` are the pictures in the collection."""

    def __init__(self, rule: Rule, vectors: Array, members: Array) -> None:
        self._rule = rule
        self._vectors = vectors
        self._members = vectors[members]

    def __call__(self, labelled: Sequence[int], signs: Array) -> Judgement:
        scores, wanted = self._rule(self._members, self._vectors[list(labelled)], signs)

        def suggest(allowed: Array, count: int) -> Array:
            rows = np.flatnonzero(allowed)
            return np.asarray(rows[largest(wanted[rows], count)])

        return Judgement(scores, suggest)
