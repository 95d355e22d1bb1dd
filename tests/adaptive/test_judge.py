"""Each figure that the judge weighs, on a case that turns on it."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier


@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param(
            {"m": 5, "spread": 0.02, "against": 2, "aside": 2, "d": 3}, id="misfit and neighbours"
        ),
        pytest.param(
            {"m": 60, "spread": 0.5, "against": 3, "aside": 4, "d": 20, "grid": True, "noise": 0.5},
            id="damage",
        ),
        pytest.param(
            {"m": 15, "spread": 0.5, "against": 1, "aside": 7, "shift": 8, "grid": True},
            id="second, made up and unnatural",
        ),
    ],
)
def test_a_figure_convicts(fit, plant, cluster):
    X, y, bad = plant(**cluster)
    result = fit(X, y)
    assert (result.model.outlier_groups_[bad] == 0).mean() > 0.9
    assert result.model.evidence_[0].kind == "group"
    assert result.out[~bad].sum() < 3


@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param({"m": 15, "spread": 1, "against": 2, "aside": 2, "shift": 2}, id="base"),
        pytest.param({"m": 100, "spread": 0.2, "against": 3, "aside": 0, "shift": 2}, id="overlap"),
        pytest.param({"m": 5, "spread": 0.02, "against": 2, "aside": 7, "shift": 3}, id="size"),
        pytest.param({"m": 5, "spread": 0.02, "against": 1, "aside": 0, "noise": 0.5}, id="share"),
        pytest.param(
            {"m": 100, "spread": 0.2, "against": 0.5, "aside": 0, "grid": True}, id="of class"
        ),
    ],
)
def test_a_figure_spares_a_cluster_that_may_be_true(fit, plant, cluster):
    X, y, _ = plant(**cluster)
    result = fit(X, y)
    assert result.heard
    assert not result.out.any()


def test_a_bend_is_the_learners_fault(fit, rng):
    X = rng.uniform(-1, 1, size=(1500, 2))
    y = 20 * X[:, 1] + 3 * (np.abs(X[:, 0]) > 0.92) + 0.3 * rng.normal(size=1500)
    assert fit(X, y).out.mean() < 0.02


def test_rows_that_repeat_as_all_rows_do_are_not_clear_of_them(fit, rng):
    X = np.repeat(rng.normal(size=(40, 3)), 15, axis=0)
    result = fit(X, X[:, 0] + rng.normal(size=40).repeat(15) > 0)
    assert min(case.figures["overlap"] for case in result.heard) > 0.9
    assert not result.out.any()


def test_rows_of_a_rare_class_are_unlikely_anywhere(fit, linear):
    X, y = linear(1500, noise=2)
    result = fit(X, y > 4)
    cases = [case for case in result.heard if (y[case.rows] > 4).all()]
    assert cases
    for case in cases:
        assert np.sinh(case.figures["misfit"]) < case.evidence.figures["misfit"] - 2
    assert not result.out.any()


def test_a_group_that_fits_does_no_damage(fit, plant):
    X, y, cluster = plant(40, spread=0.02, against=1, aside=2, shift=0)
    result = fit(X, y)
    assert max(c.figures["damage"] for c in result.heard if cluster[c.rows].all()) < 0.2
    assert not result.flagged[cluster].any()


def test_a_learner_that_memorises_has_weights_of_its_own(fit, plant):
    X, y, _ = plant(30, spread=0.5, against=3, aside=0, d=3, noise=0.5)
    kinds = {case.kind for case in fit(X, y, KNeighborsClassifier()).heard}
    assert "labels, flexible" in kinds
    assert "labels, varied" not in kinds


def test_rows_picked_out_of_a_crowd_are_not_tight(fit, plant):
    X, y, crowd = plant(200, spread=0.1, against=-2, aside=1, shift=0)
    y[crowd & (np.arange(600) < 60)] = y.max() + 0.1
    case = next(case for case in fit(X, y).heard if case.candidate.search == "targets")
    assert case.figures["made_up"] < 0.3


def test_one_target_for_varied_rows_is_unnatural(fit, plant):
    X, y, region = plant(40, spread=1, against=0, aside=5, shift=0)
    unnatural = []
    for jitter in (0, 1e-3):
        y[region] = 4 + jitter * np.arange(40)
        heard = fit(X, y).heard
        unnatural.append(max(c.figures["unnatural"] for c in heard if region[c.rows].mean() > 0.8))
    assert unnatural[0] > unnatural[1] + 0.1


@pytest.mark.parametrize("seed", range(2))
def test_a_model_with_many_columns_misses_any_rows_that_it_has_not_seen(fit, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 100))
    X[:12] = X[0] + 0.4 * X[:12]
    heard = fit(X, X[:, 0] + rng.normal(size=120), LinearRegression()).heard
    assert max(case.evidence.figures["misfit"] for case in heard) < 3


def test_a_kind_of_its_own_that_a_line_cannot_reach_is_at_home(fit, rng):
    centers = 2.5 * rng.normal(size=(7, 4))
    # The last kind belongs to class 0, and lies beyond class 1.
    centers[6] = centers[1] + (centers[1] - centers[0]) / 2
    kinds = rng.choice(7, 1400, p=[0.11, *[0.164] * 5, 0.07])
    result = fit(centers[kinds] + rng.normal(size=(1400, 4)), kinds % 6)
    theirs = [case for case in result.heard if (kinds[case.rows] == 6).mean() > 0.9]
    assert max(case.figures["at_home"] for case in theirs) > 0.5
    assert result.out[kinds == 6].mean() < 0.1


def test_a_group_that_costs_the_others_more_than_its_rows_is_not_at_home(fit, rng):
    X = rng.normal(size=(1650, 60))
    y, bad = X[:, 0] > 0, np.arange(1650) < 150
    X[bad] = 0.8 * X[bad] - 8 * np.where(y[bad], 1, -1)[:, None] * np.eye(60)[0]
    assert fit(X, y).out[bad].mean() > 0.9
