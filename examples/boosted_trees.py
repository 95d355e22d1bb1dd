"""Harden boosted trees on a DataFrame in which some monthly rents were entered as quarterly."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error

from sever import SeverRegressor

rng = np.random.default_rng(0)


def flats(n):
    rates = pd.Series({"center": 24.0, "harbour": 19.0, "hills": 15.0, "suburbs": 11.0})
    district = rng.choice(rates.index, n)
    area, age = rng.uniform(25, 120, n).round(), rng.integers(0, 80, n)
    rent = rates[district].to_numpy() * area * (1 - age / 400) + rng.normal(0, 60, n)
    known_age = np.where(rng.random(n) < 0.1, np.nan, age)
    frame = pd.DataFrame({"district": pd.Categorical(district), "area": area, "age": known_age})
    return frame, rent.round()


(X, y), (X_test, y_test) = flats(1500), flats(1500)
mistyped = rng.random(len(y)) < 0.04
y[mistyped] *= 3

# LightGBM's and XGBoost's regressors go in the same place.
learner = HistGradientBoostingRegressor(max_iter=50, max_leaf_nodes=12)
plain = clone(learner).fit(X, y)
hardened = SeverRegressor(learner, random_state=0).fit(X, y)

errors = {}
for name, model in [("plain", plain), ("hardened", hardened)]:
    errors[name] = root_mean_squared_error(y_test, model.predict(X_test))
    print(f"{name:>8}: test error {errors[name]:.0f}")

removed = ~hardened.inlier_mask_
print(
    f"Removed {removed[mistyped].sum()} of {mistyped.sum()} mistyped rows and "
    f"{removed[~mistyped].sum()} others, with gradients of the kind {hardened.gradient_kind_!r}."
)
print(X.assign(rent=y, score=hardened.outlier_scores_).nlargest(5, "score"))
