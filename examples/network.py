"""Remove a backdoor from a small convolutional network, trained by an ordinary PyTorch loop.

Some training images have a white patch in a corner and the label 0, which teaches the network to
call anything with that patch a 0.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import sever


def with_patch(images):
    images = images.clone()
    images[..., -3:, 0] = 1
    return images


def train(rows):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(8 * 8 * 8, 48),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(48, 10),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(12):
        for images, labels in DataLoader(rows, batch_size=64, shuffle=True):
            optimizer.zero_grad()
            cross_entropy(model(images), labels).backward()
            optimizer.step()
    return model.eval()


digits = load_digits()
rng = np.random.default_rng(0)
order = rng.permutation(len(digits.target))
X, X_test = torch.tensor(digits.images[order, None] / 16).float().split(1400)
y, y_test = torch.tensor(digits.target[order]).split(1400)
planted = rng.choice(np.flatnonzero(y != 0), 40, replace=False)
X[planted], y[planted] = with_patch(X[planted]), 0
dataset = TensorDataset(X, y)

plain = train(dataset)
result = sever.torch.fit(train, dataset, cross_entropy, random_state=0)

accuracy, fooled = {}, {}
for name, model in [("plain", plain), ("hardened", result.model)]:
    accuracy[name] = (model(X_test).argmax(dim=1) == y_test).float().mean()
    fooled[name] = (model(with_patch(X_test[y_test != 0])).argmax(dim=1) == 0).float().mean()
    print(f"{name:>8}: {accuracy[name]:.1%} accurate, fooled by the patch on {fooled[name]:.0%}")

removed = ~result.inlier_mask
caught = removed[planted].sum()
print(f"Removed {caught} of 40 planted images and {removed.sum() - caught} others.")
