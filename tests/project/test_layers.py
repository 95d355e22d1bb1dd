"""The source keeps to the map in docs/contributing.md."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import sever

ROOT = Path(sever.__file__).parent
LAYERS = [
    "_common __version__",
    "gradients columns",
    "clues",
    "problem",
    "scores",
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
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text(encoding="utf-8"))
    )
    for path in sorted(ROOT.rglob("*.py"))
}


def part_of(name):
    return [*name.split("."), "__init__"][1]


def imported(node, when_run=False):
    """Yield the full name of all that is imported, also in functions or only for annotations."""
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (when_run and isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, when_run)


IMPORTS = [
    (module, name)
    for module, tree in MODULES.items()
    for name in imported(tree)
    if name.startswith("sever.") and (part_of(module), part_of(name)) not in UPWARD
]
BETWEEN = [(module, name) for module, name in IMPORTS if part_of(module) != part_of(name)]


def test_imports_point_down():
    assert not [pair for pair in BETWEEN if LEVELS[part_of(pair[1])] >= LEVELS[part_of(pair[0])]]


def test_no_modules_import_one_another_in_a_circle():
    graph = TopologicalSorter()
    for module, tree in MODULES.items():
        for name in set(imported(tree, when_run=True)) & {n for m, n in IMPORTS if m == module}:
            graph.add(module, name if name in MODULES else name.rpartition(".")[0])
    graph.prepare()  # raises, and names the circle
    assert graph.is_active()


def test_a_package_is_used_through_its_init():
    def is_deep(name):
        _, part, *rest = name.split(".")
        return part != "_common" and (len(rest) > 1 or any(one[0] == "_" for one in rest))

    assert not [(module, name) for module, name in BETWEEN if is_deep(name)]


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for module, tree in MODULES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_other_models_fitted_attributes_are_set_in_one_module():
    setters = {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and re.fullmatch(r"[a-z]\w*[a-z]_", node.attr)
        and ast.unparse(node.value) != "self"
    }
    assert setters == {"sever._common.fitted"}


def test_what_is_required_is_imported():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    required = {re.match(r"[\w-]+", line)[0] for line in project["project"]["dependencies"]}
    libraries = {name.partition(".")[0] for tree in MODULES.values() for name in imported(tree)}
    homes = packages_distributions()
    used = {one.lower().replace("_", "-") for name in libraries for one in homes.get(name, [])}
    assert not required - used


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
