"""An interrupt or a full disk leaves the files of the last whole run, and nothing else."""

import errno
import os
import signal
from pathlib import Path

import pytest

COMMANDS = {
    "audit flats.csv --target rent --out . --clean clean.csv": "report.html rows.csv clean.csv",
    "fit flats.csv --target rent --model new.sever": "new.sever",
    "predict flats.sever flats.csv": "predictions.csv",
}


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(params=COMMANDS)
def command(request, sever, flats):
    """A command whose outputs exist already."""
    if "flats.sever" in request.param:
        sever("fit flats.csv --target rent --model flats.sever")
    for name in COMMANDS[request.param].split():
        Path(name).write_text("from an earlier run")
    return request.param


def test_a_disk_that_fills_up_midway(command, refused):
    resource = pytest.importorskip("resource")
    before = files()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The system then cuts each write short as a full disk does.
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        message = refused(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.strerror(errno.EFBIG) in message
    assert any(name in message for name in COMMANDS[command].split())
    assert files() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing(command, sever, monkeypatch, request, stop):
    before = files()
    # A test run that was started in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(stop))
    assert sever(command, status=130).err == "sever: Interrupted.\n"
    assert files() == before
