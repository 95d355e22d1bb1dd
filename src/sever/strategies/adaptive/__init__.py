"""The default strategy: searches propose, one judge decides, and a check guards the result.

``_errors`` says how badly a fit matches each row, ``_space`` where the rows lie, and ``_opinion``
what their neighbours make of the errors. ``searches`` propose groups, ``_trial`` refits without
them, and ``_judge`` weighs what that shows. ``_singles`` and ``_sources`` deal with rows that lie
scattered. ``_check`` gives back what should not have gone, and ``doubts`` find what is only for
review. ``_ledger`` keeps the account, ``_strategy`` the order, and ``_thresholds`` the constants.
"""

from sever.strategies.adaptive._sources import odd_sources
from sever.strategies.adaptive._strategy import Adaptive

__all__ = ["Adaptive", "odd_sources"]
