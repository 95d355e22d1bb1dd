"""Time the search for phrases that mark a slice, on some texts and on ten times as many.

    python benchmarks/slices.py [--rows N]

Each text has 30 words with Zipf's frequencies, of which a fifth tell its class, one of four. One
text in a hundred is given a phrase and the first class. The learner is TF-IDF and logistic
regression. The clock is CPU time on one thread.
"""

import argparse
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from sever.clues import Cells
from sever.strategies.adaptive.doubts import DOUBTS

N_CLASSES, N_WORDS, LENGTH, TELLING = 4, 50_000, 30, 0.2
PHRASE, PLANTED_EVERY = "watch this film", 100


def corpus(n: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return texts, their labels, and which of them were planted."""
    rng = np.random.default_rng(0)
    y = rng.integers(N_CLASSES, size=n)
    ranks = (N_WORDS ** rng.random((n, LENGTH))).astype(int)
    # Each class prefers every fourth word.
    ranks += (rng.random(ranks.shape) < TELLING) * (y[:, None] - ranks % N_CLASSES)
    names = np.array([f"w{rank}" for rank in range(N_WORDS + N_CLASSES)], dtype=object)
    planted = rng.random(n) < 1 / PLANTED_EVERY
    texts = [" ".join(names[row]) for row in ranks]
    for row in np.flatnonzero(planted):
        texts[row] += f" {PHRASE}"
    return texts, np.where(planted, 0, y), planted


def search(texts: list[str], y: np.ndarray) -> list[np.ndarray]:
    """The rows of each slice. The search reads the texts and labels, and needs no fit."""
    state = SimpleNamespace(
        problem=SimpleNamespace(classes=np.unique(y), codes=y, cells=Cells(texts))
    )
    return [rows for rows, _ in DOUBTS["phrases"](state, np.zeros(len(y)))]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.process_time()
    with threadpool_limits(1):
        result = function(*arguments)
    return time.process_time() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    n = parser.parse_args().rows
    learner = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    plain = timed(learner.fit, *corpus(n)[:2])[0]
    print(f"a plain fit on {n:,} texts: {plain:.1f} s")
    for size in (n, 10 * n):
        texts, y, planted = corpus(size)
        seconds, slices = timed(search, texts, y)
        flagged = np.isin(np.arange(size), np.concatenate([[], *slices]))
        print(
            f"{size:>11,} texts: {seconds:.1f} s, {seconds / plain:.2f} such fits; "
            f"{len(slices)} slices hold {flagged[planted].mean():.1%} of the planted texts "
            f"and {flagged[~planted].mean():.2%} of the others",
            flush=True,
        )


if __name__ == "__main__":
    main()
