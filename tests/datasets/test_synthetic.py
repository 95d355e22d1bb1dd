import numpy as np
import pytest

from sever.datasets import make_gaussian_classification, make_gaussian_regression


def test_regression_is_one_unit_norm_model_plus_noise():
    X, X_test, y, y_test = make_gaussian_regression(4000, 10, n_test=3000, random_state=0)
    coef = np.linalg.lstsq(X, y)[0]
    assert (X.shape, X_test.shape) == ((4000, 10), (3000, 10))
    np.testing.assert_allclose(np.cov(X.T), np.eye(10), atol=0.08)
    assert np.linalg.norm(coef) == pytest.approx(1, abs=0.01)
    assert np.std(y_test - X_test @ coef) == pytest.approx(0.1, rel=0.05)


def test_classification_has_the_bayes_error_of_its_noise():
    exact = make_gaussian_regression(20_000, 3, noise=0, random_state=0)
    labelled = make_gaussian_classification(20_000, 3, random_state=0)
    assert set(labelled.y_train) == {-1, 1}
    flipped = labelled.y_train != np.sign(exact.y_train)
    assert flipped.mean() == pytest.approx(np.arctan(0.1) / np.pi, abs=0.004)


def test_training_rows_depend_on_the_seed_and_not_on_the_test_size():
    first, again, other = (
        make_gaussian_regression(20, 3, n_test=n_test, random_state=seed).y_train
        for n_test, seed in [(5, 0), (9, 0), (5, 1)]
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("name", ["n_samples", "n_features", "n_test", "noise"])
def test_negative_setting_is_named(name):
    with pytest.raises(ValueError, match=name):
        make_gaussian_regression(**{name: -1})
