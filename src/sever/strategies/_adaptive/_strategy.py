"""Where estimators pickled by 0.1 look for the default strategy."""

from sever.strategies.adaptive import Adaptive

__all__ = ["Adaptive"]
