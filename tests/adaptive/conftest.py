"""Small tables with known bad rows, and a way to run the default strategy on them."""

from types import SimpleNamespace

import numpy as np
import pytest

from sever import SeverClassifier, SeverRegressor
from sever.strategies import Adaptive
from sever.strategies.adaptive._judge import guilt


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fit():
    """Fit a regressor on floats and a classifier on the rest, and note the cases that were heard.

    A test of the procedure passes its own ``judge``, and so does not depend on the weights.
    """

    def fit(X, y, learner=None, judge=guilt, contamination="auto", strict=False, **given):
        heard = []

        class Noting(Adaptive):
            def _judge(self, case):
                heard.append(case)
                return judge(case)

        wrapper = SeverRegressor if y.dtype.kind == "f" else SeverClassifier
        settings = {"contamination": contamination, "strict": strict, "random_state": 0}
        model = wrapper(learner, strategy=Noting(), **settings).fit(X, y, **given)
        out, review = ~model.inlier_mask_, model.review_mask_
        marks = {mark for why in model.evidence_ + model.review_evidence_ for mark in why.marks}
        found = {"out": out, "review": review, "flagged": out | review, "marks": marks}
        return SimpleNamespace(model=model, heard=heard, **found)

    return fit


@pytest.fixture
def acquit():
    """A judge that lets every group go, which leaves the other rules on their own."""
    return lambda case: -99.0


@pytest.fixture
def linear(rng):
    """Normal columns, and a target that is twice the first plus noise, in random order."""

    def linear(n=600, d=4, noise=1.0):
        X = rng.normal(size=(n, d))
        return X, 2 * X[:, 0] + noise * rng.normal(size=n)

    return linear


def plant(m, spread, against, aside, shift=None, n=600, d=6, noise=1.0, grid=False, seed=0):
    """Return a linear table in which ``m`` scattered rows are a cluster, and which those are.

    The cluster lies at ``-against`` in the column that matters and at ``aside`` in another. Its
    targets are off by ``shift``. Without one, targets are signs and the cluster is labelled True.
    """
    rng = np.random.default_rng(seed)
    X, inside = rng.normal(size=(n, d)), rng.permutation(n) < m
    X = X.round(1) if grid else X
    X[inside] = spread * rng.normal(size=(m, d)) + np.r_[-against, aside, np.zeros(d - 2)]
    y = 2 * X[:, 0] + noise * rng.normal(size=n)
    return X, (y > 0) | inside if shift is None else y + shift * inside, inside


@pytest.fixture(name="plant")
def plant_fixture():
    return plant
