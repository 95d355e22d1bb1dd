"""Who hears of the work while it goes on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Observer:
    """Keeps the notes, and says nothing. The command line's subclass prints.

    Attributes
    ----------
    notes : list of str
        What was inferred, or could not be read.
    is_long : bool
        Whether the work is large enough for someone to be waiting for it.
    shows_bars : bool
        Whether a pretrained model should draw a progress bar.
    """

    shows_bars = False

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.is_long = False

    @property
    def wants_rounds(self) -> bool:
        """Whether a fit should print a line per round."""
        return False

    def announce(self, text: str) -> None:
        """Hear what was read."""

    def note(self, notes: Iterable[str]) -> None:
        self.notes.extend(notes)

    @contextmanager
    def stage(self, doing: str, has_bar: bool = False) -> Iterator[None]:
        """Surround one step of the work, which may draw a progress bar of its own."""
        yield
