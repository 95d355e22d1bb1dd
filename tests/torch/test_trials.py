"""The refit of the last layer, against scikit-learn's solvers."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional as F

N = 120
KEPT = np.arange(N) % 5 > 0


def network(n_outputs, *after, bias=True):
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, n_outputs, bias), *after).double()


def features(model, X):
    return model[:2](X).detach().numpy()


@pytest.mark.parametrize(
    ("link", "loss_fn"), [(nn.Identity(), F.cross_entropy), (nn.LogSoftmax(1), F.nll_loss)]
)
def test_a_trial_of_a_classifier_is_a_logistic_regression(link, loss_fn, problem_of, device):
    model, X = network(3, link), torch.randn(N, 4, dtype=torch.float64)
    y, A = X[:, :3].argmax(dim=1), features(model, X)
    fit = problem_of(model.to(device), X, y, loss_fn).trial(KEPT)
    expected = LogisticRegression(C=1 / fit.penalty, tol=1e-9, max_iter=999).fit(A[KEPT], y[KEPT])
    np.testing.assert_allclose(log_softmax(fit.logits, 1), expected.predict_log_proba(A), atol=0.01)
    errors = expected.predict_proba(A) - np.eye(3)[y]
    np.testing.assert_allclose(fit.deltas, errors, atol=0.005)
    squares = (errors**2).sum(axis=1) * ((A**2).sum(axis=1) + 1)
    np.testing.assert_allclose(fit.gradients.row_squares(), squares, atol=0.01)


@pytest.mark.parametrize("bias", [True, False])
def test_a_trial_of_a_regressor_is_a_ridge_regression(bias, problem_of):
    model, X = network(2, bias=bias), torch.randn(N, 4, dtype=torch.float64)
    y, A = X[:, :2] + 1, features(model, X)
    fit = problem_of(model, X, y, F.mse_loss).trial(KEPT)
    expected = Ridge(fit.penalty, fit_intercept=bias).fit(A[KEPT], y[KEPT])
    np.testing.assert_allclose(fit.residuals, expected.predict(A) - y.numpy(), atol=1e-3)


@pytest.mark.parametrize("loss_fn", [F.mse_loss, F.l1_loss])
def test_a_trial_does_not_depend_on_the_units_of_the_target(loss_fn, problem_of):
    model, X = network(1), torch.randn(N, 4, dtype=torch.float64)
    y = model(X).detach() + 0.02 * torch.randn(N, 1)
    small = problem_of(model, X, y, loss_fn).trial(KEPT).residuals
    model[2].load_state_dict({name: 1e5 * value for name, value in model[2].state_dict().items()})
    large = problem_of(model, X, 1e5 * y, loss_fn).trial(KEPT).residuals
    assert small.std() < 0.025
    np.testing.assert_allclose(large / 1e5, small, atol=1e-3)


def test_other_layers_are_differentiated_through_the_refitted_one(problem_of):
    model, X = network(1), torch.randn(N, 4, dtype=torch.float64)
    y, A = X[:, :1], features(model, X)
    fit = problem_of(model, X, y, F.mse_loss, ["0"], batch_size=64).trial(KEPT)
    ridge = Ridge(A.var(axis=0).mean()).fit(A[KEPT], y[KEPT, 0])
    deltas = 2 * (ridge.predict(A)[:, None] - y.numpy()) * ridge.coef_ * (A > 0)
    squares = (deltas**2).sum(axis=1) * (X.square().sum(dim=1).numpy() + 1)
    assert fit.features is None
    np.testing.assert_allclose(fit.gradients.row_squares(), squares, rtol=0.02, atol=1e-3)


class Wave(nn.Module):
    def forward(self, x):
        return (30 * x).sin()


def test_without_a_last_layer_to_refit_a_trial_is_the_latest_network(problem_of):
    model, X = network(3, Wave()), torch.randn(N, 4, dtype=torch.float64)
    problem = problem_of(model, X, torch.arange(N) % 3, F.cross_entropy, batch_size=64)
    assert problem.fit(np.ones(N, dtype=bool)) is problem.trial(KEPT)
    assert "no last layer that can be refitted" in problem.caveats[0]


class FirstToken(nn.Module):
    def forward(self, x):
        return x[:, 0]


def pooling():
    return nn.Conv1d(2, 3, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten()


ENDS = {
    "pooled convolution": (pooling, F.cross_entropy, lambda A: A.mean(axis=2)),
    "then log softmax": (lambda: (*pooling(), nn.LogSoftmax(1)), F.nll_loss, lambda A: A.mean(2)),
    "whole convolution": (
        lambda: (nn.Conv1d(2, 3, 3), nn.Flatten()),
        F.cross_entropy,
        lambda A: A.reshape(N, 6),
    ),
    "one token": (lambda: (nn.Linear(3, 3), FirstToken()), F.cross_entropy, lambda A: A[:, 0]),
    "batch norm": (
        lambda: (nn.Flatten(), nn.Linear(6, 3), nn.BatchNorm1d(3)),
        F.cross_entropy,
        lambda A: A.reshape(N, 6),
    ),
}


@pytest.mark.parametrize("end", ENDS)
def test_another_end_is_refitted_as_a_logistic_regression(end, problem_of):
    layers, loss_fn, pool = ENDS[end]
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Unflatten(1, (2, 3)), *layers()).double()
    X = torch.randn(N, 4, dtype=torch.float64)
    y, A = X[:, :3].argmax(dim=1), pool(features(model, X).reshape(N, 2, 3))
    problem = problem_of(model, X, y, loss_fn, batch_size=64)
    fit = problem.trial(KEPT)
    expected = LogisticRegression(C=1 / fit.penalty, tol=1e-9, max_iter=999).fit(A[KEPT], y[KEPT])
    np.testing.assert_allclose(log_softmax(fit.logits, 1), expected.predict_log_proba(A), atol=0.01)
    assert "imitates" in problem.caveats[0]


def test_an_imitation_of_chances_stays_between_zero_and_one(problem_of):
    model = network(1, nn.BatchNorm1d(1), nn.Sigmoid())
    X = torch.randn(N, 4, dtype=torch.float64)
    y, A = (X[:, 0] > 0).double(), features(model, X)
    fit = problem_of(model, X, y, F.binary_cross_entropy, batch_size=64).trial(KEPT)
    expected = LogisticRegression(C=1 / fit.penalty, tol=1e-9).fit(A[KEPT], y[KEPT])
    np.testing.assert_allclose(np.diff(fit.logits)[:, 0], expected.decision_function(A), atol=0.01)
