"""The default strategy: propose groups, try each by a refit, then look at single rows.

``_reading`` puts a fit's errors on a scale without units, and ``_geometry`` does the same for the
rows. ``_tight``, ``_far``, ``_split`` and ``_aligned`` propose groups, which ``_verdict`` judges.
``_lone`` finds rows that are implausible on their own. ``_trial`` holds one round of refits,
``_fits`` counts them, and ``_ledger`` keeps the account within the limits. ``_inquiry`` has the
steps of a run, and ``_strategy`` their order. ``_blind`` does with gradients alone.
"""

from sever.strategies._adaptive._strategy import Adaptive

__all__ = ["Adaptive"]
