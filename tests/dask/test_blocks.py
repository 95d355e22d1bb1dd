"""Blocks against the dense matrix that they stand for."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

dask = pytest.importorskip("dask")

import dask.array as da  # noqa: E402

from sever.dask import _blocks, read  # noqa: E402

RNG = np.random.default_rng(0)
DENSE = RNG.standard_normal((90, 5)) * (RNG.random((90, 5)) < 0.6)
CHUNKS = (1, 0, 50, 7, 32)


def assert_stands_for(blocks, dense):
    n, p = dense.shape
    rng = np.random.default_rng(1)
    V, U, w, c = rng.random((p, 2)), rng.random((n, 3)), rng.random(n), rng.random(p)
    assert blocks.shape == dense.shape
    assert_allclose(blocks.matmat(V), dense @ V)
    assert_allclose(blocks.map_rows(V, np.sin), np.sin(dense @ V))
    assert_allclose(blocks.rmatmat(U), dense.T @ U)
    assert_allclose(blocks.row_squares(), np.sum(dense**2, axis=1))
    assert_allclose(blocks.row_squares(c), dense**2 @ c)
    assert_allclose(blocks.column_squares(w), w @ dense**2)
    assert_allclose(blocks.gram_matmat(V, w), dense.T * w @ dense @ V)
    assert_allclose(blocks.gram(w, c), (dense - c).T * w @ (dense - c))


@pytest.mark.parametrize("gather", [0, 1000])
@pytest.mark.parametrize("sparse", [False, True])
def test_products_of_the_whole_and_of_subsets(sparse, gather, monkeypatch):
    monkeypatch.setattr(_blocks, "_GATHER_ENTRIES", gather)
    monkeypatch.setattr(_blocks, "_FAN_IN", 2)
    X = da.from_array(DENSE, chunks=(CHUNKS, -1))
    blocks = read(X.map_blocks(sp.csr_array) if sparse else X).blocks
    rows, again = np.r_[0, 5:40:3, 60:90], np.array([0, 3, 20, 42])
    assert_stands_for(blocks, DENSE)
    assert_stands_for(blocks.take(rows), DENSE[rows])
    assert_stands_for(blocks.take(rows).take(again), DENSE[rows][again])
    assert_stands_for(blocks.take(rows[:0]), DENSE[:0])
    doubled = blocks.transformed(lambda block: 2 * block)
    assert_stands_for(doubled.take(rows).take(again), 2 * DENSE[rows][again])


def test_a_small_subset_reads_its_blocks_once_and_no_others(monkeypatch):
    monkeypatch.setattr(_blocks, "_KEPT_SUBSETS", 2)
    reads = []

    def load(start):
        reads.append(start)
        return DENSE[start : start + 30]

    parts = [da.from_delayed(dask.delayed(load)(start), (30, 5), float) for start in (0, 30, 60)]
    blocks = read(da.concatenate(parts)).blocks
    reads.clear()
    blocks.take(np.array([40]))
    assert reads == []
    for _ in range(3):
        blocks.take(np.array([1, 2, 70])).row_squares()
        blocks.take(np.array([1, 2, 70])).take(np.array([2])).row_squares()
    assert sorted(reads) == [0, 60]

    # Only the latest subsets are kept.
    blocks.take(np.array([3])), blocks.take(np.array([4]))
    blocks.take(np.array([1, 2, 70])).row_squares()
    assert sorted(reads) == [0, 0, 60, 60]


@pytest.mark.parametrize("change", [lambda block: block[::-1], lambda block: block[1:]])
def test_a_block_that_changes_between_passes_is_noticed(change):
    versions = iter([DENSE, change(DENSE)])
    X = da.from_delayed(dask.delayed(lambda: next(versions))(), DENSE.shape, float)
    with pytest.raises(ValueError, match="in another order"):
        read(X).blocks.row_squares()
