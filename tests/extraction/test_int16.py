"""The linear layer in 16-bit integers, against float64."""

import numpy as np
import pytest

from morelike.extraction.encoders.int16 import Int16Linear, suits


def applied(tokens, matrix, bias, threads=1):
    out = np.full((len(tokens), len(bias)), np.nan, np.float32)
    Int16Linear(matrix, bias, threads)(tokens.astype(np.float32), out)
    return out


@pytest.mark.parametrize("seed", range(20))
def test_any_shape_and_scale_is_exact_to_a_share_of_the_two_lengths(seed):
    random = np.random.default_rng(seed)
    count, inputs, outputs = random.integers(1, [12, 1600, 6]) * [1, 2, 16]
    tokens, matrix = (
        random.standard_cauchy((rows, inputs)) * 10 ** random.uniform(-4, 4, (rows, 1))
        for rows in (count, outputs)
    )
    found = applied(tokens, matrix, np.zeros(outputs), threads=1 + seed % 4)
    lengths = np.outer(np.linalg.norm(tokens, axis=1), np.linalg.norm(matrix, axis=1))
    assert (abs(found - tokens @ matrix.T) / lengths).max() < 1e-4


def test_the_largest_sums_do_not_overflow():
    rows = np.vstack([np.ones((4, 4096)), np.eye(4, 4096)])
    matrix = np.vstack([rows, -rows])
    assert applied(rows, matrix, np.zeros(16)) == pytest.approx(rows @ matrix.T, rel=1e-4)


def test_a_token_of_zeros_gives_the_bias_and_a_nan_spoils_only_its_own_token():
    tokens, bias = np.array([[0, 0], [np.nan, 1], [3, 4]]), np.arange(16.0)
    found = applied(tokens, np.ones((16, 2)), bias)
    assert found[0] == pytest.approx(bias)
    assert np.isnan(found[1]).all()
    assert found[2] == pytest.approx(bias + 7, rel=1e-4)


def test_a_matrix_must_fill_whole_tiles():
    shapes = (32, 6), (24, 6), (32, 7)
    assert [suits(np.zeros(shape)) for shape in shapes] == [True, False, False]
