"""Each script in examples/ runs, and shows what it says that it shows."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_every_example_has_a_test():
    assert [
        path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()
    ] == []


def test_text_pipeline():
    passed = run("text_pipeline")["passed"]
    assert passed["plain"] > 0.8
    assert passed["hardened"] < 0.1


def test_boosted_trees():
    found = run("boosted_trees")
    assert found["errors"]["hardened"] < 0.5 * found["errors"]["plain"]
    assert np.mean(found["removed"] == found["mistyped"]) > 0.98


def test_custom_loss():
    distances = run("custom_loss")["distances"]
    assert distances["hardened"] < 0.2 * distances["plain"]


def test_network():
    pytest.importorskip("torch")
    found = run("network")
    assert found["fooled"]["plain"] > 0.8
    assert found["fooled"]["hardened"] < 0.1
    assert found["accuracy"]["hardened"] >= found["accuracy"]["plain"] - 0.01
