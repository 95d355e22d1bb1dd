"""Forests and boosted trees as plain arrays, and the walk down them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sever._common.types import Floats, Ints, Mask
from sever.model_file._fixed import Arrays, finite

# Pairs of a row and a tree that walk together: enough to hide NumPy's overhead, few for the cache.
_WALKERS = 2**14
# The most cells of X that are spelled out at once.
_CELLS = 2**22


class Nodes(NamedTuple):
    """One tree as scikit-learn keeps it: an entry per node, with the root first."""

    is_leaf: Mask
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats

    @classmethod
    def of_boosting(cls, nodes: np.ndarray) -> "Nodes":
        """Read the records of one histogram tree."""
        if nodes["is_categorical"].any():
            raise ValueError("a tree splits on categories")
        links = (nodes[key] for key in ("feature_idx", "num_threshold", "left", "right", "value"))
        return cls(nodes["is_leaf"] != 0, *links)


def forest_arrays(forest: Any) -> Arrays:
    """Read a fitted random forest."""
    trees = (member.tree_ for member in forest.estimators_)
    return pack(
        Nodes(
            t.children_left < 0, t.feature, t.threshold, t.children_left, t.children_right, t.value
        )
        for t in trees
    )


def boosting_arrays(booster: Any) -> Arrays:
    """Read fitted histogram boosting, which has no public view of its trees."""
    trees = (Nodes.of_boosting(tree.nodes) for stage in booster._predictors for tree in stage)
    return {**pack(trees), "baseline": booster._baseline_prediction.ravel()}


def pack(trees: Iterable[Nodes]) -> Arrays:
    """Number the splits and the leaves of all the trees through, as `Trees` takes them."""
    parts = []
    n_splits = n_leaves = 0
    for tree in trees:
        leaf, split = tree.is_leaf, ~tree.is_leaf
        numbers = np.where(leaf, -(n_leaves + np.cumsum(leaf)), n_splits + np.cumsum(split) - 1)
        children = np.column_stack([tree.left[split], tree.right[split]])
        if ((children < 0) | (children >= len(numbers))).any():
            raise ValueError("a tree points outside itself")
        tests = tree.feature[split], tree.threshold[split]
        parts.append((numbers[:1], numbers[children].ravel(), *tests, tree.value[leaf].ravel()))
        n_splits, n_leaves = n_splits + split.sum(), n_leaves + leaf.sum()
    names = ("roots", "children", "feature", "threshold", "leaves")
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))


@dataclass(frozen=True, eq=False)
class Trees:
    """An ensemble. A node is a split if its number is 0 or more, and else the leaf ``~number``.

    Attributes
    ----------
    roots : ndarray of shape (n_trees,)
    children : ndarray of shape (2 * n_splits,)
        Where each split sends a value of at most its threshold, and then where any other.
    feature, threshold : ndarray of shape (n_splits,)
    leaves : ndarray of shape (n_leaves, n_values)
    baseline : ndarray of shape (n_outputs,) or None
        Boosted trees add to this, and take turns among the outputs. A forest has none; its trees
        each give every output, and are averaged.
    """

    roots: Ints
    children: Ints
    feature: Ints
    threshold: Floats
    leaves: Floats
    baseline: Floats | None

    @classmethod
    def checked(cls, arrays: Arrays, n_features: int, n_outputs: int, boosted: bool) -> "Trees":
        """Raise unless every walk ends in a leaf, within as many steps as its own tree has."""
        roots, children, feature = (
            arrays[key].astype(np.intp, casting="same_kind")
            for key in ("roots", "children", "feature")
        )
        threshold = finite(arrays["threshold"].reshape(len(feature)))
        leaves = finite(arrays["leaves"].reshape(-1, 1 if boosted else n_outputs))
        baseline = finite(arrays["baseline"].reshape(n_outputs)) if boosted else None
        pairs, nodes = children.reshape(len(feature), 2), np.concatenate([roots, children])
        leads_down = (pairs < 0) | (pairs > np.arange(len(pairs))[:, None])
        reached_once = np.array_equal(np.sort(nodes), np.arange(-len(leaves), len(pairs)))
        if not (len(roots) and leads_down.all() and reached_once):
            raise ValueError("a tree loops or points outside itself")
        if ((feature < 0) | (feature >= n_features)).any():
            raise ValueError("a tree uses an unknown feature")
        if boosted and len(roots) % n_outputs:
            raise ValueError("a tree is missing")
        if not boosted and n_outputs > 1 and (leaves < 0).any():
            raise ValueError("a tree has negative votes")
        return cls(roots, children, feature, threshold, leaves, baseline)

    def outputs(self, X: Any) -> Floats:
        """Return a column per output. The sums run in scikit-learn's order, and equal its own."""
        is_used = np.bincount(self.feature, minlength=X.shape[1]) > 0
        used, column = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[self.feature]
        start = np.zeros(self.leaves.shape[1]) if self.baseline is None else self.baseline
        outputs = np.tile(start, (X.shape[0], 1))
        size = int(np.clip(_CELLS // max(len(used), 1), 1, _WALKERS // 4))
        for first in range(0, X.shape[0], size):
            cells, sums = X[first : first + size][:, used], outputs[first : first + size]
            cells = cells.toarray() if sparse.issparse(cells) else cells
            # A forest's thresholds were chosen between values in single precision.
            with np.errstate(over="ignore"):
                cells = cells.astype(np.float32 if self.baseline is None else np.float64, "C")
            for tree, leaves in enumerate(self._leaves(cells, column)):
                if self.baseline is None:
                    sums += self.leaves.take(leaves, axis=0)
                else:
                    sums[:, tree % len(start)] += self.leaves.take(leaves)
        return outputs / len(self.roots) if self.baseline is None else outputs

    def _leaves(self, cells: np.ndarray, column: Ints) -> Iterator[Ints]:
        """Yield, tree by tree, the leaf of each row. `column` places each split's feature."""
        n, width = cells.shape
        step = _WALKERS // n
        for first in range(0, len(self.roots), step):
            roots = self.roots[first : first + step]
            ends, starts = np.repeat(roots, n), np.tile(np.arange(n) * width, len(roots))
            walking = np.flatnonzero(ends >= 0)
            nodes, starts = ends[walking], starts[walking]
            while len(walking):
                is_above = cells.take(starts + column.take(nodes)) > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + is_above)
                if nodes.min() < 0:
                    ends[walking] = nodes
                    on = np.flatnonzero(nodes >= 0)
                    walking, nodes, starts = walking.take(on), nodes.take(on), starts.take(on)
            yield from ~ends.reshape(len(roots), n)
