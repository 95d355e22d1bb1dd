"""The paper's experiments: every defence on every attack, its figures, and a comparison."""

from sever.experiments._reproduce import reproduce

__all__ = ["reproduce"]
