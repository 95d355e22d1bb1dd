import numpy as np
import pytest


@pytest.fixture(scope="session")
def make():
    """Data for a kind of target, whose first twentieth is a tight group with wrong targets."""

    def make(target, n=600, d=6):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n, d))
        signal = X @ rng.standard_normal((d, 3))
        bad = n // 20
        X[:bad] = 2 * X[np.argmin(signal[:, 0] - signal[:, 1:].max(axis=1))] + X[:bad] / 10
        noisy = 2 * signal + rng.gumbel(size=(n, 3))
        y, wrong = {
            "number": (noisy[:, 0], 20),
            "numbers": (noisy, 20),
            "count": (rng.poisson(np.exp(1 + signal[:, 0] / 4)), 30),
            "two": (np.where(noisy[:, 0] > noisy[:, 1:].max(axis=1), "a", "b"), "a"),
            "three": (np.array(list("abc"))[noisy.argmax(axis=1)], "a"),
        }[target]
        y[:bad] = wrong
        return X * np.geomspace(0.5, 2, d) + 1, y

    return make
