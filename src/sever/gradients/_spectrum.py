"""The top singular directions of an operator, by block Lanczos iteration."""

import numpy as np

from sever._common.types import Floats, Seed
from sever.gradients._base import Gradients


def top_directions(
    gradients: Gradients,
    k: int = 1,
    *,
    weights: Floats | None = None,
    tol: float = 1e-10,
    max_passes: int = 60,
    random_state: Seed = None,
) -> tuple[Floats, Floats]:
    """Find the directions along which the rows have the largest mean square.

    The search stops on the variance found and not on the vectors: clean data has no spectral gap,
    so its vectors converge slowly, and any direction of nearly top variance serves as well.

    Parameters
    ----------
    gradients : Gradients of shape (n, p)
        Used as given; wrap it in :class:`Centered` for principal components.
    k : int
        How many directions. At most p are returned.
    weights : ndarray of shape (n,), optional
    tol : float
        Stop when one more pass adds less than this share to the variance found.
    max_passes : int
        The most passes over the rows.
    random_state : int, Generator or None
        Seeds the start, which is drawn in column space so that row order does not matter.

    Returns
    -------
    variances : ndarray of shape (k,)
        The weighted mean square along each direction, largest first.
    directions : ndarray of shape (p, k)
        Orthonormal right singular vectors, each with its largest entry positive.
    """
    n, p = gradients.shape
    k = min(k, p)
    weights = np.ones(n) if weights is None else weights
    block = _orthonormal(np.random.default_rng(random_state).standard_normal((p, k)))
    blocks: list[Floats] = []
    projected = np.zeros((0, 0))
    found = 0.0
    for _ in range(max_passes):
        blocks.append(block)
        image = gradients.gram_matmat(block, weights) / weights.sum()
        overlaps = [old.T @ image for old in blocks]
        projected = np.pad(projected, (0, block.shape[1]))
        projected[:, -block.shape[1] :] = np.vstack(overlaps)
        values, vectors = np.linalg.eigh(projected, UPLO="U")
        values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k]
        if values.sum() - found <= tol * values.sum() or len(projected) >= p:
            break
        found = values.sum()
        for old, overlap in zip(blocks, overlaps, strict=True):
            image -= old @ overlap
        block = _orthonormal(image / values[0], floor=1e-7)[:, : p - len(projected)]
        if not block.shape[1]:
            break
        # Once is not enough when the image lay almost inside the basis.
        block = _orthonormal(block - sum(old @ (old.T @ block) for old in blocks))

    pieces = np.split(vectors, np.cumsum([old.shape[1] for old in blocks])[:-1])
    directions = np.asarray(sum(old @ piece for old, piece in zip(blocks, pieces, strict=True)))
    peaks = directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
    return np.maximum(values, 0), directions * np.sign(peaks)


def _orthonormal(block: Floats, floor: float = 0.0) -> Floats:
    """Return a basis of the columns' span, strongest first, without directions under ``floor``."""
    # The small Gram matrix is many times faster than a QR factorisation of a tall block.
    squares, rotation = np.linalg.eigh(block.T @ block)
    keep = np.flatnonzero(squares > max(floor**2, 1e-14 * squares[-1]))[::-1]
    return block @ (rotation[:, keep] / np.sqrt(squares[keep]))
