"""What is known of the rows besides their features and targets, and what a slice of them shares."""

from sever.clues._mark import Mark
from sever.clues._sources import NO_SOURCE, SourceColumn, read_sources

__all__ = ["NO_SOURCE", "Mark", "SourceColumn", "read_sources"]
