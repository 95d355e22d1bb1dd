"""What is released keeps working, so the two lists beside this file may only grow."""

import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def tool(name):
    pytest.importorskip("torch")
    return runpy.run_path(str(HERE.parents[1] / "tools" / name))


@pytest.mark.parametrize("kind", ["names", "flags"])
def test_the_public_surface_is_pinned(kind):
    pinned = (HERE / f"public_{kind}.txt").read_text(encoding="utf-8").splitlines()
    assert tool("pin_api.py")[kind]() == pinned, "Run `make docs`, and review the difference."


def test_the_api_page_is_current():
    page = tool("api_page.py")
    assert page["PAGE"].read_text(encoding="utf-8") == page["render"](), "Run `make docs`."
