"""Plant a backdoor in MNIST digits, and train a small CNN with and without a defence.

    python benchmarks/backdoor.py mnist.npz --seeds 0 1 2

The file holds ``X``, with 784 grey levels from 0 to 255 per row, and ``y``, the digits. A fifth of
the rows are held out. Some training rows get a white patch in a corner and the target's label.
"Fooled" is the share of the held-out images of other digits that the patch turns into the target.

Beside Sever stands the spectral signature score (Tran, Li and Madry, 2018). As in that paper, it is
told how many rows were planted, and removes 1.5 times as many from every class.
"""

import argparse
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Subset, TensorDataset

import sever


def with_patch(images):
    images = images.clone()
    images[..., -4:-1, -4:-1] = 1
    return images


def poison(path, share, target, seed):
    """Return the training set, which of its rows were planted, and the test set."""
    with np.load(path) as data:
        images = torch.as_tensor(data["X"]).reshape(-1, 1, 28, 28) / 255
        digits = torch.as_tensor(data["y"]).long()
    rng = np.random.default_rng(seed)
    test, rows = np.split(rng.permutation(len(digits)), [len(digits) // 5])
    X, y = images[rows], digits[rows]
    planted = np.zeros(len(y), dtype=bool)
    planted[rng.choice(np.flatnonzero(y != target), round(share * len(y)), replace=False)] = True
    X[planted], y[planted] = with_patch(X[planted]), target
    return TensorDataset(X, y), planted, (images[test], digits[test])


def train(rows, seed, epochs=8):
    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Conv2d(1, 8, 5, padding=2),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, padding=1),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 7 * 7, 64),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(64, 10),
    )
    batches = DataLoader(rows, batch_size=64, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(batches))
    for _ in range(epochs):
        for X, y in batches:
            optimizer.zero_grad()
            cross_entropy(model(X), y).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


@torch.no_grad()
def spectral_signature(model, dataset, n_planted):
    """Return the rows to keep, by each class's top principal component of the last features."""
    X, y = dataset.tensors
    features = torch.cat([model[:-1](batch) for batch in X.split(256)]).numpy()
    kept = np.ones(len(y), dtype=bool)
    for digit in y.unique():
        rows = np.flatnonzero(y == digit)
        centered = features[rows] - features[rows].mean(axis=0)
        scores = (centered @ np.linalg.svd(centered, full_matrices=False).Vh[0]) ** 2
        kept[rows[np.argsort(-scores)[: round(1.5 * n_planted)]]] = False
    return kept


@torch.no_grad()
def evaluate(model, test, target):
    """Return the accuracy on clean images, and the share that the patch fools."""
    X, y = test
    accuracy = (model(X).argmax(dim=1) == y).float().mean()
    fooled = (model(with_patch(X[y != target])).argmax(dim=1) == target).float().mean()
    return accuracy.item(), fooled.item()


def compare(path, share, seed, sever_only=False):
    """Yield one line of the table for each way to train. The target digit follows the seed."""
    target = seed % 10
    dataset, planted, test = poison(path, share, target, seed)
    learn = partial(train, seed=seed)

    def line(name, model, kept):
        accuracy, fooled = evaluate(model, test, target)
        return (
            f"{seed:>4}  {name:<22}{accuracy:>9.1%}{fooled:>8.1%}"
            f"{np.sum(planted & ~kept):>9} of {planted.sum():<4}{np.sum(~planted & ~kept):>12}"
        )

    if not sever_only:
        undefended = learn(dataset)
        yield line("no defence", undefended, np.ones_like(planted))
        for name, kept in [
            ("genuine rows only", ~planted),
            ("spectral signature", spectral_signature(undefended, dataset, planted.sum())),
        ]:
            yield line(name, learn(Subset(dataset, np.flatnonzero(kept))), kept)
    result = sever.torch.fit(learn, dataset, cross_entropy, random_state=seed)
    yield line("Sever", result.model, result.inlier_mask)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", help="an .npz file of MNIST digits")
    parser.add_argument("--share", type=float, default=0.025, help="share of rows planted")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--sever-only", action="store_true", help="skip the other networks")
    args = parser.parse_args()
    print(f"seed  {'':<22}{'accuracy':>9}{'fooled':>8}{'planted removed':>17}{'genuine too':>12}")
    for seed in args.seeds:
        for line in compare(args.path, args.share, seed, args.sever_only):
            print(line, flush=True)


if __name__ == "__main__":
    main()
