import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy import sparse

from sever import robust_mean

every_rule = pytest.mark.parametrize("rule", [{}, {"contamination": 0.1}, {"sigma": 1}], ids=str)


def rows(d, distance, n=4000):
    """Standard normal rows, a tenth of them replaced by a cluster at this distance from 0."""
    X = np.random.default_rng(d).standard_normal((n, d))
    X[: n // 10] = distance / np.sqrt(d) + 0.1 * X[: n // 10]
    return X


@pytest.mark.parametrize("d", [20, 100, 400])
def test_error_does_not_grow_with_the_dimension(d):
    # At this distance the bad rows have the same norm as the good ones.
    X = rows(d, np.sqrt(d))
    assert norm(X.mean(axis=0)) > 0.09 * np.sqrt(d)
    assert norm(robust_mean(X, 0.1, random_state=0)) < 0.4
    assert norm(robust_mean(X, sigma=1, random_state=1)) < 0.4


@pytest.mark.parametrize("distance", [2, 3, 4, 6, 1e3, 1e200])
def test_no_distance_is_safe_for_the_bad_rows(distance):
    assert norm(robust_mean(rows(50, distance), 0.1, random_state=0)) < 0.4


@every_rule
def test_clean_rows_give_their_plain_mean(rule):
    X = 7 + np.random.default_rng(0).standard_normal((2000, 30))
    assert_allclose(robust_mean(X, random_state=0, **rule), X.mean(axis=0))


@every_rule
def test_rows_of_ever_larger_size_all_go(rule):
    X = np.random.default_rng(0).standard_normal((500, 5))
    X[:40, 0] = 10.0 ** np.arange(2, 42)
    assert_allclose(robust_mean(X, random_state=0, **rule), X[40:].mean(axis=0), atol=0.06)


def test_shift_unit_and_storage_do_not_matter():
    X = rows(10, 8, n=500)
    X.flags.writeable = False
    expected = robust_mean(X, random_state=0)
    assert_allclose(robust_mean(1e-6 * (X + 100), random_state=0), 1e-6 * (expected + 100))
    assert_allclose(robust_mean(sparse.csc_matrix(X), random_state=0), expected)


@every_rule
@pytest.mark.parametrize("n", [1, 2, 50])
def test_equal_rows_are_their_own_mean(rule, n):
    assert_allclose(robust_mean([[3, -1]] * n, **rule), [3, -1])


@pytest.mark.parametrize(
    ("X", "settings", "words"),
    [
        ([[1.0], [np.nan]], {}, "NaN"),
        ([1.0, 2.0], {}, "2D array"),
        (np.eye(3), {"contamination": 10}, "contamination must be"),
        (np.eye(3), {"sigma": 0}, "sigma must be"),
    ],
)
def test_bad_input_is_named(X, settings, words):
    with pytest.raises(ValueError, match=words):
        robust_mean(X, **settings)
