"""Each row's neighbours: those that share its leaves in a small forest that has not seen it."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from sever._common.types import Floats, Ints, Mask
from sever.strategies.adaptive._space import Space

_FOLDS, _TREES = 3, 7
_LEAF, _COLUMNS = 5, 12


class Neighbours:
    """A forest grown on the sample to tell ``targets`` apart, of which only the leaves are used.

    What a leaf says is worked out afresh for any ``witnesses``, so leaving rows out needs no refit.
    """

    def __init__(self, space: Space, targets: np.ndarray) -> None:
        self._space, self._folds = space, space.deal(_FOLDS)
        table = _single(space.table)
        kind = ExtraTreeRegressor if targets.dtype.kind == "f" else ExtraTreeClassifier
        seeds = np.random.RandomState(space.rng.integers(2**31))
        settings = {"min_samples_leaf": _LEAF, "max_features": min(_COLUMNS, table.shape[1])}
        self._trees = []
        with config_context(skip_parameter_validation=True):
            for fold in range(_FOLDS):
                rows = space.order[self._folds[space.sample[space.order]] != fold]
                X, y = table[rows], targets[rows]
                for _ in range(_TREES):
                    tree = kind(**settings, random_state=seeds).fit(X, y, check_input=False)
                    self._trees.append(tree.tree_)
        self._starts = np.cumsum([0] + [tree.node_count for tree in self._trees])
        self._firsts = self._starts[:-1].reshape(_FOLDS, _TREES).astype(np.int32)
        leaves = _nodes(self._trees, table) + self._firsts
        grew = self._folds[space.sample, None, None] != np.arange(_FOLDS)[:, None]
        grew = np.broadcast_to(grew, leaves.shape)
        self._members, self._homes = space.sample[np.nonzero(grew)[0]], leaves[grew]
        # The rows whose leaves are known, in order. Each fit of a run asks about much the same.
        self._placed = space.sample
        self._leaves = leaves[np.arange(len(table)), self._folds[space.sample]]

    def leaves(self, rows: Ints) -> Ints:
        """Return these rows' leaves, in the trees that were grown without them."""
        places = np.minimum(self._placed.searchsorted(rows), len(self._placed) - 1)
        new = np.sort(rows[self._placed[places] != rows])
        if not new.size:
            return self._leaves[places]
        nodes, folds = self._space.map_table(new, partial(_nodes, self._trees)), self._folds[new]
        leaves = nodes[np.arange(len(new)), folds] + self._firsts[folds]
        gaps = self._placed.searchsorted(new)
        self._placed = np.insert(self._placed, gaps, new)
        self._leaves = np.insert(self._leaves, gaps, leaves, axis=0)
        return self._leaves[self._placed.searchsorted(rows)]

    def medians(self, values: Floats, witnesses: Mask, around: Floats | None = None) -> Floats:
        """Each leaf's median value, or distance from ``around``; zero where no witness is left."""
        heard = witnesses[self._members]
        homes, values = self._homes[heard], values[self._members[heard]]
        values = values if around is None else np.abs(values - around[homes])
        return medians_by(homes, values, self._starts[-1])

    def votes(self, leaves: Ints, codes: Ints, witnesses: Mask) -> Floats:
        """Each class's share of these rows' neighbours. Those that are no witnesses abstain."""
        shares = witnesses[self._members] / np.bincount(self._homes)[self._homes]
        shape = self._starts[-1], codes.max() + 1
        by_leaf = sp.coo_array((shares, (self._homes, codes[self._members])), shape).toarray()
        return np.mean([by_leaf[column] for column in leaves.T], axis=0)


def _nodes(trees: list[Any], table: Floats) -> Ints:
    """Each row's leaf in each fold's trees, numbered within its tree."""
    table, kind = _single(table), np.min_scalar_type(-max(tree.node_count for tree in trees))
    nodes = np.column_stack([tree.apply(table).astype(kind) for tree in trees])
    return nodes.reshape(len(table), _FOLDS, _TREES)


def _single(table: Floats) -> Floats:
    return np.clip(table, -1e30, 1e30).astype(np.float32)


def medians_by(codes: Ints, values: Floats, n_codes: int) -> Floats:
    """The median of the values of each code, or zero for a code that has none."""
    order = np.argsort(values)
    # NumPy sorts integers of up to two bytes by radix, several times as fast.
    short = codes.astype(np.min_scalar_type(n_codes))
    ranked = np.append(values[order[np.argsort(short[order], kind="stable")]], 0)
    sizes = np.bincount(codes, minlength=n_codes)
    starts = np.cumsum(sizes) - sizes
    middles = ranked[starts + np.maximum(sizes - 1, 0) // 2] + ranked[starts + sizes // 2]
    return np.where(sizes > 0, middles / 2, 0)
