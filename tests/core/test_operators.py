"""Every operator against the dense matrix that it stands for."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from sever.gradients import Centered, Matrix, Outer, Stack, _matrix, occupied, top_directions

RNG = np.random.default_rng(0)
A = RNG.standard_normal((50, 6)) * (RNG.random((50, 6)) < 0.6)
DELTAS, CENTER = RNG.standard_normal((50, 3)), RNG.standard_normal(9)
STORAGE = {
    "dense": np.asarray,
    "column-major": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "csr": sp.csr_matrix,
    "coo": sp.coo_array,
}
OPERATORS = {
    "matrix": (lambda a: a, A),
    "one output": (lambda a: Outer(DELTAS[:, :1], a), DELTAS[:, :1] * A),
    "three outputs": (lambda a: Outer(DELTAS, a), np.array(list(map(np.kron, DELTAS, A)))),
    "centered features": (lambda a: Centered(a, CENTER[:6]), A - CENTER[:6]),
    "centered stack": (
        lambda a: Centered(Stack([a, Matrix(DELTAS)]), CENTER),
        np.hstack([A, DELTAS]) - CENTER,
    ),
    "as a filter sees them": (
        lambda a: Centered(
            Stack([Outer(DELTAS[:, :1], Centered(a, CENTER[:6])), Matrix(DELTAS)]), CENTER
        ),
        np.hstack([DELTAS[:, :1] * (A - CENTER[:6]), DELTAS]) - CENTER,
    ),
}


def assert_stands_for(operator, dense, atol=1e-12):
    n, p = dense.shape
    rng = np.random.default_rng(1)
    w, c = rng.random(n), rng.random(p)
    assert operator.shape == dense.shape
    for k in (1, 2):
        V, U = rng.random((p, k)), rng.random((n, k))
        assert_allclose(operator.matmat(V), dense @ V, atol=atol)
        assert_allclose(operator.map_rows(V, np.sin), np.sin(dense @ V), atol=atol)
        assert_allclose(operator.rmatmat(U), dense.T @ U, atol=atol)
        assert_allclose(operator.gram_matmat(V, w), dense.T * w @ dense @ V, atol=atol)
    assert_allclose(operator.row_squares(), np.sum(dense**2, axis=1), atol=atol)
    assert_allclose(operator.row_squares(c), dense**2 @ c, atol=atol)
    assert_allclose(operator.column_squares(w), w @ dense**2, atol=atol)
    assert_allclose(operator.mean(w), np.average(dense, axis=0, weights=w), atol=atol)
    assert_allclose(operator.gram(w), dense.T * w @ dense, atol=atol)
    assert_allclose(operator.gram(w, c), (dense - c).T * w @ (dense - c), atol=atol)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """A large matrix is read in blocks, and its subsets are not copied."""
    if request.param == "large":
        for name in vars(_matrix):
            if name.endswith("_ENTRIES"):
                monkeypatch.setattr(_matrix, name, 45)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", OPERATORS)
def test_products_of_the_whole_and_of_subsets(name, storage, size):
    build, dense = OPERATORS[name]
    operator = build(Matrix(STORAGE[storage](A)))
    rows, again = np.r_[0, 5:20:3, 25:50], np.arange(0, 31, 2)
    assert_stands_for(operator, dense)
    assert_stands_for(operator.take(rows), dense[rows])
    assert_stands_for(operator.take(rows).take(again), dense[rows][again])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool])
def test_other_types_of_number(dtype, size):
    values = (60 * np.abs(A)).astype(dtype)
    dense = values.astype(float)
    assert_stands_for(Matrix(values), dense, atol=1e-6 * np.sum(dense**2))


def test_empty_columns_are_cut_out_once():
    wide = Matrix(sp.hstack([sp.csr_array((50, 20)), sp.csr_array(A)]))
    assert_stands_for(occupied(wide), A)
    assert occupied(wide) is occupied(wide)


def test_a_repeated_sparse_entry_is_summed_in_a_copy():
    X = sp.csr_array(([1.0, 2.0, 4.0], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    assert_stands_for(Matrix(X), np.diag([3.0, 4.0]))
    assert X.nnz == 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_do_not_copy_the_rows(dtype):
    X = np.ones((20_000, 500), dtype=dtype)
    tracemalloc.start()
    for operator in (Matrix(X), Matrix(X).take(np.arange(1, len(X)))):
        weights = np.ones(operator.shape[0])
        operator.gram_matmat(operator.mean(weights)[:, None], weights)
        operator.row_squares(operator.column_squares(weights))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("shape", [(200, 30), (20, 300), (50, 2)])
@pytest.mark.parametrize("k", [1, 3])
def test_top_directions_are_those_of_a_dense_svd(shape, k):
    rng = np.random.default_rng(0)
    G, weights = rng.standard_normal(shape), rng.random(shape[0])
    _, values, directions = np.linalg.svd(np.sqrt(weights / weights.sum())[:, None] * G)
    variances, found = top_directions(Matrix(G), k, weights=weights, random_state=0)
    assert_allclose(variances, values[:k] ** 2, rtol=1e-8)
    assert_allclose(np.abs(directions[:k] @ found), np.eye(len(variances)), atol=1e-3)


def test_top_directions_do_not_depend_on_row_order():
    found = [top_directions(Matrix(G), max_passes=2, random_state=0)[1] for G in (A, A[::-1])]
    assert_allclose(*found)


@pytest.mark.parametrize("rank", [0, 1])
def test_directions_beyond_the_rank_have_no_variance(rank):
    G = rank * np.outer(DELTAS[:, 0], CENTER)
    variances, directions = top_directions(Matrix(G), 3, random_state=0)
    assert_allclose(variances, [np.sum(G**2) / len(G), 0, 0], atol=1e-12)
    assert_allclose(directions.T @ directions, np.eye(3), atol=1e-8)
