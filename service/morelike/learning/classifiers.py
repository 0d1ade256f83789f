"""Classifiers on a kernel matrix. Each returns the a and b of f(x) = sum_i a_i k(x, x_i) + b."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from morelike.core.tables import Array
from morelike.learning.base import Training


@dataclass(frozen=True)
class LeastSquaresSvm:
    """Minimises sum_i w_i (f(x_i) - y_i)² + ridge |f|², with w = 1 for a label.

    The background makes one label, or only relevant ones, enough. Without any negative at all, the
    bias is fixed at -1. Some background images are relevant, so from the second label on it is
    solved twice, with each one's weight divided by 1 + exp(`doubt` * its first score).
    """

    ridge: float
    background_weight: float
    doubt: float = 3.0

    def __call__(self, gram: Array, training: Training, targets: Array) -> tuple[Array, float]:
        ridges = np.full(len(gram), self.ridge, np.float32)
        ridges[training.labelled :] /= self.background_weight
        alphas, bias = self._solve(gram, ridges, training, targets)
        if 1 < training.labelled < len(gram):
            scores = (gram @ alphas + bias + training.signs - targets)[training.labelled :]
            ridges[training.labelled :] *= 1 + np.exp(self.doubt * scores.clip(None, 1))
            alphas, bias = self._solve(gram, ridges, training, targets)
        return alphas, bias

    def _solve(
        self, gram: Array, ridges: Array, training: Training, targets: Array
    ) -> tuple[Array, float]:
        factor = scipy.linalg.cho_factor(gram + np.diag(ridges), check_finite=False)
        sides = np.stack([targets, np.ones_like(targets)], axis=1)
        for_signs, for_ones = scipy.linalg.cho_solve(factor, sides, check_finite=False).T
        bias = float(for_signs.sum() / for_ones.sum()) if training.has_both_signs else -1.0
        return for_signs - bias * for_ones, bias


@dataclass(frozen=True)
class Svm:
    """LIBSVM's soft-margin machine, on the kernel plus `prior` times the identity."""

    cost: float
    prior: float = 0.0
    balanced: bool = False

    def __call__(self, gram: Array, training: Training, targets: Array) -> tuple[Array, float]:
        from sklearn.svm import SVC

        machine = SVC(
            C=self.cost, kernel="precomputed", class_weight="balanced" if self.balanced else None
        )
        machine.fit(gram + self.prior * np.eye(len(gram)), targets)
        alphas = np.zeros(len(gram))
        alphas[machine.support_] = machine.dual_coef_[0]
        return alphas, float(machine.intercept_[0])
