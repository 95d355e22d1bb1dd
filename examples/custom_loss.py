"""Harden a loss that no estimator offers: regression on a sensor that reads at most 1.5.

This is the Tobit model with known noise. `sever.minimize` needs two functions: one that fits on a
subset of the rows, and one that gives every row's gradient.
"""

import numpy as np
from scipy import optimize, stats

import sever

LIMIT, NOISE = 1.5, 0.3

rng = np.random.default_rng(0)
truth = np.array([1.0, -0.5, 0.8, 0.0, 0.3])
X = rng.standard_normal((1000, 5))
y = np.minimum(X @ truth + NOISE * rng.standard_normal(1000), LIMIT)
# Forty planted readings, low where the truth is high.
X[:40] = truth + 0.2 * rng.standard_normal((40, 5))
y[:40] = -3


def losses_and_gradients(w):
    z = (X @ w - y) / NOISE
    log_above = stats.norm.logcdf(z)
    losses = np.where(y < LIMIT, z**2 / 2, -log_above)
    slopes = np.where(y < LIMIT, z, -np.exp(stats.norm.logpdf(z) - log_above))
    return losses, slopes[:, None] * X / NOISE


def learn(mask):
    def objective(w):
        losses, gradients = losses_and_gradients(w)
        return losses[mask].mean(), gradients[mask].mean(axis=0)

    return optimize.minimize(objective, np.zeros(5), jac=True).x


plain = learn(np.ones(len(y), dtype=bool))
result = sever.minimize(learn, lambda w: losses_and_gradients(w)[1], len(y), random_state=0)

distances = {}
for name, w in [("plain", plain), ("hardened", result.model)]:
    distances[name] = np.linalg.norm(w - truth)
    print(f"{name:>8}: {distances[name]:.3f} from the true weights")

removed = ~result.inlier_mask
print(f"Removed {removed[:40].sum()} of 40 planted rows and {removed[40:].sum()} others.")
