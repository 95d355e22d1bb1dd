"""`sever.torch.fit` as a user calls it."""

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, TensorDataset

import sever
from sever.strategies import Evidence, Result, Strategy

N, PLANTED = 500, 25
PAPER = {"strategy": "paper", "contamination": 0.05, "random_state": 0}


def sample(task, n):
    X = torch.randn(n, 4)
    if task == "regression":
        return X, X[:, :1] + X[:, 1:2].abs() + 0.3 * torch.randn(n, 1)
    y = torch.randint(3, (n,))
    return X + 3.3 * torch.eye(4)[y], y


def planted(task):
    """Rows from one side of the data, where they contradict their neighbours."""
    X, y = sample(task, 2 * N)
    if task == "regression":
        rows = torch.nonzero(X[:, 0] < -0.7)[:PLANTED, 0]
        return X[rows], y[rows] + 6
    rows = (X - torch.tensor([4, -0.5, 0, 0])).norm(dim=1).argsort()[:PLANTED]
    return X[rows], torch.ones(PLANTED, dtype=torch.long)


class Trainer:
    def __init__(self, task, device="cpu"):
        self.loss_fn = F.mse_loss if task == "regression" else F.cross_entropy
        self.width = 1 if task == "regression" else 3
        self.device = device
        self.calls = []

    def __call__(self, subset):
        self.calls.append(subset.indices)
        return self.on(*subset.dataset[subset.indices])

    def on(self, X, y):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, self.width))
        model, X, y = model.to(self.device), X.to(self.device), y.to(self.device)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.05, weight_decay=2e-3)
        for _ in range(80):
            optimizer.zero_grad()
            self.loss_fn(model(X), y).backward()
            optimizer.step()
        model.n_rows = len(y)
        return model

    def error(self, model, X, y):
        outputs = model(X.to(self.device)).detach().cpu()
        return ((outputs - y) ** 2 if self.width == 1 else outputs.argmax(1) != y).float().mean()


@pytest.mark.parametrize("layers", ["last", "all"])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_clean_data_comes_to_no_harm(task, layers):
    train, clean, test = Trainer(task), sample(task, N), sample(task, 3000)
    result = sever.torch.fit(
        train, TensorDataset(*clean), train.loss_fn, layers=layers, random_state=0
    )
    assert len(train.calls) <= 4
    assert result.inlier_mask.mean() >= 0.98
    assert train.error(result.model, *test) <= 1.1 * train.error(train.on(*clean), *test)


@pytest.mark.parametrize("layers", ["last", "all"])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_four_trainings_undo_four_fifths_of_the_damage(task, layers, device):
    train, clean, test = Trainer(task, device), sample(task, N), sample(task, 3000)
    attacked = [torch.cat(pair) for pair in zip(clean, planted(task), strict=True)]
    result = sever.torch.fit(
        train, TensorDataset(*attacked), train.loss_fn, layers=layers, random_state=0
    )
    best = train.error(train.on(*clean), *test)
    damage = train.error(train.on(*attacked), *test) - best
    assert damage > 0.2 * best
    assert train.error(result.model, *test) - best <= 0.2 * damage
    assert len(train.calls) <= 4
    assert np.flatnonzero(result.inlier_mask).tolist() in train.calls
    assert result.model.n_rows == result.inlier_mask.sum()


@pytest.mark.parametrize("settings", [PAPER, {"random_state": 0}], ids=["paper", "adaptive"])
def test_trusted_rows_stay(settings):
    train, (X, y) = Trainer("regression"), sample("regression", 200)
    y[:4] += 30
    result = sever.torch.fit(train, TensorDataset(X, y), F.mse_loss, trusted=[0, 1], **settings)
    assert result.inlier_mask[:4].tolist() == [True, True, False, False]


def slipped():
    X, y = sample("regression", 200)
    y[:4] += 30
    return TensorDataset(X, y)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode], ids=["no_grad", "inference"]
)
def test_gradients_that_the_caller_switched_off(mode):
    dataset = slipped()
    with mode():
        result = sever.torch.fit(Trainer("regression"), dataset, F.mse_loss, **PAPER)
        assert not torch.is_grad_enabled()
    assert not result.inlier_mask[:4].any()
    assert result.caveats == []


def test_a_loss_that_is_no_sum_over_rows_is_said_to_be_approximate():
    with pytest.warns(UserWarning, match="approximate"):
        result = sever.torch.fit(
            lambda rows: nn.Linear(4, 1), slipped(), lambda *a: F.mse_loss(*a).sqrt(), **PAPER
        )
    assert "approximate" in result.audit().remarks[-1]


class Doubting(Strategy):
    """Puts the rows of the first source up for review."""

    def select(self, problem, contamination, rng, progress):
        n, doubts = problem.n_samples, np.where(problem.sources[0].codes == 0, 0, -1)
        fields = np.ones(n, bool), np.zeros(n), np.full(n, -1), [], [], "converged"
        return Result(*fields, review_groups=doubts, review_evidence=[Evidence("source", "Odd.")])


@pytest.mark.parametrize("strict", [False, True])
def test_sources_reach_the_strategy_and_strict_removes_its_doubts(strict):
    train, source = Trainer("regression"), ["a"] * 4 + ["b"] * 196
    result = sever.torch.fit(train, slipped(), strategy=Doubting(), source=source, strict=strict)
    flagged = ~result.inlier_mask if strict else result.review_mask
    assert np.flatnonzero(flagged).tolist() == [0, 1, 2, 3]
    assert result.model.n_rows == 200 - 4 * strict
    assert {one["name"] for one in result.audit().to_dict()["sources"]} == {"a", "b"}


def test_the_audit_shows_the_suspects_without_training_again():
    train, dataset = Trainer("regression"), slipped()
    result = sever.torch.fit(train, dataset, F.mse_loss, **PAPER)
    train.calls.clear()
    audit = result.audit([f"scan{i}.png" for i in range(200)])
    frame, (X, y) = audit.to_frame(), dataset.tensors
    np.testing.assert_array_equal(frame["suspect"], ~result.inlier_mask)
    np.testing.assert_allclose(frame["actual"], y[:, 0])
    np.testing.assert_allclose(frame["predicted"], result.model(X)[:, 0].detach(), atol=1e-5)
    assert "scan2.png" in audit.to_html()
    assert not train.calls
    with pytest.raises(ValueError, match="had 200 rows"):
        result.audit(["one"])


def test_several_inputs_of_uneven_length_in_a_plain_list():
    class Words(nn.Module):
        def __init__(self):
            super().__init__()
            self.words = nn.Embedding(5, 3, padding_idx=0)
            self.out = nn.Linear(3, 1)

        def forward(self, text, offset):
            return self.out(self.words(text["ids"]).sum(dim=1) / text["lengths"]) + offset

    def collate(items):
        ids, offsets, targets = zip(*items, strict=True)
        text = {"ids": pad_sequence(ids, True), "lengths": torch.tensor([[len(i)] for i in ids])}
        return text, torch.tensor(offsets)[:, None], torch.tensor(targets)

    items = [(torch.randint(5, (1 + i % 7,)), i / 40, 50.5 * (i == 3)) for i in range(40)]
    result = sever.torch.fit(
        lambda rows: Words(),
        items,
        F.mse_loss,
        layers="all",
        collate_fn=collate,
        batch_size=3,
        **PAPER,
    )
    assert not result.inlier_mask[3]
    assert result.outlier_scores.argmax() == 3


def test_an_output_for_every_token_needs_no_last_layer_that_factors():
    X, y = torch.randn(40, 5, 2), torch.zeros(40, 5, dtype=torch.long)
    X[3] *= 30
    model = nn.Sequential(nn.Conv1d(5, 3, 1), nn.Linear(2, 5))
    result = sever.torch.fit(lambda rows: model, TensorDataset(X, y), F.cross_entropy, **PAPER)
    assert result.outlier_scores.argmax() == 3


def test_a_parallel_model_is_scored_like_the_one_inside():
    model, dataset = nn.Linear(4, 3), TensorDataset(*sample("classification", 100))
    parallel = nn.DataParallel(model)
    found, expected = (
        sever.torch.fit(lambda rows, m=m: m, dataset, F.cross_entropy, **PAPER)
        for m in (parallel, model)
    )
    assert found.model is parallel
    np.testing.assert_allclose(found.outlier_scores, expected.outlier_scores)


X, LABELS = torch.arange(40.0).view(10, 4), torch.arange(10) % 3


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"train": nn.Linear(4, 3)}, TypeError, "train must be a function"),
        ({"loss_fn": nn.CrossEntropyLoss}, TypeError, "an instance"),
        ({"dataset": DataLoader(TensorDataset(X, LABELS))}, TypeError, "DataLoader's .dataset"),
        ({"dataset": []}, ValueError, "empty"),
        ({"dataset": TensorDataset(X)}, TypeError, r"\(input, target\)"),
        ({"dataset": [{"text": "a", "label": 1}]}, TypeError, "Tokenise"),
        ({"dataset": [{"x": X[0], "kind": 1}]}, TypeError, "under one of the keys"),
        ({"source": ["a", "b"]}, ValueError, "source has 2"),
        ({"dataset": [(X[0], "cat")]}, TypeError, "classes as their numbers"),
        ({"dataset": TensorDataset(X, 0 * LABELS)}, ValueError, "two classes"),
        ({"layers": "fc"}, ValueError, "a list of names"),
        ({"layers": []}, ValueError, "a list of names"),
        ({"batch_size": None}, ValueError, "batch_size"),
        ({"contamination": 5}, ValueError, "contamination"),
        ({"strategy": "paper"}, ValueError, "share of bad rows"),
        ({"trusted": [10]}, ValueError, "trusted"),
    ],
)
def test_bad_arguments_are_named_before_any_training(change, error, message):
    arguments = {"train": pytest.fail, "dataset": TensorDataset(X, LABELS), "loss_fn": F.nll_loss}
    with pytest.raises(error, match=message):
        sever.torch.fit(**arguments | change)


@pytest.mark.parametrize(
    ("model", "change", "error", "message"),
    [
        (None, {}, TypeError, "returned NoneType"),
        (nn.LSTM(4, 3), {}, TypeError, "returns a tuple"),
        (nn.Sequential(nn.Linear(4, 3), nn.Flatten(0)), {}, ValueError, "first dimension"),
        (nn.Sequential(nn.Linear(4, 3)), {"layers": ["fc"]}, ValueError, r"among \['0'\]"),
        (nn.BatchNorm1d(4, track_running_stats=False), {}, ValueError, "running statistics"),
        (nn.Linear(4, 1), {"loss_fn": F.mse_loss}, ValueError, "make the targets floats"),
        (nn.Linear(4, 2), {}, ValueError, "labels run from 0 to 2"),
        (nn.Linear(4, 3), {"dataset": TensorDataset(X / (X - 8), LABELS)}, ValueError, "on row 2"),
    ],
)
def test_a_model_that_does_not_suit_is_explained(model, change, error, message):
    arguments = {"dataset": TensorDataset(X, LABELS), "loss_fn": F.cross_entropy}
    with pytest.raises(error, match=message):
        sever.torch.fit(lambda rows: model, **arguments | change)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_model_is_explained():
    model = torch.jit.script(nn.Linear(4, 3))
    with pytest.raises(TypeError, match=r"before torch\.jit\.script"):
        sever.torch.fit(lambda rows: model, TensorDataset(X, LABELS), F.cross_entropy)
