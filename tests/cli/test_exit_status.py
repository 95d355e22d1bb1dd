"""A failure is never taken for a verdict on the data."""

import signal
import subprocess
import sys

import pytest

AUDIT = "audit flats.csv --target rent"


class Panic(BaseException):
    """As a library written in Rust raises."""


@pytest.mark.parametrize("error", [KeyError("x"), SystemExit(0), SystemExit(1), Panic()], ids=repr)
def test_an_unexpected_failure(sever, flats, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("sever.workflow._reading.read_table", fail)
    (line,) = sever(AUDIT, status=3).err.splitlines()
    assert f"Unexpected {type(error).__name__} in {__file__}" in line


def test_an_interrupt_that_a_library_turns_into_its_own_error(sever, flats, monkeypatch):
    def load(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("the extension failed to load") from None

    monkeypatch.setattr("sever.workflow._reading.read_table", load)
    assert sever(AUDIT, status=130).err == "sever: Interrupted.\n"


@pytest.mark.parametrize(
    ("module", "error", "status"),
    [
        ("signal", "KeyboardInterrupt", 130),
        ("cyclopts", "KeyboardInterrupt", 130),
        ("cyclopts", "ImportError", 3),
    ],
)
def test_a_failure_while_the_first_modules_load(module, error, status):
    code = f"""if True:
        import runpy, sys
        class Finder:
            def find_spec(name, *_):
                if name == "{module}":
                    raise {error}
        sys.meta_path.insert(0, Finder)
        runpy.run_module("sever", run_name="__main__")
    """
    done = subprocess.run([sys.executable, "-c", code, "demo"], capture_output=True, text=True)
    assert done.returncode == status
    assert len(done.stderr.splitlines()) == 1
