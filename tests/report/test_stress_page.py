import re

import pandas as pd

from sever.report import Origin, stress_page


def test_a_backdoor_has_a_scale_of_its_own_and_rows_for_review_are_shown():
    trials = pd.DataFrame(
        {
            "attack": ["Flips"] * 2 + ["Backdoor"] * 2,
            "share": [0, 0.1] * 2,
            "undefended": [0.02, 0.04, 0.02, 0.95],
            "for_review": [0, 0, 0, 77],
            "triggered": [False] * 2 + [True] * 2,
        }
    ).assign(method="", defended=0.02, planted=90, caught=0, others_removed=0)
    _, flips, backdoor = stress_page(trials, ["Verdict"], True, Origin("a.csv")).split("<h2>")
    assert max(map(float, re.findall(r">([\d.]+)%</text>", flips))) <= 10
    assert ">100%</text>" in backdoor
    assert ("with the trigger" in flips, "with the trigger" in backdoor) == (False, True)
    assert ">77</td>" in backdoor
