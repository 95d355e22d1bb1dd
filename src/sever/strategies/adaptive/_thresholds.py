"""Every constant that decides whether a row is removed, for review or kept.

The searches have sizes and resolutions of their own, which decide only what is looked at.
"""

# The judge's weights, a column for each kind of case. A group's guilt is the sum of its figures
# times these, and is about the log-odds that it is bad. `_judge` defines the figures, and
# benchmarks/fit_judge.py fits the weights.
KINDS = (
    *("targets, varied", "targets, repeated"),
    *("labels, varied", "labels, repeated", "labels, flexible"),
    *("gradients, varied", "gradients, repeated"),
)
# fmt: off
WEIGHTS = {
    "base":       ( -9.4, -1.2,    -5.4, -1.3, -1.7,    -6.3, -4.1),
    "misfit":     (    0,    0,    0.55,  1.0,  2.0,       0,  1.9),
    "second":     (  3.1,  1.8,       0,    0,    0,     2.6,    0),
    "neighbours": ( -0.8,  0.7,     2.0,  1.4,    0,       0,    0),
    "damage":     (    0,  0.9,     2.9,    0,    0,       0,    0),
    "any_damage": (    0,    0,       0,  8.9,    0,       0,    0),
    "made_up":    (  3.3,    0,       0,    0,  2.0,     3.5,  2.8),
    "unnatural":  (  3.3,    0,     3.2,    0,    0,       0,    0),
    "at_home":    (    0,    0,    -7.0,    0,    0,       0,    0),
    "unmoved":    (    0,    0,       0,    0,    0,     4.5,    0),
    "overlap":    ( -4.3, -8.4,    -4.4,  -10, -8.0,    -4.5, -4.7),
    "size":       (    0,  3.7,     0.9,  1.3,    0,     1.6,    0),
    "share":      (  1.1,    0,       0,  1.0,  1.5,       0,  3.0),
    "of_class":   (    0,    0,    -7.5,    0, -5.0,    -5.0,    0),
}
# fmt: on

# The guilt from which a group is removed, is for review, and earns a trial of its own.
REMOVE = 0.0
REVIEW = -2.5
RETRY = -3.5
# Among fewer rows, chance makes groups that look guilty, so it takes WAIT more to remove one.
FEW_ROWS = 40
# Attacks on labels come in pairs, so a bad group makes another likelier by these log-odds.
ANOTHER = 1.0
# Honest groups look guilty beside a worse one, so those this far behind wait for the next round.
WAIT = 3.0
# The largest share of the rows in one group, unless `contamination` is larger.
LARGEST_GROUP = 0.2

# Targets, in noise levels. Within FITS a row fits. From DOUBTFUL it is for review, and from GROSS
# it goes even if it is alone. In between it goes if it has more company than a long tail explains.
FITS = 2.0
CROWDED = 3.0
DOUBTFUL = 4.0
GROSS = 10.0
# In a long tail, the rows beyond a cut number this share of those in the octave below it. No
# tail has GAP times as many.
LONG_TAIL = 1 / 3
GAP = 2.0
# No row's noise level is below this share of the table's, or of the step between target values.
LEAST_NOISE = 0.4

# Labels: the log-odds against a label from which it is for review, and the share that may be.
DOUBTFUL_LABEL = 1.2
MOST_REVIEW = 0.08
# The least share of a class that wrong labels must make up to be told from hard examples.
LEAST_WRONG = 0.02

# How often chance alone may name a source or a slice in a table.
CHANCE = 0.01
# Honest sources differ by at least this much, in standard deviations of a row's misfit.
LEAST_SPREAD = 0.1
# The share of a slice's rows that must have one target, and the share of a phrase's rows that the
# rest of their text must clearly give another.
PURITY = 0.85
CONTRADICTED = 0.3
# A cell is absurd if it is this many times as far out as the rest of its column.
ABSURD = 3.0

# The check undoes all removals if the kept rows' error rose by this factor.
WORSE = 1.05
# A column is rare if no more than this share of the rows differ from its usual value.
RARE = 0.25
