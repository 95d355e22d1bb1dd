"""Plant bad rows in a training set, to test a model or a defence.

Every attack is called as ``attack(X, y, eps, *, replace=False, random_state=None, **settings)``,
leaves its inputs unchanged and returns a :class:`Poisoned`.
"""

from sever.attacks._backdoor import ValueTrigger, WordTrigger, backdoor_attack
from sever.attacks._corruption import gross_error_attack, label_flip_attack
from sever.attacks._planting import Poisoned
from sever.attacks._ridge import ridge_attack
from sever.attacks._source import assign_sources, bad_source_attack
from sever.attacks._stealth import stealth_flip_attack, stealth_shift_attack
from sever.attacks._svm import kkt_attack, minmax_attack

__all__ = [
    "Poisoned",
    "ValueTrigger",
    "WordTrigger",
    "assign_sources",
    "backdoor_attack",
    "bad_source_attack",
    "gross_error_attack",
    "kkt_attack",
    "label_flip_attack",
    "minmax_attack",
    "ridge_attack",
    "stealth_flip_attack",
    "stealth_shift_attack",
]
