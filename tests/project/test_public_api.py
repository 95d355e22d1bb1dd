"""What is released keeps working, so the two lists beside this file may only grow."""

import runpy
from pathlib import Path

import pytest

from sever.cli import app

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def api_page():
    pytest.importorskip("torch")
    return runpy.run_path(str(HERE.parents[1] / "tools" / "api_page.py"))


def pinned(name):
    return (HERE / name).read_text(encoding="utf-8").splitlines()


def test_names_and_signatures(api_page):
    found = [name + api_page["signature"](value) for name, value in api_page["public"]()]
    assert found == pinned("public_names.txt")


def test_commands_and_flags():
    found = [
        f"sever {command} {' '.join(argument.names)}"
        for command in sorted(name for name in app if not name.startswith("-"))
        for argument in app[command].assemble_argument_collection()
        if argument.show
    ]
    assert found == pinned("public_flags.txt")


def test_the_api_page_is_current(api_page):
    assert api_page["PAGE"].read_text(encoding="utf-8") == api_page["render"](), "Run `make docs`."
