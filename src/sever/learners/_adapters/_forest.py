"""Gradients for forests, with each row predicted by the trees that did not draw it."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Floats, Ints
from sever.learners._adapters._fallback import VOTE_FLOOR
from sever.learners._adapters._leaves import MAX_TREES, leaf_fit, tree_input
from sever.learners._registry import Memorizes, Rows, built_in
from sever.problem import Fit
from sever.solvers import class_codes, class_weights, heads

# With fewer trees, too many rows are drawn by all or nearly all of them.
_MIN_TREES = 20
# A full-grown tree has a leaf for almost every row, so it is cut back to about this many.
_CELLS, _MIN_CELL = 64, 10


def _has_bags(model: Any) -> bool:
    return bool(model.bootstrap) and len(model.estimators_) >= _MIN_TREES


def _memorizes(model: Any) -> Memorizes:
    return "never" if _has_bags(model) else "always"


@built_in(
    "sklearn.RandomForestClassifier",
    "sklearn.RandomForestRegressor",
    "sklearn.ExtraTreesClassifier",
    "sklearn.ExtraTreesRegressor",
    memorizes=_memorizes,
)
def _forest(model: Any, rows: Rows) -> Fit:
    X = rows.once(tree_input)
    bags = _bags(model, X, rows.train_rows)
    outputs = _outputs(model, X, bags)
    if is_classifier(model):
        weights = class_weights(model, rows.train_y, rows.train_weights)
        codes = class_codes(model, rows.y)
        head = heads.softmax(np.log(outputs + VOTE_FLOOR), codes, weights)
    elif model.criterion == "poisson":
        head = heads.tweedie(outputs, rows.y, power=1)
    else:
        head = heads.regression(outputs, rows.y)

    def cells() -> Ints:
        trees = [tree.tree_ for tree in model.estimators_[:MAX_TREES]]
        return np.column_stack([_cells(tree)[tree.apply(X)] for tree in trees])

    return leaf_fit(model, rows, head, cells, "leaves" if bags is None else "leaves, out-of-bag")


def _bags(model: Any, X: Any, train_rows: Ints | None) -> list[Ints] | None:
    """The rows of ``X`` that each tree drew, or None if ``X`` does not hold the training set."""
    if not _has_bags(model):
        return None
    bags = model.estimators_samples_
    if train_rows is not None:
        return [train_rows[bag] for bag in bags]
    if max(bag.max() for bag in bags) >= X.shape[0]:
        return None
    # Only the training rows, in their order, fill a tree's leaves with the counts that it records.
    tree = model.estimators_[0].tree_
    counts = np.bincount(tree.apply(X)[np.unique(bags[0])], minlength=tree.node_count)
    is_leaf = tree.children_left < 0
    return bags if np.array_equal(counts[is_leaf], tree.n_node_samples[is_leaf]) else None


def _outputs(model: Any, X: Any, bags: list[Ints] | None) -> Floats:
    """The mean prediction of the trees that did not draw the row, or of all if every tree did."""
    overall: Any = 0.0
    unseen: Any = 0.0
    counts = np.zeros((X.shape[0], 1))
    for number, tree in enumerate(model.estimators_):
        predict = tree.predict_proba if is_classifier(model) else tree.predict
        outputs = heads.columns(predict(X, check_input=False))
        overall += outputs / len(model.estimators_)
        if bags is not None:
            out_of_bag = np.bincount(bags[number], minlength=len(counts))[:, None] == 0
            unseen += outputs * out_of_bag
            counts += out_of_bag
    return np.where(counts > 0, unseen / np.maximum(counts, 1), overall)


def _cells(tree: Any) -> Ints:
    """For each node, its first ancestor, or itself, that holds few enough rows to be a cell."""
    sizes = tree.n_node_samples
    cells = np.arange(tree.node_count)
    small = (sizes <= max(sizes[0] // _CELLS, _MIN_CELL)) & (tree.children_left >= 0)
    cells[tree.children_left[small]] = cells[tree.children_right[small]] = np.flatnonzero(small)
    for _ in range(int(tree.max_depth).bit_length()):
        cells = cells[cells]
    return cells
