"""The paper's two Gaussian data sets."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from sever._common.types import Seed
from sever.datasets._split import Split


def make_gaussian_regression(
    n_samples: int = 5000,
    n_features: int = 500,
    *,
    n_test: int = 5000,
    noise: float = 0.1,
    random_state: Seed = None,
) -> Split:
    """Generate the paper's synthetic ridge data, ``y = w.x + noise * z``.

    ``x`` and ``z`` are standard normal, and ``w`` is a random unit vector.

    Parameters
    ----------
    n_samples, n_features : int, default=5000, 500
        Shape of the training set.
    n_test : int, default=5000
        Number of test rows. It does not affect the training rows.
    noise : float, default=0.1
        Standard deviation of the noise.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Split
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    check_scalar(n_test, "n_test", Integral, min_val=0)
    check_scalar(noise, "noise", Real, min_val=0)
    rng = np.random.default_rng(random_state)
    coef = rng.standard_normal(n_features)
    coef /= np.linalg.norm(coef)
    X_train = rng.standard_normal((n_samples, n_features))
    y_train = rng.normal(X_train @ coef, noise)
    X_test = rng.standard_normal((n_test, n_features))
    return Split(X_train, X_test, y_train, rng.normal(X_test @ coef, noise))


def make_gaussian_classification(
    n_samples: int = 5000,
    n_features: int = 500,
    *,
    n_test: int = 5000,
    noise: float = 0.1,
    random_state: Seed = None,
) -> Split:
    """Generate the paper's synthetic SVM data, ``y = sign(w.x + noise * z)``.

    Parameters
    ----------
    n_samples, n_features, n_test, noise, random_state
        As in :func:`make_gaussian_regression`.

    Returns
    -------
    Split
        With labels -1 and +1.
    """
    X_train, X_test, y_train, y_test = make_gaussian_regression(
        n_samples, n_features, n_test=n_test, noise=noise, random_state=random_state
    )
    return Split(X_train, X_test, np.where(y_train > 0, 1, -1), np.where(y_test > 0, 1, -1))
