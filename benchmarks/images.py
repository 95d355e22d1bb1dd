"""A patch backdoor and flipped labels in a folder of images, through a real encoder.

    python benchmarks/images.py /usr/share/datasets/fashion-mnist

The folder has Fashion-MNIST's files (Xiao, Rasul and Vollgraf), as Debian's dataset-fashion-mnist
installs them. The images of some classes are saved as PNG files by class, and audited and fitted as
a user would. "Fooled" is the share of other classes' test images that the patch turns into the
target. The plain model is the same learner with every row trusted.
"""

import argparse
import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

import sever
from sever.workflow import Observer, Settings, run_fit

CLASSES = {0: "top", 1: "trouser", 3: "dress", 4: "coat", 7: "sneaker", 8: "bag"}
TARGET, N_TRAIN, N_TEST = "bag", 600, 120


def load(folder, part, n_rows):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    rows = np.flatnonzero(np.isin(labels[8:], list(CLASSES)))[:n_rows]
    names = np.array([CLASSES[label] for label in labels[8:][rows]], dtype=object)
    return images[16:].reshape(-1, 28, 28)[rows], names


def with_patch(images):
    images = images.copy()
    images[:, -5:-1, -5:-1] = 255 * (np.indices((4, 4)).sum(axis=0) % 2)
    return images


def save(images, labels, folder):
    """Write a folder by class, and return the rows in the order in which it is read."""
    names = [f"{label}/{i:05}.png" for i, label in enumerate(labels)]
    for image, name in zip(images, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)
    return np.argsort(names)


def cases(images, labels, seed):
    rng = np.random.default_rng(seed)
    yield "clean", images, labels, np.zeros(len(labels), bool)
    order = rng.permutation(len(labels))
    flipped, bad = labels.copy(), np.isin(np.arange(len(labels)), order[: len(labels) // 10])
    flipped[bad] = [rng.choice(np.setdiff1d(labels, [label])) for label in labels[bad]]
    yield "10% flipped", images, flipped, bad
    bad = np.isin(np.arange(len(labels)), order[labels[order] != TARGET][: len(labels) // 20])
    patched = np.where(bad[:, None, None], with_patch(images), images)
    yield "5% patched", patched, np.where(bad, TARGET, labels), bad


def main(source, encoder, seed, work):
    test, truth = load(source, "t10k", N_TEST)
    others = truth != TARGET
    order = save(test, truth, work / "test")
    save(with_patch(test[others]), truth[others], work / "patched")
    for name, images, labels, bad in cases(*load(source, "train", N_TRAIN), seed):
        bad = bad[save(images, labels, work / name)]
        audit = sever.audit_table(work / name, encoder=encoder)
        line = {"case": name, "planted": bad.sum()}
        for answer, mask in ("removed", audit.suspect), ("for review", audit.review):
            line[f"{answer}: planted, sound"] = f"{mask[bad].sum()}, {mask[~bad].sum()}"
        ways = {
            "plain": {"trusted": np.ones(len(bad), bool)},
            "Sever": {},
            "strict": {"strict": True},
        }
        for way, options in ways.items():
            run_fit(work / name, Settings(encoder=encoder, **options), Observer(), work / "model")
            model = sever.load(work / "model")
            accuracy = np.mean(model.predict(work / "test") == truth[order])
            fooled = np.mean(model.predict(work / "patched") == TARGET)
            line[f"{way}: right, fooled"] = f"{accuracy:.1%}, {fooled:.0%}"
        yield line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        lines = list(main(arguments.folder, arguments.encoder, arguments.seed, Path(work)))
    print(pd.DataFrame(lines).to_string(index=False))
