import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from sever import SeverClassifier, SeverRegressor


@pytest.mark.parametrize("estimator", [SeverClassifier, SeverRegressor])
@pytest.mark.parametrize("was_fitted", [False, True])
def test_a_failed_fit_leaves_no_model(estimator, was_fitted):
    X, y = np.random.default_rng(0).standard_normal((40, 2)), np.arange(40) % 2
    model = estimator(random_state=0)
    if was_fitted:
        model.fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert not hasattr(model, "inlier_mask_")
    with pytest.raises(NotFittedError):
        model.predict(X)
    for method in (model.score, model.audit, model.screen):
        with pytest.raises(NotFittedError):
            method(X, y)
