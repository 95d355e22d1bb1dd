"""Per-row gradients of any module, against plain autograd one row at a time."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional as F

from sever.torch import _operators, _sketch
from sever.torch._layers import evaluating
from sever.torch._operators import TensorMatrix, TensorOuter

# One more than two batches, so that the last batch is a single row.
N = 17
ALL = np.ones(N, dtype=bool)


def dense(operator):
    return operator.rmatmat(np.eye(operator.shape[0])).T


def autograd(model, X, y, loss_fn, parameters):
    rows = []
    for i in range(len(y)):
        loss = loss_fn(model.eval()(X[i : i + 1]), y[i : i + 1])
        parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
        rows.append(torch.cat([part.to_dense().flatten() for part in parts]))
    return torch.stack(rows).double().cpu().numpy()


def assert_same_geometry(found, expected, tolerance=1e-9):
    """The order of the columns is Sever's own, and inner products do not depend on it."""
    assert found.shape == expected.shape
    products = expected @ expected.T
    np.testing.assert_allclose(found @ found.T, products, atol=tolerance * products.max())


class Custom(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def perceptron():
    layers = [nn.Linear(6, 5), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(5, 4, bias=False)]
    return nn.Sequential(*layers, nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 3))


def convolutional(channels=2):
    layers = [nn.Unflatten(1, (1, 2, 3)), nn.Conv2d(1, channels, 2), nn.BatchNorm2d(channels)]
    return nn.Sequential(*layers, nn.Tanh(), nn.Flatten(), nn.Linear(2 * channels, 3))


def tied():
    model = nn.Sequential(nn.Linear(6, 3), nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    model[3].weight = model[1].weight
    return model


MODELS = {
    "linear": lambda: nn.Linear(6, 3),
    "perceptron": perceptron,
    "convolutional": convolutional,
    "tied": tied,
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(6, 3)),
    "called twice": lambda: Custom(lambda m, x: m.a(m.a(x).tanh())[:, :3], a=nn.Linear(6, 6)),
    "weight read directly": lambda: Custom(
        lambda m, x: (m.a(x).tanh() @ m.a.weight)[:, :3], a=nn.Linear(6, 2)
    ),
    "per token": lambda: Custom(lambda m, x: m.a(x.view(-1, 3, 2)).mean(1), a=nn.Linear(2, 3)),
    "unused layer": lambda: Custom(lambda m, x: m.a(x), a=nn.Linear(6, 3), b=nn.Linear(2, 2)),
    "branching": lambda: Custom(
        lambda m, x: m.a(x) * m.scale if x.isfinite().all() else None,
        a=nn.Linear(6, 3),
        scale=nn.Parameter(torch.ones(3)),
    ),
    "recurrent": lambda: Custom(
        lambda m, x: m.out(m.lstm(x.view(-1, 3, 2))[0][:, -1]),
        out=nn.Linear(4, 3),
        lstm=nn.LSTM(2, 4, batch_first=True),
    ),
    "transformer": lambda: Custom(
        lambda m, x: m.out(m.block(m.words((x > 0).long())).mean(1)),
        words=nn.Embedding(2, 4, sparse=True),
        block=nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        out=nn.Linear(4, 3),
    ),
}


def rows():
    return torch.randn(N, 6, dtype=torch.float64), torch.arange(N) % 3


@pytest.mark.parametrize("name", MODELS)
def test_all_parameters_of_any_module(name, problem_of, device):
    model, (X, y) = MODELS[name]().to(device, torch.float64), rows()
    fit = problem_of(model, X, y, F.cross_entropy, "all").fit(ALL)
    with torch.backends.cudnn.flags(enabled=False):
        expected = autograd(
            model, X.to(device), y.to(device), F.cross_entropy, [*model.parameters()]
        )
    assert fit.kind == "exact"
    assert_same_geometry(dense(fit.gradients), expected)
    np.testing.assert_allclose(fit.logits, model(X.to(device)).detach().cpu(), atol=1e-12)


@pytest.mark.parametrize(("name", "last"), [("perceptron", "6"), ("recurrent", "out")])
def test_the_default_is_the_last_layer_to_run(name, last, problem_of):
    model, (X, y) = MODELS[name]().double(), rows()
    layer = model.get_submodule(last)
    fit = problem_of(model, X, y, F.cross_entropy).fit(ALL)
    expected = autograd(model, X, y, F.cross_entropy, [layer.weight, layer.bias])
    np.testing.assert_allclose(dense(fit.gradients), expected, atol=1e-12)
    np.testing.assert_allclose(layer(torch.tensor(dense(fit.features))).detach(), fit.logits)
    np.testing.assert_allclose(fit.losses, F.cross_entropy(model(X), y, reduction="none").detach())


@pytest.mark.parametrize("layers", [["0"], ["4"], ["6", "0", "4"]], ids=str)
def test_chosen_layers_are_all_that_a_strategy_sees(layers, problem_of):
    model, (X, y) = perceptron().double(), rows()
    fit = problem_of(model, X, y, F.cross_entropy, layers).fit(ALL)
    parameters = [p for name in layers for p in model.get_submodule(name).parameters()]
    assert_same_geometry(dense(fit.gradients), autograd(model, X, y, F.cross_entropy, parameters))
    assert fit.features is None
    assert fit.logits.shape == (N, 3)


def test_all_leaves_out_frozen_parameters(problem_of):
    model = perceptron()
    model[:5].requires_grad_(False)
    assert problem_of(model, *rows(), F.cross_entropy, "all").fit(ALL).gradients.shape == (N, 15)


def test_long_gradients_are_sketched_a_few_rows_at_a_time(problem_of, device, monkeypatch):
    model, (X, y) = convolutional(600).to(device, torch.float64), rows()
    fit = problem_of(model, X, y, F.cross_entropy, ["1", "2"]).fit(ALL)
    assert (fit.kind, fit.gradients.shape) == ("sketch", (N, _sketch.WIDTH))
    exact = autograd(model, X.to(device), y.to(device), F.cross_entropy, [*model[:3].parameters()])
    found, norms = dense(fit.gradients), np.linalg.norm(exact, axis=1)
    errors = (found @ found.T - exact @ exact.T) / np.outer(norms, norms)
    assert abs(errors).max() < 5 * _sketch.WIDTH**-0.5

    monkeypatch.setattr(_sketch, "_CHUNK_ENTRIES", 3 * exact.shape[1])
    again = problem_of(model, X, y, F.cross_entropy, ["1", "2"], batch_size=5).fit(ALL)
    np.testing.assert_allclose(dense(again.gradients), found, atol=1e-12)


WEIGHTS = torch.tensor([1.0, 2.0, 5.0], dtype=torch.float64)


class Wrapper(nn.Module):
    reduction = "mean"

    def __init__(self):
        super().__init__()
        self.inner = nn.CrossEntropyLoss(WEIGHTS)

    def forward(self, outputs, targets):
        return self.inner(outputs, targets)


@pytest.mark.parametrize(
    "loss_fn",
    [
        Wrapper(),
        lambda out, y: F.cross_entropy(out, y, WEIGHTS),
        lambda out, y, reduction="mean": F.nll_loss(out.log_softmax(1), y, weight=WEIGHTS),
        nn.CrossEntropyLoss(WEIGHTS.float()),
        partial(F.cross_entropy, weight=WEIGHTS, reduction="sum"),
        lambda out, y: (WEIGHTS[y] * F.cross_entropy(out, y, reduction="none")).mean(),
        lambda out, y: sum(
            F.cross_entropy(o, c) * WEIGHTS[int(c)] for o, c in zip(out, y, strict=True)
        ),
    ],
    ids=["wrapper", "lambda", "idle reduction", "module", "function", "custom", "not vectorised"],
)
@pytest.mark.parametrize("layers", ["last", "all"])
def test_any_form_of_loss_keeps_its_class_weights(loss_fn, layers, problem_of):
    model, (X, y) = convolutional().double(), rows()
    fit = problem_of(model, X, y, loss_fn, layers).fit(ALL)
    parameters = [*(model if layers == "all" else model[-1]).parameters()]
    plain = autograd(model, X, y, F.cross_entropy, parameters)
    assert_same_geometry(dense(fit.gradients), WEIGHTS[y, None].numpy() * plain)
    assert getattr(loss_fn, "reduction", "mean") == "mean"


@pytest.mark.parametrize("last", [True, False])
def test_layers_that_run_on_every_token_are_sketched_from_their_factors(
    last, problem_of, device, monkeypatch
):
    monkeypatch.delattr(_sketch.Sketch, "__call__")
    model = nn.Sequential(nn.Linear(30, 40), nn.Tanh(), nn.Linear(40, 1100)).to(device).double()
    X, y = torch.randn(N, 8, 30).double() + torch.randn(30), torch.randint(2, (N, 8))

    def loss_fn(out, y):
        return F.cross_entropy(out.transpose(1, 2), y)

    problem = problem_of(model, X, y, loss_fn, "last" if last else "all")
    found = dense(problem.fit(ALL).gradients)
    parameters = [*(model[2] if last else model).parameters()]
    exact = autograd(model, X.to(device), y.to(device), loss_fn, parameters)
    norms = np.linalg.norm(exact, axis=1)
    errors = (found @ found.T - exact @ exact.T) / np.outer(norms, norms)
    assert abs(errors).max() < 5 * _sketch.WIDTH**-0.5
    assert "sketched" in problem.caveats[0]


def test_time_is_not_taken_for_the_rows_where_their_sizes_agree(problem_of):
    model = Custom(lambda m, x: m.a(x.transpose(0, 1))[-1], a=nn.Linear(400, 3)).double()
    X, y = torch.randn(N, 8, 400).double(), torch.arange(N) % 3
    found = problem_of(model, X, y, F.cross_entropy, "all").fit(ALL).gradients.row_squares()
    exact = autograd(model, X, y, F.cross_entropy, [*model.parameters()])
    np.testing.assert_allclose(found, (exact**2).sum(axis=1), rtol=0.2)


@pytest.mark.parametrize(
    ("link", "loss_fn"),
    [(nn.Identity(), F.binary_cross_entropy_with_logits), (nn.Sigmoid(), F.binary_cross_entropy)],
    ids=["logits", "chances"],
)
def test_several_labels_each_have_the_error_of_their_chance(link, loss_fn, problem_of):
    model, X = nn.Sequential(nn.Linear(6, 3), link).double(), rows()[0]
    y = (X[:, :3] > 0).double()
    fit = problem_of(model, X, y, loss_fn).fit(ALL)
    np.testing.assert_allclose(fit.residuals, model[0](X).sigmoid().detach() - y)
    np.testing.assert_array_equal(fit.targets, y)


@pytest.mark.parametrize("squeezes", [False, True])
@pytest.mark.parametrize("shape", [(N,), (N, 1)], ids=str)
def test_a_column_is_never_broadcast_against_a_vector(squeezes, shape, problem_of):
    model = Custom(
        lambda m, x: m.a(x).squeeze() if squeezes else m.a(x), a=nn.Linear(6, 1)
    ).double()
    X, y = rows()[0], torch.randn(shape, dtype=torch.float64)
    fit = problem_of(model, X, y, F.huber_loss).fit(ALL)
    errors = (model.a(X) - y.view(N, 1)).detach().numpy()
    np.testing.assert_allclose(fit.residuals, errors)
    np.testing.assert_allclose(fit.deltas, errors.clip(-1, 1))


def test_outputs_on_another_scale_than_the_targets_have_pearsons_residual(problem_of):
    model, X, y = nn.Linear(6, 1).double(), rows()[0], torch.arange(N).double()[:, None]
    fit = problem_of(model, X, y, nn.PoissonNLLLoss()).fit(ALL)
    means = model(X).exp().detach()
    np.testing.assert_allclose(fit.residuals, (means - y) / means.sqrt())
    assert fit.targets is None


@pytest.mark.parametrize(
    ("width", "loss_fn", "encode"),
    [
        (3, F.cross_entropy, lambda X: X[:, :3].softmax(dim=1)),
        (2, lambda out, y: F.gaussian_nll_loss(out[:, 0], y, out[:, 1].exp()), lambda X: X[:, 0]),
    ],
    ids=["soft labels", "mean and variance"],
)
def test_other_targets_are_described_by_gradients_alone(width, loss_fn, encode, problem_of):
    model, X = nn.Linear(6, width).double(), rows()[0]
    fit = problem_of(model, X, encode(X), loss_fn).fit(ALL)
    assert fit.residuals is None
    assert fit.logits is None
    assert fit.gradients.row_squares().all()


@pytest.mark.parametrize(
    ("width", "link", "loss_fn", "encode"),
    [
        (1, nn.Identity(), F.binary_cross_entropy_with_logits, lambda y: y.float()),
        (1, nn.Sigmoid(), nn.BCELoss(), lambda y: y.bool()),
        (2, nn.LogSoftmax(1), F.nll_loss, lambda y: y),
        (2, nn.Softmax(1), F.mse_loss, lambda y: F.one_hot(y).float()),
        (1, nn.Identity(), F.soft_margin_loss, lambda y: 2.0 * y - 1),
        (2, nn.Identity(), F.cross_entropy, lambda y: 0.8 * F.one_hot(y) + 0.1),
    ],
    ids=["logit", "probability", "log softmax", "one-hot", "signs", "smoothed"],
)
def test_any_classifier_gives_log_odds(width, link, loss_fn, encode, problem_of):
    model, X, y = nn.Sequential(nn.Linear(6, width), link).double(), rows()[0], torch.arange(N) % 2
    problem = problem_of(model, X, encode(y), loss_fn)
    scores = model[0](X).detach().numpy()
    np.testing.assert_array_equal(problem.codes, y)
    np.testing.assert_allclose(
        np.diff(problem.fit(ALL).logits), scores if width == 1 else np.diff(scores)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_the_model_runs_in_its_own_precision_and_the_rows_stay_with_it(dtype, problem_of, device):
    model, (X, y) = convolutional().to(device, dtype), rows()
    seen = set()
    model[1].register_forward_pre_hook(lambda _, args: seen.add(args[0].dtype))
    problem = problem_of(model, X, y, F.cross_entropy, "all")
    fit = problem.fit(ALL)
    assert np.isfinite(problem.trial(np.arange(N) > 2).losses).all()
    assert seen == {dtype}
    stored = fit.gradients.parts[-1].rows
    assert (stored.device.type, stored.dtype) == (device, torch.float32)
    exact = deepcopy(model).to("cpu", torch.float64)
    expected = autograd(exact, X, y, F.cross_entropy, [*exact.parameters()])
    assert_same_geometry(dense(fit.gradients), expected, max(8 * torch.finfo(dtype).eps, 5e-3))


@pytest.mark.parametrize("layers", ["last", "all"])
def test_the_model_and_the_random_state_are_left_as_found(layers, problem_of):
    model, (X, y) = perceptron().double(), rows()
    F.cross_entropy(model(X), y).backward()
    model[2].eval()
    model[0].bias.requires_grad_(False).grad = None

    def state():
        return {
            "modes": [(module.training, len(module._forward_hooks)) for module in model.modules()],
            "values": {name: value.tolist() for name, value in model.state_dict().items()},
            "parameters": [(id(p), p.requires_grad, str(p.grad)) for p in model.parameters()],
            "random": torch.get_rng_state().tolist(),
        }

    before = state()
    problem_of(model, X, y, F.cross_entropy, layers).trial(np.arange(N) > 2)
    assert state() == before


@pytest.mark.parametrize("factored", [False, True])
def test_operators_agree_with_the_explicit_matrix(factored, device, monkeypatch):
    monkeypatch.setattr(_operators, "_BLOCK_ENTRIES", 40)
    rng = np.random.default_rng(0)
    deltas, inputs = rng.standard_normal((N, 3)), rng.standard_normal((N, 4))
    G = np.einsum("nc,nd->ncd", deltas, inputs).reshape(N, 12)
    on = partial(torch.tensor, device=device)
    operator = TensorOuter(on(deltas), on(inputs)) if factored else TensorMatrix(on(G))
    V, U = rng.standard_normal((12, 2))[:, ::-1], rng.standard_normal((N, 2))
    weights, center = rng.uniform(size=N), rng.uniform(size=12)
    for found, expected in [
        (operator.matmat(V), G @ V),
        (operator.rmatmat(U), G.T @ U),
        (operator.row_squares(), (G**2).sum(axis=1)),
        (operator.row_squares(center), G**2 @ center),
        (operator.column_squares(weights), weights @ G**2),
        (operator.gram(weights, center), (G - center).T * weights @ (G - center)),
        (operator.take(np.array([1, 4, 9])).matmat(V), G[[1, 4, 9]] @ V),
        (operator.take(np.arange(0)).matmat(V), G[:0] @ V),
    ]:
        np.testing.assert_allclose(found, expected)


def test_recurrent_layers_leave_a_chosen_precision_alone(request):
    if not hasattr(torch.backends.cudnn, "conv"):
        pytest.skip("this PyTorch has no fp32_precision")
    conv = torch.backends.cudnn.conv
    request.addfinalizer(partial(setattr, conv, "fp32_precision", conv.fp32_precision))
    conv.fp32_precision = "ieee"
    with evaluating(nn.LSTM(2, 2)):
        assert not torch.backends.cudnn.enabled
    assert torch.backends.cudnn.enabled
    assert conv.fp32_precision == "ieee"
