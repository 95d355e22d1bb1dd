"""Gradient descent and Sever on parameters that are confined to a domain."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy import sparse

from sever import minimize_in_ball, robust_gradient_descent
from sever.gradients import Matrix
from sever.strategies import SeverWarning

GOOD = np.random.default_rng(0).normal([3, -4, 0], 1, size=(950, 3))
ROWS = np.vstack([GOOD, np.full((50, 3), 12.0)])
MEAN = GOOD.mean(axis=0)


def gradients(w):
    """Those of half the squared distance, whose minimum in a domain is the mean's projection."""
    return w - ROWS


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, MEAN),
        ({"step_size": 0.5}, MEAN),
        ({"radius": 2}, 2 * MEAN / norm(MEAN)),
        ({"radius": 50}, MEAN),
        ({"radius": np.inf}, MEAN),
        ({"project": lambda w: np.clip(w, 0, 2)}, np.clip(MEAN, 0, 2)),
    ],
)
def test_descent_ends_at_the_projection_of_the_good_rows_mean(settings, expected):
    result = robust_gradient_descent(gradients, [9, 9, 9], random_state=0, **settings)
    assert result.success
    assert not result.inlier_mask[950:].any()
    assert_allclose(result.x, expected, atol=0.03)


@pytest.mark.parametrize("form", [sparse.csr_matrix, Matrix])
def test_descent_takes_gradients_in_other_forms(form):
    result = robust_gradient_descent(lambda w: form(gradients(w)), np.zeros(3), random_state=0)
    assert_allclose(result.x, MEAN, atol=0.03)


def test_descent_says_when_it_has_not_finished():
    result = robust_gradient_descent(gradients, np.zeros(3), max_iter=2)
    assert (result.success, result.nit) == (False, 2)
    assert "max_iter" in result.message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"gradients": lambda w: gradients(w).mean(axis=0)}, "not their mean"),
        ({"gradients": lambda w: gradients(w) * np.nan}, "NaN or infinity"),
        ({"gradients": lambda w: np.vstack([gradients(w), [np.inf] * 3])}, "NaN or infinity"),
        ({"w0": np.zeros((3, 1))}, "must be a vector"),
        ({"radius": 1, "project": abs}, "not both"),
        ({"radius": 0}, "radius"),
        ({"step_size": -1}, "step_size"),
        ({"contamination": 0.5}, "contamination"),
    ],
)
def test_descent_names_bad_input(changes, words):
    with pytest.raises(ValueError, match=words):
        robust_gradient_descent(**{"gradients": gradients, "w0": np.zeros(3), **changes})


def learn(mask, center, radius):
    offset = ROWS[mask].mean(axis=0) - center
    return center + offset * radius / max(norm(offset), radius)


def in_ball(learn=learn, **changes):
    settings = {"center": np.zeros(3), "radius": 1000, "sigma": 1, "sigma_slope": 0.5, **changes}
    return minimize_in_ball(learn, gradients, 1000, random_state=0, **settings)


@pytest.mark.parametrize("radius", [1e2, 1e6])
def test_a_shrinking_ball_frees_the_error_from_the_first_radius(radius):
    assert norm(in_ball(radius=radius).model - MEAN) > 1
    result = in_ball(radius=radius, strong_convexity=1, contamination=0.05)
    assert norm(result.model - MEAN) < 0.2
    assert len({done.step for done in result.history}) < 2 * np.log(radius)


def test_a_ball_that_cannot_shrink_is_reported():
    with pytest.warns(SeverWarning, match="cannot shrink"):
        result = in_ball(strong_convexity=0.1, contamination=0.05)
    assert {done.step for done in result.history} == {"radius 1e+03"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"learn": lambda mask, center, radius: center + radius}, "within radius"),
        ({"strong_convexity": 1}, "contamination must be"),
        ({"radius": -1}, "radius"),
        ({"sigma": 0}, "sigma"),
    ],
)
def test_a_ball_names_bad_input(changes, words):
    with pytest.raises(ValueError, match=words):
        in_ball(**changes)
