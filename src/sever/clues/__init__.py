"""What is known of the rows besides their features and targets, and what a slice of them shares."""

from sever.clues._cells import Cells
from sever.clues._mark import Mark
from sever.clues._sources import NO_SOURCE, SourceColumn, read_sources
from sever.clues._words import Words

__all__ = ["NO_SOURCE", "Cells", "Mark", "SourceColumn", "Words", "read_sources"]
