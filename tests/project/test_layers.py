"""Imports point down the map in docs/contributing.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sever

ROOT = Path(sever.__file__).parent
LAYERS = [
    "_common __version__",
    "gradients clues",
    "problem",
    "scores columns",
    "solvers",
    "strategies learners",
    "audit dask",
    "algorithms estimators",
    "torch pretrained",
    "attacks datasets",
    "tables",
    "model_file",
    "report experiments",
    "workflow",
    "cli",
    "__init__ __main__ _estimators _glm",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
# An audit draws itself on request, and imports the report only then.
UPWARD = {("audit", "report")}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("sever."))


def test_imports_point_down():
    wrong = set()
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for other in set(imported_parts(path)) - {part}:
            if LEVELS[other] >= LEVELS[part] and (part, other) not in UPWARD:
                wrong.add(f"{path.relative_to(ROOT)} imports {other}")
    assert not wrong


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("from sever import SeverClassifier", ["torch", "dask", "matplotlib", "jinja2", "skops"]),
        ("import sever.cli", ["sklearn", "pandas"]),
    ],
)
def test_heavy_libraries_load_on_use(statement, absent):
    code = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(absent) & set(loaded)
