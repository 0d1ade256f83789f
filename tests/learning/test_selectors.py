"""Boosting, evidence, classifiers and suggestions against their textbook forms."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from morelike.learning.base import Training
from morelike.learning.calibration import calibrated_threshold
from morelike.learning.classifiers import LeastSquaresSvm, Svm
from morelike.learning.compiled.int4 import packed
from morelike.learning.pools.patches import AlignedCodewords, PatchPool
from morelike.learning.selectors.boosting import boost, target_kernel
from morelike.learning.selectors.gains import log_evidence
from morelike.learning.suggestions import MostInformative, PrecisionOriented, nearest_boundary
from morelike.tables import unit

randoms = st.integers(0, 10**6).map(np.random.default_rng)
SIGNS = np.array([1, 1, 1, -1, -1, -1, -1, -1], np.float32)


def test_the_target_of_equation_13():
    assert target_kernel(np.array([1, -1, -1])).tolist() == [[1, -1, -1], [-1, 1, 0], [-1, 0, 1]]


@given(randoms)
def test_boosting_agrees_with_explicit_base_kernels(random):
    vectors, target = random.standard_normal((3, 8, 5)), target_kernel(SIGNS)
    bases = [v[:, :last] @ v[:, :last].T for v in vectors for last in range(1, 6)]
    bases = [base / base.max() for base in bases]
    kernel = np.zeros((8, 8))
    for _ in range(4):
        weighted = np.exp(-target * kernel) * target
        base = max(bases, key=lambda base, weighted=weighted: np.sum(weighted * base))
        agreement = weighted * base
        right, wrong = agreement[agreement > 0].sum(), -agreement[agreement < 0].sum()
        if right > wrong:
            kernel += 0.5 * np.log(1.01 * right / (wrong + 0.01 * right)) * base
    gammas = boost(vectors, SIGNS, 4)
    assert np.einsum("fn,fin,fjn->ij", gammas, vectors, vectors) == pytest.approx(kernel, abs=1e-3)
    assert (np.diff(gammas) <= 0).all()


@given(randoms, st.sampled_from([6, 8]))
def test_chosen_codewords_are_centred_on_the_background_and_reach_their_weight(random, labelled):
    images = {"centres": packed(unit(random.standard_normal((8, 16, 24))))}
    training = Training(images, SIGNS, labelled)
    offer = PatchPool(width=24).offer({}, training)
    [kernel] = AlignedCodewords(weight=0.6, half_weight_at=3, steps=2)([offer], training)
    embedded = kernel.embed(images, training.rows)
    assert len(kernel.origins) - 12 in (1, 2)
    assert embedded[labelled % 8 :].mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert np.square(embedded).sum(axis=1).mean() == pytest.approx(0.3, rel=1e-3)


@given(randoms)
def test_evidence_is_the_likelihood_under_a_vague_mean(random):
    roots = random.standard_normal((2, 8, 12))
    grams = roots @ roots.transpose(0, 2, 1)
    contrasts = np.eye(8)[1:] - np.eye(8)[0]

    def likelihood(gram):
        covariance, gaps = contrasts @ gram @ contrasts.T, contrasts @ SIGNS
        scale = gaps @ np.linalg.solve(covariance, gaps) / 7
        return multivariate_normal(cov=scale * covariance).logpdf(gaps)

    expected = likelihood(grams[1]) - likelihood(grams[0])
    found = log_evidence(grams.astype(np.float32), np.zeros(8, np.float32), SIGNS)
    assert np.diff(found) == pytest.approx([expected], abs=1e-3)


@given(randoms)
def test_least_squares_is_weighted_ridge_regression(random):
    points = random.standard_normal((8, 3)).astype(np.float32)
    classifier = LeastSquaresSvm(
        ridge=0.4, background_weight=0.2, fewest_background=0, doubt=0, leniency=0.6
    )
    training = Training({}, SIGNS, labelled=5, scarcity=0.5)
    alphas, bias = classifier(points @ points.T, training, SIGNS)
    design, weights = np.column_stack([points, np.ones(8)]), np.repeat([1, 0.1], [5, 3])
    normal = design.T * weights @ design + np.diag([0.4, 0.4, 0.4, 0])
    expected = np.linalg.solve(normal, design.T * weights @ [1, 1, 1, -0.7, -0.7, -1, -1, -1])
    assert [*alphas @ points, bias - training.shrinkage] == pytest.approx(expected, abs=1e-3)


def test_the_svm_finds_the_widest_margin():
    points = np.array([[3.0], [5], [1], [0]])
    signs = np.array([1, 1, -1, -1])
    alphas, bias = Svm(cost=100)(points @ points.T, Training({}, signs, 4), signs)
    assert [*alphas @ points, bias] == pytest.approx([1, -2], abs=1e-2)


@pytest.mark.parametrize("offset", [-0.3, 0, 0.4])
def test_calibration_finds_where_held_out_labels_change_sides(offset):
    signs = np.resize([1, -1], 2000)

    def held_out(taught, scored):
        assert not set(taught) & set(scored)
        return offset + 0.2 * signs[scored]

    assert calibrated_threshold(signs, held_out) == pytest.approx(offset, abs=0.02)


def suggested(suggester, labelled, signs, candidates, scores, count):
    points = np.array([*labelled, *candidates], np.float32)

    def gram(known, _, rows):
        chosen = points[np.concatenate([known, len(labelled) + rows])]
        return chosen @ chosen.T

    model = SimpleNamespace(training=Training({}, np.array(signs), len(signs)), gram=gram)
    rows = np.arange(len(candidates))
    return suggester(model, {}, rows, np.array(scores, np.float32), count).tolist()


def test_boundary_suggestions():
    assert suggested(nearest_boundary, [], [], [[0]] * 4, [2, -0.1, 0.3, -1], 2) == [1, 2]


def test_informative_suggestions_take_one_of_each_unknown_kind_the_commonest_first():
    kinds = np.eye(3)[[0, 0, 1, 2, 2, 2, 1]]
    chosen = suggested(MostInformative(noise=0.1), [[1, 0, 0]], [1], kinds, [0] * 7, 2)
    assert kinds[chosen].argmax(axis=1).tolist() == [2, 1]


def test_precision_oriented_suggestions_move_down_the_ranking_with_relevant_labels():
    suggester, scores = PrecisionOriented(candidates=1, diversity=0), -np.arange(20)
    for signs, rank in (([1, -1], 0), ([1, 1, 1, -1], 2)):
        labelled = np.eye(4)[: len(signs)]
        candidates = np.tile([0, 1e-3, 2e-3, 1], (20, 1)) + np.eye(4)[len(signs) - 1]
        assert suggested(suggester, labelled, signs, candidates, scores, 1) == [rank]


@pytest.mark.parametrize("length", np.linspace(0.8, 1, 21))
def test_boosting_stays_finite_once_the_labels_are_wholly_separated(length):
    signs = np.array([1, 1, -1, -1], np.float32)
    vectors = (signs * [1, length, length, length]).astype(np.float32)[None, :, None]
    gammas = boost(vectors, signs, steps=80)
    assert 0 < gammas.item() < np.inf
