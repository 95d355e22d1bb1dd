"""What a command says while it works: results on standard output, progress on standard error."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from sever._common.words import listed, plain
from sever.audit import Audit, narrate
from sever.workflow import Observer

_MAX_NOTES = 25


class Terminal(Observer):
    """Prints text as it is, never as markup.

    Parameters
    ----------
    aside : bool
        Send everything to standard error, so that standard output holds only JSON.
    """

    shows_bars = True

    def __init__(self, aside: bool = False) -> None:
        super().__init__()
        self._out = Console(stderr=aside)
        self._err = Console(stderr=True)

    @property
    def wants_rounds(self) -> bool:
        return self.is_long

    def announce(self, text: str) -> None:
        self.say(text, "bold")

    def say(self, text: str = "", style: str = "", indent: int = 0) -> None:
        text = plain(text, len(text))
        if self._out.is_terminal:
            self._out.print(Padding(Text(text, style), (0, 0, 0, indent), expand=False))
        else:
            print(" " * indent + text, file=self._out.file, flush=True)

    def note(self, notes: Iterable[str]) -> None:
        """Say what was inferred, or could not be read."""
        for note in notes:
            self.notes.append(note)
            if len(self.notes) <= _MAX_NOTES:
                self.say(note, "dim", indent=2)
            elif len(self.notes) == _MAX_NOTES + 1:
                self.say("An audit's report lists the other notes.", "dim", indent=2)

    @contextmanager
    def stage(self, doing: str, has_bar: bool = False) -> Iterator[None]:
        """Show that work goes on, and turn the libraries' warnings into notes."""
        is_live = self._err.is_terminal and not has_bar
        if (self.is_long or has_bar) and not self._err.is_terminal:
            print(f"{doing}...", file=self._err.file, flush=True)
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False)
        bar = Progress(
            *columns, TimeElapsedColumn(), console=self._err, transient=True, disable=not is_live
        )
        bar.add_task(doing)
        with warnings.catch_warnings(record=True) as caught:
            if is_live:
                with bar:
                    yield
            else:
                yield
        worth_saying = (w for w in caught if issubclass(w.category, UserWarning))
        lines = (f"Warning: {str(w.message).strip().splitlines()[0]}" for w in worth_saying)
        self.note(line for line in lines if line not in self.notes)

    def verdict(self, audit: Audit, is_faulty: bool = False) -> None:
        has_findings = is_faulty or audit.suspect_groups or audit.groups_for_review
        colour = "yellow" if has_findings else "green"
        styles = {"verdict": f"bold {colour}", "advice": "bold", "heading": "bold"}
        for role, text in narrate(audit, in_python=False):
            if role in ("verdict", "heading"):
                self.say()
            self.say(text, styles.get(role, ""), indent=2 * (role == "detail"))

    def wrote(self, *paths: Path | None) -> None:
        self.say()
        self.say(f"Wrote {listed([str(path) for path in paths if path is not None])}")
