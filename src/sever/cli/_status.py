"""How a run ends. Only the standard library is needed, so a broken installation is caught too."""

import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

BAD_INPUT = 2
UNEXPECTED = 3
INTERRUPTED = 130


def guarded(arguments: Sequence[str] | None) -> int:
    """Run a command, and turn whatever stops it into one line and a status."""
    stops = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        raise KeyboardInterrupt

    # A job scheduler's request to stop then unwinds like Ctrl-C, and leaves no draft file behind.
    handlers = {signal.SIGTERM: signal.signal(signal.SIGTERM, stop)}
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        handlers[signal.SIGINT] = signal.signal(signal.SIGINT, stop)
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Users' text must not stop a run on a terminal that cannot show it.
            sys.stdout.reconfigure(errors="backslashreplace")
        from sever.cli._app import run

        return run(arguments)
    # Python's own status for an error is 1, which here means that the data failed its test.
    # Libraries also raise SystemExit, and panics that are no Exception.
    except BaseException as error:
        # A library that is interrupted while it loads may raise an error of its own instead.
        status, message = _explain(KeyboardInterrupt() if stops else error)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    with suppress(OSError):  # nobody is listening, and the status must still be right
        print("sever:", *message.split(), file=sys.stderr)
    return status


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "Interrupted."
    if isinstance(error, MemoryError):
        return BAD_INPUT, "Out of memory; use a sample of the rows, or --ignore some columns."
    if isinstance(error, OSError) and error.filename:
        return BAD_INPUT, f"{error.filename}: {error.strerror}."
    if isinstance(error, OSError | ValueError):
        return BAD_INPUT, str(error)

    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return UNEXPECTED, (
        f"Unexpected {type(error).__name__} in {place.filename}, line {place.lineno}: {error}. "
        "This is a fault in Sever or its installation, and no verdict on the data."
    )
