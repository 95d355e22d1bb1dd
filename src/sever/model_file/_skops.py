"""The trees of a format 1 file, read out of the skops archive that holds them.

That archive is JSON which describes scikit-learn's objects, and `.npy` files of their arrays. Only
the arrays are taken. No object is rebuilt, so it does not matter which scikit-learn is installed.
"""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from sever.model_file._fixed import Arrays
from sever.model_file._trees import Nodes, pack


def trees_in_skops(members: dict[str, bytes], learner: str) -> Arrays:
    """Return the arrays of format 2 for the unpacked archive of a "forest" or of "boosting"."""

    def array(node: Any) -> np.ndarray:
        # Each member serves once, so that a small file cannot describe a huge model.
        return np.load(io.BytesIO(members.pop(node["file"])), allow_pickle=False)

    model = _attributes(json.loads(members["schema.json"]))
    if learner == "forest":
        trees = (_attributes(member)["tree_"] for member in model["estimators_"]["content"])
        return pack(_forest_tree(_attributes(tree), array) for tree in trees)
    trees = (tree for stage in model["_predictors"]["content"] for tree in stage["content"])
    packed = pack(Nodes.of_boosting(array(_attributes(tree)["nodes"])) for tree in trees)
    return {**packed, "baseline": array(model["_baseline_prediction"]).ravel()}


def _attributes(node: Any) -> Any:
    """An object's content is a dictionary's description, whose content is the attributes."""
    return node["content"]["content"]


def _forest_tree(tree: Any, array: Callable[[Any], np.ndarray]) -> Nodes:
    nodes, values = array(tree["nodes"]), array(tree["values"])
    links = (nodes[key] for key in ("feature", "threshold", "left_child", "right_child"))
    return Nodes(nodes["left_child"] == -1, *links, values)  # type: ignore[call-arg]
